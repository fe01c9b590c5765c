package posterior_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"

	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/posterior"
	"github.com/boltzmann/boltzmann/tempering"
)

// Much of the mass of these priors lies where a float64 rounds the parameter to its bound.
func TestEvidenceUnderVaguePriors(t *testing.T) {
	if testing.Short() {
		t.Skip("each evidence takes about a second")
	}
	logGamma := func(x float64) float64 { y, _ := math.Lgamma(x); return y }
	const s = 0.01
	gamma := func(shape, rate float64) float64 {
		return s*math.Log(s) - logGamma(s) + logGamma(s+shape) - (s+shape)*math.Log(s+rate)
	}
	for name, c := range map[string]struct {
		declare     func(m *posterior.Model)
		logEvidence float64
	}{
		"a rate": {func(m *posterior.Model) {
			m.Observe([]int{2, 0, 1}, ad.Poisson(m.Positive("rate", ad.Gamma(s, s)).Mul(2)))
		}, gamma(3, 6) + math.Log(4)},
		"a precision": {func(m *posterior.Model) {
			m.Observe([]float64{1, -2}, ad.Normal(0, ad.Const(1).Div(m.Positive("precision", ad.Gamma(s, s)).Sqrt())))
		}, gamma(1, 2.5) - math.Log(2*math.Pi)},
		"a variance": {func(m *posterior.Model) {
			m.Observe([]float64{1, -2}, ad.Normal(0, m.Positive("variance", ad.InverseGamma(s, s)).Sqrt()))
		}, gamma(1, 2.5) - math.Log(2*math.Pi)},
		"a probability": {func(m *posterior.Model) {
			m.Observe([]int{1, 0, 1}, ad.Bernoulli(m.Real("p", ad.Beta(s, s))))
		}, mathext.Lbeta(s+2, s+1) - mathext.Lbeta(s, s)},
		"a simplex": {func(m *posterior.Model) {
			m.Observe([]int{1, 0, 1}, ad.Categorical(m.Simplex("p", ad.Dirichlet(s), 2)))
		}, mathext.Lbeta(s+2, s+1) - mathext.Lbeta(s, s)},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := posterior.New(c.declare)
			require.NoError(t, err)
			curves, err := tempering.Response(t.Context(), p, nil, tempering.ResponseSettings{})
			require.NoError(t, err)
			got := curves.MBAR.At(1).FreeEnergy
			assert.InDelta(t, -c.logEvidence, got.Value, 4*got.StdErr)
		})
	}
}

func TestOnlyPriorsThatFloat64CanHoldAreDrawn(t *testing.T) {
	for name, c := range map[string]struct {
		prior    ad.Distribution
		meanLine float64 // of the coordinate; NaN if there must be no draws
	}{
		"gamma":         {ad.Gamma(0.1, 1), mathext.Digamma(0.1)},
		"inverse gamma": {ad.InverseGamma(0.1, 1), -mathext.Digamma(0.1)},
		"beta near 0":   {ad.Beta(0.1, 2), mathext.Digamma(0.1) - mathext.Digamma(2)},
		"beta near 1":   {ad.Beta(0.05, 0.05), math.NaN()},
		"vaguer gamma":  {ad.Gamma(0.001, 1), math.NaN()},
	} {
		p, err := posterior.New(func(m *posterior.Model) { m.Real("x", c.prior) })
		require.NoError(t, err)
		draws, src := make([]float64, 4000), rand.NewPCG(1, 1)
		for i := 0; i < len(draws) && err == nil; i++ {
			_, err = p.DrawBase(draws[i:i+1], src)
		}
		if math.IsNaN(c.meanLine) {
			assert.ErrorIs(t, err, errors.ErrUnsupported, name)
			continue
		}
		require.NoError(t, err, name)
		mean, sd := stat.MeanStdDev(draws, nil)
		assert.InDelta(t, c.meanLine, mean, 4*stat.StdErr(sd, 4000), name)
	}
}

func TestDensitiesAtTheEdgeOfTheirSupportHaveGradients(t *testing.T) {
	for name, declare := range map[string]func(m *posterior.Model){
		"a learned rate, with a shape below 1": func(m *posterior.Model) { m.Positive("x", ad.Gamma(0.5, m.Positive("rate", ad.Gamma(4, 2)))) },
		"no exposure": func(m *posterior.Model) {
			m.Observe([]int{0, 3}, ad.Poisson(m.Real("a", ad.Normal(0, 1)).Add([]float64{math.Inf(-1), 0}).Exp()))
		},
	} {
		p, err := posterior.New(declare)
		require.NoError(t, err, name)
		x, energy, prior := make([]float64, p.Dim()), make([]float64, p.Dim()), make([]float64, p.Dim())
		require.NoError(t, p.Grad(energy, prior, x))
		assert.Less(t, math.Abs(p.Energy(x)+floats.Sum(energy)+floats.Sum(prior)), 100.0, name)
	}
	_, err := posterior.New(func(m *posterior.Model) { m.Ordered("x", ad.Uniform([]float64{0, -5}, []float64{10, 5}), 2) })
	assert.ErrorContains(t, err, "the same bounds")
}
