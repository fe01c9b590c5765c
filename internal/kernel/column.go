package kernel

// column holds the arguments of the kernels that run down the units of one
// vector of lanes. Every slice starts at the column's first unit and lane, and
// each kernel reads only the fields that it needs. Assembly may work on the
// whole vector, whatever lanes is.
type column struct {
	units, lanes int
	first        int // the number of the first unit, for the random numbers
	states       int

	x, y             []float32 // [unit][lane]
	xStride, yStride int
	bits             []uint64 // [unit], with lane l in bit shift+l
	shift            int

	base, gain []float32 // [unit]
	totals     []float64 // [unit]

	shapes  []Rectifier // [unit]
	moments Moments

	beta, spread    []float32 // [lane]
	keyLow, keyHigh []uint32  // [lane]
	sums            []float64 // [lane]
	products        []float32 // [lane]

	// A draw is sure if it would be the same with an error of margin. drawOneHot adds
	// spread·step to that, and sets the bits of all states that are within it of the
	// best. It uses y as scratch, with a vector for each state.
	sure         []uint64 // [variable], as bits
	margin, step float32
}

// laneValues are the caller's values for each lane, padded to whole vectors.
type laneValues struct {
	beta, spread    []float32
	keyLow, keyHigh []uint32
}

// columnJob is a kernel to run on every column of some operands.
type columnJob struct {
	kernel     routine[column]
	x, y       *Floats
	bits       *Bits
	base, gain []float32
	states     int
	shapes     []Rectifier
	moments    Moments

	draws, reduces bool
	coarse         bool // the draws are from the productJob's coarse fields
	totals         []float64
}

// columnChunk is the units in a task. Sums over units are added up chunk by
// chunk, so it must not depend on the lanes or the workers.
const columnChunk = 64

// runColumns does the columnJob on operands of the given shape.
func (m *Machine) runColumns(s shape) {
	chunk := columnChunk
	if states := m.columns.states; states > 0 {
		chunk = ceilDiv(chunk, states) * states
	}
	m.grid = newGrid(s, chunk)
	if m.columns.reduces {
		n := m.grid.chunks * roundUp(s.lanes, lineFloats)
		m.partialSums, m.partialProducts = sized(m.partialSums, n), sized(m.partialProducts, n)
	}
	m.run((*Machine).columnTask, m.grid.tasks(), s.cost(elementCost))
}

func (m *Machine) columnTask(s *scratch, i int) {
	units, lanes := m.grid.task(i)
	m.columnsOf(s, units, lanes)
}

// columnsOf does a part of the columnJob.
func (m *Machine) columnsOf(s *scratch, units, lanes span) {
	job, c, width := &m.columns, &s.column, m.kernels.width
	c.units, c.first, c.states = units.len(), units.from, job.states
	c.base, c.gain = tail(job.base, units.from), tail(job.gain, units.from)
	c.shapes, c.moments = tail(job.shapes, units.from), job.moments
	partials := m.partialsOf(units.from / m.grid.chunk)
	if job.draws {
		m.aimDraw(s, units)
	}
	for lane := lanes.from; lane < lanes.to; lane += width {
		c.aim(job, units.from, lane)
		c.lanes = min(width, lanes.to-lane)
		c.beta, c.spread = tail(m.beta, lane), tail(m.spread, lane)
		c.keyLow, c.keyHigh = tail(m.keyLow, lane), tail(m.keyHigh, lane)
		if job.reduces {
			c.sums, c.products = m.partialSums[partials+lane:], m.partialProducts[partials+lane:]
		}
		job.kernel.call(c)
		if end := lane + c.lanes; job.draws && (end%panelLanes == 0 || end == lanes.to) {
			m.settlePanel(s, units, span{lane - lane%panelLanes, end})
		}
	}
	if job.draws && lanes.to == job.bits.lanes {
		job.bits.clearPadding(units)
	}
}

// aim points the column at a place in the job's operands.
func (c *column) aim(job *columnJob, unit, lane int) {
	if job.x != nil {
		c.x, c.xStride = job.x.from(unit, lane), job.x.stride
	}
	if job.y != nil {
		c.y, c.yStride = job.y.from(unit, lane), job.y.stride
	}
	if job.bits != nil {
		c.bits, c.shift = job.bits.from(unit, lane), lane%panelLanes
	}
}

// partialsOf returns where a chunk's partial results start.
func (m *Machine) partialsOf(chunk int) int { return chunk * roundUp(m.grid.lanes, lineFloats) }

// tail returns s from element i on, or nothing if the job has no use for s and
// has left it short.
func tail[T any](s []T, i int) []T { return s[min(i, len(s)):] }

// padded copies a value for each lane into dst, with zeros up to a whole panel.
func padded(dst, src []float32, lanes int) []float32 {
	checkLen("lanes", len(src), lanes)
	dst = sized(dst, roundUp(lanes, panelLanes))
	clear(dst[copy(dst, src):])
	return dst
}
