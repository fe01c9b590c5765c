package units

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/logspace"
)

// rectifiedCase is a unit in a field. A negative scale of 0 makes it a ReLU.
type rectifiedCase struct{ positive, negative, threshold, field float64 }

func (c rectifiedCase) kind(t *testing.T) Kind {
	d := Description{Kind: slices.Index(Families, reluFamily), Bias: []float64{0}, Scale: []float64{c.positive}}
	if c.negative != 0 {
		d.Kind, d.NegativeScale, d.Threshold = slices.Index(Families, doubleReLUFamily), []float64{c.negative}, []float64{c.threshold}
	}
	l, err := NewLayer(Hidden, d)
	require.NoError(t, err)
	return l.Segments[0].Kind
}

func (c rectifiedCase) energy(x float64) float64 {
	scale := c.positive
	if x < 0 {
		scale = c.negative
	}
	return x*x/(2*scale*scale) + c.threshold*math.Abs(x) - c.field*x
}

// integral returns that of f·exp(−beta·energy), in pieces that end at the kink.
func (c rectifiedCase) integral(beta float64, f func(x float64) float64) (sum float64) {
	for k := -200; k < 200; k++ {
		if k >= 0 || c.negative != 0 {
			sum += quad.Fixed(func(x float64) float64 { return f(x) * math.Exp(-beta*c.energy(x)) }, float64(k)/4, float64(k+1)/4, 20, nil, 0)
		}
	}
	return sum
}

func (c rectifiedCase) average(beta float64, f func(x float64) float64) float64 {
	return c.integral(beta, f) / c.integral(beta, func(float64) float64 { return 1 })
}

func forRectified(t *testing.T, test func(t *testing.T, c rectifiedCase, kind Kind)) {
	for _, c := range []rectifiedCase{
		{1, 0, 0, 0}, {0.7, 0, 0, 3}, {1.5, 0, 0, -2}, {1, 0, 0, -40},
		{1, 1, 0, 0.5}, {0.5, 1.4, 1, -0.3}, {1.2, 0.6, -4, -0.4}, {1, 2, 25, 5}, {1, 0.3, 2, 20},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) { test(t, c, c.kind(t)) })
	}
}

func TestRectifiedFormulasMatchQuadrature(t *testing.T) {
	forRectified(t, func(t *testing.T, c rectifiedCase, kind Kind) {
		const tolerance = 1e-9
		field, mean := []float64{c.field}, []float64{0}
		one := func(float64) float64 { return 1 }
		assert.InDelta(t, math.Log(c.integral(1, one)), kind.LogNorm(0, field), tolerance)
		assert.InDelta(t, math.Log(c.integral(0.6, one)), kind.Tempered(0.6).LogNorm(0, []float64{0.6 * c.field}), tolerance)
		assert.InDelta(t, c.energy(0.8), kind.Potential(0, 0.8)-0.8*c.field, tolerance)
		kind.Mean(mean, 0, field)
		assert.InDelta(t, c.average(1, func(x float64) float64 { return x }), mean[0], tolerance)
		assert.InDelta(t, c.average(1, func(x float64) float64 { return (x - mean[0]) * (x - mean[0]) }), kind.Variance(0, mean[0]), tolerance)
		kind.BaseRate(mean, 0, mean, 1)
		assert.InDelta(t, c.field, mean[0], tolerance)
		energy, variance := kind.Energy(0, field)
		assert.InDelta(t, c.average(1, c.energy), energy, tolerance)
		assert.InDelta(t, c.average(1, func(x float64) float64 { return (c.energy(x) - energy) * (c.energy(x) - energy) }), variance, tolerance)
	})
}

func TestRectifiedDrawsMatchQuadrature(t *testing.T) {
	const n, beta = 5000, 0.75
	forRectified(t, func(t *testing.T, c rectifiedCase, kind Kind) {
		rng, keys, draws := rand.New(rand.NewPCG(1, 2)), make([]uint64, n), map[string][]float64{}
		field, tempered := kernel.NewFloats(1, n), kind.Tempered(beta)
		for lane := range n {
			field.SetLane(lane, []float64{c.field})
			keys[lane], draws["float64"] = rng.Uint64(), append(draws["float64"], tempered.Draw(0, []float64{beta * c.field}, rng))
		}
		routines, _ := kind.Pack()
		for _, level := range isa.Available() {
			betas, state, x := slices.Repeat([]float32{beta}, n), kernel.NewFloats(1, n), make([]float64, n)
			routines.Draw(Lanes{Machine: kernel.New(level, 1), State: state, Field: kernel.Field{X: field, Beta: betas}, Precision: betas}, keys)
			for lane := range x {
				state.Lane(x[lane:lane+1], lane)
			}
			draws[level.String()] = x
		}
		for _, f := range []func(float64) float64{math.Atan, math.Abs, c.energy} {
			want := c.average(beta, f)
			for name, x := range draws {
				values := make([]float64, n)
				for lane := range x {
					values[lane] = f(x[lane])
				}
				got := logspace.Mean(values)
				assert.InDelta(t, want, got.Value, 5*got.StdErr, name)
			}
		}
	})
}

func TestBadPotentialsAreRefused(t *testing.T) {
	relu, drelu, one := slices.Index(Families, reluFamily), slices.Index(Families, doubleReLUFamily), []float64{1}
	for want, d := range map[string]Description{
		"negative scale 0 at unit 0":      {Kind: drelu, Bias: one, NegativeScale: []float64{0}},
		"2 thresholds for 1 units":        {Kind: drelu, Bias: one, Threshold: []float64{0, 0}},
		"threshold NaN at unit 0":         {Kind: drelu, Bias: one, Threshold: []float64{math.NaN()}},
		"scale -1 at unit 0":              {Kind: relu, Bias: one, Scale: []float64{-1}},
		"cannot have a NegativeScale or ": {Kind: relu, Bias: one, Threshold: one},
	} {
		_, err := NewLayer(Hidden, d)
		assert.ErrorContains(t, err, want)
	}
	_, err := NewLayer(Visible, Description{Kind: relu, Bias: one})
	assert.ErrorContains(t, err, "only the hidden layer")
}
