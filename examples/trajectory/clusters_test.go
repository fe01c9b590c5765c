package main

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func TestFindClusters(t *testing.T) {
	for name, c := range map[string]struct {
		data mat.Matrix
		want []float64
	}{
		"noisy patterns":           {noisyPatterns(1), []float64{0.6, 0.3, 0.1}},
		"fewer rows than clusters": {mat.NewDense(4, 2, []float64{0, 1, 1, 0, 1, 0, 1, 0}), []float64{0.75, 0.25}},
	} {
		found, err := findClusters(c.data, 3, 1)
		require.NoError(t, err, name)
		assert.InDeltaSlice(t, c.want, found.weights(c.data), 0.002, name)
	}
	_, err := findClusters(noisyPatterns(1), 0, 1)
	assert.ErrorContains(t, err, "cannot show 0 clusters")
}

func TestPrincipalAxesAgreeWithTheSVD(t *testing.T) {
	data := noisyPatterns(1)
	var pc stat.PC
	require.True(t, pc.PrincipalComponents(data, nil))
	var want mat.Dense
	pc.VectorsTo(&want)
	for k, axis := range principalAxes(data) {
		assert.InDelta(t, 1, math.Abs(mat.Dot(axis, want.ColView(k))), 1e-9)
	}
}
