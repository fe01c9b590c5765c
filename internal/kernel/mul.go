package kernel

import (
	"fmt"
	"sync/atomic"

	"github.com/boltzmann/boltzmann/internal/simd"
)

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
	inputs, outputs int
	x               *Floats
	thenDraw        bool // each task goes on to the columnJob, while its fields are in cache

	image     *image
	selection selection
	expanded  Floats // In, if it is bits and the product is in floating point
	dense     *Floats
	// doubtsLeft is how many more fields a coarse draw may compute exactly.
	doubtsLeft atomic.Int64
}

func (p *Product) direction() *direction { return &p.W.directions[bit(p.Transposed)] }

// denseChunk is the most outputs in a task of a floating-point product.
const denseChunk = 96

// Mul stores the product in x, which must not be p.In.
func (m *Machine) Mul(x *Floats, p Product) {
	m.startProduct(x, p, false)
	m.multiply(false)
}

// startProduct checks a product, chooses its method, and prepares its input.
func (m *Machine) startProduct(x *Floats, p Product, forDraw bool) {
	job := &m.product
	job.Product, job.x, job.outputs, job.inputs = p, x, p.W.floats.rows, p.W.floats.cols
	if p.Transposed {
		job.outputs, job.inputs = job.inputs, job.outputs
	}
	x.checkSame(shape{job.outputs, x.lanes})
	shape{job.inputs, x.lanes}.checkSame(shapeOf(p.In))
	checkLen("biases", len(p.Bias), job.outputs)
	if p.W.level != m.level {
		panic(fmt.Sprintf("kernel: a matrix for %v on a machine for %v", p.W.level, m.level))
	}

	in, dense := p.In.parts()
	if job.image, job.dense = nil, dense; in == nil {
		return
	}
	if m.chooseImage(forDraw); job.image == nil {
		job.dense = &job.expanded
		job.dense.resize(in.units, in.lanes)
		m.Expand(job.dense, in)
		return
	}
	job.selection.bits.resize(in.lanes, in.units)
	job.selection.choose(in.count(), job.image.tiles())
	m.run((*Machine).selectTask, ceilDiv(in.lanes, panelLanes), in.cost(elementCost/2))
}

func (m *Machine) selectTask(_ *scratch, panel int) {
	in, sel := m.product.In.(*Bits), &m.product.selection
	for unit := 0; unit < in.units; unit += panelLanes {
		tile := sel.bits.tile(panel*panelLanes, unit)
		*tile = *in.tile(unit, panel*panelLanes)
		transpose(tile)
	}
	sel.list(panel)
}

// multiply stores the started product's fields, and does the columnJob too if asked.
func (m *Machine) multiply(thenDraw bool) {
	job := &m.product
	if job.thenDraw = thenDraw; job.image != nil {
		m.runTiles((*Machine).fixedTask)
		return
	}
	m.grid = newGrid(job.x.shape, min(denseChunk, roundUp(ceilDiv(job.outputs, m.Workers()), 8)))
	m.run((*Machine).denseTask, m.grid.tasks(), job.x.cost(job.inputs+elementCost))
}

// runTiles does a task for each tile of the image and each band of lanes.
func (m *Machine) runTiles(do task) {
	job := &m.product
	m.grid = newGrid(job.x.shape, job.image.width())
	if m.Workers() > 1 && m.grid.tasks() < 2*m.Workers() {
		m.grid.band = panelLanes
	}
	m.run(do, m.grid.tasks(), job.x.cost(job.inputs+elementCost))
}

// decoding holds the arguments of the kernels that turn each lane's sums for one
// tile into the fields bias + step·sum. decodeFine and decodeCoarse store them in x,
// as [lane][coarseOutputs], and drawCoarse draws from them.
type decoding struct {
	sums           []uint64
	lanes, outputs int
	step, bias, x  []float32

	// A coarse sum is read as its value plus 2¹⁵, which start takes off again.
	spans, spanStride int // the stride is in bytes
	start             int32

	first  int // the number of the first output, for the random numbers
	base   []float32
	margin float32
	draws  []laneDraw
}

// aim prepares to decode the sums of so many lanes, for the given outputs of an image.
func (d *decoding) aim(im *image, sums []uint64, lanes int, outputs span, bias []float32) {
	d.sums, d.lanes, d.outputs, d.first = sums, lanes, outputs.len(), outputs.from
	d.spans, d.spanStride, d.start = im.spans(), 8*lanes*tileWords, int32(-im.spans()<<15)
	d.step, d.bias = im.step[outputs.from:], padded(d.bias, bias, outputs.len())
}

// store decodes the sums into rows of floats, with one row for each output.
func (d *decoding) store(m *Machine, im *image, dst []float32, stride int) {
	if d.x = sized(d.x, d.lanes*coarseOutputs); im.coarse {
		m.kernels.decodeCoarse.call(d)
	} else {
		m.kernels.decodeFine.call(d)
	}
	simd.Mirror(m.level, dst, stride, d.x, coarseOutputs, d.lanes, d.outputs)
}

// sumTile does the sums of task i, and aims the worker's decoding at them.
func (m *Machine) sumTile(s *scratch, i int) (units, lanes span) {
	job := &m.product
	units, lanes = m.grid.task(i)
	sums := job.selection.sum(m.kernels, s, job.image, units.from/m.grid.chunk, lanes)
	s.decoding.aim(job.image, sums, lanes.len(), units, job.Bias[units.from:units.to])
	return units, lanes
}

func (m *Machine) fixedTask(s *scratch, i int) {
	job := &m.product
	units, lanes := m.sumTile(s, i)
	s.decoding.store(m, job.image, job.x.from(units.from, lanes.from), job.x.stride)
	if job.thenDraw {
		m.columnsOf(s, units, lanes)
	}
}

func (m *Machine) denseTask(s *scratch, i int) {
	job := &m.product
	units, lanes := m.grid.task(i)
	in, x, w := job.dense, job.x, job.W.floats.from(0, units.from)
	if !job.Transposed {
		w = job.W.floats.from(units.from, 0)
	}
	for u := units.from; u < units.to; u++ {
		row, bias := x.from(u, lanes.from)[:lanes.len()], job.Bias[u]
		for l := range row {
			row[l] = bias
		}
	}
	simd.Gemm(m.level, job.Transposed, false, units.len(), lanes.len(), in.units, w, job.W.floats.stride,
		in.from(0, lanes.from), in.stride, true, x.from(units.from, lanes.from), x.stride)
	if job.thenDraw {
		m.columnsOf(s, units, lanes)
	}
}
