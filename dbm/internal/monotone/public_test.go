package monotone_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/dbm/internal/monotone"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
)

func modelOf(t testing.TB, r monotone.ReferenceModel) *dbm.Model {
	s := denseOfSizes(len(r.A), r.M, r.Sizes...)
	if r.Blocks != nil {
		s = dbm.Structure{Margin: r.M}
	}
	for _, tier := range r.Tiers {
		s.Tiers = append(s.Tiers, dbm.Tier{Height: tier.Height, Width: tier.Width, Groups: tier.Groups, States: tier.States, Role: dbm.Role(tier.Role)})
	}
	for _, b := range r.Blocks {
		block := dbm.Block{Channels: b.Channels}
		for _, k := range b.Links {
			block.Links = append(block.Links, dbm.Link{Tier: k.Tier, Height: k.Kh, Width: k.Kw, Stride: k.Stride, Pad: k.Pad})
		}
		s.Blocks = append(s.Blocks, block)
	}
	m, err := dbm.New(s, dbm.Parameters(r.Parameters()))
	require.NoError(t, err)
	return m
}

// randomModel takes a dense structure whose tiers have one position each.
func randomModel(t testing.TB, rng *rand.Rand, s dbm.Structure, deviation float64) *dbm.Model {
	var entries int
	for _, tier := range s.Tiers {
		entries += max(tier.Groups, 1) * tier.States
	}
	m, err := dbm.New(s, dbm.Parameters{Weights: monotone.NormalDraws(rng, entries*s.Blocks[0].Channels, deviation), Bias: monotone.NormalDraws(rng, entries, 0.7)})
	require.NoError(t, err)
	return m
}

func entriesOf(m *dbm.Model) int { return len(m.Parameters().Bias) }

func forEachReference(t *testing.T, test func(t *testing.T, r monotone.ReferenceModel, m *dbm.Model)) {
	all := monotone.ReadReference(t)
	for _, r := range slices.Concat(all.Dense, all.Conv) {
		t.Run(r.Name, func(t *testing.T) { test(t, r, modelOf(t, r)) })
	}
}

func denseOfSizes(rank int, margin float64, sizes ...int) dbm.Structure {
	tiers := make([]dbm.Tier, len(sizes))
	for i, states := range sizes {
		tiers[i].States = states
	}
	return dbm.Dense(rank, margin, tiers...)
}

// randomEvidence returns values for every variable, of which 60% are missing.
func randomEvidence(rng *rand.Rand, m *dbm.Model, count int) (data, missing *mat.Dense) {
	data = mat.NewDense(count, m.Dim(), nil)
	data.Apply(func(_, i int, _ float64) float64 { return float64(rng.IntN(len(m.Values(i)))) }, data)
	return data, randomMask(rng, count, m.Dim(), 0.6)
}

func randomMask(rng *rand.Rand, count, columns int, rate float64) *mat.Dense {
	missing := mat.NewDense(count, columns, nil)
	missing.Apply(func(int, int, float64) float64 { return float64(meanfield.Indicator(rng.Float64() < rate)) }, missing)
	return missing
}

// rowsOf returns the query as data and mask, repeated count times.
func rowsOf(q monotone.ReferenceQuery, count int) (data, missing *mat.Dense) {
	data, missing = mat.NewDense(count, len(q.Observed), nil), mat.NewDense(1, len(q.Observed), nil)
	for i, k := range q.Observed {
		missing.Set(0, i, float64(meanfield.Indicator(k == meanfield.None)))
		for row := range count {
			data.Set(row, i, float64(k))
		}
	}
	return data, missing
}

func nothingObserved(m *dbm.Model, count int) (data, missing *mat.Dense) {
	return mat.NewDense(count, m.Dim(), nil), mat.NewDense(1, m.Dim(), slices.Repeat([]float64{1}, m.Dim()))
}

func exactMarginals(m *dbm.Model, exact *ebm.Exact) []float64 {
	marginals := make([]float64, entriesOf(m))
	for x, p := range exact.States() {
		for i, k := range x {
			first, _ := m.Entries(i)
			marginals[first+int(k)] += p
		}
	}
	return marginals
}

func TestEnergyMatchesTheReference(t *testing.T) {
	forEachReference(t, func(t *testing.T, r monotone.ReferenceModel, m *dbm.Model) {
		for _, e := range r.Energies {
			assert.InDelta(t, e.Energy, m.Energy(e.State), 1e-12)
		}
		if testing.Short() && r.Blocks != nil {
			return
		}
		want := r.Exact[len(r.Exact)-1:]
		if r.Blocks == nil {
			want = r.Exact
		}
		for _, want := range want {
			exact, err := ebm.Enumerate(m, want.Beta)
			require.NoError(t, err)
			assert.InDelta(t, want.LogZ, exact.LogZ, 1e-10)
			assert.InDelta(t, want.MeanEnergy, exact.MeanEnergy, 1e-10)
			assert.InDelta(t, want.VarEnergy, exact.VarEnergy, 1e-10)
			assert.InDeltaSlice(t, want.Marginals, exactMarginals(m, exact), 1e-10)
		}
	})
}

func TestModelConforms(t *testing.T) {
	all := monotone.ReadReference(t)
	t.Run("centred", func(t *testing.T) { ebmtest.Run(t, modelOf(t, all.Dense[3]), ebmtest.Settings{}) })
	if testing.Short() {
		return
	}
	t.Run("convolutional", func(t *testing.T) { ebmtest.Run(t, modelOf(t, all.Conv[0]), ebmtest.Settings{}) })
}

func TestGibbsSamplesTheTemperedModel(t *testing.T) {
	if testing.Short() {
		t.Skip("makes 200,000 sweeps")
	}
	const sweeps = 100_000
	r := monotone.ReadReference(t).Dense[1]
	m := modelOf(t, r)
	for _, beta := range []float64{1, 2} {
		exact, err := ebm.Enumerate(m, beta)
		require.NoError(t, err)
		chains, err := m.NewChains(m, ebm.Streams{Seed: 1, N: 1})
		require.NoError(t, err)
		require.NoError(t, chains.Sweep(nil, []float64{beta}, 100))
		x, marginals, energy := make([]float64, m.Dim()), make([]float64, entriesOf(m)), 0.0
		for range sweeps {
			require.NoError(t, chains.Sweep(nil, []float64{beta}, 1))
			chains.State(x, 0)
			energy += m.Energy(x) / sweeps
			for i, k := range x {
				first, _ := m.Entries(i)
				marginals[first+int(k)] += 1.0 / sweeps
			}
		}
		// Both are over four standard errors of independent draws.
		want := exactMarginals(m, exact)
		assert.InDeltaSlice(t, want, marginals, 0.01)
		assert.InDelta(t, exact.MeanEnergy, energy, 0.02)
		t.Logf("β = %g: marginals within %.4f, mean energy within %.4f", beta, floats.Distance(want, marginals, math.Inf(1)), math.Abs(energy-exact.MeanEnergy))
	}
}

var allMethods = []dbm.Solver{dbm.Spectral, dbm.Anderson, dbm.Proximal, dbm.Damped, dbm.Sequential}

// iterateOf returns the mean field after exactly n steps, unless it converges first.
func iterateOf(t *testing.T, m *dbm.Model, data, missing mat.Matrix, s dbm.InferSettings, n int) *dbm.MeanField {
	s.MaxIterations, s.Tolerance = n, 1e-14
	f, err := m.Infer(t.Context(), data, missing, s)
	require.NoError(t, err)
	return f
}

func uniformStart(m *dbm.Model) *mat.Dense {
	return mat.NewDense(1, entriesOf(m), slices.Repeat([]float64{1}, entriesOf(m)))
}

func TestEveryMethodFindsTheOneFixedPoint(t *testing.T) {
	starts := 30
	if testing.Short() {
		starts = 2
	}
	forEachReference(t, func(t *testing.T, r monotone.ReferenceModel, m *dbm.Model) {
		for _, q := range r.Queries {
			data, missing := rowsOf(q, starts)
			for _, method := range allMethods {
				s := dbm.InferSettings{Solver: method, Tolerance: 1e-12, Start: monotone.RandomStarts(monotone.Seeded(1), starts, entriesOf(m))}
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
			single, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{})
			require.NoError(t, err)
			assert.InDeltaSlice(t, q.Q, single.Marginals.RawRowView(0), 1e-3)
			assert.InDelta(t, q.FreeEnergy, single.FreeEnergies[0], 1e-4)
		}
	})
}

func TestProximalIterationContracts(t *testing.T) {
	forEachReference(t, func(t *testing.T, r monotone.ReferenceModel, m *dbm.Model) {
		for _, q := range r.Queries {
			data, missing := rowsOf(q, 1)
			s := dbm.InferSettings{Solver: dbm.Proximal, Step: q.Alpha, Start: uniformStart(m)}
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
	r := monotone.ReadReference(t).Oscillator[0]
	r.Bias = r.B
	m := modelOf(t, r.ReferenceModel)
	data, missing := nothingObserved(m, 1)
	for _, method := range []dbm.Solver{dbm.Proximal, dbm.Damped} {
		s := dbm.InferSettings{Solver: method, Step: 1, Start: uniformStart(m), MaxIterations: 100}
		f, err := m.Infer(t.Context(), data, missing, s)
		require.NoError(t, err)
		require.Len(t, f.Warnings, 1)
		assert.Contains(t, f.Warnings[0], "row 0 has residual 0.996 after 100 iterations")
		assert.False(t, f.Converged)
		cycle := []float64{f.Marginals.At(0, 0), iterateOf(t, m, data, missing, s, 101).Marginals.At(0, 0)}
		assert.InDeltaSlice(t, slices.Sorted(slices.Values(r.Cycle)), slices.Sorted(slices.Values(cycle)), 1e-9)
	}
	f, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Solver: dbm.Damped, Step: 1, Start: uniformStart(m)})
	require.ErrorAs(t, err, new(*ebm.UnreliableError), "with no budget set, the cycle is refused")
	assert.ErrorIs(t, err, dbm.ErrNotConverged)
	assert.ErrorContains(t, err, "leave Step 0")
	assert.Len(t, f.Warnings, 1)

	f, err = m.Infer(t.Context(), data, missing, dbm.InferSettings{Solver: dbm.Damped, Step: 3e-4, Start: uniformStart(m)})
	require.NoError(t, err, "a slow row gets more iterations")
	assert.Greater(t, f.Iterations[0], 2000)
	assert.InDelta(t, r.FixedPoint, f.Marginals.At(0, 0), 1e-4)

	s := dbm.InferSettings{Solver: dbm.Proximal, Step: 0.125, Start: uniformStart(m)}
	assert.InDelta(t, r.FixedPoint, iterateOf(t, m, data, missing, s, 10).Marginals.At(0, 0), 1e-9)
}

func TestSafeStepsLowerTheFreeEnergy(t *testing.T) {
	forEachReference(t, func(t *testing.T, r monotone.ReferenceModel, m *dbm.Model) {
		data, missing := rowsOf(r.Queries[0], 4)
		start := monotone.RandomStarts(monotone.Seeded(1), 4, entriesOf(m))
		for _, s := range []dbm.InferSettings{{Solver: dbm.Damped, Step: 2 / (1 + r.EigMax), Start: start}, {Solver: dbm.Sequential, Start: start}} {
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
func stiffModel(t *testing.T) *dbm.Model {
	return randomModel(t, monotone.Seeded(1), dbm.Dense(2, -0.9, dbm.Tier{Groups: 120, States: 3}), 5)
}

func TestAccelerationSavesIterations(t *testing.T) {
	if testing.Short() {
		t.Skip("makes thousands of iterations")
	}
	m := stiffModel(t)
	data, missing := randomEvidence(monotone.Seeded(2), m, 1)
	iterations := map[dbm.Solver]int{}
	for _, method := range allMethods {
		f, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Solver: method, MaxIterations: 5000, Tolerance: 1e-5})
		require.NoError(t, err)
		iterations[method] = f.Iterations[0]
	}
	t.Log(iterations)
	assert.Less(t, 2*iterations[dbm.Anderson], iterations[dbm.Proximal])
	assert.Less(t, 2*iterations[dbm.Spectral], iterations[dbm.Damped])
}

func TestMeanFieldIsACloseLowerBound(t *testing.T) {
	models := 200
	if testing.Short() {
		models = 5
	}
	rng := monotone.Seeded(1)
	var gaps, errs []float64
	for range models {
		m := randomModel(t, rng, denseOfSizes(4, 0.1, 2, 3, 2, 3, 2, 2, 3, 2), 1)
		exact, err := ebm.Enumerate(m, 1)
		require.NoError(t, err)
		data, missing := nothingObserved(m, 1)
		f, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Tolerance: 1e-9})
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
