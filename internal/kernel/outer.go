package kernel

import "github.com/boltzmann/boltzmann/internal/simd"

// Term is one phase of a gradient: Σ_lanes Weight[lane]·Coef[j][lane]·In[i][lane].
type Term struct {
	In     Operand
	Coef   *Floats
	Weight []float32
}

// outerJob is a call of Outer in progress. Each term is a product in which the
// lanes are the inputs, the weighted Coef is the matrix, and In is transposed.
type outerJob struct {
	terms           []outerTerm
	current         *outerTerm // the one being transposed
	visit           func(worker, j int, row []float32)
	touched         [][]float64
	rows, cols      int
	chunk           int
	start, unitGain []float32
}

type outerTerm struct {
	Term
	weight []float32 // padded
	bits   Bits
	index  index
	floats Floats
}

// OuterRun is how many units Outer keeps together: those with the same
// j/OuterRun are visited by one worker, in order. So sums over units that are
// kept run by run do not depend on the workers.
const OuterRun = 16

// Outer calls visit exactly once for every unit j of the Coefs, on some worker,
// with the sum of the terms in row. The terms, of which there is at least one,
// may differ in lanes. row is scratch space, which visit may overwrite but not
// keep. visit must not use m; if it panics, so does Outer.
//
// touched is a hint: arrays laid out as the result, of which visit uses row j.
// They are fetched into the cache while the rows are being computed.
func (m *Machine) Outer(terms []Term, visit func(worker, j int, row []float32), touched ...[]float64) {
	job := &m.outer
	job.touched = append(job.touched[:0], touched...)
	job.visit, job.rows, job.cols = visit, terms[0].Coef.units, shapeOf(terms[0].In).units
	job.terms = extended(job.terms, len(terms))
	chunk, lanes := lookUpChunk, 0
	for i, term := range terms {
		checkLen("units", term.Coef.units, job.rows)
		shape{job.cols, term.Coef.lanes}.checkSame(shapeOf(term.In))
		job.current = &job.terms[i]
		job.current.Term = term
		job.current.weight = padded(job.current.weight, term.Weight, term.Coef.lanes)
		m.transposeTerm()
		if _, floats := term.In.parts(); floats != nil {
			chunk = denseChunk / 2
		}
		lanes += term.Coef.lanes
	}
	for _, array := range touched {
		checkLen("touched elements", len(array), job.rows*job.cols)
	}
	job.chunk = roundUp(m.chunkFor(job.rows, chunk), OuterRun)
	job.start, job.unitGain = m.allZero(chunk), m.allOne(chunk)
	m.run((*Machine).outerTask, ceilDiv(job.rows, job.chunk), shape{job.rows, job.cols}.cost(lanes+elementCost))
}

func (m *Machine) transposeTerm() {
	term := m.outer.current
	in := shapeOf(term.In)
	if _, floats := term.In.parts(); floats != nil {
		term.floats.resize(in.lanes, in.units)
		m.run((*Machine).mirrorTask, ceilDiv(in.units, panelLanes), in.cost(elementCost))
		return
	}
	term.bits.resize(in.lanes, in.units)
	term.index.plan(m.kernels, span{0, in.units})
	m.run((*Machine).transposeTask, ceilDiv(in.units, panelLanes), in.cost(8))
	m.run((*Machine).stripTask, len(term.index.strips), in.cost(8))
}

func (m *Machine) mirrorTask(_ *scratch, i int) {
	term := m.outer.current
	in, dst := term.In.(*Floats), &term.floats
	units := piece(i, panelLanes, in.units)
	mirrorFloats(dst.from(0, units.from), dst.stride, in.from(units.from, 0), in.stride, units.len(), in.lanes)
}

func (m *Machine) transposeTask(_ *scratch, i int) {
	term := m.outer.current
	term.bits.transposePanel(i*panelLanes, term.In.(*Bits))
}

func (m *Machine) stripTask(s *scratch, i int) {
	term := m.outer.current
	term.index.strips[i].fill(m.kernels, &s.tile, &term.bits)
}

func (m *Machine) outerTask(s *scratch, i int) {
	job := &m.outer
	units := piece(i, job.chunk, job.rows)
	n := units.len()
	s.rows.resize(job.chunk, job.cols)
	for _, array := range job.touched {
		s.tile.cold = append(s.tile.cold, array[units.from*job.cols:units.to*job.cols])
	}
	start := job.start
	for t := range job.terms {
		term := &job.terms[t]
		m.weigh(s, term, units)
		if bits, _ := term.In.parts(); bits != nil {
			term.index.multiply(m.kernels, &s.tile, &s.rows, span{0, n}, weights{s.coef.data, s.coef.stride, 1}, start)
		} else {
			simd.Gemm(m.level, false, false, n, job.cols, term.Coef.lanes, s.coef.data, s.coef.stride,
				term.floats.data, term.floats.stride, t > 0, s.rows.data, s.rows.stride)
		}
		start = nil
	}
	s.tile.warm, s.tile.cold = nil, s.tile.cold[:0]
	for j := range n {
		job.visit(s.worker, units.from+j, s.rows.from(j, 0)[:job.cols:job.cols])
	}
}

// weigh stores Weight·Coef for some units in s.coef.
func (m *Machine) weigh(s *scratch, term *outerTerm, units span) {
	job, c, lanes, width := &m.outer, &s.column, term.Coef.lanes, m.kernels.width
	s.coef.resize(job.chunk, lanes+spareUnits)
	c.units, c.xStride, c.yStride = units.len(), term.Coef.stride, s.coef.stride
	c.base, c.gain = job.start, job.unitGain
	for lane := 0; lane < lanes; lane += width {
		c.x, c.y, c.beta = term.Coef.from(units.from, lane), s.coef.from(0, lane), term.weight[lane:]
		c.lanes = min(width, lanes-lane)
		m.kernels.linear.call(c)
	}
	// The last group's table is built from these too, and 0·NaN would spoil it.
	for j := range units.len() {
		*(*[spareUnits]float32)(s.coef.from(j, lanes)) = [spareUnits]float32{}
	}
}
