package posterior_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mathext"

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
