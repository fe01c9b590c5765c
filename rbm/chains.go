package rbm

import (
	"errors"
	"fmt"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// NewChains implements [ebm.Kernel] with block Gibbs sampling on the vector
// kernels: a sweep draws the hidden layer and then the visible one. Discrete
// variables start at random. Chains of a model with a Gaussian layer refuse β = 0.
func (m *Model) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if e != ebm.Energy(m) {
		return nil, fmt.Errorf("rbm: a model's chains sample that model alone, not this %T: %w", e, errors.ErrUnsupported)
	}
	packed, err := m.packed()
	if err != nil {
		return nil, wrap(err)
	}
	p, err := m.newPopulation(packed, s, "chains")
	if err != nil {
		return nil, wrap(err)
	}
	// The first draws, at β = 0, are uniform, or normal about the origin.
	p.precision = append([]float32(nil), p.beta...)
	p.setBeta(0)
	p.sweep(nil, 1)
	p.precision = p.beta
	return &chains{p, m}, nil
}

func (m *Model) newPopulation(packed *packed, s ebm.Streams, purpose string) (*population, error) {
	if err := valid.Streams(s); err != nil {
		return nil, err
	}
	p := newPopulation(kernel.New(m.level, s.Workers), packed, s.N)
	p.seed(stream.New(s.Seed, purpose), s.First)
	return p, nil
}

// chains are a population over joint states.
type chains struct {
	*population
	source *Model
}

func (c *chains) Len() int { return c.lanes }

func (c *chains) State(dst []float64, i int) {
	mustHaveLength(dst, c.source.Dim())
	c.visible.get(dst[:c.visible.variables], i)
	c.hidden.get(dst[c.visible.variables:], i)
}

func (c *chains) SetState(i int, x []float64) error {
	if len(x) != c.source.Dim() {
		return fmt.Errorf("rbm: a state has %d values, and %d are needed: the visible variables, then the hidden ones", len(x), c.source.Dim())
	}
	v, h := x[:c.visible.variables], x[c.visible.variables:]
	if err := c.visible.checkRow(v, i); err != nil {
		return fmt.Errorf("rbm: visible layer: %w", err)
	}
	if err := c.hidden.checkRow(h, i); err != nil {
		return fmt.Errorf("rbm: hidden layer: %w", err)
	}
	c.setState(&c.visible, i, v)
	c.setState(&c.hidden, i, h)
	return nil
}

func (c *chains) Sweep(moves []ebm.Move, beta []float64, n int) error {
	if err := valid.SweepShape(c.lanes, moves, len(beta), n); err != nil {
		return wrap(err)
	}
	for i, b := range beta {
		if err := c.source.checkBeta(b); err != nil {
			return fmt.Errorf("rbm: chain %d: %w", i, err)
		}
		c.beta[i] = float32(b)
	}
	c.sweep(moves, n)
	return nil
}

func (c *chains) Energies(dst []float64) {
	mustHaveLength(dst, c.lanes)
	c.energies(dst)
}
