package units

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResponseMatchesClosedForms(t *testing.T) {
	const a, b = 0.5, -2 // the unit's fields in two rows
	on, spin, normal := (1/(1+math.Exp(-a))+1/(1+math.Exp(-b)))/2, (math.Tanh(a)+math.Tanh(b))/2, 9*(a+b)/2
	for name, c := range map[string]struct {
		scale                []float64
		mean, variance       float64
		symmetric, quadratic bool
	}{
		"binary":   {mean: on, variance: on * (1 - on)},
		"spin":     {mean: spin, variance: 1 - spin*spin, symmetric: true},
		"gaussian": {scale: []float64{3}, mean: normal, variance: 9, quadratic: true},
	} {
		kind, err := FindKind(name)
		require.NoError(t, err)
		l, err := NewLayer(Hidden, Description{Kind: kind, Bias: []float64{0}, Scale: c.scale})
		require.NoError(t, err)
		mean := l.AverageMeans([]float32{a, b})
		assert.InDelta(t, c.mean, mean[0], 1e-6, name)
		assert.InDelta(t, c.variance, l.Variances(mean)[0], 1e-6, name)
		assert.Equal(t, c.symmetric, l.Symmetric(), name)
		assert.Equal(t, c.quadratic, l.Quadratic(), name)
	}
}
