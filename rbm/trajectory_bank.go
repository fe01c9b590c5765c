package rbm

import (
	"slices"

	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/rows"
)

// bank holds states of one layer that are at rest, in numbered slots. Bits lie
// state by state: moving them to lanes 64 at a time is many times faster than
// copying each lane, which can cost more than its sweep.
type bank struct {
	floats *kernel.Floats // nil for a discrete layer

	width         int // words in a slot
	words, buffer []uint64
}

func newBank(l *packedLayer, slots int) *bank {
	if !l.discrete() {
		return &bank{floats: kernel.NewFloats(l.units(), slots)}
	}
	width := rows.Words(l.units())
	return &bank{width: width, words: make([]uint64, slots*width)}
}

func (b *bank) slot(words []uint64, i int) []uint64 { return words[i*b.width : (i+1)*b.width] }

func (b *bank) bufferFor(lanes int) []uint64 {
	b.buffer = slices.Grow(b.buffer[:0], lanes*b.width)[:lanes*b.width]
	return b.buffer
}

// deposit copies each lane of src to its slot.
func (b *bank) deposit(src kernel.Operand, slots []int) {
	if b.floats != nil {
		for lane, i := range slots {
			kernel.CopyLane(b.floats, i, src, lane)
		}
		return
	}
	buffer := b.bufferFor(len(slots))
	src.(*kernel.Bits).Packed(buffer)
	for lane, i := range slots {
		copy(b.slot(b.words, i), b.slot(buffer, lane))
	}
}

// load makes the given slots the states of a block of p, one for each lane.
func (p *population) load(dst *block, b *bank, slots []int) {
	p.opposite(dst).fresh = false
	if b.floats != nil {
		for lane, i := range slots {
			kernel.CopyLane(dst.state, lane, b.floats, i)
		}
		return
	}
	buffer := b.bufferFor(len(slots))
	for lane, i := range slots {
		copy(b.slot(buffer, lane), b.slot(b.words, i))
	}
	dst.state.(*kernel.Bits).SetPacked(buffer)
}

// gather gives lane i the visible state of lane which[i] of a population, which
// may be p.
func (p *population) gather(from *population, which []int) {
	b := newBank(from.visible.packedLayer, from.lanes)
	b.deposit(from.visible.state, count(from.lanes))
	p.load(&p.visible, b, which)
}

// bind moves the chains to another model with the same layers, or tells them
// that theirs has changed.
func (p *population) bind(model *packed) {
	p.model, p.visible.packedLayer, p.hidden.packedLayer = model, &model.visible, &model.hidden
	p.forgetFields()
}

// copyOf returns chains with p's model and visible states.
func (p *population) copyOf() *population {
	c := newPopulation(p.machine, p.model, p.lanes)
	kernel.Copy(c.visible.state, p.visible.state)
	return c
}

// freeEnergiesUnder stores in dst the free energies of p's states under a model,
// to which it binds p, and returns dst.
func (p *population) freeEnergiesUnder(dst []float64, model *packed) []float64 {
	p.bind(model)
	p.freeEnergies(dst)
	return dst
}

// strided returns n numbers from first on, a stride apart.
func strided(first, stride, n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = first + i*stride
	}
	return numbers
}
