package kernel

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// maxWeight is the largest size of a weight: sums of such stay finite in float32.
const maxWeight = 1e30

// mirrorCost is the time to mirror a matrix, in what that saves one product by tables.
const mirrorCost = 36

// Matrix holds float32 weights; a row is a hidden unit and a column a visible
// one. While it is not being written, many Machines may use it at once.
type Matrix struct {
	rows, cols int
	stride     int
	data       []float32

	// The mirror is a transposed copy, so that each way of multiplying can read
	// the weights in the order that suits it.
	mirrorMu      sync.Mutex
	mirror        []float32
	mirrorStride  int
	mirrorFresh   atomic.Bool
	mirrorSavings atomic.Int32 // what it would have saved since the last SetRow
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
	if w.mirrorSavings.Load() != 0 {
		w.mirrorSavings.Store(0)
		w.mirrorFresh.Store(false)
	}
	return narrow(isa.Best(), w.data[j*w.stride:][:w.cols], src, scale)
}

// narrowing holds the arguments of SetRow's kernel, which gives the same results
// on every level.
type narrowing struct {
	dst     []float32
	src     []float64 // whole vectors, for the assembly
	scale   float64
	refused float64 // counts the values out of range
}

func narrow(level isa.Level, dst []float32, src []float64, scale float64) (ok bool) {
	n := narrowing{dst: dst, src: src, scale: scale}
	if level != isa.Portable {
		whole := len(src) - len(src)%lineFloats
		n.src = src[:whole]
		kernels[level].narrow.Call(&n)
		n.dst, n.src = dst[whole:], src[whole:]
	}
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

// byInput returns a view whose outStride is 1, as adding rows needs, if there is one.
func (w *Matrix) byInput(transposed bool) (view weights, ok bool) {
	if transposed {
		return w.view(true), true
	}
	if !w.wantMirror(mirrorCost / 6) {
		return weights{}, false
	}
	return weights{w.mirror, 1, w.mirrorStride}, true
}

// byOutput returns a view for lookUp, which is a little faster if inStride is 1.
func (w *Matrix) byOutput(transposed bool) weights {
	if transposed && w.wantMirror(1) {
		return weights{w.mirror, w.mirrorStride, 1}
	}
	return w.view(transposed)
}

// wantMirror reports whether the mirror may be used. It is made once it would
// have saved as much time as it costs, so a matrix that keeps changing has none.
func (w *Matrix) wantMirror(saving int32) bool {
	if !w.mirrorFresh.Load() {
		if w.mirrorSavings.Add(saving) < mirrorCost {
			return false
		}
		w.refreshMirror()
	}
	return true
}

func (w *Matrix) refreshMirror() {
	w.mirrorMu.Lock()
	defer w.mirrorMu.Unlock()
	if w.mirrorFresh.Load() {
		return
	}
	w.mirror, w.mirrorStride = paddedWeights(w.mirror, w.cols, w.rows)
	mirrorFloats(w.mirror, w.mirrorStride, w.data, w.stride, w.rows, w.cols)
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
