package monotone

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
)

func couplingMatrix(m *Model) *mat.Dense {
	n := m.entries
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
	require.True(t, eigen.Factorize(mat.NewSymDense(m.entries, couplingMatrix(m).RawMatrix().Data), false))
	values := eigen.Values(nil)
	return 1 - slices.Max(values), 1 - slices.Min(values)
}

func TestCouplingsMatchTheReference(t *testing.T) {
	forEachReference(t, func(t *testing.T, r ReferenceModel, m *Model) {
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
	rng := Seeded(1)
	for _, s := range []*Layout{awkwardLayout(), denseOfSizes(2, 0.9, 2, 5, 3), denseOfSizes(30, -0.99, 2, 2, 7, 3)} {
		for _, deviation := range []float64{0.05, 40} {
			if testing.Short() && s.Label != meanfield.None && deviation < 1 {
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
			assert.GreaterOrEqual(t, lowest, s.margin-1e-12)
			assert.LessOrEqual(t, highest, m.lipschitz())
			assert.LessOrEqual(t, highest, m.lipschitzBound())
		}
	}
}

// The authors' code applies S²(D − AᵀA), which is S·Φ·S⁻¹.
func TestOneSidedScalingIsNotSymmetric(t *testing.T) {
	m := ReadReference(t).Dense[0].model(t)
	scale := newOperator[float64](m, isa.Portable).scale
	oneSided := couplingMatrix(m)
	oneSided.Apply(func(a, b int, phi float64) float64 { return scale[a] * phi / scale[b] }, oneSided)
	assert.False(t, mat.EqualApprox(oneSided, oneSided.T(), 0.1))
}

func checkBatchProduct[T simd.Float](t *testing.T, m *Model, level isa.Level, delta float64) {
	o, rng := newOperator[T](m, level), Seeded(2)
	x, p := make(batch[T], o.entries), newProduct[T](m.Layout)
	inputs := make([][]float64, simd.Lanes)
	for lane := range inputs {
		inputs[lane] = NormalDraws(rng, o.entries, 1)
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
	m := randomModel(t, Seeded(1), awkwardLayout(), 0.2)
	checkBatchProduct[float64](t, m, isa.Best(), 1e-12)
	for _, level := range isa.Available() {
		checkBatchProduct[float32](t, m, level, 1e-4)
	}
}
