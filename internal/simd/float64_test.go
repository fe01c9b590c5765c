package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// rows are the slices of one call, cut from longer ones.
type rows struct {
	dst, x, y, m, v []float64
	narrow          []float32
}

var coefficients = AdamCoefficients{Beta1: 0.9, Beta2: 0.999, Rate: 0.013, Epsilon: 1e-8}

var calls = []struct {
	name string
	run  func(isa.Level, *rows)
}{
	{"AddScaled", func(l isa.Level, o *rows) { addScaled(l, o.dst, o.x, -0.3, o.y) }},
	{"AddScaledInPlace", func(l isa.Level, o *rows) { addScaled(l, o.dst, o.x, 0.9, o.dst) }},
	{"WeightedSum", func(l isa.Level, o *rows) { weightedSum(l, o.dst, 0.1, o.narrow, -0.7, o.x, 1.3, o.y) }},
	{"Penalize", func(l isa.Level, o *rows) { penalize(l, o.dst, o.x, 0.01, 0.3) }},
	{"PenalizeByZero", func(l isa.Level, o *rows) { penalize(l, o.dst, o.x, 0, 0) }},
	{"Adam", func(l isa.Level, o *rows) { adam(l, o.dst, o.x, o.y, o.m, o.v, coefficients) }},
	{"AdamInPlace", func(l isa.Level, o *rows) { adam(l, o.dst, o.dst, o.y, o.m, o.v, coefficients) }},
}

// newRows draws n values a slice, a fraction odd of them special, and
// returns them with all the memory around them.
func newRows(n int, odd float64) (*rows, []float64) {
	special := []float64{0, math.Copysign(0, -1), 0, math.Copysign(0, -1), 5e-324, 1e300, math.Inf(1), math.Inf(-1), math.NaN()}
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	memory := make([]float64, 5*(n+9))
	for i := range memory {
		if memory[i] = rng.NormFloat64(); rng.Float64() < odd {
			memory[i] = special[rng.IntN(len(special))]
		}
	}
	cut := func(i int) []float64 { return memory[i*(n+9)+1:][:n] }
	o := &rows{cut(0), cut(1), cut(2), cut(3), cut(4), make([]float32, n)}
	for i := range n {
		o.v[i], o.narrow[i] = math.Abs(o.v[i]), float32(o.m[i])
	}
	return o, memory
}

func TestEveryLevelGivesTheSameBits(t *testing.T) {
	for _, level := range isa.Available() {
		for _, call := range calls {
			t.Run(fmt.Sprintf("%v/%s", level, call.name), func(t *testing.T) {
				for _, n := range []int{0, 1, 7, 8, 9, 16, 31, 803} {
					plain, want := newRows(n, 0.3)
					fast, got := newRows(n, 0.3)
					call.run(isa.Portable, plain)
					call.run(level, fast)
					for i := range want {
						if !math.IsNaN(want[i]) || !math.IsNaN(got[i]) {
							require.Equal(t, math.Float64bits(want[i]), math.Float64bits(got[i]), "length %d, place %d", n, i)
						}
					}
				}
			})
		}
	}
}

func TestWorkedValues(t *testing.T) {
	dst := make([]float64, 3)
	AddScaled(dst, []float64{1, 2, 3}, -2, []float64{4, 0, -1})
	assert.Equal(t, []float64{-7, 2, 5}, dst)
	WeightedSum(dst, 0.5, []float32{2, 4, 6}, 2, dst, -1, []float64{1, 1, 1})
	assert.Equal(t, []float64{-14, 5, 12}, dst)
	Penalize(dst, []float64{2, 0, -4}, 10, 0.5)
	assert.Equal(t, []float64{-3, 5, 0}, dst)

	m, v := []float64{2}, []float64{20}
	Adam(dst[:1], []float64{1}, []float64{2}, m, v, AdamCoefficients{Beta1: 0.5, Beta2: 0.75, Rate: 5, Epsilon: 1})
	assert.Equal(t, []float64{-1, 2, 16}, []float64{dst[0], m[0], v[0]})
}

func TestShortRowsPanic(t *testing.T) {
	for _, call := range calls {
		o, _ := newRows(16, 0)
		o.x, o.y = make([]float64, 15), make([]float64, 15)
		assert.Panics(t, func() { call.run(isa.Best(), o) }, call.name)
	}
}

func BenchmarkRows(b *testing.B) {
	const n = 784
	for _, call := range calls {
		for _, level := range isa.Available() {
			b.Run(fmt.Sprintf("%s/%v", call.name, level), func(b *testing.B) {
				o, _ := newRows(n, 0)
				for b.Loop() {
					call.run(level, o)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/n, "ns/value")
			})
		}
	}
}
