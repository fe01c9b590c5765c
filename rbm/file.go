package rbm

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

const (
	modelKind    = "rbm"
	modelVersion = 1
)

// Save writes the model to a safetensors file, with the float64 tensors
// weight_matrix (visible × hidden units), vbias and hbias, and vscale or hscale
// for a Gaussian layer. If it fails, an earlier file at path stays whole.
func (m *Model) Save(path string) error {
	f := tensorfile.New(modelKind, modelVersion)
	m.put(f, "")
	return wrap(f.Write(path))
}

// Load reads the model from a file written by [Model.Save], [Trainer.Save] or
// [Trajectory.Save]. A safetensors file from elsewhere that holds just
// weight_matrix, vbias and hbias, in any floating-point type, is a binary–binary
// model.
func Load(path string) (*Model, error) {
	f, err := tensorfile.Read(path)
	if err != nil {
		return nil, wrap(err)
	}
	m, err := loadModel(f)
	if err != nil {
		return nil, fmt.Errorf("rbm: %s: %w", path, err)
	}
	return m, nil
}

func loadModel(f *tensorfile.File) (*Model, error) {
	var err error
	switch f.Kind() {
	case "":
		// Other tensors may change the model's meaning, so they are not dropped silently.
		known := []string{"weight_matrix", "vbias", "hbias", "vscale", "hscale"}
		for _, name := range f.Names() {
			if !slices.Contains(known, name) {
				return nil, fmt.Errorf("the tensor %q is no part of an RBM; save just weight_matrix, vbias and hbias", name)
			}
		}
	case checkpointKind:
		_, err = f.Expect(checkpointKind, checkpointVersion)
	case trajectoryKind:
		_, err = f.Expect(trajectoryKind, trajectoryVersion)
	default:
		_, err = f.Expect(modelKind, modelVersion)
	}
	if err != nil {
		return nil, err
	}
	return getModel(f, "")
}

// put adds the model to f, under names that start with prefix.
func (m *Model) put(f *tensorfile.File, prefix string) {
	f.PutFloats(prefix+"weight_matrix", m.weights.RawMatrix().Data, m.visible.units(), m.hidden.units())
	for name, l := range map[string]*layer{"visible": m.visible, "hidden": m.hidden} {
		f.Meta[prefix+name] = l.Kind.String()
		f.PutFloats(prefix+name[:1]+"bias", l.Bias)
		if l.Scale != nil {
			f.PutFloats(prefix+name[:1]+"scale", l.Scale)
		}
		if l.States != 0 {
			f.Meta[prefix+name+".states"] = strconv.Itoa(l.States)
		}
		if l.Alphabet != "" {
			f.Meta[prefix+name+".alphabet"] = l.Alphabet
		}
	}
}

// getModel reverses put.
func getModel(f *tensorfile.File, prefix string) (*Model, error) {
	visible, err := getLayer(f, prefix, "visible")
	if err != nil {
		return nil, err
	}
	hidden, err := getLayer(f, prefix, "hidden")
	if err != nil {
		return nil, err
	}
	n, m := len(visible.Bias), len(hidden.Bias)
	if n == 0 || m == 0 {
		return nil, fmt.Errorf("the model has %d visible and %d hidden units", n, m)
	}
	if n != m && slices.Equal(f.Shape(prefix+"weight_matrix"), []int{m, n}) {
		return nil, fmt.Errorf("weight_matrix is %d × %d, hidden × visible; save its transpose", m, n)
	}
	w, err := f.Floats(prefix+"weight_matrix", n, m)
	if err != nil {
		return nil, err
	}
	return newModel(visible, hidden, mat.NewDense(n, m, w))
}

func getLayer(f *tensorfile.File, prefix, name string) (l Layer, err error) {
	if kind, ok := f.Meta[prefix+name]; ok {
		if err := l.Kind.UnmarshalText([]byte(kind)); err != nil {
			return l, err
		}
	}
	if states, ok := f.Meta[prefix+name+".states"]; ok {
		if l.States, err = strconv.Atoi(states); err != nil {
			return l, fmt.Errorf("the number of states, %q, is not an integer", states)
		}
	}
	l.Alphabet = f.Meta[prefix+name+".alphabet"]
	if l.Bias, err = f.Floats(prefix+name[:1]+"bias", tensorfile.Any); err != nil {
		return l, err
	}
	if scale := prefix + name[:1] + "scale"; f.Has(scale) || l.Kind == Gaussian {
		l.Scale, err = f.Floats(scale, len(l.Bias))
	}
	return l, err
}
