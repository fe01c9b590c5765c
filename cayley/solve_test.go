package cayley_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/ebm"
)

func TestKernelsMatchReference(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		var values []float64
		for _, at := range field[[][2]float64](c.record, "points") {
			values = append(values, c.kernel(at[0], at[1]))
		}
		c.check(t, c.tolerance, map[string]any{"xi": values})
	}, "kernel")
}

func TestLogisticLossDoesNotOverflow(t *testing.T) {
	assert.Equal(t, 1000.0, cayley.Logistic(-1, 1000))
	assert.InEpsilon(t, math.Exp(-100), cayley.Logistic(1, 100), 1e-12)
}

func TestPhasesMatchReference(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		if c.number("nodes") > 32 || c.number("count") > 5 {
			skipIfShort(t)
		}
		phases := c.phases(t)
		require.Len(t, phases, int(c.number("count")))
		c.check(t, c.tolerance, map[string]any{"log_leading_eigenvalue": phases[0].LogEigenvalue})
		for _, want := range field[[]record](c.record, "solutions") {
			gap := func(p *cayley.Phase) float64 {
				f, g := logLaw(p, c.ProbeT)
				return floats.Distance(f, field[[]float64](want, "log_f"), 2) + floats.Distance(g, field[[]float64](want, "log_g"), 2)
			}
			checkPhase(t, c, want, slices.MinFunc(phases, func(a, b *cayley.Phase) int { return cmp.Compare(gap(a), gap(b)) }))
		}
	}, "states", "chain")
}

func checkPhase(t *testing.T, c referenceCase, want record, p *cayley.Phase) {
	logF, logG := logLaw(p, c.ProbeT)
	got := map[string]any{
		"log_f": logF, "log_g": logG, "magnetization": p.Magnetization, "mean_t": p.MeanT, "bond": p.Bond,
		"susceptibility": p.Susceptibility, "lambda2_abs": cmplx.Abs(p.Lambda2), "unstable_modes": p.UnstableModes,
		"index": p.Index, "child_mean_t": p.EdgeMean(childT), "child_magnetization": p.EdgeMean(childPhi),
	}
	var err error
	if got["bethe"], err = p.Bethe(); want["bethe"] != nil {
		assert.NoError(t, err)
	} else if c.number("k") > 1 {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}
	if c.loss != nil {
		var mean, signed []float64
		for _, x := range c.XNew {
			mean, signed = append(mean, p.PredictMean(c.predictor, x)), append(signed, p.PredictSigned(c.predictor, x))
		}
		got["mean_loss"], got["predict_mean"], got["predict_signed"] = c.meanLoss(p), mean, signed
	}
	want.check(t, c.tolerance, got)
	if want["symmetric"] != nil {
		assert.Equal(t, field[bool](want, "symmetric"), p.Symmetric)
	}
}

func TestNegativeKernelsOrderWithPeriodTwo(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		phases := solve(t, c.model(t), c.number("beta"), 2)
		require.Len(t, phases, 3)
		assert.Equal(t, []bool{true, false, true}, []bool{phases[0].Alternating, phases[1].Alternating, phases[2].Alternating})
		plus := last(phases)
		logF, logG := logLaw(plus, c.ProbeT)
		c.check(t, c.tolerance, map[string]any{
			"even_log_f": logF, "even_log_g": logG, "period1_count": len(c.phases(t)),
			"root_magnetization": plus.Magnetization, "child_magnetization": plus.EdgeMean(childPhi),
		})
		assert.True(t, plus.Stable())
		_, err := plus.Bethe()
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}, "period2")
}

func TestPhasesPredictLabelsDifferently(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		labels := field[[]float64](c.record, "child_spins")
		parent, observed := []int{-1, 0, 0}, []cayley.ObservedVertex{{Vertex: 1, Phi: labels[0]}, {Vertex: 2, Phi: labels[1]}}
		phases, wanted := c.phases(t), field[[]record](c.record, "solutions")
		require.Len(t, phases, len(wanted))
		for i, p := range phases {
			prior, posterior := windowBeliefs(t, p, parent, nil), windowBeliefs(t, p, parent, observed)
			plus, err := p.PredictLabel(parent, observed, 0)
			require.NoError(t, err)
			wanted[i].check(t, c.tolerance, map[string]any{
				"magnetization": p.Magnetization, "prob_evidence": math.Exp(posterior.LogZ - prior.LogZ),
				"root_prob_plus": plus, "root_mean_t": posterior.Mean(0, spinT),
			})
		}
	}, "posterior")
}

// The paper's kernel L raises the loss as it cools, and 2 − L lowers it.
func TestLossUnderCooling(t *testing.T) {
	skipIfShort(t)
	forCases(t, func(t *testing.T, c referenceCase) {
		m, want := c.model(t), field[[]float64](c.record, "mean_loss")
		for i, beta := range field[[]float64](c.record, "beta") {
			var losses []float64
			for _, p := range solve(t, m, beta, 1) {
				if p.Stable() {
					losses = append(losses, c.meanLoss(p))
				}
			}
			require.NotEmpty(t, losses)
			slices.Sort(losses)
			assert.InDelta(t, want[i], losses[floats.NearestIdx(losses, want[i])], c.tolerance, "β = %g", beta)
		}
	}, "learning")
}

func TestObservablesAreDerivatives(t *testing.T) {
	ordered := func(kernel cayley.Kernel, beta, field float64, period int) *cayley.Phase {
		return last(solve(t, newModel(t, kernel, 2, cayley.ModelSettings{Nodes: 12, Field: field}), beta, period))
	}
	const step = 1e-5
	bethe := func(beta, field float64) float64 {
		b, err := ordered(cayley.Additive, beta, field, 1).Bethe()
		require.NoError(t, err)
		return b
	}
	p := ordered(cayley.Additive, 0.7, 0, 1)
	assert.InDelta(t, p.Magnetization, (bethe(0.7, step)-bethe(0.7, -step))/(2*step), 1e-8)
	assert.InDelta(t, 1.5*p.Bond, (bethe(0.7+step, 0)-bethe(0.7-step, 0))/(2*step), 1e-8)

	loss := loadReference(t).twoGaussians(t, cayley.Linear, cayley.Squared)
	for period, kernel := range map[int]cayley.Kernel{1: loss, 2: loss.Scaled(0, -1)} {
		slope := (ordered(kernel, 1.5, step, period).Magnetization - ordered(kernel, 1.5, -step, period).Magnetization) / (2 * step)
		assert.InEpsilon(t, slope, ordered(kernel, 1.5, 0, period).Susceptibility, 1e-6, "period %d", period)
	}
}

// The Ising chain's transfer matrix has a closed form at any field.
func TestChainInAField(t *testing.T) {
	for _, c := range []struct{ beta, field float64 }{{0, 0.3}, {1, 0.3}, {2, -0.01}, {400, 0.1}, {400, 0}} {
		phases := solve(t, newModel(t, constant, 1, cayley.ModelSettings{Nodes: 3, Field: c.field}), c.beta, 1)
		require.Len(t, phases, 1)
		root := math.Hypot(math.Sinh(c.field), math.Exp(-2*c.beta))
		assert.InDelta(t, c.beta+math.Log(math.Cosh(c.field)+root), phases[0].LogEigenvalue, 1e-11, "%+v", c)
		assert.InDelta(t, math.Sinh(c.field)/max(root, 1e-300), phases[0].Magnetization, 1e-11, "%+v", c)
		assert.GreaterOrEqual(t, phases[0].Susceptibility, 0.0, "%+v", c)
	}
}

func TestCountNearTheCriticalPoint(t *testing.T) {
	const critical = 0.483216282492667
	m := newModel(t, cayley.Additive, 2, cayley.ModelSettings{Nodes: 10})
	for share, count := range map[float64]int{0: 1, 0.999: 1, 1 - 1e-9: 1, 1: 1, 1 + 1e-6: 3, 1.001: 3} {
		assert.Len(t, solve(t, m, share*critical, 1), count, "β = %v β_c", share)
	}
}

func TestQuadratureErrorTracksTheTrueError(t *testing.T) {
	kernel := loadReference(t).twoGaussians(t, cayley.Linear, cayley.Squared)
	exact := last(solve(t, newModel(t, kernel, 2, cayley.ModelSettings{Nodes: 24}), 1.5, 1))
	for _, nodes := range []int{4, 6, 8} {
		m := newModel(t, kernel, 2, cayley.ModelSettings{Nodes: nodes})
		p, probes := last(solve(t, m, 1.5, 1)), floats.Span(make([]float64, 21), 0, 1)
		f, g := logLaw(p, probes)
		exactF, exactG := logLaw(exact, probes)
		estimate, err := p.QuadratureError()
		require.NoError(t, err)
		assert.InEpsilon(t, floats.Distance(append(f, g...), append(exactF, exactG...), math.Inf(1)), estimate, 0.2, "%d nodes", nodes)

		critical, err := m.Critical(t.Context(), cayley.ThresholdSettings{})
		require.NoError(t, err)
		estimate, err = critical.QuadratureError(t.Context())
		require.NoError(t, err)
		assert.InEpsilon(t, math.Abs(critical.Beta-1.0540402073), estimate, 0.02, "%d nodes", nodes)
	}
}

func TestSolveIsTheSameForAnyWorkers(t *testing.T) {
	m := newModel(t, well, 2, cayley.ModelSettings{Nodes: 8})
	one, err := m.Solve(t.Context(), 4, cayley.SolveSettings{Workers: 1})
	require.NoError(t, err)
	many, err := m.Solve(t.Context(), 4, cayley.SolveSettings{Workers: 5})
	require.NoError(t, err)
	assert.Equal(t, one, many)
}

func TestCancelledSolveKeepsItsPhases(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m := newModel(t, well, 2, cayley.ModelSettings{Nodes: 8})
	found, err := m.Solve(ctx, 4, cayley.SolveSettings{Observer: func(ebm.Progress) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotEmpty(t, found.Phases)
	assert.False(t, found.Converged)
}
