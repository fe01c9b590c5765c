package tempering

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Estimator is a way to find D = log Z_1 − log Z_0 of two distributions from
// the log ratios u = log p*_1 − log p*_0 at draws from the first ("forward")
// and d = log p*_0 − log p*_1 at draws from the second ("backward").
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
	// Trapezoid is thermodynamic integration, (mean u − mean d)/2. It has a
	// bias that no error bar shows.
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
// each in the order of drawing. A stepping stone ignores the side that it does
// not use, which may be nil. The error comes from a block jackknife.
func (m Estimator) LogRatio(forward, backward []float64) (ebm.Estimate, error) {
	logZ, err := m.accumulate(2, 1, func(int) (_, _ []float64) { return forward, backward })
	if err != nil {
		return ebm.Estimate{}, err
	}
	return logZ[1], nil
}

// accumulate adds up the estimates between each rung k and the next.
func (m Estimator) accumulate(rungs, chains int, ratios func(k int) (forward, backward []float64)) ([]ebm.Estimate, error) {
	if !m.known() {
		return nil, fmt.Errorf("tempering: %v is not an estimator", m)
	}
	forward, backward := make([][]float64, rungs-1), make([][]float64, rungs-1)
	fewest := math.MaxInt
	for k := range forward {
		u, d := ratios(k)
		switch m { // with the unused side a copy of the other, all methods look alike
		case SteppingStone:
			d = u
		case ReverseSteppingStone:
			u = d
		}
		if err := m.check(u, d); err != nil {
			return nil, fmt.Errorf("tempering: between rungs %d and %d: %w", k, k+1, err)
		}
		forward[k], backward[k], fewest = u, d, min(fewest, len(u), len(d))
	}

	logZ := make([]ebm.Estimate, rungs)
	deleted := make([]float64, blockCount(chains, fewest))
	ess := math.Inf(1)
	var u, d []float64
	for k := range forward {
		step := m.value(forward[k], backward[k], math.NaN())
		for b := range deleted {
			u, d = without(u, forward[k], b, len(deleted)), without(d, backward[k], b, len(deleted))
			deleted[b] += m.value(u, d, step)
		}
		ess = min(ess, weightESS(forward[k], len(deleted)))
		logZ[k+1] = ebm.Estimate{Value: logZ[k].Value + step, StdErr: logspace.JackknifeError(deleted), ESS: ess}
	}
	return logZ, nil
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
