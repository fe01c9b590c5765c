package bayes_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/tempering/bayes"
	"github.com/boltzmann/boltzmann/tempering/singular"
)

type looValues struct {
	ELPD, P, SE float64
	Pointwise   []float64 `json:"elpd_i"`
	ParetoK     []float64 `json:"pareto_k"`
	ESS         []float64 `json:"n_eff"`
	MCSE        []float64 `json:"mcse_i"`
}

type predictiveValues struct {
	WAIC     struct{ LPPD, P, ELPD, SE float64 }
	LOO      looValues
	LOOChain looValues `json:"loo_r_eff"`
}

type predictiveFile struct {
	Predictive []struct {
		Name string
		Want predictiveValues
		LL   [][][]float64
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func assertPredictive(t *testing.T, want predictiveValues, ll *mat.Dense, chains int) {
	waic := must(bayes.WAIC(ll))
	reference.Near(t, want.WAIC.LPPD, waic.LPPD.Value)
	reference.Near(t, want.WAIC.P, waic.Complexity.Value)
	reference.Near(t, want.WAIC.ELPD, waic.ELPD.Value)
	reference.Near(t, want.WAIC.SE, waic.DataStdErr)
	draws, data := ll.Dims()
	reference.Near(t, -want.WAIC.ELPD/float64(data), waic.Loss(1))
	for i := range data {
		assert.Equal(t, stat.Variance(mat.Col(nil, i, ll), nil) > 0.4, slices.Contains(waic.Unreliable, i))
	}
	for chains, want := range map[int]looValues{0: want.LOO, chains: want.LOOChain} {
		loo := must(bayes.LOO(t.Context(), ll, bayes.LOOSettings{Chains: chains, Workers: 3}))
		assert.Equal(t, must(bayes.LOO(t.Context(), ll, bayes.LOOSettings{Chains: chains, Workers: 1})), loo)
		reference.Near(t, want.ELPD, loo.ELPD.Value)
		reference.Near(t, want.P, loo.Complexity)
		reference.Near(t, want.SE, loo.DataStdErr)
		for i, got := range loo.Pointwise {
			reference.Near(t, want.Pointwise[i], got.Value)
			reference.Near(t, want.MCSE[i], got.StdErr)
			reference.Near(t, want.ESS[i], got.ESS)
			reference.Near(t, want.ParetoK[i], loo.ParetoK[i])
			assert.Equal(t, want.ParetoK[i] > min(0.7, 1-1/math.Log10(float64(draws))), slices.Contains(loo.Unreliable, i))
		}
	}
}

func TestPredictiveAgainstR(t *testing.T) {
	cases := reference.Read[predictiveFile](t, "testdata/predictive.json").Predictive
	require.Len(t, cases, 3)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			draws := slices.Concat(c.LL...)
			assertPredictive(t, c.Want, mat.NewDense(len(draws), len(draws[0]), slices.Concat(draws...)), len(c.LL))
		})
	}
}

func TestEightSchools(t *testing.T) {
	columns, expected := reference.EightSchools(t)
	ll := mat.NewDense(2000, 8, nil)
	for i := range 8 {
		ll.SetCol(i, slices.Concat(columns[fmt.Sprint("ll", i+1)]...))
	}
	assertPredictive(t, reference.Read[predictiveFile](t, expected).Predictive[0].Want, ll, 4)
}

// normalMean returns a posterior, and stationary draws at beta with lag-1 correlation rho.
func normalMean(rng *rand.Rand, beta, rho float64, draws int) (*singular.Linear, *mat.VecDense) {
	y := []float64{0.3, -0.8, 1.1, 0.4, 1.6, 0.2, -0.1, 0.9, 0.5, 0.9}
	m := must(singular.NewLinear(mat.NewVecDense(10, slices.Repeat([]float64{1}, 10)), mat.NewVecDense(10, y), singular.Settings{}))
	variance := 1 / (1 + 10*beta)
	theta, z := mat.NewVecDense(draws, nil), rng.NormFloat64()
	for s := range draws {
		z = rho*z + math.Sqrt(1-rho*rho)*rng.NormFloat64()
		theta.SetVec(s, 5*beta*variance+math.Sqrt(variance)*z)
	}
	return m, theta
}

func agrees(t *testing.T, want float64, got ebm.Estimate, msgAndArgs ...any) {
	t.Helper()
	assert.Less(t, got.StdErr, 0.2*math.Abs(want), msgAndArgs...)
	assert.InDelta(t, want, got.Value, 4*got.StdErr, msgAndArgs...)
}

func TestPredictiveAgainstClosedForms(t *testing.T) {
	for _, beta := range []float64{0.3, 1} {
		m, draws := normalMean(rand.New(rand.NewPCG(1, 2)), beta, 0.5, 8000)
		want, ll := must(m.Exact(beta)), must(bayes.LogLikelihoods(m, draws))
		waic := must(bayes.WAIC(ll))
		agrees(t, want.LPPD, waic.LPPD)
		agrees(t, beta*want.Complexity/2, waic.Fluctuation(beta))
		agrees(t, want.LOO, must(bayes.LOO(t.Context(), ll, bayes.LOOSettings{Beta: beta, Chains: 1})).ELPD)
		assert.Equal(t, mat.DenseCopyOf(ll).At(5, 3), ll.T().At(3, 5))
	}
}

func TestErrorBarsAreCalibrated(t *testing.T) {
	const runs, beta = 200, 0.4
	rng := rand.New(rand.NewPCG(3, 4))
	scores := map[string][]float64{}
	for range runs {
		m, draws := normalMean(rng, beta, 0.6, 2000)
		warm, cold := must(m.Exact(beta)), must(m.Exact(1.5*beta))
		energies := make([]float64, draws.Len())
		for s := range energies {
			energies[s] = m.Energy([]float64{draws.AtVec(s)})
		}
		chains := [][]float64{energies[:1000], energies[1000:]}
		score := func(name string, want float64, got ebm.Estimate) {
			scores[name] = append(scores[name], (got.Value-want)/got.StdErr)
		}
		score("V", warm.Complexity, must(bayes.WAIC(must(bayes.LogLikelihoods(m, draws)))).Complexity)
		score("WBIC", warm.MeanEnergy, must(bayes.WBIC(chains)))
		score("two temperatures", 3*beta*(warm.MeanEnergy-cold.MeanEnergy), must(bayes.LambdaTwoTemperature(chains, beta)))
		score("variance", beta*beta*warm.VarEnergy, must(bayes.LambdaVariance(chains, beta)))
	}
	for name, z := range scores {
		mean, sd := stat.MeanStdDev(z, nil)
		t.Logf("%s: z-scores have mean %.2f and s.d. %.2f", name, mean, sd)
		// An estimated error gives the scores a slight skew and heavier tails than normal.
		assert.InDelta(t, 0, mean, 0.5, name)
		assert.InDelta(t, 1.05, sd, 4/math.Sqrt(2*runs), name)
	}
}

func TestStreamMemoryDoesNotGrowWithTheDraws(t *testing.T) {
	const data = 500
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	var stream bayes.WAICStream
	before, ll := heap(), make([]float64, data)
	for s := range 4000 {
		// Far from 0, where a naive variance cancels and a naive exponential underflows.
		for i := range ll {
			ll[i] = -1e6 + float64(s%2)
		}
		require.NoError(t, stream.Add(ll))
	}
	assert.Less(t, heap()-before, 2000.0*data)
	r := must(stream.Result())
	assert.InEpsilon(t, data*0.25*4000/3999, r.Complexity.Value, 1e-8)
	assert.InDelta(t, data*(-1e6+math.Log((1+math.E)/2)), r.LPPD.Value, 1e-4)
}

func TestFrozenDrawsAreNotTrusted(t *testing.T) {
	ll := mat.NewDense(100, 2, slices.Repeat([]float64{-0.1, -2.3}, 100))
	waic, loo := must(bayes.WAIC(ll)), must(bayes.LOO(t.Context(), ll, bayes.LOOSettings{Chains: 2}))
	assert.Zero(t, waic.ELPD.ESS)
	assert.True(t, math.IsInf(waic.ELPD.StdErr, 1))
	assert.Equal(t, []int{0, 1}, loo.Unreliable)
	reference.Near(t, -2.4, loo.ELPD.Value)
}

func TestStreamSurvivesABadDraw(t *testing.T) {
	var stream bayes.WAICStream
	for s := range 3 {
		require.NoError(t, stream.Add([]float64{float64(s), 1}))
	}
	want := must(stream.Result())
	var bad *ebm.DataError
	require.ErrorAs(t, stream.Add([]float64{0, math.Inf(-1)}), &bad)
	assert.Equal(t, [2]int{3, 1}, [2]int{bad.Row, bad.Column})
	require.ErrorContains(t, stream.Add([]float64{0}), "earlier ones have 2")
	assert.Equal(t, want, must(stream.Result()))
}

func TestLOOStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := bayes.LOO(ctx, mat.NewDense(30, 2, nil), bayes.LOOSettings{})
	assert.ErrorIs(t, err, context.Canceled)
}
