package kernel

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// maxWeight is the largest size of a weight: sums of such stay finite in float32.
const maxWeight = 1e30

// Matrix holds float32 weights; a row is a hidden unit and a column a visible
// one. While it is not being written, many Machines may use it at once.
type Matrix struct {
	rows, cols int
	stride     int
	data       []float32

	// Adding up rows needs the weights of one input side by side, which for a
	// product that is not Transposed takes a mirrored copy.
	mirrorMu     sync.Mutex
	mirror       []float32
	mirrorFresh  atomic.Bool
	mirrorWishes atomic.Int32 // products since the last SetRow that it would have served
}

// NewMatrix returns zeros.
func NewMatrix(rows, cols int) *Matrix {
	w := &Matrix{rows: rows, cols: cols}
	w.data, w.stride = paddedWeights(nil, rows, cols)
	return w
}

// paddedWeights makes room for kernels to read past the last row and column.
func paddedWeights(old []float32, rows, cols int) (data []float32, stride int) {
	stride = paddedStride(cols + spareUnits)
	return sized(old, (rows+spareUnits)*stride+rowsTile), stride
}

// SetRow stores float32(scale·src) in row j, and reports whether every value is
// a number no larger in size than 1e30. Calls for distinct rows may be concurrent.
func (w *Matrix) SetRow(j int, src []float64, scale float64) (ok bool) {
	if j < 0 || j >= w.rows {
		panic(fmt.Sprintf("kernel: row %d of %d", j, w.rows))
	}
	checkLen("columns", len(src), w.cols)
	if w.mirrorWishes.Load() != 0 {
		w.mirrorWishes.Store(0)
		w.mirrorFresh.Store(false)
	}
	return narrow(isa.Best(), w.data[j*w.stride:][:w.cols], src, scale)
}

// narrowing holds the arguments of SetRow's kernel, which gives the same results
// on every level. It is called directly, so that they can stay on the stack.
type narrowing struct {
	dst     []float32
	src     []float64 // whole vectors, for the assembly
	scale   float64
	refused float64 // counts the values out of range
}

func narrow(level isa.Level, dst []float32, src []float64, scale float64) (ok bool) {
	whole := len(src) - len(src)%lineFloats
	n := narrowing{dst: dst, src: src[:whole], scale: scale}
	n.run(level)
	n.dst, n.src = dst[whole:], src[whole:]
	narrowPortable(&n)
	return n.refused == 0
}

func narrowPortable(n *narrowing) {
	dst, scale := n.dst[:len(n.src)], n.scale
	for i, v := range n.src {
		x := float32(scale * v)
		dst[i] = x
		if inRange := abs(x) <= maxWeight; !inRange {
			n.refused++
		}
	}
}

// weights is a view of a matrix as a map from inputs to outputs.
type weights struct {
	data                []float32
	outStride, inStride int
}

func (w weights) from(output int) weights {
	w.data = w.data[output*w.outStride:]
	return w
}

func (w *Matrix) view(transposed bool) weights {
	if transposed {
		return weights{w.data, 1, w.stride}
	}
	return weights{w.data, w.stride, 1}
}

// byInput returns a view whose outStride is 1. It declines to mirror a matrix
// that changes too often for the copy to pay.
func (w *Matrix) byInput(transposed bool) (view weights, ok bool) {
	const productsPerCopy = 6 // about what the copy costs, in products saved
	if transposed {
		return w.view(true), true
	}
	if !w.mirrorFresh.Load() {
		if w.mirrorWishes.Add(1) <= productsPerCopy {
			return weights{}, false
		}
		w.refreshMirror()
	}
	return weights{w.mirror, 1, paddedStride(w.rows + spareUnits)}, true
}

func (w *Matrix) refreshMirror() {
	w.mirrorMu.Lock()
	defer w.mirrorMu.Unlock()
	if w.mirrorFresh.Load() {
		return
	}
	var stride int
	w.mirror, stride = paddedWeights(w.mirror, w.cols, w.rows)
	mirrorFloats(w.mirror, stride, w.data, w.stride, w.rows, w.cols)
	w.mirrorFresh.Store(true)
}

// mirrorFloats stores in dst the transpose of src, which is rows × cols.
func mirrorFloats(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	r := 0
	for ; r+4 <= rows; r += 4 {
		row := func(i int) []float32 { return src[(r+i)*srcStride:][:cols] }
		s0, s1, s2, s3 := row(0), row(1), row(2), row(3)
		for c := range s0 {
			d := (*[4]float32)(dst[c*dstStride+r:])
			d[0], d[1], d[2], d[3] = s0[c], s1[c], s2[c], s3[c]
		}
	}
	for ; r < rows; r++ {
		for c, v := range src[r*srcStride:][:cols] {
			dst[c*dstStride+r] = v
		}
	}
}
