package autodiff_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
)

func TestContinuousDistributions(t *testing.T) {
	type reference interface {
		LogProb(float64) float64
		CDF(float64) float64
	}
	const a, b = 1.5, 0.8
	for _, c := range []struct {
		of   func(a, b ad.Operand) ad.Distribution
		want reference
	}{
		{ad.Normal, distuv.Normal{Mu: a, Sigma: b}},
		{ad.LogNormal, distuv.LogNormal{Mu: a, Sigma: b}},
		{ad.Cauchy, distuv.StudentsT{Mu: a, Sigma: b, Nu: 1}},
		{ad.Laplace, distuv.Laplace{Mu: a, Scale: b}},
		{ad.Gamma, distuv.Gamma{Alpha: a, Beta: b}},
		{ad.InverseGamma, distuv.InverseGamma{Alpha: a, Beta: b}},
		{ad.Beta, distuv.Beta{Alpha: a, Beta: b}},
		{func(a, b ad.Operand) ad.Distribution { return ad.StudentT(a, 2, b) }, distuv.StudentsT{Mu: 2, Sigma: b, Nu: a}},
		{func(a, _ ad.Operand) ad.Distribution { return ad.Exponential(a) }, distuv.Exponential{Rate: a}},
		{func(a, b ad.Operand) ad.Distribution { return ad.Uniform(ad.Const(a).Neg(), ad.Const(b).Add(1)) }, distuv.Uniform{Min: -a, Max: b + 1}},
	} {
		d := c.of(a, b)
		t.Run(d.Name, func(t *testing.T) {
			for _, x := range []float64{0.2, 0.9} {
				assert.InDelta(t, c.want.LogProb(x), d.LogDensity(x).Values()[0], 1e-13)
				assert.InDelta(t, c.want.CDF(x), d.CDF(x).Values()[0], 1e-13)
				assert.InDelta(t, 1-c.want.CDF(x), d.Survival(x).Values()[0], 1e-13)
				assert.InDelta(t, x, d.Quantile(d.CDF(x)).Values()[0], 1e-9)
			}
			if d.Low != (ad.Expr{}) {
				assert.Equal(t, []float64{math.Inf(-1), 0}, ad.Concat(d.LogDensity(-5), d.CDF(-5)).Values())
			}
			if d.Name != "Uniform" {
				assert.True(t, math.IsNaN(c.of(-1, -1).LogDensity(0.5).Values()[0]), "a parameter out of range")
			}
			for _, method := range []func(ad.Distribution, ad.Operand) ad.Expr{
				ad.Distribution.LogDensity, ad.Distribution.CDF, ad.Distribution.Survival, ad.Distribution.Quantile,
			} {
				f := func(v ...ad.Expr) ad.Expr { return method(c.of(v[0].Add(1), v[1]), v[2]) }
				checkGradient(t, f, scalar, scalar, vector)
				checkGradient(t, f, vector, vector, vector)
				checkGradient(t, f, vector, scalar, scalar)
			}
		})
	}
}

func TestDiscreteDistributions(t *testing.T) {
	const p = 0.3
	logit := func(p ad.Expr) ad.Expr { return p.Log().Sub(p.Neg().Log1p()) }
	binomial, poisson := distuv.Binomial{N: 4, P: p}.LogProb, distuv.Poisson{Lambda: p}.LogProb
	classes := distuv.NewCategorical([]float64{p, 1 - p}, nil).LogProb
	for _, c := range []struct {
		of   func(p ad.Expr) ad.Distribution
		want func(float64) float64
	}{
		{func(p ad.Expr) ad.Distribution { return ad.Bernoulli(p) }, distuv.Bernoulli{P: p}.LogProb},
		{func(p ad.Expr) ad.Distribution { return ad.BernoulliLogit(logit(p)) }, distuv.Bernoulli{P: p}.LogProb},
		{func(p ad.Expr) ad.Distribution { return ad.Binomial(4, p) }, binomial},
		{func(p ad.Expr) ad.Distribution { return ad.BinomialLogit(4, logit(p)) }, binomial},
		{func(p ad.Expr) ad.Distribution { return ad.Poisson(p) }, poisson},
		{func(p ad.Expr) ad.Distribution { return ad.PoissonLog(p.Log()) }, poisson},
		{func(p ad.Expr) ad.Distribution { return ad.Categorical(ad.Concat(p, p.Neg().Add(1))) }, classes},
		{func(p ad.Expr) ad.Distribution { return ad.CategoricalLogit(ad.Concat(logit(p), 0)) }, classes},
		// With phi = 2 it counts the failures before the second success.
		{func(q ad.Expr) ad.Distribution { return ad.NegativeBinomial(q.Mul(2).Div(q.Neg().Add(1)), q.Div(p/2)) }, func(k float64) float64 {
			if k < 0 || k != math.Floor(k) {
				return math.Inf(-1)
			}
			return math.Log((k + 1) * (1 - p) * (1 - p) * math.Pow(p, k))
		}},
		{func(p ad.Expr) ad.Distribution { return ad.Mixture(p, ad.Bernoulli(0), ad.Poisson(p)) }, func(k float64) float64 {
			return math.Log(p*distuv.Bernoulli{}.Prob(k) + (1-p)*math.Exp(poisson(k)))
		}},
	} {
		d := c.of(ad.Const(p))
		t.Run(d.Name, func(t *testing.T) {
			for _, k := range []float64{-1, 0, 0.5, 1, 3, 5} {
				assert.InDelta(t, math.Exp(c.want(k)), d.LogDensity(k).Exp().Values()[0], 1e-14, "at %g", k)
			}
			checkGradient(t, func(v ...ad.Expr) ad.Expr { return c.of(v[0]).LogDensity([]int{0, 1, 1}) }, scalar)
		})
	}
	assert.InDeltaSlice(t, []float64{0.8, 0.4}, ad.Categorical([][]float64{{0.2, 0.8}, {0.4, 0.6}}).LogDensity([]int{1, 0}).Exp().Values(), 1e-15)
}

func TestJointDistributions(t *testing.T) {
	alpha, rows := []float64{0.5, 2, 3}, [][]float64{{0.2, 0.3, 0.5}, {0.7, 0.2, 0.1}}
	normal, _ := distmv.NewNormal(alpha, covariance, nil)
	for _, c := range []struct {
		d    ad.Distribution
		want func([]float64) float64
	}{
		{ad.Dirichlet(alpha), distmv.NewDirichlet(alpha, nil).LogProb},
		{ad.Dirichlet(2), distmv.NewDirichlet([]float64{2, 2, 2}, nil).LogProb},
		{ad.MultiNormal(alpha, covariance), normal.LogProb},
	} {
		assert.InDeltaSlice(t, []float64{c.want(rows[0]), c.want(rows[1]), c.want(rows[1])}, ad.Concat(c.d.LogDensity(rows), c.d.LogDensity(rows[1])).Values(), 1e-13)
	}
	assert.InDeltaSlice(t, normal.Quantile(nil, rows[0]), ad.MultiNormal(alpha, covariance).Quantile(rows[0]).Values(), 1e-13)
	assert.Equal(t, []float64{math.Inf(-1)}, ad.Dirichlet(alpha).LogDensity(alpha).Values())
	checkGradient(t, func(v ...ad.Expr) ad.Expr { return ad.Dirichlet(v[0]).LogDensity(v[1].Div(v[1].RowSums())) }, vector, square)
	checkGradient(t, func(v ...ad.Expr) ad.Expr { return ad.MultiNormal(v[0], v[1].Add(covariance)).LogDensity(v[2]) }, vector, square, square)
	checkGradient(t, func(v ...ad.Expr) ad.Expr {
		return ad.Mixture(v[0].Softmax(), ad.Normal(v[1], 1), ad.Cauchy(0, v[1]), ad.Gamma(2, 1)).LogDensity(v[2])
	}, vector, scalar, wide)
}
