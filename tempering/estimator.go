package tempering

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/tempering/internal/doubt"
)

// Estimator is a way to find D = log Z_1 − log Z_0 of two distributions from
// the log ratios u = log p*_1 − log p*_0 at draws from the first ("forward")
// and d = log p*_0 − log p*_1 at draws from the second ("backward").
//
// Every estimate is checked. Given both sides, the two distributions must have at
// least five draws' worth in common (fewer, below 80 draws), and the error of any other
// method includes its distance from Bennett's estimate, which measures its bias.
// Given one side, the ESS of the weights must reach 100 or a quarter of the draws.
// An estimate that fails has an infinite error.
type Estimator int

const (
	// Bennett is the acceptance ratio of Bennett (1976), the root of
	// Σ σ(u − D + c) = Σ σ(d + D − c), with c the log of the ratio of backward
	// to forward draws. It scatters least.
	Bennett Estimator = iota
	// SteppingStone is log mean exp(u).
	SteppingStone
	// ReverseSteppingStone is −log mean exp(d). Its weights are unbounded, and
	// it misses any part of the first distribution that the second rules out.
	ReverseSteppingStone
	// Trapezoid is thermodynamic integration, (mean u − mean d)/2. It is
	// biased unless the rungs are close.
	Trapezoid
	// CorrectedTrapezoid adds (var u − var d)/12, which removes the leading
	// term of that bias.
	CorrectedTrapezoid
)

// String returns the name of the constant.
func (m Estimator) String() string {
	if !m.known() {
		return fmt.Sprintf("Estimator(%d)", int(m))
	}
	return [...]string{"Bennett", "SteppingStone", "ReverseSteppingStone", "Trapezoid", "CorrectedTrapezoid"}[m]
}

func (m Estimator) known() bool { return Bennett <= m && m <= CorrectedTrapezoid }

// LogRatio estimates log Z_1 − log Z_0 from forward and backward log ratios,
// each in the order of drawing. For a stepping stone, the side that it does not
// use may be nil. The error comes from a block jackknife. If a check fails, it
// returns the estimate together with an [ebm.UnreliableError].
func (m Estimator) LogRatio(forward, backward []float64) (ebm.Estimate, error) {
	logZ, doubts, err := m.accumulate(2, 1, func(int) (_, _ []float64) { return forward, backward })
	if err != nil {
		return ebm.Estimate{}, err
	}
	u, d := m.sides(forward, backward)
	for _, side := range [][]float64{u, d} {
		doubts = append(doubts, correlationDoubt(side, blockCount(1, len(side)), "the log ratio")...)
	}
	return logZ[1], doubts.Err("tempering", "log Z")
}

// sides replaces a side that m does not use with the other, so that all methods look alike.
func (m Estimator) sides(forward, backward []float64) (u, d []float64) {
	switch m {
	case SteppingStone:
		return forward, forward
	case ReverseSteppingStone:
		return backward, backward
	default:
		return forward, backward
	}
}

// accumulate adds up the estimates between each rung k and the next. Its doubts
// are those of the first pair of rungs that has any.
func (m Estimator) accumulate(rungs, chains int, ratios func(k int) (forward, backward []float64)) ([]ebm.Estimate, doubt.List, error) {
	if !m.known() {
		return nil, nil, fmt.Errorf("tempering: %v is not an estimator", m)
	}
	forward, backward := make([][]float64, rungs-1), make([][]float64, rungs-1)
	fewest := math.MaxInt
	for k := range forward {
		forward[k], backward[k] = ratios(k)
		u, d := m.sides(forward[k], backward[k])
		if err := m.check(u, d); err != nil {
			return nil, nil, fmt.Errorf("tempering: between rungs %d and %d: %w", k, k+1, err)
		}
		fewest = min(fewest, len(u), len(d))
	}

	logZ := make([]ebm.Estimate, rungs)
	deleted := make([]float64, blockCount(chains, fewest))
	ess, bias := math.Inf(1), 0.0
	var doubts doubt.List
	var keptU, keptD []float64
	for k := range forward {
		u, d := m.sides(forward[k], backward[k])
		step := m.value(u, d, math.NaN())
		for b := range deleted {
			keptU, keptD = without(keptU, u, b, len(deleted)), without(keptD, d, b, len(deleted))
			deleted[b] += m.value(keptU, keptD, step)
		}
		if doubts == nil {
			var stepBias float64
			stepBias, doubts = m.judge(k, forward[k], backward[k], step)
			bias += stepBias
		}
		ess = min(ess, weightESS(u, len(deleted)))
		logZ[k+1] = ebm.Estimate{Value: logZ[k].Value + step, StdErr: math.Hypot(logspace.JackknifeError(deleted), bias), ESS: ess}
		if doubts != nil {
			logZ[k+1].StdErr = math.Inf(1)
		}
	}
	return logZ, doubts, nil
}

// judge checks the estimate between rungs k and k+1, and returns its distance
// from Bennett's if there are two sides.
func (m Estimator) judge(k int, forward, backward []float64, estimate float64) (bias float64, doubts doubt.List) {
	if Bennett.check(forward, backward) != nil {
		side, _ := m.sides(forward, backward)
		ess := logspace.LogMean(side).ESS
		if correlated := weightESS(side, blockCount(1, len(side))); correlated > 0 && doubt.Correlated(correlated, len(side)) {
			ess = correlated
		}
		if doubt.Uneven(ess, len(side)) {
			return 0, doubt.New("give draws from both distributions, or put others between them",
				"the %d weights of %v have an ESS of only %.1f", len(side), m, ess)
		}
		return 0, nil
	}
	best, overlap := bennett(forward, backward, estimate), 0.0
	if valid.Finite(best) && valid.Finite(estimate) {
		shift := math.Log(float64(len(backward))/float64(len(forward))) - best
		forwardSum, forwardSlope := logSigmoidSum(forward, shift)
		backwardSum, backwardSlope := logSigmoidSum(backward, -shift)
		overlap = math.Exp(forwardSum)*forwardSlope + math.Exp(backwardSum)*backwardSlope
	}
	if tooLittleOverlap(overlap, min(len(forward), len(backward))) {
		return 0, overlapDoubt(k, overlap)
	}
	return estimate - best, nil
}

// tooLittleOverlap judges Σ A(1 − A) over the draws, where A is the probability
// that a draw came from below a cut of the ladder. The variance of log Z across
// the cut is at most its inverse, and a jackknife can measure that only if several
// draws contribute.
func tooLittleOverlap(overlap float64, draws int) bool {
	return !(overlap >= min(5, float64(draws)/16))
}

func overlapDoubt(k int, overlap float64) doubt.List {
	return doubt.New("add rungs between them, as tempering.Tune does",
		"rungs %d and %d barely overlap, with %.2g draws' worth in common", k, k+1, overlap)
}

func (m Estimator) check(forward, backward []float64) error {
	for _, side := range [][]float64{forward, backward} {
		if len(side) < 2 {
			return fmt.Errorf("%v has %d log ratios on one side and needs at least 2", m, len(side))
		}
		for s, r := range side {
			if !isLogWeight(r) {
				return fmt.Errorf("the log ratio of draw %d is %g; it must be finite or −Inf", s, r)
			}
			if math.IsInf(r, -1) && m >= Trapezoid {
				return fmt.Errorf("draw %d is impossible on the other rung, so there is no mean for %v to integrate; use Bennett", s, m)
			}
		}
	}
	return nil
}

// value returns the estimate alone. Bennett starts from guess if it is finite.
func (m Estimator) value(forward, backward []float64, guess float64) float64 {
	switch m {
	case SteppingStone:
		return logspace.LogMean(forward).Value
	case ReverseSteppingStone:
		return -logspace.LogMean(backward).Value
	case Trapezoid:
		return (stat.Mean(forward, nil) - stat.Mean(backward, nil)) / 2
	case CorrectedTrapezoid:
		return Trapezoid.value(forward, backward, guess) + (stat.Variance(forward, nil)-stat.Variance(backward, nil))/12
	default:
		return bennett(forward, backward, guess)
	}
}

// weightESS returns the effective size of importance weights that are both
// uneven and correlated.
func weightESS(logW []float64, blocks int) float64 {
	w := make([]float64, len(logW))
	logspace.Weights(w, logW)
	return blockESS(w, blocks) * logspace.LogMean(logW).ESS / float64(len(w))
}

// bennett finds the root by Newton's method on the log of the ratio of the two
// sums, which is close to linear, and bisects when a step leaves the bracket.
func bennett(forward, backward []float64, guess float64) float64 {
	const tolerance, maxIterations = 1e-12, 200
	d := guess
	if !valid.Finite(d) {
		d = (logspace.LogMean(forward).Value - logspace.LogMean(backward).Value) / 2
	}
	if !valid.Finite(d) { // on one side, every draw is impossible on the other
		return d
	}
	c := math.Log(float64(len(backward)) / float64(len(forward)))
	lo, hi, reach := math.Inf(-1), math.Inf(1), 1.0
	for range maxIterations {
		up, upSlope := logSigmoidSum(forward, c-d)
		down, downSlope := logSigmoidSum(backward, d-c)
		if up == down {
			break
		}
		step := max(-reach, min((up-down)/(upSlope+downSlope), reach))
		if math.Abs(step) <= tolerance*max(1, math.Abs(d)) {
			return d + step
		}
		if step > 0 {
			lo = d
		} else {
			hi = d
		}
		if d += step; d <= lo || d >= hi {
			d = (lo + hi) / 2
		}
		reach *= 4
	}
	return d
}

// logSigmoidSum returns log Σ σ(x + shift) and its derivative by shift.
func logSigmoidSum(x []float64, shift float64) (value, slope float64) {
	scale := min(floats.Max(x)+shift, 0) // keeps a sum of tiny terms from underflowing
	unit := math.Exp(scale)
	var sum, derivative float64
	for _, v := range x {
		term := 1 / (math.Exp(scale-v-shift) + unit)
		sum += term
		derivative += term * (1 - term*unit)
	}
	return scale + math.Log(sum), max(derivative, 0) / sum
}
