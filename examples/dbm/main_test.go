package main

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"
)

func TestPatchesAreWholeSquares(t *testing.T) {
	missing := damage(hidePatch).masks(50, pixels, rand.NewPCG(1, 1))
	assert.Equal(t, float64(50*patchSide*patchSide), mat.Sum(missing))
}
