package monotone

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
)

// solveFrom observes nothing, and solves from each row of start. It returns the
// marginals, the free energies and the largest residual.
func solveFrom(t *testing.T, m *Model, start *mat.Dense, s Settings) (q *mat.Dense, f []float64, residual float64) {
	count, entries := start.Dims()
	queries := make([]meanfield.Query, count)
	for row := range queries {
		queries[row] = meanfield.Query{Observed: slices.Repeat([]int{meanfield.None}, m.Dim()), Start: start.RawRowView(row)}
	}
	q, f = mat.NewDense(count, entries, nil), make([]float64, count)
	solver := m.Solvers(s)()
	require.NoError(t, solver.Solve(t.Context(), queries, func(r meanfield.Result) {
		f[r.Query] = solver.Describe(q.RawRowView(r.Query), make([]float64, entries), r.Slot)
		residual = max(residual, r.Residual)
	}))
	return q, f, residual
}

// twoSpins has Φ₁₂ = w·[[1, −1], [−1, 1]], which takes the margin 1 − 2w. Package
// dbm refuses a margin of −1 or less, and this shows what that prevents.
func twoSpins(t *testing.T, w float64) *Model {
	return modelOf(t, denseOfSizes(1, 1-2*w, 2, 2), Parameters{Weights: []float64{9, -9, -9, 9}})
}

func TestBelowTheMarginMeanFieldHasSeveralSolutions(t *testing.T) {
	solutions := func(m *Model) *mat.Dense {
		start := mat.NewDense(3, 4, []float64{9, 1, 9, 1, 1, 1, 1, 1, 1, 9, 1, 9})
		q, _, residual := solveFrom(t, m, start, Settings{Method: Sequential, Limits: meanfield.Limits{Tolerance: 1e-12, MaxIterations: 1000}})
		require.LessOrEqual(t, residual, 1e-12)
		return q
	}
	for _, r := range ReadReference(t).Bistable {
		m := twoSpins(t, r.Phi[0][2])
		require.InDeltaSlice(t, slices.Concat(r.Phi...), couplingMatrix(m).RawMatrix().Data, 1e-12)
		exact, err := ebm.Enumerate(m, 1)
		require.NoError(t, err)
		assert.InDelta(t, r.LogZ, exact.LogZ, 1e-12)
		found := solutions(m)
		for row := range 3 {
			assert.InDeltaSlice(t, r.FixedPoints[row%len(r.FixedPoints)], found.RawRowView(row), 1e-9)
		}
	}
	// The bound is sharp: the margins here are −0.96 and −1.04.
	assert.InDelta(t, 0.5, solutions(twoSpins(t, 0.98)).At(0, 0), 1e-9)
	found := solutions(twoSpins(t, 1.02))
	x := 2*found.At(0, 0) - 1
	assert.Greater(t, x, 0.2)
	assert.InDelta(t, math.Tanh(1.02*x), x, 1e-9)
	assert.InDelta(t, -x, 2*found.At(2, 0)-1, 1e-9)
}

func TestProxMatchesSixtyDigitArithmetic(t *testing.T) {
	cases := ReadReference(t).Prox
	require.NotEmpty(t, cases)
	for _, c := range cases {
		p, logP := make([]float64, len(c.Y)), make([]float64, len(c.Y))
		prox(p, logP, c.Y, c.Alpha)
		assert.InDeltaSlice(t, c.Z, p, 1e-12, "y = %v, α = %g", c.Y, c.Alpha)
		for a, want := range c.LogZ {
			assert.InDelta(t, want, logP[a], 1e-9*(1+math.Abs(want)), "y = %v, α = %g", c.Y, c.Alpha)
		}
		prox(p, logP, c.Y, 1)
		logspace.Normalize(c.Y, c.Y)
		assert.InDeltaSlice(t, c.Y, p, 1e-13)
	}
}

func TestSpectralStepsAreSafeguarded(t *testing.T) {
	// L is near 100, where the first step overshoots.
	m := randomModel(t, Seeded(1), dense(2, -0.9, Tier{Groups: 120, States: 3}), 5)
	require.Greater(t, m.lipschitz(), 80.0)
	start := RandomStarts(Seeded(2), 16, m.entries)
	var history [][]float64
	rejections := 0
	for n := 1; n <= 12; n++ {
		_, f, _ := solveFrom(t, m, start, Settings{Limits: meanfield.Limits{Tolerance: 1e-14, MaxIterations: n}})
		for row := range f {
			var accepted []float64
			for _, earlier := range history {
				accepted = slices.Compact(append(accepted, earlier[row]))
			}
			if len(accepted) >= spectralMemory {
				assert.LessOrEqual(t, f[row], slices.Max(accepted[len(accepted)-spectralMemory:])+1e-9)
			}
			rejections += meanfield.Indicator(n > 1 && f[row] == history[n-2][row])
		}
		history = append(history, f)
	}
	assert.Positive(t, rejections)
	_, _, residual := solveFrom(t, m, start, Settings{Limits: meanfield.Limits{Tolerance: meanfield.SingleTolerance, MaxIterations: 1000}})
	assert.LessOrEqual(t, residual, meanfield.SingleTolerance)
}
