package logspace_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
)

var inf = math.Inf(1)

// shiftedLogs returns logs of the weights that are too large to exponentiate.
func shiftedLogs(weights ...float64) []float64 {
	logs := make([]float64, len(weights))
	for i, w := range weights {
		logs[i] = 1000 + math.Log(w)
	}
	return logs
}

func TestScalars(t *testing.T) {
	for name, c := range map[string]struct{ want, got float64 }{
		"sigmoid":             {0.75, logspace.Sigmoid(math.Log(3))},
		"sigmoid, far left":   {0, logspace.Sigmoid(-1000)},
		"softplus":            {math.Log(4), logspace.Softplus(math.Log(3))},
		"softplus, far left":  {math.Exp(-50), logspace.Softplus(-50)},
		"softplus, far right": {1000, logspace.Softplus(1000)},
		"add":                 {1000 + math.Log(5), logspace.Add(1000+math.Log(2), 1000+math.Log(3))},
		"add nothing":         {2, logspace.Add(-inf, 2)},
		"accept uphill":       {1, logspace.Acceptance(inf)},
		"accept downhill":     {0.25, logspace.Acceptance(-math.Log(4))},
		"accept NaN":          {0, logspace.Acceptance(math.NaN())},
	} {
		assert.InDelta(t, c.want, c.got, 1e-14*c.want, name)
	}
}

func TestDrawFollowsTheWeights(t *testing.T) {
	const draws = 20000
	want, logs := []float64{0, 0.1, 0.6, 0, 0.3, 0}, shiftedLogs(0, 1, 6, 0, 3, 0)
	assert.InDeltaSlice(t, want, logspace.Normalize(make([]float64, len(logs)), logs), 1e-12)
	rng, counts := rand.New(rand.NewPCG(1, 2)), make([]float64, len(logs))
	for range draws {
		counts[logspace.Draw(slices.Clone(logs), rng)]++
	}
	for k, p := range want {
		assert.InDelta(t, p, counts[k]/draws, 5*math.Sqrt(p*(1-p)/draws), k)
	}
}

func TestPickSkipsWeightsOfZero(t *testing.T) {
	for u, want := range map[float32]int{0: 1, 0.49: 1, 0.5: 3, 1.01: 3} {
		assert.Equal(t, want, logspace.Pick([]float32{0, 0.5, 0, 0.5, 0}, u), u)
	}
}

func TestSystematic(t *testing.T) {
	assert.Equal(t, []int{1, 1, 3, 3}, logspace.Systematic([]float64{0, 0.6, 0, 0.4}, 0.5))
	assert.Equal(t, []int{1, 1, 1, 3}, logspace.Systematic([]float64{0, 0.6, 0, 0.4}, 0))
}

func TestEstimates(t *testing.T) {
	values := []float64{3, -1, 4, 1.5}
	mean, deviation := stat.MeanStdDev(values, nil)
	for name, c := range map[string]struct {
		got                ebm.Estimate
		value, stdErr, ess float64
	}{
		"weights":    {logspace.LogMean(shiftedLogs(1, 3, 0, 4)), 1000 + math.Ln2, math.Sqrt(26.0/64 - 0.25), 64.0 / 26},
		"one weight": {logspace.LogMean([]float64{2}), 2, inf, 1},
		"no weight":  {logspace.LogMean([]float64{-inf, -inf}), -inf, inf, 0},
		"values":     {logspace.Mean(values), mean, deviation / 2, 4},
		"scaled":     {logspace.Scale(ebm.Estimate{Value: 1, StdErr: 2, ESS: 3}, -2), -2, 4, 3},
		"one value":  {logspace.Mean([]float64{2}), 2, inf, 1},
	} {
		assert.InDeltaSlice(t, []float64{c.value, c.stdErr, c.ess}, []float64{c.got.Value, c.got.StdErr, c.got.ESS}, 1e-11, name)
	}
}

func TestAcceptanceOfASwap(t *testing.T) {
	for _, c := range []struct{ up, down, want float64 }{
		{1, -3, math.Exp(-2)}, {-1, 3, 1}, {-inf, 3, 0}, {-inf, inf, 0}, {-1, inf, 1},
	} {
		assert.InDelta(t, c.want, logspace.Acceptance(c.up+c.down), 1e-15, "%+v", c)
	}
}

func TestJackknifeOfAMeanGivesItsStandardError(t *testing.T) {
	values := []float64{3, -1, 4, 1.5}
	deleted := make([]float64, len(values))
	for i := range values {
		deleted[i] = stat.Mean(slices.Delete(slices.Clone(values), i, i+1), nil)
	}
	stdErr, variance := logspace.JackknifeError(deleted), stat.Variance(values, nil)
	assert.InDelta(t, math.Sqrt(variance/4), stdErr, 1e-14)
	assert.Equal(t, inf, logspace.JackknifeError([]float64{1, math.NaN()}))
	assert.InDelta(t, 4, logspace.EffectiveSize(variance, stdErr, 100), 1e-12)
	assert.Equal(t, 3.0, logspace.EffectiveSize(variance, stdErr, 3))
	assert.Zero(t, logspace.EffectiveSize(0, 0, 3))
}

func TestEqualValuesHaveNoError(t *testing.T) {
	for n := 2; n <= 32; n++ {
		assert.Zero(t, logspace.Mean(slices.Repeat([]float64{0.1}, n)).StdErr, n)
	}
}
