package cayley_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/ebm"
)

// box is 2 where t and u are both between low and high, and 0.2 elsewhere.
func box(low, high float64) cayley.Kernel {
	return func(t, u float64) float64 {
		if low < min(t, u) && max(t, u) < high {
			return 2
		}
		return 0.2
	}
}

// boxCritical is β_c of a box of the given width, for k = 2. The kernel sees two
// classes of t, so the equation is 2 × 2.
func boxCritical(width float64) float64 {
	xi, widths := [2][2]float64{{0.2, 0.2}, {0.2, 2}}, [2]float64{1 - width, width}
	low, high := 0.0, 3.0
	for range 50 {
		beta, z, m := (low+high)/2, [2]float64{1, 1}, [2]float64{}
		term := func(f func(float64) float64, a, b int) float64 { return widths[b] * z[b] * f(beta*xi[a][b]) }
		for range 2000 {
			for a := range m {
				m[a] = term(math.Cosh, a, 0) + term(math.Cosh, a, 1)
			}
			z[1] = m[1] * m[1] / (m[0] * m[0])
		}
		odd := func(a, b int) float64 { return term(math.Sinh, a, b) / m[a] }
		half := (odd(0, 0) - odd(1, 1)) / 2
		if 2*(odd(1, 1)+half+math.Sqrt(half*half+odd(0, 1)*odd(1, 0))) > 1 {
			high = beta
		} else {
			low = beta
		}
	}
	return low
}

func TestDefaultGridSplitsAtJumps(t *testing.T) {
	for _, c := range [][2]float64{{0.9, 1.1}, {-1, 0.13}, {0.4, 0.55}} {
		got, err := newModel(t, box(c[0], c[1]), 2, cayley.ModelSettings{}).Critical(t.Context(), cayley.ThresholdSettings{})
		require.NoError(t, err)
		assert.True(t, got.Converged)
		assert.Empty(t, got.Warnings)
		assert.InEpsilon(t, boxCritical(min(c[1], 1)-max(c[0], 0)), got.Beta, 1e-8, "%v", c)
	}
	// On one edge Z has a closed form. No node of 24 or 32 falls in the last two boxes.
	for _, c := range [][2]float64{{0.9, 1.1}, {0.9995, 1.1}, {0.48, 0.52}} {
		area := math.Pow(min(c[1], 1)-c[0], 2)
		b := propagate(t, newTree(t, box(c[0], c[1]), heap(2), cayley.TreeSettings{}), 10)
		assert.InDelta(t, math.Log(4*(area*math.Cosh(20)+(1-area)*math.Cosh(2))), b.LogZ, 1e-8, "%v", c)
	}
}

func TestDefaultGridSplitsWhereABiasJumps(t *testing.T) {
	tree := newTree(t, constant, heap(2), cayley.TreeSettings{LogBias: func(v int, s cayley.Spin) float64 {
		if v == 1 && s.T < 0.3 {
			return math.Inf(-1)
		}
		return 0
	}})
	assert.InDelta(t, 0.65, propagate(t, tree, 1).Mean(1, spinT), 1e-10)
}

// With the kernel t + u, both ends of a cold edge are exponential variables.
func TestColdEdgeGetsMoreNodes(t *testing.T) {
	tree := newTree(t, cayley.Kernel(cayley.Additive).Scaled(0, 1000), heap(2), cayley.TreeSettings{})
	b := propagate(t, tree, 1)
	assert.Greater(t, b.Nodes, 32)
	assert.Empty(t, b.Warnings)
	assert.InEpsilon(t, 2, b.VarEnergy, 1e-4)
	assert.InDelta(t, 2000+math.Log(2e-6), b.LogZ, 1e-4)

	x := make([]float64, tree.Dim())
	b.Draw(x, rand.NewPCG(1, 1))
	assert.InDelta(t, -1000*(x[0]+x[2]), tree.Energy(x), 1e-9, "a draw from the finer grid has an energy")
	assert.Equal(t, 32, propagate(t, tree, 0.001).Nodes, "a warm tree needs no more")
}

func TestColdPhasesGetMoreNodes(t *testing.T) {
	skipIfShort(t)
	forCases(t, func(t *testing.T, c referenceCase) {
		phases := solve(t, newModel(t, c.kernel, 2, cayley.ModelSettings{}), c.number("beta"), 1)
		require.Len(t, phases, 3)
		want := last(field[[]record](c.record, "solutions"))
		bethe, err := last(phases).Bethe()
		require.NoError(t, err)
		assert.InDelta(t, want.number("bethe"), bethe, 1e-4)
		assert.InDelta(t, 1-1/(3*c.number("beta")), last(phases).MeanT, 1e-6, "the root's t has a density in proportion to exp(3βt)")
	}, "states-10")
}

// ring depends on the distance between t and u around a circle, and has kinks. Its
// symmetric law is uniform, so β_c solves 2∫sinh(βξ) = ∫cosh(βξ), or 2·tanh(β/2) = 1.
func ring(t, u float64) float64 { return 2 * min(math.Abs(t-u), 1-math.Abs(t-u)) }

func TestKinksMeetTheTolerance(t *testing.T) {
	want, m := 2*math.Atanh(0.5), newModel(t, ring, 2, cayley.ModelSettings{})
	got, err := m.Critical(t.Context(), cayley.ThresholdSettings{})
	require.NoError(t, err)
	assert.InEpsilon(t, want, got.Beta, 1e-3)

	// At k = 1, Λ = 2∫cosh(βξ).
	chain := solve(t, newModel(t, ring, 1, cayley.ModelSettings{}), 2, 1)[0]
	assert.InDelta(t, math.Log(math.Sinh(2)), chain.LogEigenvalue, 1e-3)
}

func TestDefaultDiagramAndCoexistence(t *testing.T) {
	skipIfShort(t)
	forCases(t, func(t *testing.T, c referenceCase) {
		m := newModel(t, c.kernel, int(c.number("k")), cayley.ModelSettings{})
		phases := solve(t, m, 1.3, 1)
		_, ordered, err := cayley.Coexistence(t.Context(), phases[2], phases[4])
		require.NoError(t, err)
		assert.Empty(t, ordered.Warnings)
		c.check(t, c.tolerance, map[string]any{"beta_coexistence": ordered.Beta})
	}, "first_order-1")
	d := diagram(t, newModel(t, box(0.9, 1.1), 2, cayley.ModelSettings{}), 1.3)
	assert.Empty(t, d.Warnings)
	require.NotEmpty(t, d.Transitions)
	assert.InEpsilon(t, boxCritical(0.1), last(d.Transitions).Phase.Beta, 1e-8)
}

func TestSetNodesGiveThatGridAndAWarning(t *testing.T) {
	ctx, m := t.Context(), newModel(t, box(0.8, 1.1), 2, cayley.ModelSettings{Nodes: 8})
	critical, err := m.Critical(ctx, cayley.ThresholdSettings{})
	require.NoError(t, err)
	// Two of the eight nodes are in the box, and this is their weight.
	assert.InEpsilon(t, boxCritical((0.2223810344533745+0.1012285362903763)/2), critical.Beta, 1e-8)
	found, err := m.Solve(ctx, 0.5, cayley.SolveSettings{})
	require.NoError(t, err)
	b := propagate(t, newTree(t, cayley.Additive, heap(2), cayley.TreeSettings{Nodes: 8}), 100)
	assert.Equal(t, 8, b.Nodes)
	for _, warnings := range [][]string{critical.Warnings, found.Warnings, diagram(t, m, 0.5).Warnings, b.Warnings} {
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "raise Nodes, or leave it 0")
	}
	assert.Empty(t, propagate(t, newTree(t, cayley.Additive, heap(2), cayley.TreeSettings{Nodes: 8}), 1).Warnings)
}

// A jump along the diagonal leaves an error of about 1/nodes.
func TestUnsettledBeliefsAreRefusedWithARemedy(t *testing.T) {
	kernel := func(t, u float64) float64 {
		if t > u {
			return 1
		}
		return 0
	}
	want := math.Log(2 * (math.Cosh(3) + 1))
	b, err := newTree(t, kernel, heap(2), cayley.TreeSettings{Tolerance: 1e-4}).Propagate(t.Context(), 3, cayley.PropagateSettings{})
	var refusal *ebm.UnreliableError
	require.ErrorAs(t, err, &refusal)
	assert.Contains(t, refusal.Remedy, "setting Tolerance to")
	assert.Len(t, b.Warnings, 1)
	assert.Equal(t, 1024, b.Nodes)
	assert.InDelta(t, want, b.LogZ, 2e-3)
	assert.InDelta(t, want, propagate(t, newTree(t, kernel, heap(2), cayley.TreeSettings{Tolerance: 0.02}), 3).LogZ, 2*0.02)
}

func TestABiasThatChangesIsNoticed(t *testing.T) {
	slope := 300.0
	tree := newTree(t, constant, heap(1), cayley.TreeSettings{LogBias: func(_ int, s cayley.Spin) float64 { return slope * s.T }})
	assert.InDelta(t, 1-1/slope, propagate(t, tree, 1).Mean(0, spinT), 1e-6)
	slope = 1
	_, err := tree.Propagate(t.Context(), 1, cayley.PropagateSettings{})
	assert.ErrorContains(t, err, "LogBias has changed")
}
