package cayley_test

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/cayley"
)

func TestThresholdsMatchReference(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		critical, err := c.model(t).Critical(t.Context(), cayley.ThresholdSettings{})
		require.NoError(t, err)
		ks, err := c.model(t).KestenStigum(t.Context(), cayley.ThresholdSettings{})
		require.NoError(t, err)
		assert.True(t, critical.Converged && ks.Converged)
		c.check(t, c.tolerance, map[string]any{"beta_c": critical.Beta, "beta_ks": ks.Beta})
	}, "critical", "first_order")
}

func TestIsingThresholdsAtAnyScale(t *testing.T) {
	for _, k := range []int{2, 7, 1000} {
		for _, scale := range []float64{1e-12, 1, 1e12} {
			m := newModel(t, cayley.Kernel(constant).Scaled(0, scale), k, cayley.ModelSettings{Nodes: 2})
			critical, err := m.Critical(t.Context(), cayley.ThresholdSettings{})
			require.NoError(t, err)
			assert.InEpsilon(t, math.Atanh(1/float64(k))/scale, critical.Beta, 1e-10)
			ks, err := m.KestenStigum(t.Context(), cayley.ThresholdSettings{})
			require.NoError(t, err)
			assert.InEpsilon(t, math.Atanh(1/math.Sqrt(float64(k)))/scale, ks.Beta, 1e-10)
		}
	}
}

func TestNoTransition(t *testing.T) {
	additive := cayley.Kernel(cayley.Additive)
	for name, c := range map[string]struct {
		kernel  cayley.Kernel
		k       int
		maxBeta float64
	}{
		"chain":           {additive, 1, 0},
		"negative kernel": {cayley.Kernel(constant).Scaled(0, -1), 2, 0},
		"zero kernel":     {additive.Scaled(0, 0), 2, 0},
		"short range":     {additive, 2, 0.4832},
	} {
		m := newModel(t, c.kernel, c.k, cayley.ModelSettings{Nodes: 8})
		_, err := m.Critical(t.Context(), cayley.ThresholdSettings{MaxBeta: c.maxBeta})
		assert.ErrorIs(t, err, cayley.ErrNoTransition, name)
	}
}

func diagram(t *testing.T, m *cayley.Model, maxBeta float64) *cayley.Diagram {
	t.Helper()
	d, err := m.Continue(t.Context(), maxBeta, cayley.ContinueSettings{Points: 20})
	require.NoError(t, err)
	assert.True(t, d.Converged)
	assert.Less(t, d.Residual, 1e-11)
	return d
}

func kinds(d *cayley.Diagram) (list []cayley.TransitionKind) {
	for _, transition := range d.Transitions {
		list = append(list, transition.Kind)
	}
	return list
}

func TestIsingDiagram(t *testing.T) {
	critical := math.Atanh(0.5)
	d := diagram(t, newModel(t, constant, 2, cayley.ModelSettings{Nodes: 2}), 2*critical)
	require.Len(t, d.Branches, 2)
	require.Equal(t, []cayley.TransitionKind{cayley.Branching}, kinds(d))
	assert.InDelta(t, critical, d.Transitions[0].Phase.Beta, 1e-11)
	for _, p := range d.Branches[0] {
		assert.Equal(t, p.Beta < critical+1e-10, p.Stable(), "β = %g", p.Beta)
	}
	ordered := d.Branches[1]
	assert.InDelta(t, -ordered[0].Magnetization, last(ordered).Magnetization, 1e-11)
	for _, p := range ordered {
		theta := math.Tanh(p.Beta)
		want := math.Tanh(3 * math.Atanh(math.Sqrt(2*theta-1)))
		assert.InDelta(t, want*want, p.Magnetization*p.Magnetization, 1e-8, "β = %g", p.Beta)
		assert.True(t, p.Stable())
	}
}

// A field opens the pitchfork into a smooth branch and a fold, which a long
// step would jump between.
func TestFieldOpensThePitchfork(t *testing.T) {
	for _, h := range []float64{0.1, 1e-3, 1e-6} {
		d := diagram(t, newModel(t, constant, 2, cayley.ModelSettings{Nodes: 2, Field: h}), 1.2)
		require.Len(t, d.Branches, 2)
		require.Equal(t, []cayley.TransitionKind{cayley.Fold}, kinds(d))
		assert.False(t, slices.ContainsFunc(d.Branches[0], func(p *cayley.Phase) bool { return p.Magnetization <= 0 }))
		// The spinodal of a = h + 2·atanh(θ tanh a), where the right side has slope 1.
		theta := math.Tanh(d.Transitions[0].Phase.Beta)
		tanh := math.Sqrt((2*theta - 1) / (theta * (2 - theta)))
		assert.InDelta(t, h, 2*math.Atanh(theta*tanh)-math.Atanh(tanh), 1e-11)
	}
}

func TestFirstOrderTransition(t *testing.T) {
	skipIfShort(t)
	forCases(t, func(t *testing.T, c referenceCase) {
		m := c.model(t)
		d := diagram(t, m, 1.5)
		require.Equal(t, []cayley.TransitionKind{cayley.Fold, cayley.Fold, cayley.Branching}, kinds(d))
		phases := solve(t, m, 1.3, 1)
		symmetric, ordered, err := cayley.Coexistence(t.Context(), phases[2], phases[4])
		require.NoError(t, err)
		assert.InDelta(t, symmetric.Beta, ordered.Beta, 1e-12)
		c.check(t, c.tolerance, map[string]any{
			"beta_fold": d.Transitions[0].Phase.Beta, "beta_c": d.Transitions[2].Phase.Beta,
			"beta_coexistence": ordered.Beta, "magnetization_jump": ordered.Magnetization,
		})
		_, _, err = cayley.Coexistence(t.Context(), phases[0], phases[4])
		assert.ErrorIs(t, err, cayley.ErrNoTransition, "flipped phases tie at every β")
	}, "first_order")
}

func TestContinuousTransitionHasNoCoexistence(t *testing.T) {
	phases := solve(t, newModel(t, cayley.Additive, 2, cayley.ModelSettings{Nodes: 6}), 0.6, 1)
	_, _, err := cayley.Coexistence(t.Context(), phases[1], phases[2])
	assert.ErrorIs(t, err, cayley.ErrNoTransition)
}

func TestStabilityIsLostWithNoNewSolution(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		d := diagram(t, newModel(t, c.kernel, 2, cayley.ModelSettings{Nodes: 12}), 3)
		assert.Len(t, d.Branches, 1)
		require.Equal(t, []cayley.TransitionKind{cayley.Spiral, cayley.PeriodDoubling}, kinds(d))
		at := d.Transitions[0].Phase
		c.check(t, c.tolerance, map[string]any{"beta": at.Beta, "angle": math.Abs(cmplx.Phase(at.Lambda2))})
	}, "spiral")
}

func TestNegativeKernelDoublesThePeriod(t *testing.T) {
	d := diagram(t, newModel(t, cayley.Kernel(cayley.Additive).Scaled(0, -1), 2, cayley.ModelSettings{Nodes: 10}), 1)
	require.Equal(t, []cayley.TransitionKind{cayley.PeriodDoubling}, kinds(d))
	assert.InDelta(t, 0.483216282492667, d.Transitions[0].Phase.Beta, 1e-11)
}

// checkBranchCounts checks that the branches pass each β as often as Solve
// finds a phase there.
func checkBranchCounts(t *testing.T, m *cayley.Model, d *cayley.Diagram, betas ...float64) {
	for _, beta := range betas {
		crossings := 0
		for _, branch := range d.Branches {
			for i, p := range branch[1:] {
				if (p.Beta > beta) != (branch[i].Beta > beta) {
					crossings++
				}
			}
		}
		assert.Len(t, solve(t, m, beta, 1), crossings, "β = %g", beta)
	}
}

func TestDiagramsOfRandomKernels(t *testing.T) {
	skipIfShort(t)
	rng := rand.New(rand.NewPCG(1, 1))
	for trial := range 24 {
		var amplitudes [9]float64
		for i := range amplitudes {
			amplitudes[i] = rng.NormFloat64() / float64(1+i/3+i%3)
		}
		kernel := cayley.Kernel(func(t, u float64) (sum float64) {
			for i, a := range amplitudes {
				sum += a * math.Cos(math.Pi*t*float64(i/3)) * math.Cos(math.Pi*u*float64(i%3))
			}
			return sum
		})
		if trial%2 == 0 {
			kernel = kernel.Symmetrized()
		}
		m := newModel(t, kernel, 1+rng.IntN(4), cayley.ModelSettings{Nodes: 8, Field: []float64{0.05, 0, 0}[trial%3]})
		checkBranchCounts(t, m, diagram(t, m, 3), 0.6, 1.35, 2.1, 2.97)
	}
}

func TestDiagramWithFifteenPhases(t *testing.T) {
	skipIfShort(t)
	forCases(t, func(t *testing.T, c referenceCase) {
		m := newModel(t, c.kernel, 2, cayley.ModelSettings{Nodes: 14})
		d := diagram(t, m, 4)
		even := slices.IndexFunc(d.Transitions, func(at cayley.Transition) bool { return math.Abs(at.Phase.Beta-2.81) < 0.01 })
		require.NotEqual(t, -1, even)
		c.check(t, c.tolerance, map[string]any{"beta_c": d.Transitions[0].Phase.Beta, "beta_even": d.Transitions[even].Phase.Beta})
		checkBranchCounts(t, m, d, 1, 2.3, 2.7, 3, 3.5, 3.99)
	}, "critical-11")
}

func BenchmarkCritical(b *testing.B) {
	kernel := loadReference(b).twoGaussians(b, cayley.Linear, cayley.Squared)
	for b.Loop() {
		_, err := newModel(b, kernel, 2, cayley.ModelSettings{}).Critical(b.Context(), cayley.ThresholdSettings{})
		require.NoError(b, err)
	}
}

func BenchmarkSolve(b *testing.B) {
	m := newModel(b, loadReference(b).twoGaussians(b, cayley.Linear, cayley.Squared), 2, cayley.ModelSettings{})
	for b.Loop() {
		solve(b, m, 1.5, 1)
	}
}
