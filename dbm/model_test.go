package dbm

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
)

func couplingMatrix(m *Model) *mat.Dense {
	n := m.layout.entries
	phi := mat.NewDense(n, n, nil)
	for e := range n {
		unit := make([]float64, n)
		unit[e] = 1
		phi.SetCol(e, m.couple(unit))
	}
	return phi
}

// spectrumEnds returns the extreme eigenvalues of I − Φ.
func spectrumEnds(t *testing.T, m *Model) (lowest, highest float64) {
	var eigen mat.EigenSym
	require.True(t, eigen.Factorize(mat.NewSymDense(m.layout.entries, couplingMatrix(m).RawMatrix().Data), false))
	values := eigen.Values(nil)
	return 1 - slices.Max(values), 1 - slices.Min(values)
}

func TestCouplingsMatchTheReference(t *testing.T) {
	forEachReference(t, func(t *testing.T, r referenceModel, m *Model) {
		assert.InDeltaSlice(t, slices.Concat(r.Phi...), couplingMatrix(m).RawMatrix().Data, 1e-12)
		assert.InDeltaSlice(t, r.Scale, m.norm.scale, 1e-12)
		assert.InDeltaSlice(t, r.B, m.bias(), 1e-12)
		lowest, highest := spectrumEnds(t, m)
		assert.InDelta(t, r.EigMin, lowest, 1e-12)
		assert.InDelta(t, r.EigMax, highest, 1e-12)
		assert.GreaterOrEqual(t, m.lipschitz(), r.EigMax)
		assert.LessOrEqual(t, m.lipschitz(), 1.04*r.EigMax)
	})
}

func TestAnyWeightsAreSymmetricHollowAndMonotone(t *testing.T) {
	rng := seeded(1)
	for _, s := range []Structure{awkwardStructure(), denseOfSizes(2, 0.9, 2, 5, 3), denseOfSizes(30, -0.99, 2, 2, 7, 3)} {
		for _, deviation := range []float64{0.05, 40} {
			if testing.Short() && len(s.Blocks) > 1 && deviation < 1 {
				continue
			}
			m := randomModel(t, rng, s, deviation)
			phi := couplingMatrix(m)
			assert.True(t, mat.EqualApprox(phi, phi.T(), 1e-12))
			for i := range m.Dim() {
				from, to := m.Entries(i)
				assert.Less(t, mat.Norm(phi.Slice(from, to, from, to), 2), 1e-12, "variable %d", i)
			}
			lowest, highest := spectrumEnds(t, m)
			assert.GreaterOrEqual(t, lowest, s.Margin-1e-12)
			assert.LessOrEqual(t, highest, m.lipschitz())
			assert.LessOrEqual(t, highest, m.layout.lipschitzBound())
		}
	}
}

// The authors' code applies S²(D − AᵀA), which is S·Φ·S⁻¹.
func TestOneSidedScalingIsNotSymmetric(t *testing.T) {
	m := readMonotoneReference(t).Dense[0].model(t)
	scale := newOperator[float64](m, isa.Portable).scale
	oneSided := couplingMatrix(m)
	oneSided.Apply(func(a, b int, phi float64) float64 { return scale[a] * phi / scale[b] }, oneSided)
	assert.False(t, mat.EqualApprox(oneSided, oneSided.T(), 0.1))
}

func checkBatchProduct[T simd.Float](t *testing.T, m *Model, level isa.Level, delta float64) {
	o, rng := newOperator[T](m, level), seeded(2)
	x, p := make(batch[T], o.entries), newProduct[T](m.layout)
	inputs := make([][]float64, simd.Lanes)
	for lane := range inputs {
		inputs[lane] = normalDraws(rng, o.entries, 1)
		x.setLane(lane, inputs[lane])
	}
	o.apply(p, x, o.zeros)
	got := make([]float64, o.entries)
	for lane, input := range inputs {
		p.field.laneTo(got, lane)
		assert.Less(t, floats.Distance(m.couple(input), got, math.Inf(1)), delta, "level %v, lane %d", level, lane)
	}
}

func TestBatchProductMatchesColumns(t *testing.T) {
	m := randomModel(t, seeded(1), awkwardStructure(), 0.2)
	checkBatchProduct[float64](t, m, isa.Best(), 1e-12)
	for _, level := range isa.Available() {
		checkBatchProduct[float32](t, m, level, 1e-4)
	}
}

func TestEnergyMatchesTheReference(t *testing.T) {
	forEachReference(t, func(t *testing.T, r referenceModel, m *Model) {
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
	reference := readMonotoneReference(t)
	t.Run("centred", func(t *testing.T) { ebmtest.Run(t, reference.Dense[3].model(t), ebmtest.Settings{}) })
	if testing.Short() {
		return
	}
	t.Run("convolutional", func(t *testing.T) { ebmtest.Run(t, reference.Conv[0].model(t), ebmtest.Settings{}) })
	t.Run("awkward", func(t *testing.T) {
		ebmtest.Run(t, randomModel(t, seeded(1), awkwardStructure(), 0.2), ebmtest.Settings{})
	})
}

func TestGibbsSamplesTheTemperedModel(t *testing.T) {
	if testing.Short() {
		t.Skip("makes 200,000 sweeps")
	}
	const sweeps = 100_000
	r := readMonotoneReference(t).Dense[1]
	m := r.model(t)
	for _, beta := range []float64{1, 2} {
		exact, err := ebm.Enumerate(m, beta)
		require.NoError(t, err)
		chains, err := m.NewChains(m, ebm.Streams{Seed: 1, N: 1})
		require.NoError(t, err)
		require.NoError(t, chains.Sweep(nil, []float64{beta}, 100))
		x, marginals, energy := make([]float64, m.Dim()), make([]float64, m.layout.entries), 0.0
		for range sweeps {
			require.NoError(t, chains.Sweep(nil, []float64{beta}, 1))
			chains.State(x, 0)
			energy += m.Energy(x) / sweeps
			for i, k := range x {
				marginals[m.layout.variables[i].entry+int(k)] += 1.0 / sweeps
			}
		}
		// Both are over four standard errors of independent draws.
		want := exactMarginals(m, exact)
		assert.InDeltaSlice(t, want, marginals, 0.01)
		assert.InDelta(t, exact.MeanEnergy, energy, 0.02)
		t.Logf("β = %g: marginals within %.4f, mean energy within %.4f", beta, floats.Distance(want, marginals, math.Inf(1)), math.Abs(energy-exact.MeanEnergy))
	}
}

func TestBadStructures(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(s *Structure)
	}{
		{"the margin is 1;", func(s *Structure) { s.Margin = 1 }},
		{"the margin is -1;", func(s *Structure) { s.Margin = -1 }},
		{"the margin is NaN", func(s *Structure) { s.Margin = math.NaN() }},
		{"0 tiers", func(s *Structure) { s.Tiers = nil }},
		{"0 blocks", func(s *Structure) { s.Blocks = nil }},
		{"tier 1: it has 1 states", func(s *Structure) { s.Tiers[1].States = 1 }},
		{"tier 1: the grid is -7×7", func(s *Structure) { s.Tiers[1].Height = -7 }},
		{"tier 0: the role is 3", func(s *Structure) { s.Tiers[0].Role = 3 }},
		{"tier 2: only one variable can be the label", func(s *Structure) { s.Tiers[2].Groups = 2 }},
		{"tier 3: only one variable can be the label", func(s *Structure) { s.Tiers = append(s.Tiers, s.Tiers[2]) }},
		{"block 0: link 1 gives 7×7 positions but link 0 gives 6×6", func(s *Structure) { s.Blocks[0].Links[0].Pad = 0 }},
		{"block 0: link 0: the kernel is 40×8 but the padded tier only 32×32", func(s *Structure) { s.Blocks[0].Links[0].Height = 40 }},
		{"block 0: link 0: the kernel is 8×8 with stride -1", func(s *Structure) { s.Blocks[0].Links[0].Stride = -1 }},
		{"block 1: link 0: it reads tier 3", func(s *Structure) { s.Blocks[1].Links[0].Tier = 3 }},
		{"block 1: link 1 reads tier 1 a second time", func(s *Structure) { s.Blocks[1].Links[1].Tier = 1 }},
		{"block 1: it has 0 channels", func(s *Structure) { s.Blocks[1].Channels = 0 }},
		{"too large", func(s *Structure) { s.Tiers[0].Height, s.Tiers[0].Width = math.MaxInt, math.MaxInt }},
		{"too large", func(s *Structure) { s.Blocks[1].Channels = math.MaxInt }},
	} {
		s := patchStructure(0.1)
		c.change(&s)
		_, err := New(s, Parameters{})
		assert.ErrorContains(t, err, c.want)
	}
}

func TestBadParameters(t *testing.T) {
	weights := []float64{1, 2, 3, 4}
	for want, p := range map[string]Parameters{
		"Weights has 0 numbers; the structure needs 4": {},
		"Tau has 1 numbers; the structure needs 2":     {Weights: weights, Tau: []float64{1}},
		"Bias[2] is NaN":      {Weights: weights, Bias: []float64{0, 0, math.NaN(), 0}},
		"Center[0] is -1e+40": {Weights: weights, Center: []float64{-1e40, 0, 0, 0}},
	} {
		_, err := New(denseOfSizes(1, 0, 2, 2), p)
		assert.ErrorContains(t, err, want)
	}
}

func TestModelOwnsItsNumbers(t *testing.T) {
	s, weights := denseOfSizes(1, 0, 2, 2), []float64{1, 2, 3, 4}
	m, err := New(s, Parameters{Weights: weights})
	require.NoError(t, err)
	weights[0], s.Blocks[0].Links[1].Tier = 9, 9
	m.Parameters().Weights[1], m.Structure().Blocks[0].Links[1].Tier = 9, 9
	assert.Equal(t, []float64{1, 2, 3, 4}, m.Parameters().Weights)
	assert.Equal(t, 1, m.Structure().Blocks[0].Links[1].Tier)

	for _, bad := range []float64{-1, 2, 0.5, math.NaN()} {
		assert.True(t, math.IsNaN(m.Energy([]float64{0, bad})))
		delta, _ := m.Delta([]float64{0, 0}, 1, bad)
		assert.True(t, math.IsNaN(delta))
	}
}
