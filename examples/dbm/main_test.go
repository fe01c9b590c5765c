package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/demo"
)

func TestPatchesAreWholeSquares(t *testing.T) {
	missing := damage(hidePatch).masks(50, rand.NewPCG(1, 1))
	assert.Equal(t, float64(50*patchSide*patchSide), mat.Sum(missing))
}

func TestInterruptedRunResumes(t *testing.T) {
	if testing.Short() {
		t.Skip("trains both models")
	}
	o, env := options{margin: -0.9, baseline: true}, demo.Env{Out: t.TempDir(), Seed: 1, Quick: true}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorContains(t, o.run(cancelled, env), "-resume")
	assert.NoFileExists(t, env.Path("summary.json"))

	o.resume = true
	require.NoError(t, o.run(t.Context(), env))
	assert.FileExists(t, env.Path("completions.png"))
	text, err := os.ReadFile(env.Path("summary.json"))
	require.NoError(t, err)
	var got summary
	require.NoError(t, json.Unmarshal(text, &got))
	assert.Greater(t, got.Accuracy, 0.3, "chance is 0.1")
	assert.Less(t, got.PixelError, 0.1, "a blank image scores 0.12")
	assert.Equal(t, []float64{1, 1}, got.FixedPoints[1].Found)
	assert.NotNil(t, got.Layered)
}
