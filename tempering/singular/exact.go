package singular

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Exact is the thermodynamics of a posterior at one β, free of Monte Carlo error.
// ℓ is the log-likelihood, ℓᵢ that of datum i, and f the order parameter.
type Exact struct {
	Beta float64
	// FreeEnergy is −log Z(β): 0 at β = 0, and minus the log evidence at β = 1.
	FreeEnergy float64
	// MeanEnergy is −E[ℓ].
	MeanEnergy float64
	// VarEnergy is Var ℓ, the heat capacity C without the physicist's factor β².
	VarEnergy float64
	// Order is m = E[f], Susceptibility is χ = β·Var f, and Slope is
	// dm/dβ = Cov(f, ℓ).
	Order, Susceptibility, Slope float64
	// Complexity is WAIC's V = Σᵢ Var ℓᵢ.
	Complexity float64
	// LPPD is Σᵢ log E[exp ℓᵢ], and LOO is the same with datum i left out of the
	// posterior that predicts it.
	LPPD, LOO float64
}

// line is a posterior whose likelihood depends on a single number, on the nodes
// of a quadrature rule.
type line struct {
	// logMass includes the prior and the rule's weights.
	nodes, logMass []float64
	data           int
	logLikelihood  func(node float64, i int) float64
}

func (l line) pointwise(dst []float64, i int) []float64 {
	for k, node := range l.nodes {
		dst[k] = l.logLikelihood(node, i)
	}
	return dst
}

func (l line) exact(beta float64, f func(node float64) float64) *Exact {
	vector := func() []float64 { return make([]float64, len(l.nodes)) }
	total, ll := vector(), vector()
	for i := range l.data {
		floats.Add(total, l.pointwise(ll, i))
	}
	logWeights := floats.AddScaledTo(vector(), l.logMass, beta, total)
	logZ := floats.LogSumExp(logWeights)
	floats.AddConst(-logZ, logWeights)
	weights, order := vector(), vector()
	for k, node := range l.nodes {
		weights[k], order[k] = math.Exp(logWeights[k]), f(node)
	}
	covariance := func(a, b []float64) (sum float64) {
		meanA, meanB := floats.Dot(weights, a), floats.Dot(weights, b)
		for k, w := range weights {
			sum += w * (a[k] - meanA) * (b[k] - meanB)
		}
		return sum
	}
	e := &Exact{
		Beta: beta, FreeEnergy: -logZ, MeanEnergy: -floats.Dot(weights, total), VarEnergy: covariance(total, total),
		Order: floats.Dot(weights, order), Susceptibility: beta * covariance(order, order), Slope: covariance(order, total),
	}
	scratch := vector()
	logMeanPower := func(power float64) float64 {
		return floats.LogSumExp(floats.AddScaledTo(scratch, logWeights, power, ll))
	}
	for i := range l.data {
		l.pointwise(ll, i)
		e.Complexity += covariance(ll, ll)
		e.LPPD += logMeanPower(1)
		e.LOO += logMeanPower(1-beta) - logMeanPower(-beta)
	}
	return e
}
