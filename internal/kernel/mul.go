package kernel

import "github.com/boltzmann/boltzmann/internal/simd"

// Product is x[j] = Bias[j] + Σ_i W[j][i]·In[i] in every lane or, if Transposed,
// x[i] = Bias[i] + Σ_j W[j][i]·In[j].
type Product struct {
	W          *Matrix
	Transposed bool
	In         Operand
	Bias       []float32
}

// productJob is a Product in progress.
type productJob struct {
	Product
	x        *Floats
	thenDraw bool // each task goes on to the columnJob, while its fields are in cache

	weights weights
	picks   [][]pick // for each lane, when adding rows
}

// Outputs in a task, a multiple of every level's tileOutputs.
const (
	lookUpChunk = 32
	denseChunk  = 96
)

// Mul stores the product in x, which must not be p.In.
func (m *Machine) Mul(x *Floats, p Product) { m.mul(x, p, false) }

// MulDraw is Mul(f.X, p) and then Draw(dst, f, keys), with the same results.
func (m *Machine) MulDraw(dst *Bits, p Product, f Field, keys []uint64) {
	m.prepareDraw(dst, f, keys)
	// A variable's states could fall in different tasks, and tasks read all of p.In.
	fuse := f.States == 0 && p.In != Operand(dst)
	if drawn := m.mul(f.X, p, fuse); !drawn {
		m.runColumns(f.X.shape)
	}
}

// mul reports whether it has also done the columnJob, which it may if fuse is set.
func (m *Machine) mul(x *Floats, p Product, fuse bool) (fused bool) {
	outputs, inputs := p.W.rows, p.W.cols
	if p.Transposed {
		outputs, inputs = inputs, outputs
	}
	x.checkSame(shape{outputs, x.lanes})
	shape{inputs, x.lanes}.checkSame(shapeOf(p.In))
	checkLen("biases", len(p.Bias), outputs)
	m.call++
	job := &m.product
	job.Product, job.x, job.thenDraw = p, x, fuse

	do, chunk := (*Machine).denseTask, denseChunk
	if in, _ := p.In.parts(); in != nil {
		if m.mulByRows(in) {
			return false
		}
		job.weights = p.W.byOutput(p.Transposed)
		do, chunk = (*Machine).lookUpTask, lookUpChunk
	}
	m.grid = newGrid(x.shape, m.chunkFor(outputs, chunk))
	m.run(do, m.grid.tasks(), x.cost(inputs+elementCost))
	return fuse
}

// chunkFor shrinks a chunk of outputs until every worker can have one.
func (m *Machine) chunkFor(outputs, chunk int) int {
	const least = 12 // repays a worker's own copy of the index
	return min(chunk, roundUp(max(least, ceilDiv(outputs, m.Workers())), m.kernels.tileOutputs))
}

func (m *Machine) lookUpTask(s *scratch, i int) {
	job, k := &m.product, m.kernels
	units, lanes := m.grid.task(i)
	// Building an index is cheaper than fetching it from another core's cache.
	if s.indexCall != m.call || s.indexBand != lanes.from {
		s.indexCall, s.indexBand = m.call, lanes.from
		s.index.plan(k, lanes)
		for i := range s.index.strips {
			s.index.strips[i].fill(k, &s.tile, job.In.(*Bits))
		}
	}
	s.start = sized(s.start, lookUpChunk)
	setStart(s.start, job.Bias[units.from:units.to])
	s.index.multiply(k, &s.tile, job.x, units, job.weights.from(units.from), s.start)
	if job.thenDraw {
		m.columnsOf(s, units, lanes)
	}
}

// setStart copies biases, turning −0 into 0 so that adding 0 to a sum is the
// same as skipping it.
func setStart(dst, bias []float32) {
	for i, b := range bias {
		dst[i] = b + 0
	}
}

func (m *Machine) denseTask(s *scratch, i int) {
	job := &m.product
	units, lanes := m.grid.task(i)
	in, x := job.In.(*Floats), job.x
	for u := units.from; u < units.to; u++ {
		row, bias := x.from(u, lanes.from)[:lanes.len()], job.Bias[u]
		for l := range row {
			row[l] = bias
		}
	}
	simd.Gemm(m.level, job.Transposed, false, units.len(), lanes.len(), in.units,
		job.W.view(job.Transposed).from(units.from).data, job.W.stride,
		in.from(0, lanes.from), in.stride, true, x.from(units.from, lanes.from), x.stride)
	if job.thenDraw {
		m.columnsOf(s, units, lanes)
	}
}
