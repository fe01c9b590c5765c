package diagnose_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/sampler/diagnose"
)

type referenceCases struct {
	Chains []struct {
		Name  string
		Draws [][]float64
		Want  map[string]float64
	}
}

func assertSummary(t *testing.T, draws [][]float64, want map[string]float64) {
	t.Helper()
	s, err := diagnose.Summarize(draws)
	require.NoError(t, err)
	got := map[string]float64{
		"rhat": s.RHat, "rhat_split": s.SplitRHat, "ess_bulk": s.BulkESS, "ess_tail": s.TailESS,
		"ess_mean": s.Mean.ESS, "ess_sd": s.SD.ESS, "mcse_mean": s.Mean.StdErr, "mcse_sd": s.SD.StdErr,
	}
	require.Len(t, want, len(got))
	for name := range got {
		reference.Near(t, want[name], got[name], name)
	}
	mean, sd := stat.MeanStdDev(slices.Concat(draws...), nil)
	reference.Near(t, mean, s.Mean.Value, "mean")
	reference.Near(t, sd, s.SD.Value, "sd")
	healthy := want["rhat"] <= 1.01 && min(want["ess_bulk"], want["ess_tail"]) >= 100*float64(len(draws))
	assert.Equal(t, healthy, len(s.Warnings) == 0, s.Warnings)
}

func TestAgainstArviZ(t *testing.T) {
	cases := reference.Read[referenceCases](t, "testdata/chains.json").Chains
	require.Len(t, cases, 11)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) { assertSummary(t, c.Draws, c.Want) })
	}
}

func TestEightSchools(t *testing.T) {
	columns, expected := reference.EightSchools(t)
	cases := reference.Read[referenceCases](t, expected).Chains
	require.Len(t, cases, 10)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) { assertSummary(t, columns[c.Name], c.Want) })
	}
}

// autoregress returns stationary chains of unit variance and lag-1 correlation rho.
func autoregress(rng *rand.Rand, chains, draws int, rho float64) [][]float64 {
	all := make([][]float64, chains)
	for c := range all {
		x := rng.NormFloat64()
		for range draws {
			x = rho*x + math.Sqrt(1-rho*rho)*rng.NormFloat64()
			all[c] = append(all[c], x)
		}
	}
	return all
}

func transform(chains [][]float64, f func(float64) float64) [][]float64 {
	all := make([][]float64, len(chains))
	for c, chain := range chains {
		for _, v := range chain {
			all[c] = append(all[c], f(v))
		}
	}
	return all
}

func TestAutocorrelationTimeOfAR1(t *testing.T) {
	const chains, draws = 4, 20_000
	for _, rho := range []float64{-0.3, 0, 0.5, 0.9} {
		s, err := diagnose.Summarize(autoregress(rand.New(rand.NewPCG(1, 2)), chains, draws, rho))
		require.NoError(t, err)
		tau := (1 + rho) / (1 - rho)
		// Madras and Sokal's error for a sum over a window of five times τ.
		relative := math.Sqrt(2 * (10*max(tau, 1) + 1) / (chains * draws))
		assert.InEpsilon(t, tau, s.AutocorrelationTime, 4*relative, "ρ = %g", rho)
	}
}

func TestErrorBarsAreCalibrated(t *testing.T) {
	const runs = 300
	rng := rand.New(rand.NewPCG(3, 4))
	var meanScores, sdScores []float64
	for range runs {
		s, err := diagnose.Summarize(autoregress(rng, 2, 500, 0.6))
		require.NoError(t, err)
		meanScores, sdScores = append(meanScores, s.Mean.Value/s.Mean.StdErr), append(sdScores, (s.SD.Value-1)/s.SD.StdErr)
	}
	assert.InDelta(t, 1, stat.StdDev(meanScores, nil), 4/math.Sqrt(2*runs))
	assert.InDelta(t, 1, stat.StdDev(sdScores, nil), 4/math.Sqrt(2*runs))
}

func TestInvariances(t *testing.T) {
	draws := autoregress(rand.New(rand.NewPCG(5, 6)), 3, 200, 0.5)
	want, err := diagnose.Summarize(draws)
	require.NoError(t, err)
	for _, scale := range []float64{1e-200, 3, 1e200} {
		got, err := diagnose.Summarize(transform(draws, func(v float64) float64 { return scale * (v + 1e4) }))
		require.NoError(t, err)
		assert.InEpsilon(t, want.Mean.StdErr*scale, got.Mean.StdErr, 1e-9)
		assert.InEpsilon(t, want.SD.StdErr*scale, got.SD.StdErr, 1e-9)
		assert.InEpsilon(t, want.SplitRHat, got.SplitRHat, 1e-9)
	}
	got, err := diagnose.Summarize(transform(draws, math.Exp))
	require.NoError(t, err)
	assert.Equal(t, want.BulkESS, got.BulkESS, "ranks survive a monotone map")
	assert.Equal(t, want.TailESS, got.TailESS)
}

func TestFrozen(t *testing.T) {
	stuckAt := func(v float64) []float64 { return slices.Repeat([]float64{v}, 100) }
	for name, draws := range map[string][][]float64{
		"one value":       {stuckAt(0.1), stuckAt(0.1)},
		"a value a chain": {stuckAt(-0.9), stuckAt(1.1)},
	} {
		_, err := diagnose.Summarize(draws)
		require.ErrorIs(t, err, diagnose.ErrFrozen, name)
		m, err := diagnose.Mean(draws)
		require.ErrorIs(t, err, diagnose.ErrFrozen, name)
		assert.InDelta(t, 0.1, m.Value, 1e-12)
		assert.Zero(t, m.ESS)
		assert.True(t, math.IsInf(m.StdErr, 1))
	}
	s, err := diagnose.Summarize(append(autoregress(rand.New(rand.NewPCG(7, 8)), 3, 100, 0), stuckAt(0)))
	require.NoError(t, err)
	assert.Contains(t, strings.Join(s.Warnings, "\n"), "chain 3 is frozen")
}

// A spin's folded draws, its squares and the indicator of its upper tail can all
// be constant, though the spin itself moves.
func TestBinaryDraws(t *testing.T) {
	spin := slices.Repeat(append(slices.Repeat([]float64{-1}, 25), slices.Repeat([]float64{1}, 25)...), 4)
	s, err := diagnose.Summarize([][]float64{spin, spin})
	require.NoError(t, err)
	assert.Less(t, s.Mean.ESS, 50.0)
	for _, size := range []float64{s.BulkESS, s.TailESS, s.SD.ESS} {
		assert.InEpsilon(t, s.Mean.ESS, size, 1e-9)
	}
	assert.InEpsilon(t, s.SplitRHat, s.RHat, 1e-9)
}

func TestBadDraws(t *testing.T) {
	good := autoregress(rand.New(rand.NewPCG(9, 10)), 1, 20, 0)[0]
	for want, draws := range map[string][][]float64{
		"no chains":                  nil,
		"chain 1 has 19 draws":       {good, good[1:]},
		"at least 12":                {good[:11]},
		"draw 19 of chain 1 is NaN":  {good, append(good[:19:19], math.NaN())},
		"draw 20 of chain 0 is -Inf": {append(good[:20:20], math.Inf(-1))},
	} {
		_, err := diagnose.Summarize(draws)
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkSummarize(b *testing.B) {
	draws := autoregress(rand.New(rand.NewPCG(1, 2)), 4, 10_000, 0.5)
	for b.Loop() {
		_, err := diagnose.Summarize(draws)
		require.NoError(b, err)
	}
}
