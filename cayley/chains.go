package cayley

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// maxChainVertices bounds the states of a population of chains at 2 GiB.
const maxChainVertices = 1 << 30

// NewChains returns Gibbs chains, started from the base measure. A sweep draws
// the t and φ of each vertex together, given its neighbours, from the root
// down. For independent draws at one β, use [Beliefs.Draw].
func (t *Tree) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if own, ok := e.(*Tree); !ok || own != t {
		return nil, fmt.Errorf("cayley: a tree's chains sample only that tree, not this %T: %w", e, errors.ErrUnsupported)
	}
	if err := valid.Streams(s); err != nil {
		return nil, fmt.Errorf("cayley: %w", err)
	}
	if limit := maxChainVertices / len(t.vertices); s.N > limit {
		return nil, fmt.Errorf("cayley: %d chains of %d vertices are too many; the limit is %d", s.N, len(t.vertices), limit)
	}
	c := &chains{tree: t, streams: s, key: stream.New(s.Seed, "cayley/gibbs"), states: make([]uint16, s.N*len(t.vertices))}
	logs := make([]float64, 0, t.grid.nodes.states())
	for i := range s.N {
		rng := c.key.At(s.First + i).At(0).Rand()
		for v, at := range t.vertices {
			c.chain(i)[v] = uint16(draw(append(logs, at.logBase...), rng))
		}
	}
	return c, nil
}

// chains keeps the number of each vertex's state.
type chains struct {
	tree    *Tree
	streams ebm.Streams
	key     stream.Key
	states  []uint16
	sweeps  int
}

func (c *chains) chain(i int) []uint16 {
	n := len(c.tree.vertices)
	return c.states[i*n:][:n]
}

func (c *chains) Len() int { return c.streams.N }

func (c *chains) State(dst []float64, i int) {
	for v, state := range c.chain(i) {
		c.tree.store(dst, v, int(state))
	}
}

func (c *chains) SetState(i int, x []float64) error {
	if len(x) != c.tree.Dim() {
		return fmt.Errorf("cayley: the state has %d values; the tree needs %d, a t and a φ for each vertex", len(x), c.tree.Dim())
	}
	states := make([]uint16, len(c.tree.vertices))
	for v, at := range c.tree.vertices {
		state, ok := c.tree.stateOf(x, v)
		if !ok || math.IsInf(at.logBase[state], -1) {
			return fmt.Errorf("cayley: vertex %d cannot have t = %g and φ = %g; choose from the tree's Values, as its biases allow", v, x[2*v], x[2*v+1])
		}
		states[v] = uint16(state)
	}
	copy(c.chain(i), states)
	return nil
}

func (c *chains) Energies(dst []float64) {
	for i := range c.Len() {
		states := c.chain(i)
		dst[i] = 0
		for v, p := range c.tree.parent {
			if p >= 0 {
				dst[i] += c.tree.vertices[v].edge.row(int(states[p]))[states[v]]
			}
		}
	}
}

func (c *chains) Sweep(moves []ebm.Move, beta []float64, n int) error {
	if err := valid.SweepShape(c.Len(), moves, len(beta), n); err != nil {
		return fmt.Errorf("cayley: %w", err)
	}
	for i, b := range beta {
		if err := c.tree.check(b); err != nil {
			return fmt.Errorf("%w (chain %d)", err, i)
		}
	}
	first := c.sweeps + 1
	c.sweeps += n
	return parallel.For(c.streams.Workers, c.Len(), func(_, i int) error {
		states, key := c.chain(i), c.key.At(c.streams.First+i)
		before, logs := append([]uint16(nil), states...), make([]float64, c.tree.grid.nodes.states())
		src := new(rand.PCG)
		rng := rand.New(src)
		for sweep := range n {
			key.At(first + sweep).Seed(src)
			c.tree.sweep(states, beta[i], logs, rng)
		}
		if moves != nil {
			moves[i] = ebm.Move{Flip: c.tree.changed(before, states), Accept: 1}
		}
		return nil
	})
}

func (t *Tree) sweep(states []uint16, beta float64, scratch []float64, rng *rand.Rand) {
	for _, v := range t.order {
		at := &t.vertices[v]
		logs := append(scratch[:0], at.logBase...)
		if p := t.parent[v]; p >= 0 {
			floats.AddScaled(logs, -beta, at.edge.row(int(states[p])))
		}
		for _, c := range t.children(v) {
			below := t.vertices[c].edge
			for state := range logs {
				logs[state] -= beta * below.row(state)[states[c]]
			}
		}
		states[v] = uint16(draw(logs, rng))
	}
}

// changed returns the fraction of coordinates that differ between two states.
func (t *Tree) changed(before, after []uint16) float64 {
	var count int
	for v, at := range t.vertices {
		a, b := at.support.spin(int(before[v])), at.support.spin(int(after[v]))
		if a.T != b.T {
			count++
		}
		if a.Phi != b.Phi {
			count++
		}
	}
	return float64(count) / float64(t.Dim())
}
