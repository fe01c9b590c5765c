package tempering_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering"
)

func TestWeightsMatchReference(t *testing.T) {
	cases := reference.Read[[]struct {
		LogW     []float64 `json:"log_w"`
		LogMeanW float64   `json:"log_mean_w"`
		ESS      float64
	}](t, "testdata/weights.json")
	require.NotEmpty(t, cases)
	for _, c := range cases {
		got := logspace.LogMean(c.LogW)
		assert.InEpsilon(t, c.LogMeanW, got.Value, 1e-9)
		assert.InEpsilon(t, c.ESS, got.ESS, 1e-9)
	}
}

// exactSamples draws n states of e at β = 1 by enumeration.
func exactSamples(t *testing.T, e ebm.Energy, n int) *mat.Dense {
	ex, rng := exact(t, e, 1), rand.New(rand.NewPCG(1, 2))
	samples := mat.NewDense(n, e.Dim(), nil)
	for i := range n {
		u := rng.Float64()
		for x, p := range ex.States() {
			samples.SetRow(i, x)
			if u -= p; u < 0 {
				break
			}
		}
	}
	return samples
}

// Few rungs and a slow kernel are where a wrong order of weighing and sweeping shows.
func TestAISIsUnbiasedInBothDirections(t *testing.T) {
	model := ring{5, 0.6, 0.2}
	want, start := exact(t, model, 1).LogZ, exactSamples(t, model, 8000)
	for _, rungs := range []int{2, 3, 12} {
		ladder := temperatures(t, model, span(rungs, 0, 1)...)
		up, err := tempering.AIS(t.Context(), ladder, tempering.AISSettings{Chains: 8000, Seed: 1})
		require.NoError(t, err)
		down, err := tempering.ReverseAIS(t.Context(), ladder, start, tempering.AISSettings{Seed: 2})
		require.NoError(t, err)

		agrees(t, want, up.LogZ, "forward, %d rungs", rungs)
		agrees(t, want, down.LogZ, "reverse, %d rungs", rungs)
		assert.InDelta(t, 5*math.Ln2, up.LogZ0, 1e-12)
		assert.Less(t, up.LogZ0+stat.Mean(up.LogWeights, nil), want, "single chains run low")
		assert.Greater(t, down.LogZ0-stat.Mean(down.LogWeights, nil), want, "single reverse chains run high")
	}
}

func TestAISErrorBarsAreCalibrated(t *testing.T) {
	const runs = 200
	ladder := newNormals(30, 3, 0.5)
	z := make([]float64, runs)
	for seed := range z {
		r, err := tempering.AIS(t.Context(), ladder, tempering.AISSettings{Seed: uint64(seed)})
		require.NoError(t, err)
		z[seed] = (r.LogZ.Value - ladder.logZ(29)) / r.LogZ.StdErr
	}
	assert.InDelta(t, 1, stat.StdDev(z, nil), 5/math.Sqrt(2*runs))
}

func TestAISGivesImpossibleStatesNoWeight(t *testing.T) {
	model := custom{ring{n: 4}, func(x []float64) float64 {
		if x[0] > 0 && x[1] > 0 {
			return math.Inf(1)
		}
		return x[2]
	}}
	r, err := tempering.AIS(t.Context(), temperatures(t, model, 0, 0.5, 1), tempering.AISSettings{Chains: 2000})
	require.NoError(t, err)
	assert.Contains(t, r.LogWeights, math.Inf(-1))
	agrees(t, exact(t, model, 1).LogZ, r.LogZ, "log Z")
}

func TestAISWarnsOfASmallESS(t *testing.T) {
	for rungs, warned := range map[int]bool{2: true, 200: false} {
		r, err := tempering.AIS(t.Context(), newNormals(rungs, 5, 1), tempering.AISSettings{Sweeps: 1})
		require.NoError(t, err)
		assert.Equal(t, warned, len(r.Warnings) > 0, "%d rungs: %v", rungs, r.Warnings)
	}
}

func TestAISStepsDoNotAllocate(t *testing.T) {
	allocations := func(rungs int) float64 {
		ladder, start := newNormals(rungs, 1, 1), mat.NewDense(4, 1, nil)
		return testing.AllocsPerRun(5, func() {
			_, _ = tempering.AIS(t.Context(), ladder, tempering.AISSettings{Sweeps: 1})
			_, _ = tempering.ReverseAIS(t.Context(), ladder, start, tempering.AISSettings{Sweeps: 1})
		})
	}
	assert.InDelta(t, allocations(2), allocations(200), 2)
}

func TestAISReportsProgressAndStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last ebm.Progress
	r, err := tempering.AIS(ctx, newNormals(11, 1, 1), tempering.AISSettings{Observer: func(p ebm.Progress) {
		if last = p; p.Done == 4 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Nil(t, r)
	assert.Equal(t, ebm.Progress{Done: 4, Total: 10}, last)
}

func TestAISRefusals(t *testing.T) {
	good := temperatures(t, ring{n: 3}, 0, 1)
	broken := normals{mean: []float64{0, 0, math.NaN()}, sd: []float64{1, 1, 1}}
	forward := func(l tempering.Ladder, s tempering.AISSettings) error {
		_, err := tempering.AIS(t.Context(), l, s)
		return err
	}
	reverse := func(start mat.Matrix, chains int) error {
		_, err := tempering.ReverseAIS(t.Context(), good, start, tempering.AISSettings{Chains: chains})
		return err
	}
	for want, err := range map[string]error{
		"ladder is nil":                       forward(nil, tempering.AISSettings{}),
		"at least 2 rungs":                    forward(normals{mean: []float64{0}}, tempering.AISSettings{}),
		"Chains is -1":                        forward(good, tempering.AISSettings{Chains: -1}),
		"from rung 1 to rung 2 is NaN":        forward(broken, tempering.AISSettings{}),
		"only β = 0 can be drawn exactly":     forward(temperatures(t, ring{n: 3}, 0.1, 1), tempering.AISSettings{}),
		"needs start states":                  reverse(nil, 0),
		"have 2 columns":                      reverse(mat.NewDense(1, 2, nil), 0),
		"Chains is 5 but there are 1":         reverse(mat.NewDense(1, 3, nil), 5),
		"start state 1":                       reverse(mat.NewDense(2, 3, []float64{1, 1, 1, 1, 0, 1}), 0),
		"give the ladder a kernel, or let te": forward(temperatures(t, posterior{1, math.Abs}, 0, 1), tempering.AISSettings{}),
	} {
		assert.ErrorContains(t, err, want)
	}

	undrawable := struct {
		well
		ebm.Based
	}{well{}, posterior{priorSD: 1}}
	ladder, err := tempering.NewTemperatures(undrawable, sampler.Metropolis{}, []float64{0, 1})
	require.NoError(t, err)
	err = forward(ladder, tempering.AISSettings{})
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "ebm.BaseDrawer")
}
