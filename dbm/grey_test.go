package dbm

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

// Each level is 0.9 times the one before it plus noise, so the best completion is
// the conditional mean of a known Gaussian.
func TestGreyCompletionNearsTheGaussianConditionalMean(t *testing.T) {
	const columns, correlation, deviation = 12, 0.9, 0.12
	rng := seeded(1)
	draw := func(count int) *mat.Dense {
		data := mat.NewDense(count, columns, nil)
		for row := range count {
			x := rng.NormFloat64()
			for j := range columns {
				data.Set(row, j, min(max(0.5+deviation*x, 0), 1))
				x = correlation*x + math.Sqrt(1-correlation*correlation)*rng.NormFloat64()
			}
		}
		return data
	}
	m, err := Train(t.Context(), Dense(0, -0.999, Tier{Groups: columns, Grey: true}), draw(2000), nil, TrainSettings{})
	require.NoError(t, err)
	test, missing := draw(1000), randomMask(rng, 1000, columns, 0.5)
	filled, err := m.Complete(t.Context(), test, missing, InferSettings{})
	require.NoError(t, err)
	assert.Equal(t, filled.Mean, filled.Filled)

	var ours, best float64
	for row := range 1000 {
		// With the identity in place of the unknown rows and columns, the solution is 0 there.
		covariance, known := mat.NewDense(columns, columns, nil), mat.NewVecDense(columns, nil)
		between := func(i, j int) float64 { return math.Pow(correlation, math.Abs(float64(i-j))) }
		covariance.Apply(func(i, j int, _ float64) float64 {
			if i != j && missing.At(row, i)+missing.At(row, j) > 0 {
				return 0
			}
			return between(i, j)
		}, covariance)
		for j := range columns {
			known.SetVec(j, (1-missing.At(row, j))*(test.At(row, j)-0.5))
		}
		require.NoError(t, known.SolveVec(covariance, known))
		for i := range columns {
			mean := 0.5
			for j := range columns {
				mean += between(i, j) * known.AtVec(j)
			}
			if missing.At(row, i) == 0 {
				require.Equal(t, test.At(row, i), filled.Mean.At(row, i))
			}
			ours, best = ours+math.Pow(filled.Mean.At(row, i)-test.At(row, i), 2), best+math.Pow(mean-test.At(row, i), 2)
		}
	}
	t.Logf("RMSE over the Gaussian's: %.3f", math.Sqrt(ours/best))
	assert.Less(t, math.Sqrt(ours/best), 1.05)
}

func colourEvidence(count int) (data, missing *mat.Dense) {
	rng := seeded(2)
	data = mat.NewDense(count, 5*4*3, nil)
	data.Apply(func(int, int, float64) float64 { return rng.Float64() }, data)
	return data, randomMask(rng, count, 5*4*3, 0.6)
}

func TestEverySolverAgreesOnGreyLevels(t *testing.T) {
	m := randomModel(t, seeded(1), ForImages(5, 4, 3, 2), 0.05)
	data, missing := colourEvidence(2)
	want, err := m.Infer(t.Context(), data, missing, InferSettings{Tolerance: 1e-9})
	require.NoError(t, err)
	for j := range 60 {
		if missing.At(0, j) == 0 {
			assert.InDelta(t, 0.5+(data.At(0, j)-0.5)/4, want.Marginals.At(0, 2*j+1), 1e-12)
		}
	}
	for _, solver := range []Solver{Spectral, Anderson, Proximal, Damped, Sequential} {
		got, err := m.Infer(t.Context(), data, missing, InferSettings{Solver: solver, Tolerance: 1e-9, Start: randomStarts(seeded(3), 2, m.engine.Columns())})
		require.NoError(t, err)
		assert.True(t, mat.EqualApprox(want.Marginals, got.Marginals, 1e-7), "solver %d", solver)
	}
}

func TestGreyModelsNeedTheSecondFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	for version, structure := range map[int]Structure{1: stripesStructure(), 2: ForImages(5, 4, 3, 2)} {
		want := randomModel(t, seeded(1), structure, 0.05)
		require.NoError(t, want.Save(path))
		f, err := tensorfile.Read(path)
		require.NoError(t, err)
		saved, err := f.Expect(modelKind, fileVersion)
		require.NoError(t, err)
		assert.Equal(t, version, saved)
		got, err := Load(path)
		require.NoError(t, err)
		assert.Equal(t, want.Structure(), got.Structure())
		assert.Equal(t, want.Parameters(), got.Parameters())
	}
}

func TestPatchesCoverImagesOfAnySize(t *testing.T) {
	for height := 1; height <= 12; height++ {
		s, err := ForImages(height, 13-height, 1, 0).resolve()
		require.NoError(t, err)
		patches, grid := s.Blocks[0].Links[0], s.Tiers[1]
		assert.GreaterOrEqual(t, (grid.Height-1)*patches.Stride+patches.Height-patches.Pad, height)
		assert.GreaterOrEqual(t, (grid.Width-1)*patches.Stride+patches.Width-patches.Pad, 13-height)
	}
}

func TestBadGreyInput(t *testing.T) {
	data, _ := colourEvidence(2)
	for _, level := range []float64{255, -0.1, math.NaN()} {
		data.Set(1, 7, level)
		_, err := Train(t.Context(), ForImages(5, 4, 3, 0), data, nil, TrainSettings{})
		assert.ErrorContains(t, err, "divide bytes by 255")
	}
	for _, tier := range []Tier{{Grey: true, States: 20}, {Grey: true, Role: Latent}} {
		_, err := New(Dense(1, 0, tier), Parameters{})
		assert.ErrorContains(t, err, "it is Grey")
	}
}
