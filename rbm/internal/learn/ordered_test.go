package learn

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSmoothMultipliesByItsMatrix(t *testing.T) {
	grad := []float64{7, 1, -2, 0.5, 3, 9}
	want := []float64{7, 0.25, -0.5, 0.125, 0.75, 9}
	for k := 1; k < 5; k++ {
		for l := 1; l < 5; l++ {
			want[k] += math.Pow(4.0/7, math.Abs(float64(k-l))) * grad[l]
		}
	}
	smooth(grad, make([]float64, 4), []Run{{First: 1, States: 4}})
	assert.InDeltaSlice(t, want, grad, 1e-12)
}
