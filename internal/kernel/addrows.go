package kernel

// rowsTile is the most outputs that addRows rounds up to.
const rowsTile = 128

// pick is an input whose bit is set. Its flags are 0 or 1, as factors that
// spare addRows from branching.
type pick struct {
	input int32
	joins float32 // it is not the first of its group
	ends  float32 // it is the last
}

// rowSum holds the arguments of addRows, which adds to each sums[o] the weights
// w[input·inStride + o] of the picks. Like lookUp it first sums within a group.
type rowSum struct {
	sums, w  []float32
	inStride int
	picks    []pick
}

// mulByRows does the productJob by adding rows, if that is the cheaper way.
func (m *Machine) mulByRows(in *Bits) (done bool) {
	job, k := &m.product, m.kernels
	outputs := job.x.units
	if !k.prefersRows(in, outputs) {
		return false
	}
	if job.weights, done = job.W.byInput(job.Transposed); !done {
		return false
	}
	cost := job.x.cost(in.units)
	job.picks = extended(job.picks, in.lanes)
	m.run((*Machine).pickTask, in.lanes, in.cost(elementCost)*min(1, float64(in.lanes)/lineFloats))
	m.grid = newGrid(job.x.shape, rowsTile)
	m.run((*Machine).rowsTask, m.grid.tasks(), cost)
	return true
}

// prefersRows compares the two ways to multiply, in rough clock cycles.
func (k *kernelSet) prefersRows(in *Bits, outputs int) bool {
	lanes, inputs, width := float64(in.lanes), float64(in.units), float64(k.width)
	vectors := float64(ceilDiv(in.lanes, k.width))
	strips := float64(ceilDiv(in.lanes, k.width*k.tileVectors))
	lookUp := inputs * float64(outputs) * (0.5*strips + 0.5*vectors/float64(k.group))
	perRow := 2 * float64(roundUp(outputs, rowsTile)) / width
	if k == &portableKernels {
		lookUp = inputs * float64(outputs) * (4*strips + 0.12*lanes)
		perRow = 1.5 * float64(outputs)
	}
	return float64(in.count())*perRow+2*lanes*(inputs+float64(outputs)) < lookUp
}

func (m *Machine) pickTask(_ *scratch, lane int) {
	job, group := &m.product, int32(m.kernels.group)
	words := job.In.(*Bits).panel(lane)
	picks, n := extended(job.picks[lane], len(words)), 0
	for u, word := range words {
		picks[n].input = int32(u)
		n += int(word >> (lane & 63) & 1)
	}
	picks = picks[:n]
	flags := [2]float32{0, 1}
	next := int32(-1) // the group of the next pick
	for i := n - 1; i >= 0; i-- {
		own := picks[i].input / group
		picks[i].joins, picks[i].ends = 0, flags[bit(own != next)]
		if i+1 < n {
			picks[i+1].joins = 1 - picks[i].ends
		}
		next = own
	}
	job.picks[lane] = picks
}

func (m *Machine) rowsTask(s *scratch, i int) {
	job, r := &m.product, &s.rowSum
	units, lanes := m.grid.task(i)
	s.start, s.sums = sized(s.start, rowsTile), sized(s.sums, rowsTile)
	setStart(s.start, job.Bias[units.from:units.to])
	r.sums, r.w, r.inStride = s.sums[:units.len()], job.weights.from(units.from).data, job.weights.inStride
	for lane := lanes.from; lane < lanes.to; lane++ {
		copy(s.sums, s.start)
		r.picks = job.picks[lane]
		m.kernels.addRows.call(r)
		x, stride := job.x.from(units.from, lane), job.x.stride
		for u, sum := range r.sums {
			x[u*stride] = sum
		}
	}
}
