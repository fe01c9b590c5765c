package ebm_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/boltzmann/boltzmann/ebm"
)

func TestEstimateString(t *testing.T) {
	for want, e := range map[string]ebm.Estimate{
		"3.14159":         {Value: math.Pi},
		"-3.142 ± 0.012":  {Value: -math.Pi, StdErr: 0.0123},
		"31416 ± 250":     {Value: 1e4 * math.Pi, StdErr: 250},
		"2e-20 ± 1.5e-21": {Value: 2e-20, StdErr: 1.5e-21},
		"1 ± +Inf":        {Value: 1, StdErr: math.Inf(1)},
		"1 ± NaN":         {Value: 1, StdErr: math.NaN()},
	} {
		assert.Equal(t, want, e.String())
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	assert.EqualError(t, &ebm.DataError{Row: 2, Column: 5, Value: 0.5, Remedy: "binarise it"}, "row 2, column 5 holds 0.5: binarise it")
	assert.ErrorContains(t, &ebm.DivergenceError{Update: 7, Quantity: "weights"}, "update 7, in the weights")
}
