package dbm

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
)

var allMethods = []Solver{Spectral, Anderson, Proximal, Damped, Sequential}

// iterateOf returns the mean field after exactly n steps, unless it converges first.
func iterateOf(t *testing.T, m *Model, data, missing mat.Matrix, s InferSettings, n int) *MeanField {
	s.MaxIterations, s.Tolerance = n, 1e-14
	f, err := m.Infer(t.Context(), data, missing, s)
	if !errors.Is(err, ErrNotConverged) {
		require.NoError(t, err)
	}
	return f
}

func uniformStart(m *Model) *mat.Dense {
	return mat.NewDense(1, m.layout.entries, slices.Repeat([]float64{1}, m.layout.entries))
}

func TestEveryMethodFindsTheOneFixedPoint(t *testing.T) {
	starts := 30
	if testing.Short() {
		starts = 2
	}
	forEachReference(t, func(t *testing.T, r referenceModel, m *Model) {
		for _, q := range r.Queries {
			data, missing := q.rows(starts)
			for _, method := range allMethods {
				s := InferSettings{Solver: method, Tolerance: 1e-12, Start: randomStarts(seeded(1), starts, m.layout.entries)}
				f, err := m.Infer(t.Context(), data, missing, s)
				require.NoError(t, err, "method %d", method)
				assert.True(t, f.Converged)
				assert.LessOrEqual(t, f.Residual, 1e-12)
				for row := range starts {
					assert.Less(t, floats.Distance(q.Q, f.Marginals.RawRowView(row), math.Inf(1)), 1e-10, "method %d", method)
					assert.Less(t, floats.Distance(q.Logits, f.Logits.RawRowView(row), math.Inf(1)), 1e-10, "method %d", method)
					assert.InDelta(t, q.FreeEnergy, f.FreeEnergies[row], 1e-10)
					assert.LessOrEqual(t, -f.FreeEnergies[row], q.ExactLogZ)
				}
			}
			single, err := m.Infer(t.Context(), data, missing, InferSettings{})
			require.NoError(t, err)
			assert.InDeltaSlice(t, q.Q, single.Marginals.RawRowView(0), 1e-3)
			assert.InDelta(t, q.FreeEnergy, single.FreeEnergies[0], 1e-4)
		}
	})
}

// twoSpins has Φ₁₂ = w·[[1, −1], [−1, 1]], which takes the margin 1 − 2w. It
// bypasses the check on the margin, to show what that prevents.
func twoSpins(t *testing.T, w float64) *Model {
	l := layoutOf(t, denseOfSizes(1, 0, 2, 2))
	l.Margin = 1 - 2*w
	p, err := l.resolveParameters(Parameters{Weights: []float64{9, -9, -9, 9}})
	require.NoError(t, err)
	return newModel(l, p, 1)
}

func TestBelowTheMarginMeanFieldHasSeveralSolutions(t *testing.T) {
	solutions := func(m *Model) *mat.Dense {
		data, missing := nothingObserved(m, 3)
		start := mat.NewDense(3, 4, []float64{9, 1, 9, 1, 1, 1, 1, 1, 1, 9, 1, 9})
		f, err := m.Infer(t.Context(), data, missing, InferSettings{Solver: Sequential, Tolerance: 1e-12, Start: start})
		require.NoError(t, err)
		return f.Marginals
	}
	for _, r := range readMonotoneReference(t).Bistable {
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
	cases := readMonotoneReference(t).Prox
	require.NotEmpty(t, cases)
	for _, c := range cases {
		p, logP := make([]float64, len(c.Y)), make([]float64, len(c.Y))
		prox(p, logP, c.Y, c.Alpha)
		assert.InDeltaSlice(t, c.Z, p, 1e-12, "y = %v, α = %g", c.Y, c.Alpha)
		for a, want := range c.LogZ {
			assert.InDelta(t, want, logP[a], 1e-9*(1+math.Abs(want)), "y = %v, α = %g", c.Y, c.Alpha)
		}
		prox(p, logP, c.Y, 1)
		softmaxInPlace(c.Y)
		assert.InDeltaSlice(t, c.Y, p, 1e-13)
	}
}

func TestProximalIterationContracts(t *testing.T) {
	forEachReference(t, func(t *testing.T, r referenceModel, m *Model) {
		for _, q := range r.Queries {
			data, missing := q.rows(1)
			s := InferSettings{Solver: Proximal, Step: q.Alpha, Start: uniformStart(m)}
			assert.InDeltaSlice(t, q.FirstProxIterate, iterateOf(t, m, data, missing, s, 1).Marginals.RawRowView(0), 1e-12)

			s.Step = min(1, 2/(r.M+r.EigMax))
			bound := max(math.Abs(1-s.Step*r.M), math.Abs(1-s.Step*r.EigMax)) / (1 + s.Step)
			distance := func(n int) float64 {
				return floats.Distance(q.Q, iterateOf(t, m, data, missing, s, n).Marginals.RawRowView(0), 2)
			}
			for n := 1; n < 12; n++ {
				assert.LessOrEqual(t, distance(n+1), bound*distance(n)+1e-13)
			}
			assert.Less(t, distance(40), 1e-10)
		}
	})
}

func TestParallelUpdatesNeedDamping(t *testing.T) {
	r := readMonotoneReference(t).Oscillator[0]
	r.Bias = r.B
	m := r.model(t)
	data, missing := nothingObserved(m, 1)
	for _, method := range []Solver{Proximal, Damped} {
		s := InferSettings{Solver: method, Step: 1, Start: uniformStart(m), MaxIterations: 100}
		f, err := m.Infer(t.Context(), data, missing, s)
		require.ErrorIs(t, err, ErrNotConverged)
		assert.ErrorContains(t, err, "row 0 has residual 0.996 after 100 iterations")
		assert.False(t, f.Converged)
		cycle := []float64{f.Marginals.At(0, 0), iterateOf(t, m, data, missing, s, 101).Marginals.At(0, 0)}
		assert.InDeltaSlice(t, slices.Sorted(slices.Values(r.Cycle)), slices.Sorted(slices.Values(cycle)), 1e-9)
	}
	s := InferSettings{Solver: Proximal, Step: 0.125, Start: uniformStart(m)}
	assert.InDelta(t, r.FixedPoint, iterateOf(t, m, data, missing, s, 10).Marginals.At(0, 0), 1e-9)
}

func TestSafeStepsLowerTheFreeEnergy(t *testing.T) {
	forEachReference(t, func(t *testing.T, r referenceModel, m *Model) {
		data, missing := r.Queries[0].rows(4)
		start := randomStarts(seeded(1), 4, m.layout.entries)
		for _, s := range []InferSettings{{Solver: Damped, Step: 2 / (1 + r.EigMax), Start: start}, {Solver: Sequential, Start: start}} {
			before := iterateOf(t, m, data, missing, s, 1).FreeEnergies
			for n := 2; n <= 15; n++ {
				after := iterateOf(t, m, data, missing, s, n).FreeEnergies
				for row := range after {
					assert.LessOrEqual(t, after[row], before[row]+1e-12)
				}
				before = after
			}
		}
	})
}

// stiffModel has L near 100, where the first spectral step overshoots.
func stiffModel(t *testing.T) *Model {
	return randomModel(t, seeded(1), Dense(2, -0.9, Tier{Groups: 120, States: 3}), 5)
}

func TestSpectralStepsAreSafeguarded(t *testing.T) {
	m := stiffModel(t)
	require.Greater(t, m.lipschitz(), 80.0)
	data, missing := nothingObserved(m, 16)
	s := InferSettings{Start: randomStarts(seeded(2), 16, m.layout.entries)}
	var history [][]float64
	rejections := 0
	for n := 1; n <= 12; n++ {
		f := iterateOf(t, m, data, missing, s, n).FreeEnergies
		for row := range f {
			var accepted []float64
			for _, earlier := range history {
				accepted = slices.Compact(append(accepted, earlier[row]))
			}
			if len(accepted) >= spectralMemory {
				assert.LessOrEqual(t, f[row], slices.Max(accepted[len(accepted)-spectralMemory:])+1e-9)
			}
			rejections += indicator(n > 1 && f[row] == history[n-2][row])
		}
		history = append(history, f)
	}
	assert.Positive(t, rejections)
	_, err := m.Infer(t.Context(), data, missing, s)
	assert.NoError(t, err)
}

func TestAccelerationSavesIterations(t *testing.T) {
	if testing.Short() {
		t.Skip("makes thousands of iterations")
	}
	m := stiffModel(t)
	data, missing := randomEvidence(seeded(2), m, 1)
	iterations := map[Solver]int{}
	for _, method := range allMethods {
		f, err := m.Infer(t.Context(), data, missing, InferSettings{Solver: method, MaxIterations: 5000, Tolerance: 1e-5})
		require.NoError(t, err)
		iterations[method] = f.Iterations[0]
	}
	t.Log(iterations)
	assert.Less(t, 2*iterations[Anderson], iterations[Proximal])
	assert.Less(t, 2*iterations[Spectral], iterations[Damped])
}

func TestMeanFieldIsACloseLowerBound(t *testing.T) {
	models := 200
	if testing.Short() {
		models = 5
	}
	rng := seeded(1)
	var gaps, errs []float64
	for range models {
		m := randomModel(t, rng, denseOfSizes(4, 0.1, 2, 3, 2, 3, 2, 2, 3, 2), 1)
		exact, err := ebm.Enumerate(m, 1)
		require.NoError(t, err)
		data, missing := nothingObserved(m, 1)
		f, err := m.Infer(t.Context(), data, missing, InferSettings{Tolerance: 1e-9})
		require.NoError(t, err)
		gaps = append(gaps, exact.LogZ+f.FreeEnergies[0])
		errs = append(errs, floats.Distance(exactMarginals(m, exact), f.Marginals.RawRowView(0), math.Inf(1)))
	}
	slices.Sort(errs)
	t.Logf("gap %.3f to %.3f; marginal error: median %.3f, largest %.3f", slices.Min(gaps), slices.Max(gaps), errs[models/2], errs[models-1])
	assert.Positive(t, slices.Min(gaps))
	assert.Less(t, errs[models-1], 0.1)
	assert.Greater(t, errs[models/2], 1e-3, "unique does not mean exact")
}

func TestARowDependsOnNeitherItsNeighboursNorTheWorkers(t *testing.T) {
	const count = 37
	m := randomModel(t, seeded(1), awkwardStructure(), 0.2)
	data, missing := randomEvidence(seeded(2), m, count)
	var last ebm.Progress
	want, err := m.Infer(t.Context(), data, missing, InferSettings{Workers: 1, Observer: func(p ebm.Progress) { last = p }})
	require.NoError(t, err)
	assert.Equal(t, ebm.Progress{Done: count, Total: count}, last)
	require.NotEqual(t, slices.Min(want.Iterations), slices.Max(want.Iterations))

	got, err := m.Infer(t.Context(), data, missing, InferSettings{Workers: 3})
	require.NoError(t, err)
	assert.Equal(t, want, got)

	row := slices.Index(want.Iterations, slices.Min(want.Iterations))
	alone, err := m.Infer(t.Context(), data.RowView(row).T(), missing.RowView(row).T(), InferSettings{})
	require.NoError(t, err)
	assert.Equal(t, want.Marginals.RawRowView(row), alone.Marginals.RawRowView(0))
}

func TestPredictionsAreSharpenedLogits(t *testing.T) {
	s := Dense(3, 0, Tier{Role: Label, States: 3}, Tier{States: 2}, Tier{Role: Latent, States: 2}, Tier{States: 3})
	m, err := New(s, Parameters{Weights: normalDraws(seeded(1), 30, 1), Tau: []float64{2, 1, 1, -3}})
	require.NoError(t, err)
	data, missing := mat.NewDense(1, 2, []float64{1, math.NaN()}), mat.NewDense(1, 2, []float64{0, 1})
	f, err := m.Infer(t.Context(), data, missing, InferSettings{})
	require.NoError(t, err)
	assert.Equal(t, []float64{0, 1}, f.Marginals.RawRowView(0)[3:5])
	sharpened := func(z []float64, by float64) []float64 {
		p := floats.ScaleTo(make([]float64, 3), by, z)
		softmaxInPlace(p)
		return p
	}

	classes, err := m.Classify(t.Context(), data, missing, InferSettings{})
	require.NoError(t, err)
	p := sharpened(f.Logits.RawRowView(0)[:3], 4)
	assert.InDeltaSlice(t, p, classes.Probabilities.RawRowView(0), 1e-12)
	assert.Equal(t, []int{floats.MaxIdx(p)}, classes.Labels)

	filled, err := m.Complete(t.Context(), data, missing, InferSettings{})
	require.NoError(t, err)
	p = sharpened(f.Logits.RawRowView(0)[7:], 9)
	assert.Equal(t, []float64{1, float64(floats.MaxIdx(p))}, filled.Filled.RawRowView(0))
	assert.InDeltaSlice(t, []float64{1, p[1] + 2*p[2]}, filled.Mean.RawRowView(0), 1e-12)

	hurried := InferSettings{MaxIterations: 1}
	classes, err = m.Classify(t.Context(), data, missing, hurried)
	require.ErrorIs(t, err, ErrNotConverged)
	assert.False(t, classes.Converged)
	filled, err = m.Complete(t.Context(), data, missing, hurried)
	require.ErrorIs(t, err, ErrNotConverged)
	assert.Greater(t, filled.Residual, singleTolerance)
}

func TestBadQueries(t *testing.T) {
	m := randomModel(t, seeded(1), denseOfSizes(2, 0, 2, 3), 1)
	two := func(values ...float64) *mat.Dense { return mat.NewDense(len(values)/2, 2, values) }
	good := two(0, 2, 1, 1)
	for _, c := range []struct {
		want          string
		data, missing mat.Matrix
		settings      InferSettings
	}{
		{want: "the data is nil"},
		{want: "no rows", data: &mat.Dense{}},
		{want: "has 3 columns; the model has 2 visible", data: mat.NewDense(1, 3, nil)},
		{want: "row 1, column 1 holds 3: the categories are the whole numbers from 0 to 2", data: two(0, 0, 0, 3)},
		{want: "row 0, column 0 holds -1", data: two(-1, 0)},
		{want: "row 0, column 0 holds 0.5", data: two(0.5, 0)},
		{want: "row 0, column 1 holds NaN", data: two(0, math.NaN())},
		{want: "the mask is 3×2; it must be 1×2 or 2×2", data: good, missing: mat.NewDense(3, 2, nil)},
		{want: "the mask: row 0, column 1 holds 2", data: good, missing: two(0, 2)},
		{want: "Solver is 5", data: good, settings: InferSettings{Solver: 5}},
		{want: "Step is 1.5", data: good, settings: InferSettings{Solver: Damped, Step: 1.5}},
		{want: "leave it 0", data: good, settings: InferSettings{Step: 0.5}},
		{want: "Tolerance is NaN", data: good, settings: InferSettings{Tolerance: math.NaN()}},
		{want: "MaxIterations is -1", data: good, settings: InferSettings{MaxIterations: -1}},
		{want: "Start is 2×2; it must be 2×5", data: good, settings: InferSettings{Start: good}},
		{want: "Start: row 0, column 4 holds -1", data: two(0, 0), settings: InferSettings{Start: mat.NewDense(1, 5, []float64{1, 1, 1, 1, -1})}},
	} {
		f, err := m.Infer(t.Context(), c.data, c.missing, c.settings)
		assert.ErrorContains(t, err, c.want)
		assert.Nil(t, f)
	}
	_, err := m.Complete(t.Context(), two(0, 3), nil, InferSettings{})
	assert.ErrorAs(t, err, new(*ebm.DataError))
	_, err = m.Classify(t.Context(), good, nil, InferSettings{})
	assert.ErrorIs(t, err, errors.ErrUnsupported)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = m.Infer(ctx, good, nil, InferSettings{})
	assert.ErrorIs(t, err, context.Canceled)
}
