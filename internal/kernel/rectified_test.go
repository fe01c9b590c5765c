package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// The portable routines use the exact formulas, and package units holds them against quadrature.
func TestRectifiedUnitsMatchThePortableRoutines(t *testing.T) {
	exact := New(isa.Portable, 1)
	forProblems(t, func(t *testing.T, m *Machine, p problem, rng *rand.Rand) {
		if m.level == isa.Portable || p.outputs*p.lanes > 1e4 {
			return
		}
		for _, sd := range []float64{2, 30} {
			f, keys := randomField(rng, p.outputs, p.lanes, 0, sd), freshKeys(1, p.lanes)
			shapes := generate(p.outputs, func(u int) Rectifier {
				return Rectifier{0.3 + rng.Float32(), float32(u%3) * rng.Float32(), float32(sd * rng.NormFloat64())}
			})
			precision := generate(p.lanes, func(int) float32 { return 0.2 + rng.Float32() })
			got, want := NewFloats(p.outputs, p.lanes), NewFloats(p.outputs, p.lanes)
			for _, moments := range []Moments{{1, 0, -1, 0}, {0, 1, 0, 0}, {0, 0, 2, 3}} {
				m.MeanRectified(got, f, shapes, moments)
				exact.MeanRectified(want, f, shapes, moments)
				means := read(want)
				checkOperand(t, got, 1e-5*sd*sd, func(unit, lane int) float64 { return means[lane][unit] })
			}

			norms, exactNorms := make([]float64, p.lanes), make([]float64, p.lanes)
			m.LogNormRectified(norms, f, shapes)
			exact.LogNormRectified(exactNorms, f, shapes)
			checkClose(t, norms, 2e-5, func(lane int) float64 { return exactNorms[lane] })

			m.DrawRectified(got, f, shapes, precision, keys)
			exact.DrawRectified(want, f, shapes, precision, keys)
			draws := read(want)
			for lane, values := range read(got) {
				for unit, value := range values {
					require.InDelta(t, draws[lane][unit], value, 2e-5+1e-3*math.Abs(value), "unit %d of lane %d", unit, lane)
				}
			}
		}
	})
}
