package bayes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/sampler/diagnose"
)

// LOOSettings configures [LOO]. The zero value works.
type LOOSettings struct {
	// Chains says that the rows are that many Markov chains of equal length, one
	// after another, whose autocorrelation is to be allowed for. With 0 the draws
	// are taken to be independent.
	Chains int
	// Beta is the inverse temperature of the draws; 0 means 1.
	Beta float64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
}

// LOOResult is the outcome of leave-one-out cross-validation.
type LOOResult struct {
	// ELPD is Σᵢ log p(datum i | the others). Its ESS is the least of any datum,
	// and its Monte Carlo error treats the data's errors as independent. That
	// error is +Inf if any datum is Unreliable.
	ELPD ebm.Estimate
	// Complexity, also called p_LOO, is the log predictive density of the data
	// at hand minus ELPD.
	Complexity float64
	// DataStdErr is the standard error of ELPD over data sets, which more draws
	// do not reduce. It is +Inf for a single datum.
	DataStdErr float64
	// Pointwise holds each datum's term of ELPD.
	Pointwise []ebm.Estimate
	// ParetoK holds the shape of the tail of each datum's importance ratios, or
	// +Inf where none could be fitted.
	ParetoK []float64
	// Unreliable lists the data whose ParetoK is above min(0.7, 1 − 1/log₁₀ draws).
	// Refit the model without each of them.
	Unreliable []int
}

// LOO estimates leave-one-out cross-validation from a single fit, by
// Pareto-smoothed importance sampling. The log-likelihoods are as for [WAIC], but
// all of them are held in memory. The numbers are those of R's package loo.
func LOO(ctx context.Context, ll mat.Matrix, s LOOSettings) (*LOOResult, error) {
	byDatum, err := s.transpose(ll)
	if err != nil {
		return nil, err
	}
	data, draws := byDatum.Dims()
	r := &LOOResult{Pointwise: make([]ebm.Estimate, data), ParetoK: make([]float64, data)}
	err = parallel.For(s.Workers, data, func(_, i int) error {
		ll := byDatum.RawRowView(i)
		r.Pointwise[i], r.ParetoK[i] = leaveOneOut(ll, cmp.Or(s.Beta, 1), efficiency(ll, s.Chains))
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	terms := make([]float64, data)
	r.ELPD.ESS = math.Inf(1)
	for i, term := range r.Pointwise {
		terms[i] = term.Value
		r.ELPD = ebm.Estimate{
			Value: r.ELPD.Value + term.Value, StdErr: math.Hypot(r.ELPD.StdErr, term.StdErr), ESS: min(r.ELPD.ESS, term.ESS),
		}
		r.Complexity += logspace.LogMean(byDatum.RawRowView(i)).Value - term.Value
		if r.ParetoK[i] > min(0.7, 1-1/math.Log10(float64(draws))) {
			r.Unreliable = append(r.Unreliable, i)
			r.ELPD.StdErr = math.Inf(1)
		}
	}
	r.DataStdErr = totalStdErr(terms)
	return r, nil
}

// transpose checks the input, and returns it with a row for each datum.
func (s LOOSettings) transpose(ll mat.Matrix) (*mat.Dense, error) {
	if ll == nil {
		return nil, errors.New("bayes: there are no log-likelihoods")
	}
	draws, data := ll.Dims()
	if err := valid.NotNegativeFields(s); err != nil {
		return nil, fmt.Errorf("bayes: %w", err)
	}
	switch {
	case draws < minDraws || data == 0:
		return nil, fmt.Errorf("bayes: LOO needs at least %d draws and a datum, and has %d and %d", minDraws, draws, data)
	case s.Chains > 0 && (draws%s.Chains != 0 || draws/s.Chains < diagnose.MinDraws):
		return nil, fmt.Errorf("bayes: %d draws do not make %d chains of one length, at least %d", draws, s.Chains, diagnose.MinDraws)
	}
	byDatum := mat.NewDense(data, draws, nil)
	return byDatum, eachRow(ll, "log-likelihoods", func(draw int, values []float64) error {
		byDatum.SetCol(draw, values)
		return nil
	})
}

// efficiency returns the ESS of a datum's likelihood for each draw. Frozen chains
// are worth one draw each.
func efficiency(ll []float64, chains int) float64 {
	if chains == 0 {
		return 1
	}
	likelihood := make([]float64, len(ll))
	logspace.Weights(likelihood, ll)
	mean, err := diagnose.Mean(slices.Collect(slices.Chunk(likelihood, len(ll)/chains)))
	if err != nil {
		return float64(chains) / float64(len(ll))
	}
	return mean.ESS / float64(len(ll))
}

func leaveOneOut(ll []float64, beta, efficiency float64) (elpd ebm.Estimate, paretoK float64) {
	logWeights := floats.ScaleTo(make([]float64, len(ll)), -beta, ll)
	paretoK = smoothTail(logWeights, efficiency)
	floats.AddConst(-floats.LogSumExp(logWeights), logWeights)
	elpd.Value = floats.LogSumExp(floats.AddTo(make([]float64, len(ll)), logWeights, ll))
	var squares, variance float64
	for s, logWeight := range logWeights {
		weight := math.Exp(logWeight)
		deviation := math.Exp(logWeight+ll[s]-elpd.Value) - weight
		squares += weight * weight
		variance += deviation * deviation
	}
	elpd.StdErr, elpd.ESS = math.Sqrt(math.Log1p(variance/efficiency)), efficiency/squares
	return elpd, paretoK
}

// smoothTail shifts the log ratios to a maximum of 0, replaces the largest with
// quantiles of the generalised Pareto distribution fitted to them, and returns
// its shape.
func smoothTail(logRatios []float64, efficiency float64) float64 {
	const minTail = 5
	floats.AddConst(-floats.Max(logRatios), logRatios)
	draws := float64(len(logRatios))
	length := int(math.Ceil(min(draws/5, 3*math.Sqrt(draws/efficiency))))
	ordered, index := slices.Clone(logRatios), make([]int, len(logRatios))
	floats.ArgsortStable(ordered, index)
	start := len(ordered) - length
	if length < minTail || ordered[start] == 0 {
		return math.Inf(1)
	}
	cutoff, excess := math.Exp(ordered[start-1]), ordered[start:]
	for j, v := range excess {
		excess[j] = math.Exp(v) - cutoff
	}
	shape, scale := fitPareto(excess)
	if !valid.Finite(shape) || !valid.Finite(scale) {
		return math.Inf(1)
	}
	for j, s := range index[start:] {
		logSurvival := math.Log1p(-(float64(j) + 0.5) / float64(length))
		logRatios[s] = min(0, math.Log(cutoff+scale*math.Expm1(-shape*logSurvival)/shape))
	}
	return shape
}

// fitPareto is the posterior-mean fit of Zhang and Stephens (2009) to ascending
// values. As in PSIS, ten imagined values then pull the shape towards ½.
func fitPareto(x []float64) (shape, scale float64) {
	n := float64(len(x))
	shapeAt := func(b float64) (sum float64) {
		for _, v := range x {
			sum += math.Log1p(-b * v)
		}
		return sum / n
	}
	quartile := x[int(n/4+0.5)-1]
	grid := make([]float64, 30+int(math.Sqrt(n)))
	profile := make([]float64, len(grid))
	for j := range grid {
		grid[j] = 1/x[len(x)-1] + (1-math.Sqrt(float64(len(grid))/(float64(j)+0.5)))/(3*quartile)
		k := shapeAt(grid[j])
		profile[j] = n * (math.Log(-grid[j]/k) - k - 1)
	}
	b := floats.Dot(grid, logspace.Normalize(profile, profile))
	shape = shapeAt(b)
	return (n*shape + 5) / (n + 10), -shape / b
}
