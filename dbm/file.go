package dbm

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

const (
	modelKind      = "monotone-dbm"
	checkpointKind = "monotone-dbm-checkpoint"
	fileVersion    = 1
)

func kernelName(block, link int) string { return fmt.Sprintf("kernel.%d.%d", block, link) }

// text is the JSON of a resolved structure, which always has one.
func (s Structure) text() string {
	data, _ := json.Marshal(s)
	return string(data)
}

// Save writes the model to a safetensors file, and replaces an existing one
// only when the new one is whole. The metadata holds the structure as JSON. The
// tensors are bias, center, tau, and kernel.B.L for link L of block B, of shape
// [height, width, groups·states, channels].
func (m *Model) Save(path string) error {
	f := tensorfile.New(modelKind, fileVersion)
	f.Meta["structure"] = m.layout.text()
	for _, k := range m.layout.kernels {
		f.PutFloats(kernelName(k.block, k.link), m.params.Weights[k.weight:][:k.size()], k.shape[:]...)
	}
	f.PutFloats("bias", m.params.Bias)
	f.PutFloats("center", m.params.Center)
	f.PutFloats("tau", m.params.Tau)
	if err := f.Write(path); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	return nil
}

// Load reads a model that [Model.Save] wrote.
func Load(path string) (*Model, error) {
	f, err := tensorfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	m, err := decodeModel(f)
	if err != nil {
		return nil, fmt.Errorf("dbm: loading %s: %w", path, err)
	}
	return m, nil
}

func decodeModel(f *tensorfile.File) (*Model, error) {
	if _, err := f.Expect(modelKind, fileVersion); err != nil {
		return nil, err
	}
	var s Structure
	if err := json.Unmarshal([]byte(f.Meta["structure"]), &s); err != nil {
		return nil, fmt.Errorf("the structure in the metadata: %w", err)
	}
	s, err := s.resolve()
	if err != nil {
		return nil, err
	}
	// The tensors must bear the structure out before its tables are built.
	var p Parameters
	for b, block := range s.Blocks {
		for i, link := range block.Links {
			weights, err := f.Floats(kernelName(b, i), link.Height, link.Width, s.Tiers[link.Tier].channels(), block.Channels)
			if err != nil {
				return nil, err
			}
			p.Weights = append(p.Weights, weights...)
		}
	}
	var variables, entries int
	for _, tier := range s.Tiers {
		variables += tier.variables()
		entries += tier.variables() * tier.States
	}
	var errs [3]error
	p.Bias, errs[0] = f.Floats("bias", entries)
	p.Center, errs[1] = f.Floats("center", entries)
	p.Tau, errs[2] = f.Floats("tau", variables)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return New(s, p)
}
