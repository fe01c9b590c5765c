package dbm

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// NewChains implements ebm.Kernel with block Gibbs sampling: a sweep draws the
// odd layers given the even ones, and then the even ones. The chains start
// from the uniform distribution, and Move.Flip counts every variable.
func (m *Layered) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if own, ok := e.(*Layered); !ok || own != m {
		return nil, fmt.Errorf("dbm: the chains of a Layered model sample only that model, not %T: %w", e, errors.ErrUnsupported)
	}
	if err := valid.Streams(s); err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	return newLayeredChains(m.net32(), s, m.uniform()), nil
}

// layeredChains is a population in blocks, each of which one worker advances.
type layeredChains struct {
	*layeredNet[float32]
	streams   ebm.Streams
	blockRows int
	blocks    []*layeredSampler
	sweeps    int
}

// layeredSampler is one block of chains.
type layeredSampler struct {
	*layeredBlock[float32]
	sources []rand.PCG
	before  [][]float32 // each layer at the start of the latest call of Sweep
	scratch []float32
}

// newLayeredChains draws every unit of every chain independently, with the given means.
func newLayeredChains(net *layeredNet[float32], s ebm.Streams, means []float64) *layeredChains {
	c := &layeredChains{layeredNet: net, streams: s, blockRows: layeredBlockRows(s.N, s.Workers)}
	key := stream.New(s.Seed, "layered start")
	for first := 0; first < s.N; first += c.blockRows {
		rows := min(c.blockRows, s.N-first)
		b := &layeredSampler{
			layeredBlock: newLayeredBlock(net, rows),
			sources:      make([]rand.PCG, rows),
			before:       make([][]float32, len(net.sizes)),
			scratch:      make([]float32, slices.Max(net.sizes)),
		}
		for r := range rows {
			key.At(s.First + first + r).Seed(&b.sources[r])
			for l := range net.sizes {
				layeredNarrow(b.scratch, 1, layeredPart(&net.layeredShape, means, l))
				b.draw(l, r, b.scratch)
			}
		}
		c.blocks = append(c.blocks, b)
	}
	return c
}

func (c *layeredChains) Len() int { return c.streams.N }

// find returns the block of chain i, and its row there.
func (c *layeredChains) find(i int) (*layeredSampler, int) {
	if i < 0 || i >= c.Len() {
		panic(fmt.Sprintf("dbm: there is no chain %d among %d", i, c.Len()))
	}
	return c.blocks[i/c.blockRows], i % c.blockRows
}

func (c *layeredChains) State(dst []float64, i int) {
	b, r := c.find(i)
	for l := range c.sizes {
		if c.isLabel(l) {
			dst[c.binary()] = float64(slices.Index(b.row(l, r), 1))
			return
		}
		for j, v := range b.row(l, r) {
			dst[c.first[l]+j] = float64(v)
		}
	}
}

func (c *layeredChains) SetState(i int, x []float64) error {
	if err := c.checkState(x); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	c.put(i, x)
	return nil
}

func (c *layeredChains) put(i int, x []float64) {
	b, r := c.find(i)
	for l := range c.sizes {
		if c.isLabel(l) {
			clear(b.row(l, r))
			b.row(l, r)[int(x[c.binary()])] = 1
		} else {
			layeredNarrow(b.row(l, r), 1, layeredPart(&c.layeredShape, x, l))
		}
	}
	b.forget()
}

func (c *layeredChains) Sweep(moves []ebm.Move, beta []float64, n int) error {
	if err := valid.Sweep(c.Len(), moves, beta, n); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	key := stream.New(c.streams.Seed, "layered sweep")
	err := parallel.For(c.streams.Workers, len(c.blocks), func(_, block int) error {
		b, first := c.blocks[block], block*c.blockRows
		for l, layer := range b.layers {
			b.before[l] = append(b.before[l][:0], layer.x...)
		}
		for sweep := range n {
			for r := range b.sources {
				key.At(c.streams.First + first + r).At(c.sweeps + sweep).Seed(&b.sources[r])
			}
			b.sweep(beta[first:])
		}
		if moves != nil {
			for r := range b.rows {
				moves[first+r] = ebm.Move{Flip: float64(b.flips(r, 0, len(c.sizes))) / float64(c.dim()), Accept: 1}
			}
		}
		return nil
	})
	c.sweeps += n
	return err
}

func (c *layeredChains) Energies(dst []float64) {
	dst = dst[:c.Len()]
	_ = parallel.For(c.streams.Workers, len(c.blocks), func(_, block int) error { // the body cannot fail
		for r := range c.blocks[block].rows {
			dst[block*c.blockRows+r] = c.blocks[block].energy(r)
		}
		return nil
	})
}

// flipRate returns the fraction of the variables in layers [from, to) that the
// latest call of Sweep changed.
func (c *layeredChains) flipRate(from, to int) float64 {
	var flips int
	for i := range c.Len() {
		b, r := c.find(i)
		flips += b.flips(r, from, to)
	}
	return float64(flips) / float64(c.Len()*(min(c.first[to], c.dim())-c.first[from]))
}

func (b *layeredSampler) sweep(beta []float64) {
	for _, parity := range [...]int{1, 0} {
		for l := parity; l < len(b.sizes); l += 2 {
			for r := range b.rows {
				field := b.field(b.scratch, l, r)
				if beta[r] != 1 {
					b.temper(l, field, float32(min(beta[r], math.MaxFloat32)))
				}
				b.activate(l, field)
				b.draw(l, r, field)
			}
			b.changed(l)
		}
	}
}

// temper multiplies a field by β. A label's is first shifted to a peak of 0,
// so that no β can make it +Inf.
func (b *layeredSampler) temper(l int, field []float32, beta float32) {
	var peak float32
	if b.isLabel(l) {
		peak = slices.Max(field)
	}
	for i, v := range field {
		field[i] = beta * (v - peak)
	}
}

// draw samples layer l of row r from the probabilities p.
func (b *layeredSampler) draw(l, r int, p []float32) {
	x, src := b.row(l, r), &b.sources[r]
	if b.isLabel(l) {
		class, u := 0, layeredUniform(src.Uint64())
		for i, weight := range p[:len(x)] {
			if u >= 0 && weight > 0 { // if rounding leaves some u over, the last possible class takes it
				class, u = i, u-weight
			}
		}
		clear(x)
		x[class] = 1
		return
	}
	for i := 0; i < len(x); i += 2 {
		bits := src.Uint64()
		x[i] = layeredBelow(layeredUniform(bits), p[i])
		if i+1 < len(x) {
			x[i+1] = layeredBelow(layeredUniform(bits<<32), p[i+1])
		}
	}
}

// layeredUniform maps the top 23 bits to the midpoints of a grid on (0, 1).
func layeredUniform(bits uint64) float32 { return float32(int32(bits>>40)|1) * 0x1p-24 }

// layeredBelow returns 1 if u < p and else 0, without a branch to mispredict.
func layeredBelow(u, p float32) float32 {
	negative := uint32(int32(math.Float32bits(u-p)) >> 31)
	return math.Float32frombits(negative & math.Float32bits(1))
}

// flips counts the variables of row r, in layers [from, to), that have changed.
func (b *layeredSampler) flips(r, from, to int) int {
	var total int
	for l := from; l < to; l++ {
		before := b.before[l][r*b.sizes[l]:]
		var count int
		for i, v := range b.row(l, r) {
			count += int(v) ^ int(before[i])
		}
		if b.isLabel(l) {
			count /= 2
		}
		total += count
	}
	return total
}

// observe stores in known the visible units and the label of chain i, and none
// for the hidden units.
func (c *layeredChains) observe(known []int, i int) {
	b, r := c.find(i)
	for j := range known {
		known[j] = none
	}
	for j, v := range b.row(0, r) {
		known[j] = int(v)
	}
	if c.label {
		known[c.binary()] = slices.Index(b.row(c.top(), r), 1)
	}
}
