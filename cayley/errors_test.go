package cayley_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/ebm"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadInputIsExplained(t *testing.T) {
	ctx, nan := t.Context(), math.NaN()
	model := newModel(t, cayley.Additive, 2, cayley.ModelSettings{Nodes: 4})
	tilted := newModel(t, cayley.Additive, 2, cayley.ModelSettings{Nodes: 4, Field: 0.1})
	phase, tree := solve(t, model, 0.1, 1)[0], newTree(t, cayley.Additive, heap(3), cayley.TreeSettings{})
	large := newTree(t, cayley.Additive, heap(1023), cayley.TreeSettings{})
	withKernel := func(kernel cayley.Kernel) error { return errorOf(cayley.New(kernel, 2, cayley.ModelSettings{})) }
	withParents := func(parent ...int) error { return errorOf(cayley.NewTree(constant, parent, cayley.TreeSettings{})) }
	observing := func(observed ...cayley.ObservedVertex) error {
		return errorOf(cayley.NewTree(constant, heap(3), cayley.TreeSettings{Observed: observed}))
	}
	withBias := func(bias float64) error {
		return errorOf(cayley.NewTree(constant, heap(3), cayley.TreeSettings{LogBias: func(int, cayley.Spin) float64 { return bias }}))
	}
	withRow := func(loss cayley.Loss, row ...float64) error {
		return errorOf(cayley.EmpiricalLoss(mat.NewDense(1, len(row), row), cayley.Linear, loss))
	}
	for want, err := range map[string]error{
		"the order k is 0":                    errorOf(cayley.New(constant, 0, cayley.ModelSettings{})),
		"the order k is -1":                   errorOf(cayley.Ball(-1, 2)),
		"Nodes is 1000000":                    errorOf(cayley.New(constant, 2, cayley.ModelSettings{Nodes: 1e6})),
		"Tolerance is -1":                     errorOf(cayley.New(constant, 2, cayley.ModelSettings{Tolerance: -1})),
		"Field is NaN":                        errorOf(cayley.New(constant, 2, cayley.ModelSettings{Field: nan})),
		"RootChildren is -1":                  errorOf(cayley.New(constant, 2, cayley.ModelSettings{RootChildren: -1})),
		"the kernel is nil":                   withKernel(nil),
		"the kernel is NaN at t = 0.00136":    withKernel(func(t, _ float64) float64 { return math.Sqrt(t - 0.5) }),
		"the kernel is +Inf at t = 0, u = 0":  withKernel(func(t, _ float64) float64 { return 1 / t }),
		"the model is empty":                  errorOf(new(cayley.Model).Solve(ctx, 1, cayley.SolveSettings{})),
		"β is -1":                             errorOf(model.Solve(ctx, -1, cayley.SolveSettings{})),
		"β is 1e+300, and this kernel":        errorOf(model.Solve(ctx, 1e300, cayley.SolveSettings{})),
		"Period is 3":                         errorOf(model.Solve(ctx, 1, cayley.SolveSettings{Period: 3})),
		"leaves no symmetric branch":          errorOf(tilted.Critical(ctx, cayley.ThresholdSettings{})),
		"the largest β is 0":                  errorOf(model.Continue(ctx, 0, cayley.ContinueSettings{})),
		"β is NaN":                            errorOf(tree.Propagate(ctx, nan, cayley.PropagateSettings{})),
		"βH overflows":                        errorOf(tree.Propagate(ctx, 1e308, cayley.PropagateSettings{})),
		"the parent list is empty":            withParents(),
		"cycle through vertex 3":              withParents(-1, 3, 3, 4, 3),
		"cycle through vertex 0":              withParents(1, 0),
		"cycle through vertex 1":              withParents(-1, 1),
		"vertices 0 and 2 both":               withParents(-1, 0, -1),
		"the parent of vertex 1 is 2":         withParents(-1, 2),
		"order 2 and depth 100 has more":      errorOf(cayley.Ball(2, 100)),
		"order 1 and depth 2147483647":        errorOf(cayley.Ball(1, math.MaxInt32)),
		"3000000 vertices is too large":       withParents(make([]int, 3e6)...),
		"the number of chains is":             errorOf(tree.NewChains(tree, ebm.Streams{N: math.MaxInt})),
		"of 1023 vertices are too many":       errorOf(large.NewChains(large, ebm.Streams{N: 1 << 22})),
		"there is no vertex 3;":               observing(cayley.ObservedVertex{Vertex: 3, Phi: 1}),
		"vertex 0 is observed twice":          observing(cayley.ObservedVertex{Phi: 1}, cayley.ObservedVertex{Phi: -1}),
		"its Phi is 2":                        observing(cayley.ObservedVertex{Phi: 2}),
		"its T is NaN":                        observing(cayley.ObservedVertex{T: nan, HasT: true}),
		"HasT is not set":                     observing(cayley.ObservedVertex{T: 0.5, Phi: 1}),
		"it fixes nothing":                    observing(cayley.ObservedVertex{}),
		"the log bias of vertex 0 is NaN":     withBias(nan),
		"forbid every state of vertex 0":      withBias(math.Inf(-1)),
		"has 4 children, but only 3":          errorOf(phase.Window([]int{-1, 0, 0, 0, 0}, nil)),
		"no vertex 1 to predict":              errorOf(phase.PredictLabel([]int{-1}, nil, 1)),
		"row 0, column 1 holds NaN":           withRow(cayley.Squared, 1, nan, 1),
		"row 0, column 2 holds 0: the loss":   withRow(cayley.Logistic, 1, 1, 0),
		"which has 3 inputs before its label": withRow(cayley.Squared, 1, 1, 1, 1),
		"the data is 1×1":                     withRow(cayley.Squared, 1),
	} {
		if assert.ErrorContains(t, err, want) {
			assert.Regexp(t, "^cayley: ", err.Error())
		}
	}
	var bad *ebm.DataError
	require.ErrorAs(t, withRow(cayley.Logistic, 1, 1, 0), &bad)
	assert.Equal(t, 2, bad.Column)
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m, tree := newModel(t, constant, 2, cayley.ModelSettings{Nodes: 2}), newTree(t, constant, heap(3), cayley.TreeSettings{})
	for _, err := range []error{
		errorOf(m.Solve(ctx, 1, cayley.SolveSettings{})),
		errorOf(m.Critical(ctx, cayley.ThresholdSettings{})),
		errorOf(m.Continue(ctx, 1, cayley.ContinueSettings{})),
		errorOf(tree.Propagate(ctx, 1, cayley.PropagateSettings{})),
	} {
		assert.ErrorIs(t, err, context.Canceled)
	}
}

func TestCancellationStopsTheTableOfAKernel(t *testing.T) {
	for name, call := range map[string]func(context.Context, *cayley.Model) error{
		"Solve": func(ctx context.Context, m *cayley.Model) error {
			return errorOf(m.Solve(ctx, 1, cayley.SolveSettings{}))
		},
		"Critical": func(ctx context.Context, m *cayley.Model) error {
			return errorOf(m.Critical(ctx, cayley.ThresholdSettings{}))
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		calls := math.MinInt
		m := newModel(t, func(t, u float64) float64 {
			if calls++; calls == 5 {
				cancel()
			}
			return t + u
		}, 2, cayley.ModelSettings{Nodes: 8})
		calls = 0
		assert.ErrorIs(t, call(ctx, m), context.Canceled, name)
		assert.Equal(t, 5, calls, name)
		assert.NoError(t, call(t.Context(), m), "%s: the half-made table was not kept", name)
		cancel()
	}
}
