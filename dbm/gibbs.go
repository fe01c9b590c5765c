package dbm

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// NewChains returns Gibbs chains for the model, started uniformly at random.
// A sweep redraws the variables one after another, since even those of one
// tier interact. e must be the model itself.
func (m *Model) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if other, ok := e.(*Model); !ok || other != m {
		return nil, fmt.Errorf("dbm: a model has chains for itself only, not for another %T; use package sampler: %w", e, errors.ErrUnsupported)
	}
	if err := valid.Streams(s); err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	c := &gibbsChains{model: m, workers: s.Workers, chains: make([]gibbsChain, s.N)}
	for i := range c.chains {
		chain := &c.chains[i]
		chain.key = stream.New(s.Seed, "dbm gibbs").At(s.First + i)
		chain.state = make([]int, m.Dim())
		rng := chain.key.At(0).Rand()
		for j := range chain.state {
			chain.state[j] = rng.IntN(m.layout.variables[j].states)
		}
	}
	return c, nil
}

type gibbsChains struct {
	model   *Model
	workers int
	chains  []gibbsChain
}

type gibbsChain struct {
	key    stream.Key
	sweeps int
	state  []int
}

func (c *gibbsChains) Len() int { return len(c.chains) }

func (c *gibbsChains) State(dst []float64, i int) {
	for j, k := range c.chains[i].state {
		dst[j] = float64(k)
	}
}

func (c *gibbsChains) SetState(i int, x []float64) error {
	l := c.model.layout
	if len(x) != len(l.variables) {
		return fmt.Errorf("dbm: the state has %d values; the model has %d variables", len(x), len(l.variables))
	}
	state, bad := l.categories(x)
	if bad != none {
		return l.variables[bad].categoryError(i, bad, x[bad])
	}
	c.chains[i].state = state
	return nil
}

func (c *gibbsChains) Energies(dst []float64) {
	for i := range c.chains {
		dst[i] = c.model.energy(c.chains[i].state)
	}
}

func (c *gibbsChains) Sweep(moves []ebm.Move, beta []float64, n int) error {
	if err := valid.Sweep(c.Len(), moves, beta, n); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	// Waking a worker pays only for a few thousand updates.
	chunk := 1 + 2000/(c.model.Dim()*max(n, 1))
	inChunks(c.workers, c.Len(), chunk, func(from, to int) {
		g := newGibbs(c.model)
		for i := from; i < to; i++ {
			flip := g.advance(&c.chains[i], beta[i], n)
			if moves != nil {
				moves[i] = ebm.Move{Flip: flip, Accept: 1}
			}
		}
	})
	return nil
}

// gibbs is the workspace of a sweep.
type gibbs struct {
	model       *Model
	image, odds []float64
	source      rand.PCG
	rng         *rand.Rand
}

func newGibbs(m *Model) *gibbs {
	g := &gibbs{model: m, image: make([]float64, m.layout.rows), odds: make([]float64, len(m.layout.values))}
	g.rng = rand.New(&g.source)
	return g
}

// advance makes n sweeps and returns the fraction of variables they changed.
func (g *gibbs) advance(chain *gibbsChain, beta float64, n int) float64 {
	before := slices.Clone(chain.state)
	for range n {
		chain.sweeps++
		chain.key.At(chain.sweeps).Seed(&g.source)
		// A fresh image keeps rounding from building up, and a sweep a
		// function of the state alone.
		g.model.project(g.image, chain.state)
		for i := range chain.state {
			g.model.addColumn(g.image, i, chain.state[i], -1)
			chain.state[i] = g.draw(i, beta)
			g.model.addColumn(g.image, i, chain.state[i], 1)
		}
	}
	changed := 0
	for i, k := range before {
		if k != chain.state[i] {
			changed++
		}
	}
	return float64(changed) / float64(len(before))
}

// draw samples variable i given the image of the others.
func (g *gibbs) draw(i int, beta float64) int {
	odds := g.odds[:g.model.layout.variables[i].states]
	for k := range odds {
		odds[k] = g.model.logit(g.image, i, k)
	}
	peak := floats.Max(odds)
	for k, z := range odds {
		odds[k] = math.Exp(beta * (z - peak))
	}
	u := g.rng.Float64() * floats.Sum(odds)
	for k, w := range odds {
		if u -= w; u < 0 {
			return k
		}
	}
	return floats.MaxIdx(odds)
}
