package autodiff_test

import (
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// uniforms returns numbers in (0.1, 0.9), which lie in the domain of every function.
func uniforms(rng *rand.Rand, n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = 0.1 + 0.8*rng.Float64()
	}
	return v
}

// checkGradient compares the gradient of a random combination of the elements of f
// with differences. Each variable is an input of its own, so that every backward step
// also runs with the other gradients unwanted. It then takes all in one input.
func checkGradient(t *testing.T, f func(v ...ad.Expr) ad.Expr, shapes ...[2]int) {
	t.Helper()
	var (
		rng       = rand.New(rand.NewPCG(1, 2))
		variables []ad.Expr
		inputs    [][]ad.Expr
		at        [][]float64
	)
	for _, shape := range shapes {
		v := ad.Variable(shape[0], shape[1])
		variables, inputs, at = append(variables, v), append(inputs, []ad.Expr{v}), append(at, uniforms(rng, v.Len()))
	}
	result := f(variables...)
	outputs := []ad.Expr{result.Dot(uniforms(rng, result.Len()))}
	apart, err := ad.Compile(outputs, inputs...)
	require.NoError(t, err)
	joined, x := must(ad.Compile(outputs, variables)), slices.Concat(at...)
	want := fd.Gradient(nil, func(x []float64) float64 { return joined.Value(0, x) }, x, &fd.Settings{Formula: fd.Central, Step: 1e-6})
	got := make([]float64, len(x))
	joined.Grad(got, 0, 0, x)
	var pieces []float64
	for k := range at {
		piece := make([]float64, len(at[k]))
		apart.Grad(piece, 0, k, at...)
		pieces = append(pieces, piece...)
	}
	for i := range want {
		require.False(t, math.IsNaN(want[i]))
		assert.InDelta(t, want[i], got[i], 2e-6*(1+math.Abs(want[i])), "element %d with the shapes %v", i, shapes)
		assert.InDelta(t, got[i], pieces[i], 1e-12*(1+math.Abs(got[i])))
	}
}

var scalar, vector, wide, square = [2]int{1, 1}, [2]int{3, 1}, [2]int{3, 19}, [2]int{3, 3}

func TestFunctionsOfOneOperand(t *testing.T) {
	lgamma := func(x float64) float64 { y, _ := math.Lgamma(x); return y }
	for name, c := range map[string]struct {
		f    func(ad.Expr) ad.Expr
		want func(float64) float64
	}{
		"Neg": {ad.Expr.Neg, func(x float64) float64 { return -x }}, "Square": {ad.Expr.Square, func(x float64) float64 { return x * x }},
		"Abs": {ad.Expr.Abs, math.Abs}, "Sqrt": {ad.Expr.Sqrt, math.Sqrt}, "Exp": {ad.Expr.Exp, math.Exp}, "Expm1": {ad.Expr.Expm1, math.Expm1},
		"Log": {ad.Expr.Log, math.Log}, "Log1p": {ad.Expr.Log1p, math.Log1p}, "Sin": {ad.Expr.Sin, math.Sin}, "Cos": {ad.Expr.Cos, math.Cos},
		"Tanh": {ad.Expr.Tanh, math.Tanh}, "LogGamma": {ad.Expr.LogGamma, lgamma},
		"Sigmoid":  {ad.Expr.Sigmoid, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }},
		"Softplus": {ad.Expr.Softplus, func(x float64) float64 { return math.Log(1 + math.Exp(x)) }},
	} {
		t.Run(name, func(t *testing.T) {
			assert.InDelta(t, c.want(1.7), c.f(ad.Const(1.7)).Values()[0], 1e-14)
			checkGradient(t, func(v ...ad.Expr) ad.Expr { return c.f(v[0]) }, wide)
			if name != "Sqrt" && name != "Log" && name != "LogGamma" {
				assert.InDelta(t, c.want(-0.7), c.f(ad.Const(-0.7)).Values()[0], 1e-14)
				checkGradient(t, func(v ...ad.Expr) ad.Expr { return c.f(v[0].Neg()) }, scalar)
			}
		})
	}
}

func TestFunctionsOfTwoOperands(t *testing.T) {
	for name, c := range map[string]struct {
		f    func(ad.Expr, ad.Operand) ad.Expr
		want float64
	}{
		"Add": {ad.Expr.Add, 5}, "Sub": {ad.Expr.Sub, -1}, "Mul": {ad.Expr.Mul, 6}, "Div": {ad.Expr.Div, 2.0 / 3}, "Pow": {ad.Expr.Pow, 8},
		"Max": {ad.Expr.Max, 3}, "Min": {ad.Expr.Min, 2}, "LogAddExp": {ad.Expr.LogAddExp, math.Log(math.Exp(2) + math.Exp(3))},
	} {
		t.Run(name, func(t *testing.T) {
			assert.InDelta(t, c.want, c.f(ad.Const(2), 3).Values()[0], 1e-14)
			for _, a := range [][2]int{scalar, vector, {1, 19}, wide} {
				for _, b := range [][2]int{scalar, vector, wide} {
					checkGradient(t, func(v ...ad.Expr) ad.Expr { return c.f(v[0], v[1]) }, a, b)
				}
			}
		})
	}
}

func TestShapesAndReductions(t *testing.T) {
	lse := func(v ...float64) (sum float64) {
		for _, x := range v {
			sum += math.Exp(x)
		}
		return math.Log(sum)
	}
	for name, c := range map[string]struct {
		f    func(ad.Expr) ad.Expr
		want []float64
	}{
		"At":           {func(e ad.Expr) ad.Expr { return e.At(4, 0, 4) }, []float64{5, 1, 5}},
		"Slice":        {func(e ad.Expr) ad.Expr { return e.Slice(2, 4) }, []float64{3, 4}},
		"Rows":         {func(e ad.Expr) ad.Expr { return e.Rows(1, 1) }, []float64{4, 5, 6, 4, 5, 6}},
		"Columns":      {func(e ad.Expr) ad.Expr { return e.Columns(2, 0) }, []float64{3, 1, 6, 4}},
		"Reshape":      {func(e ad.Expr) ad.Expr { return e.Reshape(3, 2).RowSums() }, []float64{3, 7, 11}},
		"Concat":       {func(e ad.Expr) ad.Expr { return ad.Concat(e.At(1), 9, e.Rows(0)) }, []float64{2, 9, 1, 2, 3}},
		"Dot":          {func(e ad.Expr) ad.Expr { return e.Rows(0).Dot(e.Slice(3, 6)) }, []float64{32}},
		"Softmax":      {func(e ad.Expr) ad.Expr { return e.At(0, 2).Log().Softmax() }, []float64{0.25, 0.75}},
		"repeat a row": {func(e ad.Expr) ad.Expr { return e.Sub(e.Rows(0)) }, []float64{0, 0, 0, 3, 3, 3}},
		"T":            {ad.Expr.T, []float64{1, 4, 2, 5, 3, 6}},
		"Diagonal":     {ad.Expr.Diagonal, []float64{1, 5}},
		"Sum":          {ad.Expr.Sum, []float64{21}},
		"Mean":         {ad.Expr.Mean, []float64{3.5}},
		"CumSum":       {ad.Expr.CumSum, []float64{1, 3, 6, 10, 15, 21}},
		"LogSumExp":    {ad.Expr.LogSumExp, []float64{lse(1, 2, 3, 4, 5, 6)}},
		"RowLogSumExp": {ad.Expr.RowLogSumExp, []float64{lse(1, 2, 3), lse(4, 5, 6)}},
		"itself":       {func(e ad.Expr) ad.Expr { return e }, []float64{1, 2, 3, 4, 5, 6}},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.f(ad.Const([][]float64{{1, 2, 3}, {4, 5, 6}})).Values()
			require.Len(t, got, len(c.want))
			assert.InDeltaSlice(t, c.want, got, 1e-14)
			checkGradient(t, func(v ...ad.Expr) ad.Expr { return c.f(v[0]) }, [2]int{2, 3})
		})
	}
}

func TestMatMul(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, s := range [][3]int{{20, 3, 1}, {3, 20, 1}, {2, 3, 20}, {5, 2, 3}, {2, 5, 3}, {4, 4, 4}, {1, 1, 1}, {3, 1, 2}} {
		a, b := mat.NewDense(s[0], s[1], uniforms(rng, s[0]*s[1])), mat.NewDense(s[1], s[2], uniforms(rng, s[1]*s[2]))
		var want mat.Dense
		want.Mul(a, b)
		assert.InDeltaSlice(t, want.RawMatrix().Data, ad.Const(a).MatMul(b).Values(), 1e-13)
		checkGradient(t, func(v ...ad.Expr) ad.Expr { return v[0].MatMul(v[1]) }, [2]int{s[0], s[1]}, [2]int{s[1], s[2]})
	}
}

var covariance = mat.NewSymDense(3, []float64{4, 1, -1, 1, 3, 0.5, -1, 0.5, 2})

func TestCholeskyAndSolve(t *testing.T) {
	l, b := ad.Const(covariance).Cholesky(), [][]float64{{1, 2}, {3, 4}, {5, 6}}
	assert.InDeltaSlice(t, ad.Const(covariance).Values(), l.MatMul(l.T()).Values(), 1e-14)
	assert.Zero(t, l.Values()[1])
	assert.InDeltaSlice(t, ad.Const(b).Values(), l.MatMul(l.SolveLower(b)).Values(), 1e-14)
	assert.True(t, math.IsNaN(ad.Const([][]float64{{1, 2}, {2, 1}}).Cholesky().Values()[3]))
	checkGradient(t, func(v ...ad.Expr) ad.Expr { return v[0].Add(covariance).Cholesky() }, square)
	checkGradient(t, func(v ...ad.Expr) ad.Expr { return v[0].MatMul(v[0].T()).Cholesky() }, [2]int{5, 19})
	for _, right := range [][2]int{vector, wide} {
		checkGradient(t, func(v ...ad.Expr) ad.Expr { return v[0].Add(covariance).SolveLower(v[1]) }, square, right)
	}
}

func TestExtremeValues(t *testing.T) {
	inf := math.Inf(1)
	assert.Equal(t, []float64{0, 1000}, ad.Const([]int{-1000, 1000}).Softplus().Values())
	assert.Equal(t, []float64{0, 1}, ad.Const([]int{-1000, 1000}).Sigmoid().Values())
	assert.Equal(t, []float64{-inf, 1000 + math.Ln2, 3}, ad.Const([]float64{-inf, 1000, 3}).LogAddExp([]float64{-inf, 1000, -inf}).Values())
	assert.Equal(t, []float64{-inf, 1000 + math.Ln2}, ad.Const([][]float64{{-inf, -inf}, {1000, 1000}}).RowLogSumExp().Values())

	assert.InEpsilon(t, math.Erfc(20/math.Sqrt2)/2, ad.Normal(0, 1).Survival(20).Values()[0], 1e-12)

	// A component that excludes the value leaves the gradient of the others.
	x, grad := ad.Variable(), []float64{0}
	must(ad.Compile([]ad.Expr{ad.Mixture(0.5, ad.Normal(0, 1), ad.LogNormal(0, 1)).LogDensity(x)}, []ad.Expr{x})).Grad(grad, 0, 0, []float64{-2})
	assert.Equal(t, 2.0, grad[0])
}

func TestMistakesAreErrors(t *testing.T) {
	x := ad.Variable(3)
	for want, e := range map[string]ad.Expr{
		"Add has an operand of 2 × 1": x.Add([]float64{1, 2}).Exp().MatMul(x).At(7),
		"inner sizes":                 x.MatMul(x),
		"the index 3":                 x.At(3),
		"no row or column -1":         x.Rows(-1),
		"cannot take the shape":       x.Reshape(2, 2),
		"the shape is -1 × 1":         x.Slice(2, 1),
		"the shape is 0 × 1":          x.Mul([]float64{}),
		"from 1 to":                   ad.Variable(math.MaxInt, 2),
		"two dimensions":              ad.Variable(1, 2, 3),
		"type string":                 x.Add("1"),
		"type <nil>":                  x.Add(nil),
		"matrix is nil":               x.Add((*mat.Dense)(nil)),
		"row 1, column 0":             x.Add([]float64{0, math.NaN(), 0}),
		"row 1 of a matrix":           x.Add([][]float64{{1}, {}}),
		"zero value":                  ad.Expr{}.Add(x).Cholesky(),
		"not listed":                  x.Sum().Add(ad.Variable()),
		"must be a scalar":            x,
		"square matrix":               x.Cholesky(),
		"right side":                  x.SolveLower(x),
		"Dot has":                     x.Dot(1),
		"3 weights and 1":             ad.Mixture(x, ad.Normal(0, 1)).LogDensity(0),
		"no CDF":                      ad.Poisson(1).CDF(x),
		"no Quantile":                 ad.Poisson(1).Quantile(x),
		"constant values":             ad.Categorical(x).LogDensity(x),
		"must be a constant":          ad.Param(x),
		"at least one value":          ad.Discrete(2),
	} {
		_, err := ad.NewEnergy(e, x)
		assert.ErrorContains(t, err, want)
	}
	_, err := ad.NewEnergy(x.Sum(), x, x)
	assert.ErrorContains(t, err, "listed twice")
}

// regression has the coefficients and the log of the noise as its state.
func regression(rows, columns int) *ad.Energy {
	rng, x := rand.New(rand.NewPCG(5, 6)), ad.Variable(columns+1)
	mean := ad.Const(mat.NewDense(rows, columns, uniforms(rng, rows*columns))).MatMul(x.Slice(0, columns))
	return must(ad.NewEnergy(ad.Normal(mean, x.At(columns).Exp()).LogDensity(uniforms(rng, rows)).Sum().Neg(), x))
}

func TestEnergyKeepsTheContracts(t *testing.T) {
	ebmtest.Run(t, regression(20, 2), ebmtest.Settings{})
	spins, couplings := ad.Discrete(3, -1, 1), ad.Param(covariance)
	ebmtest.Run(t, must(ad.NewEnergy(couplings.MatMul(spins).Dot(spins).Mul(0.1), spins, couplings)), ebmtest.Settings{})
}

func TestParameters(t *testing.T) {
	x, a, b := ad.Variable(2), ad.Param([]float64{2, 3}), ad.Variable()
	model := must(ad.NewEnergy(a.Square().Dot(x).Add(b), x, b, a))
	other, state, grad := model.WithParams([]float64{1, 1, 1}), []float64{1, 10}, make([]float64, 3)
	assert.Equal(t, []float64{0, 2, 3}, model.Params())
	// The models share their workspaces, and must not see each other's values.
	for range 2 {
		assert.Equal(t, []float64{94, 12, 47}, []float64{model.Energy(state), other.Energy(state), model.Tempered(0.5).Energy(state)})
		model.Tempered(0.5).ParamGrad(grad, state)
		assert.Equal(t, []float64{0.5, 2, 30}, grad)
	}
}

func TestSteadyEvaluationAllocatesNothing(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
	v := ad.Variable(3)
	varied := ad.MultiNormal(0, v.MatMul(v.T()).Add(covariance)).LogDensity(v).Add(ad.Gamma(v.Exp(), 2).CDF(1).LogSumExp())
	for _, model := range []*ad.Energy{regression(5000, 2), must(ad.NewEnergy(varied, v))} {
		x, grad, base := make([]float64, 3), make([]float64, 3), make([]float64, 3)
		assert.Zero(t, testing.AllocsPerRun(20, func() {
			x[0] += 0.01
			_ = model.Energy(x)
			_ = model.Grad(grad, base, x)
		}))
	}
}

func BenchmarkRegression(b *testing.B) {
	model := regression(5000, 24)
	x, grad, base := make([]float64, 25), make([]float64, 25), make([]float64, 25)
	for b.Loop() {
		x[0] += 1e-9
		_ = model.Grad(grad, base, x)
	}
}
