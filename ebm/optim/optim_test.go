package optim_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/boltzmann/boltzmann/ebm/optim"
)

// descend minimises ½(x₀² + 10x₁²) from (1, −2).
func descend(o optim.Optimizer, rate float64, steps int) []float64 {
	x, state := []float64{1, -2}, optim.State{First: make([]float64, 2), Second: make([]float64, 2)}
	for state.Steps = 1; state.Steps <= steps; state.Steps++ {
		o.Step(x, x, []float64{x[0], 10 * x[1]}, state, rate)
	}
	return x
}

// The values are those of torch.optim 2.10 in float64.
func TestStepsMatchPyTorch(t *testing.T) {
	for _, c := range []struct {
		optimizer optim.Optimizer
		moments   int
		want      []float64
	}{
		{optim.SGD{}, 0, []float64{0.27738957312183404, -5.960464477539063e-08}},
		{optim.SGD{Momentum: 0.8}, 1, []float64{0.008153761989480762, -0.12006181890394156}},
		{optim.Adam{}, 2, []float64{-0.023368610847125267, -0.8292813258293245}},
		{optim.Adam{Beta1: 0.5, Beta2: 0.9, Epsilon: 0.1}, 2, []float64{0.16065444357699885, -0.8908261492738307}},
	} {
		moments, err := c.optimizer.Moments()
		assert.NoError(t, err)
		assert.Equal(t, c.moments, moments)
		assert.InDeltaSlice(t, c.want, descend(c.optimizer, 0.05, 25), 1e-12, "%#v", c.optimizer)
	}
}

func TestBadSettings(t *testing.T) {
	for want, o := range map[string]optim.Optimizer{
		"Momentum is 1":   optim.SGD{Momentum: 1},
		"Momentum is NaN": optim.SGD{Momentum: math.NaN()},
		"Beta1 is -1":     optim.Adam{Beta1: -1},
		"Beta2 is 1":      optim.Adam{Beta2: 1},
		"Epsilon is -1":   optim.Adam{Epsilon: -1},
	} {
		_, err := o.Moments()
		assert.ErrorContains(t, err, want)
	}
}

func TestSchedules(t *testing.T) {
	for name, c := range map[string]struct {
		schedule optim.Schedule
		want     []float64 // at 0, a third, the end and beyond
	}{
		"constant":  {optim.Constant(2), []float64{2, 2, 2, 2}},
		"linear":    {optim.Linear(4, 1), []float64{4, 3, 1, 1}},
		"cosine":    {optim.Cosine(5, 1), []float64{5, 4, 1, 1}},
		"geometric": {optim.Geometric(8, 1), []float64{8, 4, 1, 1}},
	} {
		got := []float64{c.schedule(0, 30), c.schedule(10, 30), c.schedule(30, 30), c.schedule(99, 30)}
		assert.InDeltaSlice(t, c.want, got, 1e-12, name)
	}
}
