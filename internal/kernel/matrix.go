package kernel

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
)

const (
	// maxWeight is the largest size of a weight: sums of such stay finite in float32.
	maxWeight = 1e30
	// maxFixedWeight is the largest in a matrix that is multiplied in fixed point. A
	// larger one would make the steps of its unit's other weights coarser than 2⁻²¹.
	maxFixedWeight = 256
	// minFixedSize is the fewest weights that repay the conversions to and from fixed point.
	minFixedSize = 1024
)

// Matrix holds float32 weights; a row is a hidden unit and a column a visible
// one. While it is not being written, many Machines of its level may use it at once.
type Matrix struct {
	level   isa.Level
	floats  weights
	largest []float32 // the largest size in each row
	changed atomic.Bool

	// The rest is derived from the weights when a product first needs it.
	mu          sync.Mutex
	fixedPoint  bool
	mirror      weights // the transpose
	mirrorFresh bool
	directions  [2]direction // the plain product and the transposed one
}

// direction is one of the two ways to multiply by a matrix.
type direction struct {
	coarse, fine image
	// pause is the number of draws to make from the fine image before the coarse
	// one is tried again.
	pause int
}

// weights is a row-major matrix with room to read a whole tile from any element.
type weights struct {
	rows, cols, stride int
	data               []float32
}

func (w *weights) resize(rows, cols int) {
	w.rows, w.cols, w.stride = rows, cols, paddedStride(cols)
	w.data = sized(w.data, rows*w.stride+coarseOutputs)
}

func (w *weights) from(row, col int) []float32 { return w.data[row*w.stride+col:] }

// NewMatrix returns zeros.
func NewMatrix(level isa.Level, rows, cols int) *Matrix {
	w := &Matrix{level: level, largest: make([]float32, rows)}
	w.floats.resize(rows, cols)
	w.changed.Store(true)
	return w
}

// SetRow stores float32(scale·src) in row j, and reports whether every value is
// a number no larger in size than 1e30. Calls for distinct rows may be concurrent.
func (w *Matrix) SetRow(j int, src []float64, scale float64) (ok bool) {
	if j < 0 || j >= w.floats.rows {
		panic(fmt.Sprintf("kernel: row %d of %d", j, w.floats.rows))
	}
	checkLen("columns", len(src), w.floats.cols)
	if !w.changed.Load() { // a store would take the cache line from the other workers
		w.changed.Store(true)
	}
	w.largest[j] = narrow(w.level, w.floats.from(j, 0), src, scale)
	return w.largest[j] <= maxWeight
}

// narrowing holds the arguments of SetRow's kernel, which gives the same results
// on every level.
type narrowing struct {
	dst     []float32
	src     []float64 // whole vectors
	scale   float64
	largest [lineFloats]uint32 // the bits of the largest size in each lane, in which NaN is above all numbers
}

// narrow returns the largest size of what it stores.
func narrow(level isa.Level, dst []float32, src []float64, scale float64) float32 {
	var largest uint32
	if level != isa.Portable {
		whole := len(src) - len(src)%lineFloats
		n := narrowing{dst: dst, src: src[:whole], scale: scale}
		kernels[level].narrow.Call(&n)
		dst, src, largest = dst[whole:], src[whole:], slices.Max(n.largest[:])
	}
	for i, v := range src {
		dst[i] = float32(scale * v)
		largest = max(largest, math.Float32bits(abs(dst[i])))
	}
	return math.Float32frombits(largest)
}

// byInput returns the weights with a row for each input of a product, and byOutput
// with a row for each output.
func (w *Matrix) byInput(transposed bool) *weights { return w.byOutput(!transposed) }

func (w *Matrix) byOutput(transposed bool) *weights {
	if transposed {
		return &w.mirror
	}
	return &w.floats
}

// chooseImage sets the productJob's image, and brings it up to date. It is nil if
// the product is to be in floating point, and coarse only for a draw.
func (m *Machine) chooseImage(forDraw bool) {
	job := &m.product
	w, d := job.W, job.direction()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed.Load() {
		w.forgetDerived()
	}
	if job.image = nil; !w.fixedPoint {
		return
	}
	job.image = &d.fine
	if forDraw && d.pause > 0 {
		d.pause--
	} else if forDraw && ceilDiv(job.inputs, spanInputs) <= maxCoarseSpans {
		job.image = &d.coarse
	}
	coarse, cost := job.image == &d.coarse, shape{w.floats.rows, w.floats.cols}.cost(elementCost)
	if !w.mirrorFresh && (coarse || !job.Transposed) {
		w.mirror.resize(w.floats.cols, w.floats.rows)
		m.run((*Machine).mirrorTask, ceilDiv(w.floats.rows, fineOutputs), cost)
		w.mirrorFresh = true
	}
	if !job.image.fresh {
		job.image.resize(coarse, job.inputs, job.outputs)
		m.run((*Machine).imageTask, job.image.tiles(), cost)
		job.image.fresh = true
	}
}

func (w *Matrix) forgetDerived() {
	w.changed.Store(false)
	w.fixedPoint = w.floats.rows*w.floats.cols >= minFixedSize && slices.Max(w.largest) <= maxFixedWeight
	w.mirrorFresh = false
	for i := range w.directions {
		w.directions[i].coarse.fresh, w.directions[i].fine.fresh = false, false
	}
}

func (m *Machine) mirrorTask(_ *scratch, i int) {
	w := m.product.W
	rows := piece(i, fineOutputs, w.floats.rows)
	// A block of 64 columns writes whole cache lines before it leaves them.
	for col := 0; col < w.floats.cols; col += panelLanes {
		simd.Mirror(m.level, w.mirror.from(col, rows.from), w.mirror.stride,
			w.floats.from(rows.from, col), w.floats.stride, rows.len(), min(panelLanes, w.floats.cols-col))
	}
}

func (m *Machine) imageTask(s *scratch, i int) {
	job := &m.product
	job.image.fill(m.kernels, &s.quantizing, i, job.W.byInput(job.Transposed))
}
