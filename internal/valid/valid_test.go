package valid_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
)

func TestIndexNotFinite(t *testing.T) {
	assert.Equal(t, -1, valid.IndexNotFinite([]float64{0, math.MaxFloat64, -math.MaxFloat64}))
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		assert.Equal(t, 1, valid.IndexNotFinite([]float64{0, bad, bad}), bad)
	}
}

type settings struct {
	Chains int
	Bytes  int64
	Rate   float64
	Month  time.Month // a named type has checks of its own
	hidden int
}

func TestAccepts(t *testing.T) {
	assert.NoError(t, valid.NotNegativeFields(settings{Chains: 1, Month: -1, hidden: -1}))
	assert.NoError(t, valid.Wrap("rbm", nil))
	assert.NoError(t, valid.NotNegative("Chains", 0))
	assert.NoError(t, valid.Streams(ebm.Streams{N: 1}))
	assert.NoError(t, valid.Sweep(2, nil, []float64{0, 1}, 0))
	assert.NoError(t, valid.Sweep(2, make([]ebm.Move, 2), []float64{0, 1}, 3))
}

func TestRefuses(t *testing.T) {
	for want, err := range map[string]error{
		"Chains is -1":                       valid.NotNegative("Chains", -1),
		"β is -2":                            valid.NotNegative("β", 1.0, -2, -3),
		"L2 is NaN":                          valid.NotNegative("L2", math.NaN()),
		"L2 is +Inf":                         valid.NotNegative("L2", math.Inf(1)),
		"rbm: Chains is -2":                  valid.Wrap("rbm", valid.NotNegativeFields(settings{Chains: -2, Rate: -1})),
		"Bytes is -3":                        valid.NotNegativeFields(settings{Bytes: -3}),
		"Rate is NaN":                        valid.NotNegativeFields(settings{Rate: math.NaN()}),
		"row 4, column 1 holds NaN: drop it": valid.FiniteRow([]float64{0, math.NaN()}, 4, "drop it"),
		"N = 0":                              valid.Streams(ebm.Streams{}),
		"First = -1":                         valid.Streams(ebm.Streams{N: 1, First: -1}),
		"Workers = -1":                       valid.Streams(ebm.Streams{N: 1, Workers: -1}),
		"given 3 temperatures":               valid.Sweep(2, nil, make([]float64, 3), 1),
		"and 3 moves":                        valid.Sweep(2, make([]ebm.Move, 3), make([]float64, 2), 1),
		"the number of sweeps is -1":         valid.Sweep(2, nil, make([]float64, 2), -1),
		"β of chain 1 is -2":                 valid.Sweep(2, nil, []float64{1, -2}, 1),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestLimits(t *testing.T) {
	type settings struct{ Chains, Updates int }
	assert.NoError(t, valid.NotNegativeFields(settings{Chains: 1 << 24, Updates: math.MaxInt}))
	assert.ErrorContains(t, valid.NotNegativeFields(settings{Chains: 1<<24 + 1}), "Chains is 16777217, and the limit is 16777216")
	assert.NoError(t, valid.Size("values", 1, math.MaxInt32))
	assert.ErrorContains(t, valid.Size("values", 1<<32, 1<<32), "values is 1.84e+19")
}
