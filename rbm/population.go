package rbm

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/stream"
)

// population is block Gibbs sampling of many chains at once, one in each lane
// of the kernels and each at its own β. Sampling, annealing and both phases of
// training run on it.
type population struct {
	machine         *kernel.Machine
	model           *packed
	visible, hidden block
	lanes           int

	beta []float32
	// precision multiplies Q. It is beta itself, or all 1 on a path.
	precision []float32

	streams []stream.Key
	draws   int
	keys    []uint64

	// Scratch. No method of population uses results.
	sums, moreSums, results []float64
	flips                   []int
	row                     []float64
	words                   []uint64
}

// block is one layer of a population.
type block struct {
	*packedLayer
	state kernel.Operand
	// field is the untempered input from the other layer, bias included. Unless
	// fresh, it belongs to an earlier state or model.
	field *kernel.Floats
	fresh bool
	// Made on first use.
	marked  *kernel.Bits
	means   *kernel.Floats
	squares *kernel.Floats
	scratch []float64
}

// newPopulation returns chains at β = 1 whose states and streams are not set.
func newPopulation(machine *kernel.Machine, model *packed, lanes int) *population {
	newBlock := func(l *packedLayer) block {
		return block{
			packedLayer: l, state: l.newOperand(lanes), field: kernel.NewFloats(l.units(), lanes),
			scratch: make([]float64, l.units()),
		}
	}
	p := &population{
		machine: machine, model: model, visible: newBlock(&model.visible), hidden: newBlock(&model.hidden), lanes: lanes,
		beta: slices.Repeat([]float32{1}, lanes), streams: make([]stream.Key, lanes), keys: make([]uint64, lanes),
		sums: make([]float64, lanes), moreSums: make([]float64, lanes), results: make([]float64, lanes),
		flips: make([]int, lanes), row: make([]float64, model.visible.variables),
	}
	if p.precision = p.beta; model.isPath() {
		p.precision = slices.Clone(p.beta)
	}
	return p
}

// seed gives lane i the stream of chain first+i.
func (p *population) seed(key stream.Key, first int) {
	for i := range p.streams {
		p.streams[i] = key.At(first + i)
	}
	p.draws = 0
}

func (p *population) setBeta(beta float64) {
	for i := range p.beta {
		p.beta[i] = float32(beta)
	}
}

// forgetFields must follow a change of the model's parameters.
func (p *population) forgetFields() { p.visible.fresh, p.hidden.fresh = false, false }

func (p *population) opposite(b *block) *block {
	if b == &p.visible {
		return &p.hidden
	}
	return &p.visible
}

// setState writes a checked state of one layer into a lane.
func (p *population) setState(b *block, lane int, x []float64) {
	b.store(b.state, lane, x, b.scratch)
	p.opposite(b).fresh = false
}

func (b *block) get(dst []float64, lane int) { b.fetch(dst, b.state, lane, b.scratch) }

// matrix returns the states of the given lanes, one a row.
func (b *block) matrix(lanes []int) *mat.Dense {
	states := mat.NewDense(len(lanes), b.variables, nil)
	for i, lane := range lanes {
		b.get(states.RawRowView(i), lane)
	}
	return states
}

// setRows makes checked rows of data the visible states, repeating the rows if
// there are more lanes.
func (p *population) setRows(data mat.Matrix, which []int) {
	v := &p.visible
	p.hidden.fresh = false
	bits, discrete := v.state.(*kernel.Bits)
	if !discrete {
		for lane := range p.lanes {
			rows.Copy(p.row, data, which[lane%len(which)])
			v.store(v.state, lane, p.row, v.scratch)
		}
		return
	}
	width := rows.Words(v.units())
	if p.words == nil {
		p.words = make([]uint64, width*p.lanes)
	}
	packer, fast := v.packer(data)
	for lane := range p.lanes {
		words, row := p.words[lane*width:(lane+1)*width], which[lane%len(which)]
		if fast {
			packer.RowBits(words, row)
			continue
		}
		rows.Copy(p.row, data, row)
		v.packBits(words, p.row)
	}
	bits.SetPacked(p.words)
}

// packBits overwrites words with the units that are on in state x.
func (l *layer) packBits(words []uint64, x []float64) {
	clear(words)
	if l.width > 1 {
		for i, value := range x {
			unit := i*l.width + int(value)
			words[unit/64] |= 1 << (unit % 64)
		}
		return
	}
	for i, value := range x {
		var on uint64
		if value > 0 {
			on = 1
		}
		words[i>>6] |= on << (i & 63)
	}
}

func (p *population) product(b *block) kernel.Product {
	return kernel.Product{W: p.model.weights, Transposed: b == &p.visible, In: p.opposite(b).state, Bias: b.bias}
}

// tempered describes b's field at the chains' β, whether or not it is fresh.
func (p *population) tempered(b *block) kernel.Field {
	return kernel.Field{X: b.field, Base: b.base, Beta: p.beta, States: b.States}
}

// freshField is tempered, with the field brought up to date.
func (p *population) freshField(b *block) kernel.Field {
	if !b.fresh {
		p.machine.Mul(b.field, p.product(b))
		b.fresh = true
	}
	return p.tempered(b)
}

// draw replaces b's state with a draw given the other layer.
func (p *population) draw(b *block) {
	for i, s := range p.streams {
		p.keys[i] = uint64(s.At(p.draws))
	}
	p.draws++
	switch state := b.state.(type) {
	case *kernel.Floats:
		p.machine.DrawNormal(state, p.freshField(b), b.scale, p.precision, p.keys)
	case *kernel.Bits:
		if b.fresh {
			p.machine.Draw(state, p.tempered(b), p.keys)
		} else {
			p.machine.MulDraw(state, p.product(b), p.tempered(b), p.keys)
		}
	}
	b.fresh, p.opposite(b).fresh = true, false
}

// sweep draws the hidden and then the visible layer, n times, and describes the
// result in moves unless that is nil.
func (p *population) sweep(moves []ebm.Move, n int) {
	watched := p.watched()
	if moves != nil {
		p.mark(watched)
	}
	for range n {
		p.draw(&p.hidden)
		p.draw(&p.visible)
	}
	if moves != nil {
		for i, flip := range p.flipRates(watched) {
			moves[i] = ebm.Move{Flip: flip, Accept: 1}
		}
	}
}

// watched returns the layer whose flip rate stands for the chains'.
func (p *population) watched() *block {
	if p.visible.discrete() {
		return &p.visible
	}
	return &p.hidden
}

// mark remembers b's state for flipRates.
func (p *population) mark(b *block) {
	if !b.discrete() {
		return
	}
	if b.marked == nil {
		b.marked = kernel.NewBits(b.units(), p.lanes)
	}
	kernel.Copy(b.marked, b.state)
}

// flipRates returns, in scratch space, the fraction of each chain's variables
// that differ from the mark; 0 for a Gaussian layer.
func (p *population) flipRates(b *block) []float64 {
	clear(p.sums)
	if state, ok := b.state.(*kernel.Bits); ok {
		kernel.Flips(p.flips, state, b.marked)
		// A one-hot variable changes two units.
		changes := float64(b.variables * min(b.width, 2))
		for i, n := range p.flips {
			p.sums[i] = float64(n) / changes
		}
	}
	return p.sums
}

// means returns the conditional means of b's stored values. On a Gaussian layer
// it needs a precision of 1.
func (p *population) means(b *block) *kernel.Floats {
	if b.means == nil {
		b.means = kernel.NewFloats(b.units(), p.lanes)
	}
	if b.discrete() {
		p.machine.Mean(b.means, p.freshField(b))
	} else {
		p.machine.Linear(b.means, p.freshField(b), b.variance)
	}
	return b.means
}

// square returns the squares of x, which has b's shape, in b's scratch space.
func (p *population) square(b *block, x *kernel.Floats) *kernel.Floats {
	if b.squares == nil {
		b.squares = kernel.NewFloats(b.units(), p.lanes)
	}
	p.machine.Square(b.squares, x)
	return b.squares
}

// quadratic returns, in scratch space, Q of b's states.
func (p *population) quadratic(b *block) []float64 {
	clear(p.sums)
	if state, ok := b.state.(*kernel.Floats); ok {
		p.machine.Project(p.sums, p.square(b, state), b.inverseVariance)
		for i := range p.sums {
			p.sums[i] /= 2
		}
	}
	return p.sums
}

// energies stores each chain's joint energy in dst. The model is not a path.
func (p *population) energies(dst []float64) {
	// Either layer's field holds the coupling; take the one at hand.
	b := &p.visible
	if p.hidden.fresh {
		b = &p.hidden
	}
	other := p.opposite(b)
	p.machine.Dot(dst, b.state, p.freshField(b).X)
	p.machine.Project(p.moreSums, other.state, other.bias)
	if b.discrete() {
		b = other
	}
	for i, q := range p.quadratic(b) {
		dst[i] = q - dst[i] - p.moreSums[i] - p.model.constant
	}
}

// hiddenLogNorms stores in dst each chain's sum over its hidden states, at its
// β and a precision of 1.
func (p *population) hiddenLogNorms(dst []float64) {
	h := &p.hidden
	if h.discrete() {
		p.machine.LogNorm(dst, p.freshField(h))
		return
	}
	p.machine.Project(dst, p.square(h, p.freshField(h).X), h.variance)
	for i, beta := range p.beta {
		dst[i] = math.Pow(float64(beta), 2)*dst[i]/2 + h.logScale
	}
}

// freeEnergies stores f(v) of each chain in dst. The chains are at β = 1, and
// the model is not a path.
func (p *population) freeEnergies(dst []float64) {
	p.hiddenLogNorms(dst)
	p.machine.Project(p.moreSums, p.visible.state, p.visible.bias)
	for i, q := range p.quadratic(&p.visible) {
		dst[i] = q - dst[i] - p.moreSums[i] - p.model.constant
	}
}

// count returns 0 … n−1.
func count(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
