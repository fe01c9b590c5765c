// Package tensorfile reads and writes models and checkpoints as safetensors
// files: an 8-byte length, a JSON header, and the tensors' bytes.
package tensorfile

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/x448/float16"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// The metadata entries that say what a file is.
const (
	kindKey    = "boltzmann.kind"
	versionKey = "boltzmann.version"
)

// Any stands for a dimension of any length in an expected shape.
const Any = -1

// File is a set of named tensors and text entries.
type File struct {
	Meta    map[string]string
	tensors map[string]tensor
}

type tensor struct {
	dtype string
	shape []int
	data  []byte
}

// New returns an empty file of a kind, such as "rbm", and its format version.
func New(kind string, version int) *File {
	return &File{
		Meta:    map[string]string{kindKey: kind, versionKey: strconv.Itoa(version)},
		tensors: map[string]tensor{},
	}
}

// Kind returns the file's kind, or "" if another program wrote it.
func (f *File) Kind() string { return f.Meta[kindKey] }

// Expect returns the format version, or an error unless the file is of the
// given kind and no newer than newest.
func (f *File) Expect(kind string, newest int) (version int, err error) {
	if f.Kind() == "" {
		return 0, fmt.Errorf("the file has no %s entry, and one of kind %q is needed", kindKey, kind)
	}
	if f.Kind() != kind {
		return 0, fmt.Errorf("the file is of kind %q, and %q is needed", f.Kind(), kind)
	}
	version, err = strconv.Atoi(f.Meta[versionKey])
	if err != nil || version < 1 {
		return 0, fmt.Errorf("the format version %q is not a positive integer", f.Meta[versionKey])
	}
	if version > newest {
		return 0, fmt.Errorf("the file has format version %d, and this release reads up to %d: upgrade Boltzmann", version, newest)
	}
	return version, nil
}

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.tensors)) }

// Has reports whether the file holds a tensor.
func (f *File) Has(name string) bool {
	_, ok := f.tensors[name]
	return ok
}

// Shape returns the shape of a tensor, or nil.
func (f *File) Shape(name string) []int { return f.tensors[name].shape }

// PutFloats stores a copy of data. Without a shape it is a vector.
func (f *File) PutFloats(name string, data []float64, shape ...int) {
	f.put(name, "F64", data, len(data), shape)
}

// PutInts stores a copy of data. Without a shape it is a vector.
func (f *File) PutInts(name string, data []int, shape ...int) {
	wide := make([]int64, len(data))
	for i, v := range data {
		wide[i] = int64(v)
	}
	f.put(name, "I64", wide, len(data), shape)
}

// PutBytes stores a copy of data. Without a shape it is a vector.
func (f *File) PutBytes(name string, data []byte, shape ...int) {
	f.put(name, "U8", data, len(data), shape)
}

func (f *File) put(name, dtype string, data any, n int, shape []int) {
	if shape == nil {
		shape = []int{n}
	}
	raw, err := binary.Append(nil, binary.LittleEndian, data)
	if size, ok := byteSize(dtype, shape); err != nil || !ok || size != len(raw) {
		panic(fmt.Sprintf("tensorfile: %d values do not fill %s of shape %v", n, name, shape))
	}
	f.tensors[name] = tensor{dtype, slices.Clone(shape), raw}
}

// Floats returns a tensor of any floating-point type, which must have the
// given shape if there is one, and only finite values.
func (f *File) Floats(name string, shape ...int) ([]float64, error) {
	values, err := f.AnyFloats(name, shape...)
	if i := valid.IndexNotFinite(values); i >= 0 {
		return nil, fmt.Errorf("element %d of tensor %q is %g", i, name, values[i])
	}
	return values, err
}

// AnyFloats is Floats, but lets infinities and NaN through.
func (f *File) AnyFloats(name string, shape ...int) ([]float64, error) {
	t, err := f.get(name, shape, "F64", "F32", "F16", "BF16")
	if err != nil {
		return nil, err
	}
	width := widths[t.dtype]
	values := make([]float64, len(t.data)/width)
	for i := range values {
		values[i] = decodeFloat(t.dtype, t.data[i*width:])
	}
	return values, nil
}

// Ints returns a tensor that PutInts stored.
func (f *File) Ints(name string, shape ...int) ([]int, error) {
	t, err := f.get(name, shape, "I64")
	if err != nil {
		return nil, err
	}
	values := make([]int, len(t.data)/8)
	for i := range values {
		values[i] = int(int64(binary.LittleEndian.Uint64(t.data[8*i:])))
	}
	return values, nil
}

// Bytes returns a tensor that PutBytes stored. The caller must not modify it.
func (f *File) Bytes(name string, shape ...int) ([]byte, error) {
	t, err := f.get(name, shape, "U8")
	return t.data, err
}

func (f *File) get(name string, shape []int, dtypes ...string) (tensor, error) {
	t, ok := f.tensors[name]
	if !ok {
		return tensor{}, fmt.Errorf("the file has no tensor %q; it has %.200s", name, fmt.Sprintf("%q", f.Names()))
	}
	if !slices.Contains(dtypes, t.dtype) {
		return tensor{}, fmt.Errorf("tensor %q has type %s, and one of %v is needed", name, t.dtype, dtypes)
	}
	fits := func(want, got int) bool { return want == Any || want == got }
	if shape != nil && !slices.EqualFunc(shape, t.shape, fits) {
		return tensor{}, fmt.Errorf("tensor %q has shape %v, and %v is needed", name, t.shape, shape)
	}
	return t, nil
}

func decodeFloat(dtype string, b []byte) float64 {
	switch dtype {
	case "F64":
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	case "F32":
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	case "BF16":
		return float64(math.Float32frombits(uint32(binary.LittleEndian.Uint16(b)) << 16))
	}
	return float64(float16.Frombits(binary.LittleEndian.Uint16(b)).Float32())
}
