package kernel

import "math"

// LogNorm stores Σ_units softplus(t), or Σ_variables logsumexp(t), for each lane.
func (m *Machine) LogNorm(dst []float64, f Field) {
	m.prepareField(f, m.kernels.softplus, m.kernels.logSumExp)
	m.reduce(dst, f.X.shape)
	// Each term is its largest field plus the log of a small sum of exponentials.
	// The kernels multiply those sums, so that a lane needs few logarithms.
	const roomLeft = 1e250 // a float32 factor cannot overflow a product below this
	for lane := range dst {
		product := 1.0
		for chunk := range m.grid.chunks {
			product *= float64(m.partialProducts[m.partialsOf(chunk)+lane])
			if product > roomLeft {
				dst[lane] += math.Log(product)
				product = 1
			}
		}
		dst[lane] += math.Log(product)
	}
}

// Dot stores Σ_units a·x for each lane.
func (m *Machine) Dot(dst []float64, a Operand, x *Floats) {
	x.checkSame(shapeOf(a))
	m.prepareOperand(a, m.kernels.dotBits, m.kernels.dotFloats)
	m.columns.x = x
	m.reduce(dst, x.shape)
}

// Project stores Σ_units v[unit]·a for each lane.
func (m *Machine) Project(dst []float64, a Operand, v []float32) {
	checkLen("units", len(v), shapeOf(a).units)
	m.prepareOperand(a, m.kernels.projectBits, m.kernels.projectFloats)
	m.columns.gain = v
	m.reduce(dst, shapeOf(a))
}

// prepareOperand starts a columnJob on a, with the kernel that suits its type.
func (m *Machine) prepareOperand(a Operand, onBits, onFloats routine[column]) {
	m.columns = columnJob{kernel: onFloats}
	if m.columns.bits, m.columns.y = a.parts(); m.columns.bits != nil {
		m.columns.kernel = onBits
	}
}

// reduce runs the columnJob and adds up its partial sums.
func (m *Machine) reduce(dst []float64, s shape) {
	checkLen("lanes", len(dst), s.lanes)
	m.columns.reduces = true
	m.runColumns(s)
	clear(dst)
	for chunk := range m.grid.chunks {
		for lane, sum := range m.partialSums[m.partialsOf(chunk):][:len(dst)] {
			dst[lane] += sum
		}
	}
}

// Sum stores Σ_lanes weight[lane]·a for each unit. It adds in float32 within a
// run of 64 lanes, and leaves out lanes of weight 0.
func (m *Machine) Sum(dst []float64, a Operand, weight []float32) {
	s := shapeOf(a)
	checkLen("units", len(dst), s.units)
	m.prepareOperand(a, m.kernels.sumBits, m.kernels.sumFloats)
	m.columns.totals = dst
	m.beta = padded(m.beta, weight, s.lanes)
	m.grid = newGrid(s, columnChunk)
	m.run((*Machine).sumTask, m.grid.chunks, s.cost(elementCost/4))
}

// sumTask gives its kernel a panel at a time, where others take a vector.
func (m *Machine) sumTask(s *scratch, i int) {
	job, c := &m.columns, &s.column
	units := piece(i, m.grid.chunk, m.grid.units)
	c.units, c.totals = units.len(), job.totals[units.from:units.to]
	clear(c.totals)
	for lane := 0; lane < m.grid.lanes; lane += panelLanes {
		c.aim(job, units.from, lane)
		c.lanes, c.beta = min(panelLanes, m.grid.lanes-lane), m.beta[lane:]
		job.kernel.call(c)
	}
}
