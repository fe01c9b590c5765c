package simd

import (
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// AddMul adds W·x to dst, where W is len(dst) × len(x), by rows.
func AddMul[T Float](level isa.Level, dst []Vector[T], w []T, x []Vector[T]) {
	addProduct(level, false, len(dst), Lanes, len(x), w, len(x), flat(x), Lanes, flat(dst))
}

// AddMulTrans adds Wᵀ·x to dst, where W is len(x) × len(dst), by rows.
func AddMulTrans[T Float](level isa.Level, dst []Vector[T], w []T, x []Vector[T]) {
	addProduct(level, true, len(dst), Lanes, len(x), w, len(dst), flat(x), Lanes, flat(dst))
}

// AddOuter adds to the len(x) × columns matrix w the sum over the lanes of
// x·yᵀ. y is transposed: the numbers of lane l start at y[l·stride].
func AddOuter[T Float](level isa.Level, w []T, columns int, x []Vector[T], y []T, stride int) {
	addProduct(level, false, len(x), columns, Lanes, flat(x), Lanes, y, stride, w)
}

// Transpose stores x in dst one lane after another.
func Transpose[T Float](dst []T, x []Vector[T]) {
	for l := range Lanes {
		row := dst[l*len(x):][:len(x)]
		for e := range row {
			row[e] = x[e][l]
		}
	}
}

// SoftmaxPanel stores in dst the softmax of each group of states entries of src,
// and in logNorm, unless it is nil, the logsumexp of each group. dst may be src.
func SoftmaxPanel[T Float](level isa.Level, dst, src, logNorm []Vector[T], states int) {
	if isSingle[T]() {
		Softmax(level, single(flat(dst)), single(flat(src)), single(flat(logNorm)), states, Lanes)
	} else {
		softmaxPortable(flat(dst), flat(src), flat(logNorm), states, Lanes)
	}
}

// addProduct adds op(A)·B to the m×n matrix C.
func addProduct[T Float](level isa.Level, transA bool, m, n, k int, a []T, lda int, b []T, ldb int, c []T) {
	if isSingle[T]() {
		Gemm(level, transA, false, m, n, k, single(a), lda, single(b), ldb, true, single(c), n)
		return
	}
	op := blas.NoTrans
	if transA {
		op = blas.Trans
	}
	gonum.Implementation{}.Dgemm(op, blas.NoTrans, m, n, k, 1, double(a), lda, double(b), ldb, 1, double(c), n)
}

func isSingle[T Float]() bool { return unsafe.Sizeof(T(0)) == 4 }

// vectorized reports whether the assembly applies.
func vectorized[T Float](level isa.Level, x []Vector[T]) bool {
	return isSingle[T]() && level != isa.Portable && len(x) > 0
}

func flat[T Float](x []Vector[T]) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*Lanes)
}

// The conversions below only restate what the caller has found T to be.

func single[T Float](x []T) []float32 { return *(*[]float32)(unsafe.Pointer(&x)) }

func double[T Float](x []T) []float64 { return *(*[]float64)(unsafe.Pointer(&x)) }

func lanes[T Float](v *Vector[T]) *float32 { return (*float32)(unsafe.Pointer(v)) }

func first[T Float](x []Vector[T]) *float32 { return (*float32)(unsafe.Pointer(unsafe.SliceData(x))) }
