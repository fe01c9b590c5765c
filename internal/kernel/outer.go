package kernel

import "github.com/boltzmann/boltzmann/internal/simd"

// Term is one phase of a gradient: Σ_lanes Weight[lane]·Coef[j][lane]·In[i][lane].
type Term struct {
	In     Operand
	Coef   *Floats
	Weight []float32
}

// outerJob is a call of Outer in progress. It is a product in which the lanes are
// the inputs and the weighted Coefs are the matrix.
type outerJob struct {
	terms      []outerTerm
	current    *outerTerm // the one being transposed
	visit      func(worker, j int, row []float32)
	touched    [2][]float64
	rows, cols int
	// selection holds the panels of all terms whose In is bits, one after another.
	selection   selection
	joined      Bits
	zeros, ones []float32
}

type outerTerm struct {
	Term
	weight     []float32 // padded
	transposed Floats    // In, unless it is bits
}

// outerScratch is a worker's memory for one run of units.
type outerScratch struct {
	coef, rows Floats
	byLane     weights // coef, transposed
	image      image
}

// OuterRun is how many units Outer keeps together: those with the same
// j/OuterRun are visited by one worker, in order. So sums over units that are
// kept run by run do not depend on the workers.
const OuterRun = fineOutputs

// Outer calls visit exactly once for every unit j of the Coefs, on some worker,
// with the sum of the terms in row. The terms, of which there is at least one,
// may differ in lanes. row is scratch space, which visit may overwrite but not
// keep. visit must not use m; if it panics, so does Outer.
//
// touched is a hint: up to two arrays laid out as the result, of which visit uses
// row j. They are fetched into the cache while the rows are being computed.
func (m *Machine) Outer(terms []Term, visit func(worker, j int, row []float32), touched ...[]float64) {
	job := &m.outer
	job.touched = [2][]float64{}
	copy(job.touched[:], touched)
	job.visit, job.rows, job.cols = visit, terms[0].Coef.units, shapeOf(terms[0].In).units
	job.terms = extended(job.terms, len(terms))
	lanes, bitLanes := 0, 0
	for i, term := range terms {
		checkLen("units", term.Coef.units, job.rows)
		in := shapeOf(term.In)
		shape{job.cols, term.Coef.lanes}.checkSame(in)
		job.current = &job.terms[i]
		job.current.Term = term
		job.current.weight = padded(job.current.weight, term.Weight, in.lanes)
		lanes += in.lanes
		if bits, _ := term.In.parts(); bits != nil {
			bitLanes += roundUp(in.lanes, panelLanes)
			continue
		}
		job.current.transposed.resize(in.lanes, in.units)
		m.run((*Machine).transposeTask, ceilDiv(in.units, panelLanes), in.cost(elementCost))
	}
	m.selectLanes(bitLanes)
	job.zeros, job.ones = m.allZero(OuterRun), m.allOne(OuterRun)
	m.run((*Machine).outerTask, ceilDiv(job.rows, OuterRun), shape{job.rows, job.cols}.cost(lanes+elementCost))
}

func (m *Machine) transposeTask(_ *scratch, i int) {
	term := m.outer.current
	in, dst := term.In.(*Floats), &term.transposed
	units := piece(i, panelLanes, in.units)
	simd.Mirror(m.level, dst.from(0, units.from), dst.stride, in.from(units.from, 0), in.stride, units.len(), in.lanes)
}

// selectLanes joins the terms' bits, which fill so many lanes.
func (m *Machine) selectLanes(lanes int) {
	job, sel := &m.outer, &m.outer.selection
	sel.bits = &job.joined
	if sel.bits.resize(job.cols, lanes); lanes == 0 {
		return
	}
	words := sel.bits.words[:0]
	for _, term := range job.terms {
		if bits, _ := term.In.parts(); bits != nil {
			words = append(words, bits.words...)
		}
	}
	if sel.choose(sel.bits.count(), ceilDiv(job.rows, OuterRun), false); sel.listed {
		m.run((*Machine).listTask, len(sel.lists.panels), sel.bits.cost(elementCost/2))
	}
}

func (m *Machine) listTask(_ *scratch, panel int) {
	m.outer.selection.lists.fill(panel, m.outer.selection.bits, nil)
}

func (m *Machine) outerTask(s *scratch, i int) {
	job, o := &m.outer, &s.outer
	units := piece(i, OuterRun, job.rows)
	o.rows.resize(OuterRun, job.cols)
	started := job.selection.bits.lanes > 0
	if started {
		m.sumBitTerms(s, units)
	}
	for t := range job.terms {
		if term := &job.terms[t]; !isBits(term.In) {
			o.coef.resize(OuterRun, term.Coef.lanes)
			m.weigh(s, term, units, 0)
			simd.Gemm(m.level, false, false, units.len(), job.cols, term.Coef.lanes, o.coef.data, o.coef.stride,
				term.transposed.data, term.transposed.stride, started, o.rows.data, o.rows.stride)
			started = true
		}
	}
	for j := range units.len() {
		job.visit(s.worker, units.from+j, o.rows.from(j, 0)[:job.cols:job.cols])
	}
}

func isBits(a Operand) bool {
	bits, _ := a.parts()
	return bits != nil
}

// sumBitTerms stores the sum of the terms whose In is bits in the worker's rows.
func (m *Machine) sumBitTerms(s *scratch, units span) {
	job, o, sel := &m.outer, &s.outer, &m.outer.selection
	lanes, first := sel.bits.lanes, 0
	o.coef.resize(OuterRun, lanes)
	for t := range job.terms {
		if term := &job.terms[t]; isBits(term.In) {
			m.weigh(s, term, units, first)
			end := first + roundUp(term.Coef.lanes, panelLanes)
			for j := range units.len() {
				clear(o.coef.from(j, 0)[first+term.Coef.lanes : end])
			}
			first = end
		}
	}
	o.byLane.resizeByBlocks(lanes, OuterRun)
	simd.Mirror(m.level, o.byLane.data, o.byLane.stride, o.coef.data, o.coef.stride, units.len(), lanes)
	o.image.resize(false, lanes, units.len())
	o.image.fill(m.kernels, &s.quantizing, 0, &o.byLane)
	for stream, array := range job.touched {
		rows := tail(array, units.from*job.cols)
		fetch(&s.summing, stream, rows[:min(len(rows), units.len()*job.cols)], sel.steps(span{0, job.cols}))
	}
	for band := range ceilDiv(job.cols, bandLanes) {
		t := s.newSums(&o.image, 0, piece(band, bandLanes, job.cols))
		sel.sum(m.kernels, &s.summing, t)
		s.decoding.aim(t, job.zeros[:units.len()])
		s.decoding.store(m, &o.image, o.rows.from(0, t.lanes.from), o.rows.stride)
	}
}

// weigh stores Weight·Coef for some units in the worker's coef, from the given lane on.
func (m *Machine) weigh(s *scratch, term *outerTerm, units span, first int) {
	c, coef, lanes, width := &s.column, &s.outer.coef, term.Coef.lanes, m.kernels.width
	c.units, c.xStride, c.yStride = units.len(), term.Coef.stride, coef.stride
	c.base, c.gain = m.outer.zeros, m.outer.ones
	for lane := 0; lane < lanes; lane += width {
		c.x, c.y, c.beta = term.Coef.from(units.from, lane), coef.from(0, first+lane), term.weight[lane:]
		c.lanes = min(width, lanes-lane)
		m.kernels.linear.call(c)
	}
}
