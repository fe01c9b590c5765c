package singular

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/tempering/bayes"
)

func random(rng *rand.Rand, rows, columns int) *mat.Dense {
	m := mat.NewDense(rows, columns, nil)
	m.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, m)
	return m
}

// answers returns rows of binary items from equally likely classes, each with one probability for all items.
func answers(rng *rand.Rand, rows, items int, classes ...float64) *mat.Dense {
	m := mat.NewDense(rows, items, nil)
	m.Apply(func(i, _ int, _ float64) float64 {
		return distuv.Bernoulli{P: classes[i%len(classes)], Src: rng}.Rand()
	}, m)
	return m
}

func TestConformance(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(1, 2)), Settings{Noise: 0.7, PriorSD: 1.3}
	for _, m := range []posterior{
		must(NewLinear(random(rng, 9, 3), random(rng, 9, 1), s)),
		must(NewMixture(random(rng, 3000, 1), s)),
		must(NewReducedRank(random(rng, 9, 4), random(rng, 9, 3), 2, s)),
		must(NewReducedRank(random(rng, 1, 2), random(rng, 1, 3), 4, s)),
		must(NewNetwork(random(rng, 9, 1), random(rng, 9, 1), 3, s)),
		must(NewLatentClass(answers(rng, 40, 4, 0.2, 0.8), 3, s)),
	} {
		ebmtest.Run(t, m, ebmtest.Settings{Betas: []float64{0, 0.1, 1}})
		theta, ll := random(rng, 1, m.Dim()).RawRowView(0), make([]float64, m.Len())
		m.LogLikelihoods(ll, theta)
		reference.Near(t, -floats.Sum(ll), m.Energy(theta), "%T", m)
		var logPrior float64
		for _, v := range theta {
			logPrior += distuv.Normal{Sigma: s.PriorSD}.LogProb(v)
		}
		reference.Near(t, logPrior, m.LogBase(theta), "%T", m)
	}
}

func TestExactAgainstReference(t *testing.T) {
	skipIfShort(t)
	for name, c := range solvedModels(t) {
		t.Run(name, func(t *testing.T) {
			for k, beta := range c.Curve["beta"] {
				e := c.exact(beta)
				for key, got := range map[string]float64{
					"F": e.FreeEnergy, "mean_ll": -e.MeanEnergy, "C": e.VarEnergy, "m": e.Order, "chi": e.Susceptibility,
					"dm": e.Slope, "V": e.Complexity, "lppd": e.LPPD, "elpd_loo": e.LOO,
				} {
					assert.InDelta(t, c.Curve[key][k], got, 1e-8*math.Abs(got)+1e-10, "%s at β = %g", key, beta)
				}
			}
			beta := bayes.WBICBeta(c.model.Len())
			warm, cold, one := c.exact(beta), c.exact(1.5*beta), c.exact(1)
			reference.Near(t, c.WBIC, warm.MeanEnergy)
			reference.Near(t, c.TwoTemperature, 3*beta*(warm.MeanEnergy-cold.MeanEnergy))
			reference.Near(t, c.Variance, beta*beta*warm.VarEnergy)
			reference.Near(t, c.Nu, one.Complexity/2)
			reference.Near(t, c.WAIC, one.LPPD-one.Complexity)
			if c.ChiPeak != nil {
				reference.Near(t, c.ChiPeak.Chi, c.exact(c.ChiPeak.Beta).Susceptibility)
			}
		})
	}
}

func TestReducedRankRLCT(t *testing.T) {
	table := load(t).RLCT
	require.Len(t, table, 534)
	for _, row := range table {
		lambda, multiplicity, err := ReducedRankRLCT(int(row[0]), int(row[1]), int(row[2]), int(row[3]))
		require.NoError(t, err)
		assert.Equal(t, row[4:], []float64{lambda, float64(multiplicity)}, row)
	}
}

func TestEffectiveComponentsIsAFunctionalOfThePredictiveDensity(t *testing.T) {
	const noise = 0.6
	squared := func(mu float64) float64 {
		return quad.Fixed(func(x float64) float64 {
			return math.Exp(-2 * must(NewMixture(vector([]float64{x}), Settings{Noise: noise})).Energy([]float64{mu}))
		}, -10, 10, 200, nil, 0)
	}
	m := must(NewMixture(vector([]float64{0}), Settings{Noise: noise}))
	for _, mu := range []float64{0, 0.3, -1, 4} {
		reference.Near(t, squared(0)/squared(mu), m.EffectiveComponents([]float64{mu}), "μ = %g", mu)
	}
}

func TestOrderParametersAreInvariant(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	mixture := must(NewMixture(random(rng, 5, 1), Settings{}))
	mirror := func(theta []float64) { floats.Scale(-1, theta) }
	assert.NoError(t, bayes.CheckInvariant(mixture, mixture.Separation, random(rng, 5, 1), mirror))
	assert.NoError(t, bayes.CheckInvariant(mixture, mixture.EffectiveComponents, random(rng, 5, 1), mirror))

	regression := must(NewReducedRank(random(rng, 5, 4), random(rng, 5, 3), 2, Settings{}))
	changeBasis := func(theta []float64) {
		a, b := regression.factors(theta)
		a.Mul(mat.NewDense(2, 2, []float64{2, 1, 3, 2}), a)
		b.Mul(b, mat.NewDense(2, 2, []float64{2, -1, -3, 2}))
	}
	draws := random(rng, 5, regression.Dim())
	assert.NoError(t, bayes.CheckInvariant(regression, regression.EffectiveRank, draws, changeBasis))
	norm := func(theta []float64) float64 { return floats.Norm(theta, 2) }
	assert.ErrorIs(t, bayes.CheckInvariant(regression, norm, draws, changeBasis), bayes.ErrNotInvariant)

	network := must(NewNetwork(random(rng, 5, 1), random(rng, 5, 1), 2, Settings{}))
	swap := func(p []float64) { p[0], p[1], p[2], p[3], p[4], p[5] = p[1], p[0], p[3], p[2], p[5], p[4] }
	draws = random(rng, 5, 6)
	assert.NoError(t, bayes.CheckInvariant(network, network.PredictiveUnits, draws, mirror, swap))
	assert.ErrorIs(t, bayes.CheckInvariant(network, network.EffectiveUnits, draws, mirror, swap), bayes.ErrNotInvariant, "the search finds what the list leaves out")
	// Two half units predict as one whole unit does.
	halve := func(p []float64) { p[0], p[1] = p[0]/2, p[0]/2 }
	oneUnit := mat.NewDense(1, 6, []float64{1, 0, 2, 2, 0.5, 0.5})
	assert.ErrorIs(t, bayes.CheckInvariant(network, network.EffectiveUnits, oneUnit, halve), bayes.ErrNotInvariant)
}

func TestSearchFindsWhatNoListedSymmetryShows(t *testing.T) {
	skipIfShort(t)
	rng := rand.New(rand.NewPCG(5, 6))
	mixture := must(NewMixture(random(rng, 20, 1), Settings{}))
	regression := must(NewReducedRank(random(rng, 20, 3), random(rng, 20, 2), 2, Settings{}))
	network := must(NewNetwork(random(rng, 30, 1), random(rng, 30, 1), 3, Settings{}))
	classes := must(NewLatentClass(answers(rng, 200, 5, 0.3, 0.7), 2, Settings{}))
	norm := func(theta []float64) float64 { return floats.Norm(theta, 2) }
	for _, c := range []struct {
		name      string
		model     posterior
		f         func([]float64) float64
		invariant bool
	}{
		{"separation", mixture, mixture.Separation, true},
		{"signed mean", mixture, floats.Sum, false},
		{"effective rank", regression, regression.EffectiveRank, true},
		{"norm", regression, norm, false},
		{"predictive units", network, network.PredictiveUnits, true},
		{"effective units", network, network.EffectiveUnits, false},
		{"dependence", classes, classes.Dependence, true},
		{"logit of a weight", classes, func(theta []float64) float64 { return theta[0] }, false},
	} {
		err := bayes.CheckInvariant(c.model, c.f, random(rng, 3, c.model.Dim()))
		if c.invariant {
			assert.NoError(t, err, c.name)
		} else {
			assert.ErrorIs(t, err, bayes.ErrNotInvariant, c.name)
		}
	}
}

func TestPredictiveUnitsCountsSteps(t *testing.T) {
	x := vector(floats.Span(make([]float64, 81), -4, 4))
	m := must(NewNetwork(x, x, 2, Settings{}))
	assert.InDelta(t, 1, m.PredictiveUnits([]float64{0.5, 0.5, 1.3, 1.3, 0.4, 0.4}), 0.02, "two halves of one unit")
	assert.InDelta(t, 2, m.PredictiveUnits([]float64{1, -1, 8, 8, 16, -16}), 0.3, "a step up and a step down")
}

// All 2³ rows give the whole predictive distribution.
func TestLatentClassAgainstEnumeration(t *testing.T) {
	x := mat.NewDense(8, 3, nil)
	x.Apply(func(i, j int, _ float64) float64 { return float64(i >> (2 - j) & 1) }, x)
	m := must(NewLatentClass(x, 2, Settings{}))
	theta, p := random(rand.New(rand.NewPCG(7, 8)), 1, m.Dim()).RawRowView(0), make([]float64, 8)
	m.LogLikelihoods(p, theta)
	for i := range p {
		p[i] = math.Exp(p[i])
	}
	reference.Near(t, 1, floats.Sum(p))
	var squares float64
	for j := range 3 {
		squares += math.Pow(stat.Correlation(mat.Col(nil, j, x), mat.Col(nil, (j+1)%3, x), p), 2)
	}
	reference.Near(t, math.Sqrt(squares/3), m.Dependence(theta))
}

func TestLatentClassKeepsTheOrderOfItsRows(t *testing.T) {
	x := mat.NewDense(4, 2, []float64{1, 1, 0, 0, 1, 1, 0, 1})
	got := make([]float64, 4)
	must(NewLatentClass(x, 1, Settings{})).LogLikelihoods(got, []float64{0, math.Log(3), 0})
	assert.InDeltaSlice(t, []float64{math.Log(3.0 / 8), math.Log(1.0 / 8), math.Log(3.0 / 8), math.Log(1.0 / 8)}, got, 1e-12)
}

// Three items have 8 patterns, and two classes have 8 parameters.
func TestInvarianceIsSearchedWithFewDistinctData(t *testing.T) {
	x := mat.NewDense(8, 3, nil)
	x.Apply(func(i, j int, _ float64) float64 { return float64(i >> j & 1) }, x)
	m := must(NewLatentClass(x, 2, Settings{}))
	swap := func(p []float64) { copy(p, slices.Concat(p[1:2], p[:1], p[5:], p[2:5])) }
	draws := random(rand.New(rand.NewPCG(1, 1)), 5, m.Dim())
	assert.NoError(t, bayes.CheckInvariant(m, m.Dependence, draws, swap))
	assert.ErrorIs(t, bayes.CheckInvariant(m, func(p []float64) float64 { return math.Abs(p[0] - p[1]) }, draws, swap), bayes.ErrNotInvariant)
	assert.ErrorContains(t, bayes.CheckInvariant(m, func([]float64) float64 { return math.NaN() }, draws), "NaN")
}

func TestBadInput(t *testing.T) {
	one, two := vector([]float64{1, 2}), mat.NewDense(2, 2, []float64{1, 2, 3, 4})
	failure := func(_ any, err error) error { return err }
	mixture, regression := must(NewMixture(one, Settings{})), must(NewReducedRank(two, two, 1, Settings{}))
	_, _, rankErr := ReducedRankRLCT(2, 2, 1, 3)
	for want, err := range map[string]error{
		"x holds no data":          failure(NewMixture(nil, Settings{})),
		"x has 2 columns":          failure(NewMixture(two, Settings{})),
		"y has 2 columns":          failure(NewLinear(two, two, Settings{})),
		"x has 2 rows and y has 1": failure(NewNetwork(one, vector([]float64{1}), 1, Settings{})),
		"must be 0 or 1":           failure(NewLatentClass(two, 2, Settings{})),
		"units is 0":               failure(NewNetwork(one, one, 0, Settings{})),
		"rank is 0":                failure(NewReducedRank(two, two, 0, Settings{})),
		"Noise is -1":              failure(NewLinear(two, one, Settings{Noise: -1})),
		"β is -1":                  failure(mixture.Exact(-1, mixture.Separation)),
		"too narrow":               failure(mixture.Exact(1e30, mixture.Separation)),
		"order parameter is nil":   failure(mixture.Exact(1, nil)),
		"β of chain 0 is NaN":      must(regression.NewChains(regression, ebm.Streams{N: 1})).Sweep(nil, []float64{math.NaN()}, 1),
		"N must be positive":       failure(regression.NewChains(regression, ebm.Streams{})),
		"true rank 3":              rankErr,
	} {
		assert.ErrorContains(t, err, want)
	}
	var bad *ebm.DataError
	require.ErrorAs(t, failure(NewLinear(two, vector([]float64{1, math.NaN()}), Settings{})), &bad)
	assert.Equal(t, 1, bad.Row)
}
