package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// randomField has values that make t exact in float32, with or without fused
// multiply-adds, so that even large fields can be checked closely.
func randomField(rng *rand.Rand, units, lanes, states int, sd float64) Field {
	coarse := func(sd float64) float64 { return math.Round(sd*rng.NormFloat64()*64) / 64 }
	return Field{
		X:      fill(randomFloats(rng, units, lanes, 1), func(int, int) float64 { return coarse(sd) }),
		Base:   generate(units, func(int) float32 { return float32(coarse(1)) }),
		Beta:   generate(lanes, func(int) float32 { return float32(rng.IntN(9)) / 4 }),
		States: states,
	}
}

func plainField(f Field) table {
	t := read(f.X)
	for lane := range t {
		floats.Scale(float64(f.Beta[lane]), t[lane])
		for u, base := range f.Base {
			t[lane][u] += float64(base)
		}
	}
	return t
}

// logNormOf returns the log normaliser of the variable that unit u belongs to.
func logNormOf(t []float64, u, states int) float64 {
	if states == 0 {
		return floats.LogSumExp([]float64{0, t[u]})
	}
	return floats.LogSumExp(t[u-u%states:][:states])
}

func TestMeanAndLogNorm(t *testing.T) {
	forProblems(t, func(t *testing.T, m *Machine, p problem, rng *rand.Rand) {
		for i, states := range []int{0, 0, 0, 2, 21, 21, 70} {
			size := max(1, states)
			units := roundUp(p.outputs, size)
			f := randomField(rng, units, p.lanes, states, []float64{3, 1000}[i%2])
			if i == 2 {
				f.Base = nil
			}
			fields, norm := plainField(f), make([]float64, p.lanes)
			m.LogNorm(norm, f)
			checkClose(t, norm, 1e-6, func(lane int) float64 {
				return sumOf(units/size, func(v int) float64 { return logNormOf(fields[lane], v*size, states) })
			})
			m.Mean(f.X, f)
			checkOperand(t, f.X, 4e-7, func(u, lane int) float64 {
				return math.Exp(fields[lane][u] - logNormOf(fields[lane], u, states))
			})
		}
	})
}

// Zero fields make the product inside LogNorm as large as it can be.
func TestLogNormOfManyUnits(t *testing.T) {
	const units = 6000
	forLevels(t, func(t *testing.T, level isa.Level) {
		for states, want := range map[int]float64{0: units * math.Ln2, 3: units / 3 * math.Log(3)} {
			got := make([]float64, 1)
			New(level, 1).LogNorm(got, Field{X: NewFloats(units, 1), Beta: []float32{1}, States: states})
			assert.InEpsilon(t, want, got[0], 1e-8)
		}
	})
}

// σ(t) is e^t for negative t, up to a factor that is known to full precision.
func TestExpHasSmallRelativeErrorAndNoBias(t *testing.T) {
	const units, lanes = 2000, 50
	forLevels(t, func(t *testing.T, level isa.Level) {
		x := fill(NewFloats(units, lanes), func(u, l int) float64 { return -59 * float64(u*lanes+l) / (units * lanes) })
		mean := NewFloats(units, lanes)
		New(level, 1).Mean(mean, Field{X: x, Beta: repeated(lanes, 1)})
		var worst, total float64
		got := read(mean)
		for lane, fields := range read(x) {
			for u, field := range fields {
				relative := got[lane][u]*(1+math.Exp(-field)) - 1
				worst, total = max(worst, math.Abs(relative)), total+relative
			}
		}
		t.Logf("worst relative error %.2g, mean %.2g", worst, total/(units*lanes))
		assert.Less(t, worst, 4e-7)
		assert.InDelta(t, 0, total/(units*lanes), 1e-8)
	})
}

func TestExtremeFields(t *testing.T) {
	forLevels(t, func(t *testing.T, level isa.Level) {
		m, values := New(level, 1), []float64{-1000, 1000, 3e38, -3e38}
		for _, states := range []int{0, 2} {
			f := Field{X: fill(NewFloats(4, 99), func(u, _ int) float64 { return values[u] }), Beta: repeated(99, 1), States: states}
			drawn, mean := NewBits(4, 99), NewFloats(4, 99)
			m.Draw(drawn, f, freshKeys(0, 99))
			m.Mean(mean, f)
			for _, got := range []Operand{drawn, mean} {
				checkOperand(t, got, 0, func(u, _ int) float64 { return float64(bit(values[u] > 0)) })
			}

			f.X.SetLane(0, []float64{0, 0, 0, math.NaN()})
			norm := make([]float64, 99)
			m.Mean(mean, f)
			m.LogNorm(norm, f)
			assert.True(t, math.IsNaN(read(mean)[0][3]) && math.IsNaN(norm[0]), "NaN is not hidden")
			require.False(t, floats.HasNaN(norm[1:]))
		}
	})
}

func TestLinearAndSquare(t *testing.T) {
	forProblems(t, func(t *testing.T, m *Machine, p problem, rng *rand.Rand) {
		f, gain := randomField(rng, p.outputs, p.lanes, 0, 3), normals(rng, p.outputs, 1)
		fields, y := plainField(f), NewFloats(p.outputs, p.lanes)
		m.Linear(y, f, gain)
		checkOperand(t, y, 1e-7, func(u, lane int) float64 { return float64(gain[u]) * fields[lane][u] })
		before := read(y)
		m.Square(y, y)
		checkOperand(t, y, 1e-7, func(u, lane int) float64 { return before[lane][u] * before[lane][u] })
	})
}

func TestSums(t *testing.T) {
	forProblems(t, func(t *testing.T, m *Machine, p problem, rng *rand.Rand) {
		units := p.inputs
		x, v, weight := randomFloats(rng, units, p.lanes, 1), normals(rng, units, 1), normals(rng, p.lanes, 0.1)
		byLane, byUnit, xs := make([]float64, p.lanes), make([]float64, units), read(x)
		for _, a := range randomOperands(rng, units, p.lanes) {
			values, tolerance := read(a), 1e-13
			if bits, _ := a.parts(); bits == nil {
				tolerance = 3e-6 // the products are rounded
			}
			m.Dot(byLane, a, x)
			checkClose(t, byLane, tolerance, func(lane int) float64 { return floats.Dot(values[lane], xs[lane]) })
			m.Project(byLane, a, v)
			checkClose(t, byLane, tolerance, func(lane int) float64 {
				return sumOf(units, func(u int) float64 { return float64(v[u]) * values[lane][u] })
			})
			m.Sum(byUnit, a, weight)
			checkClose(t, byUnit, 1e-6, func(u int) float64 {
				return sumOf(p.lanes, func(lane int) float64 { return float64(weight[lane]) * values[lane][u] })
			})
		}
	})
}
