package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/boltzmann/boltzmann/internal/isa"
)

func eachLevel(t *testing.T, test func(*testing.T, isa.Level)) {
	for _, level := range isa.Available() {
		t.Run(level.String(), func(t *testing.T) { test(t, level) })
	}
}

func normals(rng *rand.Rand, n int) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(rng.NormFloat64())
	}
	return x
}

// product is one call of Gemm, on matrices with gaps between their rows.
type product struct {
	transA, transB, add bool
	m, n, k             int
	a, b, c             []float32
	lda, ldb, ldc       int
}

func newProduct(rng *rand.Rand, m, n, k, flags int) product {
	p := product{transA: flags&1 != 0, transB: flags&2 != 0, add: flags&4 != 0, m: m, n: n, k: k}
	matrix := func(rows, cols int, trans bool) ([]float32, int) {
		if trans {
			rows, cols = cols, rows
		}
		stride, skew := cols+1+rng.IntN(3), rng.IntN(16)
		return normals(rng, skew+rows*stride+16)[skew:], stride
	}
	p.a, p.lda = matrix(m, k, p.transA)
	p.b, p.ldb = matrix(k, n, p.transB)
	p.c, p.ldc = matrix(m, n, false)
	return p
}

func (p product) String() string {
	return fmt.Sprintf("%dx%dx%d,transA=%t,transB=%t,add=%t", p.m, p.n, p.k, p.transA, p.transB, p.add)
}

func (p product) run(level isa.Level) []float32 {
	c := slices.Clone(p.c)
	Gemm(level, p.transA, p.transB, p.m, p.n, p.k, p.a, p.lda, p.b, p.ldb, p.add, c, p.ldc)
	return c
}

func (p product) gonum() []float32 {
	op := map[bool]blas.Transpose{false: blas.NoTrans, true: blas.Trans}
	beta := map[bool]float32{true: 1}[p.add]
	c := slices.Clone(p.c)
	blas32.Implementation().Sgemm(op[p.transA], op[p.transB], p.m, p.n, p.k, 1, p.a, p.lda, p.b, p.ldb, beta, c, p.ldc)
	return c
}

func TestGemmMatchesGonum(t *testing.T) {
	shapes := [][3]int{{0, 3, 3}, {3, 0, 3}, {3, 3, 0}, {1, 1, 1}, {50, 70, 131}, {49, 33, 300}, {5, 9, 1030}, {7, 130, 513}}
	for n := 1; n <= 81; n++ {
		shapes = append(shapes, [3]int{15 + n%9, n, 1 + n%11})
	}
	eachLevel(t, func(t *testing.T, level isa.Level) {
		rng := rand.New(rand.NewPCG(1, 2))
		for _, shape := range shapes {
			for flags := range 8 {
				p := newProduct(rng, shape[0], shape[1], shape[2], flags)
				a, b := slices.Clone(p.a), slices.Clone(p.b)
				got, want := p.run(level), p.gonum()
				for i := range got {
					tolerance := 1e-6 * float64(p.k)
					if i%p.ldc >= p.n || i/p.ldc >= p.m {
						tolerance = 0 // outside C
					}
					if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
						require.Failf(t, "wrong product", "%v: element %d is %g, not %g", p, i, got[i], want[i])
					}
				}
				require.True(t, slices.Equal(a, p.a) && slices.Equal(b, p.b), "%v changed its input", p)
			}
		}
	})
}

func TestGemmElementsIgnoreTheirPosition(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		rng := rand.New(rand.NewPCG(3, 4))
		for flags := range 8 {
			p := newProduct(rng, 53, 91, 270, flags)
			whole := p.run(level)
			a, b := newView(p.a, p.lda, p.transA), newView(p.b, p.ldb, p.transB)
			for i, m := 0, 1; i < p.m; i, m = i+m, min(2*m+1, p.m-i-m) {
				for j, n := 0, 1; j < p.n; j, n = j+n, min(3*n, p.n-j-n) {
					Gemm(level, p.transA, p.transB, m, n, p.k, a.from(i, 0), p.lda, b.from(0, j), p.ldb, p.add, p.c[i*p.ldc+j:], p.ldc)
				}
			}
			assert.True(t, slices.Equal(whole, p.c), "%v", p)
		}
	})
}

func TestGemmOverwritesNaN(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		c := []float32{float32(math.NaN())}
		Gemm(level, false, false, 1, 1, 2, []float32{1, 2}, 2, []float32{3, 4}, 1, false, c, 1)
		assert.Equal(t, []float32{11}, c)
	})
}

func TestShortSlicesPanic(t *testing.T) {
	level, full := isa.Best(), make([]float32, 64)
	short := full[:63]
	for name, call := range map[string]func(){
		"A":            func() { Gemm(level, false, false, 8, 8, 8, short, 8, full, 8, false, full, 8) },
		"B":            func() { Gemm(level, false, true, 8, 8, 8, full, 8, short, 8, false, full, 8) },
		"C":            func() { Gemm(level, false, false, 8, 8, 8, full, 8, full, 8, false, short, 8) },
		"softmax dst":  func() { Softmax(level, short, full, nil, 4, 16) },
		"softmax src":  func() { Softmax(level, full, short, nil, 4, 16) },
		"softmax norm": func() { Softmax(level, full, full, full[:15], 4, 16) },
		"sigmoid":      func() { Sigmoid(level, short, full) },
	} {
		assert.Panics(t, call, name)
	}
}

func BenchmarkGemm(b *testing.B) {
	for _, level := range isa.Available() {
		for _, p := range []product{
			{m: 24, n: 32, k: 128}, {m: 128, n: 32, k: 24, transA: true}, {m: 24, n: 128, k: 32, transB: true, add: true},
			{m: 16, n: 16, k: 16}, {m: 64, n: 16, k: 256}, {m: 64, n: 64, k: 64}, {m: 32, n: 256, k: 256}, {m: 64, n: 256, k: 256},
			{m: 500, n: 64, k: 784}, {m: 500, n: 256, k: 784}, {m: 500, n: 128, k: 784, transA: true},
			{m: 784, n: 500, k: 128, transB: true},
		} {
			rng := rand.New(rand.NewPCG(5, 6))
			p.a, p.b, p.c = normals(rng, p.m*p.k), normals(rng, p.k*p.n), normals(rng, p.m*p.n)
			p.lda, p.ldb = p.k, p.n
			if p.transA {
				p.lda = p.m
			}
			if p.transB {
				p.ldb = p.k
			}
			b.Run(fmt.Sprintf("%v/%v", level, p), func(b *testing.B) {
				for b.Loop() {
					Gemm(level, p.transA, p.transB, p.m, p.n, p.k, p.a, p.lda, p.b, p.ldb, p.add, p.c, p.n)
				}
				b.ReportMetric(2*float64(p.m*p.n*p.k)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
			})
		}
	}
}
