package tempering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/progress"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
)

const defaultAISChains = 128

// AISSettings configures [AIS] and [ReverseAIS]. The zero value works.
type AISSettings struct {
	// Chains is the number of annealing runs; 0 means 128. ReverseAIS makes one
	// for each start state.
	Chains int
	// First numbers the first of them, for a run that is split over processes.
	First int
	// Sweeps is the number of sweeps on each rung; 0 means 1.
	Sweeps int
	Seed   uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
	// Observer, unless nil, is called after every rung.
	Observer func(ebm.Progress)
}

// AISResult is the outcome of annealing along a ladder.
type AISResult struct {
	// LogZ estimates log Z of the last rung. Its ESS is (Σw)²/Σw², and its
	// standard error, √(1/ESS − 1/chains), is too small when the ESS is only
	// a few. One chain gives an infinite error.
	LogZ ebm.Estimate
	// LogZ0 is the exact log Z of rung 0.
	LogZ0 float64
	// LogWeights holds each chain's sum of log ratios, without LogZ0.
	LogWeights []float64
	// VarLogWeight is the variance of LogWeights. Well above 1, it calls for
	// more rungs rather than more chains.
	VarLogWeight float64
	// Warnings lists the checks that failed, such as a small ESS.
	Warnings []string

	origin origin
}

// AIS estimates log Z of the last rung of l by annealed importance sampling
// (Neal, 2001). Each chain starts from an exact draw from rung 0 and, for
// k = 1 … K, adds log p*_k − log p*_{k−1} to its log weight and then sweeps at
// rung k. Z_0 times the mean weight is unbiased for Z_K, so its logarithm is
// low on average, and a log-likelihood computed from it is optimistic.
//
// A cancelled run returns only the context's error, as its weights belong to
// no rung that was asked for.
func AIS(ctx context.Context, l Ladder, s AISSettings) (*AISResult, error) {
	return anneal(ctx, l, nil, s)
}

// ReverseAIS anneals down the ladder, one chain from each row of start: for
// k = K … 1 it sweeps at rung k and adds log p*_{k−1} − log p*_k to the log
// weight. LogZ is log Z_0 − log mean w. If the rows are exact samples of the
// last rung, it is high on average and brackets log Z together with [AIS].
//
// From a data vector x, log p*_K(x) − log Z_0 + log w is the conservative
// estimate of log p(x) of Burda, Grosse and Salakhutdinov (2015).
func ReverseAIS(ctx context.Context, l Ladder, start mat.Matrix, s AISSettings) (*AISResult, error) {
	if start == nil {
		return nil, errors.New("tempering: reverse AIS needs start states, one a row")
	}
	n, dim := start.Dims()
	if n == 0 {
		return nil, errors.New("tempering: reverse AIS needs at least one start state")
	}
	if s.Chains != 0 && s.Chains != n {
		return nil, fmt.Errorf("tempering: Chains is %d but there are %d start states; leave it at 0", s.Chains, n)
	}
	if want := l.Dim(); want != dim {
		return nil, fmt.Errorf("tempering: the start states have %d columns, and the ladder's states have %d", dim, want)
	}
	s.Chains = n
	return anneal(ctx, l, start, s)
}

// anneal goes up the ladder from exact draws, or down it from the rows of start
// if there are any.
func anneal(ctx context.Context, l Ladder, start mat.Matrix, s AISSettings) (*AISResult, error) {
	n, sweeps, reverse := cmp.Or(s.Chains, defaultAISChains), cmp.Or(s.Sweeps, 1), start != nil
	if err := checkRun(l, s); err != nil {
		return nil, err
	}
	replicas, err := newReplicas(l, ebm.Streams{Seed: s.Seed, First: s.First, N: n, Workers: s.Workers})
	if err != nil {
		return nil, err
	}
	logZ0, err := replicas.DrawFirst()
	if err != nil {
		return nil, fmt.Errorf("tempering: AIS needs exact draws from rung 0: %w", err)
	}
	if !valid.Finite(logZ0) {
		return nil, fmt.Errorf("tempering: log Z of rung 0 is %g; that rung must be a proper distribution", logZ0)
	}
	if reverse {
		x := make([]float64, l.Dim())
		for i := range n {
			rows.Copy(x, start, i)
			if err := replicas.SetState(i, x); err != nil {
				return nil, fmt.Errorf("tempering: start state %d: %w", i, err)
			}
		}
	}

	logW, ratio, from, to := make([]float64, n), make([]float64, n), make([]int, n), make([]int, n)
	last := l.Rungs() - 1
	for step := range last {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		here, next := step, step+1
		if reverse {
			here, next = last-here, last-next
		}
		fill(from, here)
		fill(to, next)
		if here > 0 { // the states on rung 0 are exact draws already
			if err := replicas.Sweep(nil, from, sweeps); err != nil {
				return nil, err
			}
		}
		if err := replicas.LogRatio(ratio, from, to); err != nil {
			return nil, err
		}
		for i, r := range ratio {
			if math.IsInf(logW[i], -1) {
				continue // a weight of 0 stays 0, wherever the chain goes next
			}
			if !isLogWeight(r) {
				return nil, ratioError(l, replicas, i, here, next, r)
			}
			logW[i] += r
		}
		progress.Report(s.Observer, step+1, last)
	}
	o := origin{Seed: s.Seed, First: s.First, Chains: n, Sweeps: sweeps, Reverse: reverse, ladder: l}
	return (&AISResult{LogZ0: logZ0, LogWeights: logW, origin: o}).summarize(), nil
}

// fewestWeights returns the ESS below which the mean of n importance weights has
// an error that its own spread understates.
func fewestWeights(n int) float64 { return min(float64(n)/4, 100) }

// isLogWeight reports whether l is finite or −Inf.
func isLogWeight(l float64) bool { return l < math.Inf(1) }

// summarize fills in everything that follows from the weights.
func (r *AISResult) summarize() *AISResult {
	r.LogZ = logspace.LogMean(r.LogWeights)
	if r.origin.Reverse {
		r.LogZ.Value = -r.LogZ.Value
	}
	r.LogZ.Value += r.LogZ0
	r.VarLogWeight = stat.Variance(r.LogWeights, nil)
	if math.IsNaN(r.VarLogWeight) { // one chain, or a weight of 0
		r.VarLogWeight = math.Inf(1)
	}
	if n := len(r.LogWeights); n == 1 || r.LogZ.ESS < fewestWeights(n) {
		r.Warnings = []string{fmt.Sprintf("the weights of %d chains have an ESS of only %.1f, so log Z may be off by more than its error: "+
			"anneal over more rungs", n, r.LogZ.ESS)}
	}
	return r
}

func fill[T any](dst []T, v T) {
	for i := range dst {
		dst[i] = v
	}
}
