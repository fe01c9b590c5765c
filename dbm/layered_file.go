package dbm

import (
	"fmt"
	"strconv"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

const (
	layeredKind           = "layered-dbm"
	layeredCheckpointKind = "layered-dbm-checkpoint"
	layeredVersion        = 1
)

func layeredWeightName(l int) string { return "weights." + strconv.Itoa(l) }

// Save writes the model to a safetensors file, which holds the fields of
// LayeredParameters as the float64 tensors weights.0, weights.1, …, bias and start
// and the metadata entry label. Whatever stops it, path holds either what it
// held before or the whole new file.
func (m *Layered) Save(path string) error {
	f := tensorfile.New(layeredKind, layeredVersion)
	m.put(f)
	if err := f.Write(path); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	return nil
}

func (m *Layered) put(f *tensorfile.File) {
	f.Meta["label"] = strconv.FormatBool(m.label)
	for l, w := range m.weights {
		f.PutFloats(layeredWeightName(l), w, m.sizes[l], m.sizes[l+1])
	}
	f.PutFloats("bias", m.bias)
	f.PutFloats("start", m.start)
}

// LoadLayered reads the model from a file that Layered.Save or
// LayeredTrainer.Save wrote.
func LoadLayered(path string) (*Layered, error) {
	f, err := tensorfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	m, err := layeredFromFile(f)
	if err != nil {
		return nil, fmt.Errorf("dbm: loading %s: %w", path, err)
	}
	return m, nil
}

func layeredFromFile(f *tensorfile.File) (*Layered, error) {
	kind := layeredKind
	if f.Kind() == layeredCheckpointKind {
		kind = layeredCheckpointKind
	}
	if _, err := f.Expect(kind, layeredVersion); err != nil {
		return nil, err
	}
	label, err := strconv.ParseBool(f.Meta["label"])
	if err != nil {
		return nil, fmt.Errorf("the entry label is %q; it must be true or false", f.Meta["label"])
	}
	var (
		weights [][]float64
		sizes   []int
	)
	for l, below := 0, tensorfile.Any; l == 0 || f.Has(layeredWeightName(l)); l++ {
		w, err := f.Floats(layeredWeightName(l), below, tensorfile.Any)
		if err != nil {
			return nil, err
		}
		weights, sizes = append(weights, w), append(sizes[:l], f.Shape(layeredWeightName(l))...)
		below = sizes[l+1]
	}
	shape, err := newLayeredShape(sizes, label)
	if err != nil {
		return nil, err
	}
	bias, err := f.Floats("bias", shape.units())
	if err != nil {
		return nil, err
	}
	start, err := f.Floats("start", shape.units())
	if err != nil {
		return nil, err
	}
	m := shape.model(weights, bias, start)
	return m, m.check()
}
