package main

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/sampler"
)

// farApart has widths in the ratio 100, far from the origin and from each other.
var farApart = clusters{{0.6, 5000, 0, 0.2}, {0.3, 5100, 100, 20}, {0.1, 4900, 50, 1}}

func TestQuadratureNormalisesADensity(t *testing.T) {
	for _, c := range []clusters{threeClusters, farApart} {
		x := ad.Variable(2)
		var terms []ad.Operand
		for _, k := range c {
			terms = append(terms, ad.Normal([]float64{k.x, k.y}, k.sd).LogDensity(x).Sum().Add(math.Log(k.weight)))
		}
		model, err := ad.NewEnergy(ad.Concat(terms...).LogSumExp().Neg(), x)
		require.NoError(t, err)
		points := c.draw(300, rand.New(rand.NewPCG(1, 2)))
		assert.InDelta(t, 0, logZ(model, points), 0.005)
		assert.InDelta(t, c.logLikelihood(points), -meanEnergy(model, points), 1e-9)
	}
}

func TestNetworkFitsClusters(t *testing.T) {
	if testing.Short() {
		t.Skip("trains for some seconds")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	train, test := farApart.draw(600, rng), farApart.draw(2000, rng)
	start, err := newNetwork(train, rng)
	require.NoError(t, err)
	model, err := sampler.Train(t.Context(), start, train, sampler.TrainSettings{L2: decay(train)})
	require.NoError(t, err)
	assert.InDelta(t, farApart.logLikelihood(test), -meanEnergy(model, test)-logZ(model, train), 0.15)
}

// Whatever the temperature does, the network sharpens until the chains stay in their
// clusters, whose weights then go wrong.
func TestClaimNoThermostatSavesPlainChains(t *testing.T) {
	if testing.Short() {
		t.Skip("trains for some seconds")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	train, test := threeClusters.draw(500, rng), threeClusters.draw(2000, rng)
	start, err := newNetwork(train, rng)
	require.NoError(t, err)
	for name, c := range map[string]struct{ coldest, hottest float64 }{
		"fixed": {1, 1}, "flip-rate": {0.5, 0.99}, "hybrid": {0.5, 0.99}, "set-point": {1.2, 100},
	} {
		o, err := trainUnder(t.Context(), name, start, train, test, 200, func(ebm.Progress) {})
		require.NoError(t, err)
		t.Logf("%s: %+v", name, o)
		assert.True(t, c.coldest <= o.Temperature && o.Temperature <= c.hottest, name)
		assert.Less(t, o.FlipRate, targetFlipRate, name)
		assert.Less(t, o.Score, threeClusters.logLikelihood(test)-0.15, name)
	}
}
