package dbm

import (
	"errors"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
)

// Solver is a way to solve the mean-field equations of a [Model]. All reach the
// same point. Below, L = λmax(I − Φ) and m is the margin.
type Solver int

const (
	// Spectral damps the logits, θ ← θ + η(z − θ), with a step η that adapts
	// to each row. It is the fastest, and has nothing to tune.
	Spectral Solver = iota
	// Anderson is Proximal with Anderson acceleration over five iterates: the
	// solver of Feng, Winston and Kolter. It falls back on the plain step
	// whenever mixing raises the residual.
	Anderson
	// Proximal is q ← prox((1−α)q + αz), which contracts for α < 2/(L−1).
	// The default is α = min(1, 2/(m+L)).
	Proximal
	// Damped is Spectral with a fixed η. The default, 2/(1+L), lowers the free
	// energy at every step; η = 1 is the naive parallel update, which can cycle.
	Damped
	// Sequential updates one variable at a time, and never raises the free energy.
	Sequential
)

// InferSettings control Infer, Complete and Classify. The zero value is ready to use.
//
// The first five fields belong to mean field. A [Layered] model gives its own
// probabilities unless one of them is set; see [Layered.Infer].
type InferSettings struct {
	Solver Solver
	// Step is the α or η of Anderson, Proximal and Damped, up to 1. Zero picks
	// one that is safe for the model.
	Step float64
	// Tolerance bounds a row's residual, max |softmax(z) − q|. The default is
	// 10⁻⁴. Spectral works in single precision down to that, which is many
	// times faster; anything else is in double precision.
	Tolerance float64
	// MaxIterations, if set, is the limit for a row, and a missed tolerance is then
	// reported in Warnings alone. With 0, a row gets 1000 iterations, and if need
	// be starts again in double precision with 10,000.
	MaxIterations int
	// Start holds marginals to start from, shaped like MeanField.Marginals; each
	// variable's are scaled to sum 1. The default is softmax(Bias).
	Start mat.Matrix

	// Sweeps, if set, makes a layered model sample every row, and average over so
	// many sweeps of each chain; a failed check is then reported in Warnings alone.
	// With 0, a row gets the exact sum, or from 32 to 16,384 sweeps.
	Sweeps int
	// Seed chooses the random numbers with which a layered model samples.
	Seed uint64

	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
	// Observer, if not nil, is told now and then how many rows are done.
	Observer func(ebm.Progress)
}

// ErrNotConverged is wrapped, beside an [*ebm.UnreliableError], by the error of a
// call in which mean field missed its tolerance within the default budget.
var ErrNotConverged = errors.New("mean field did not converge")

// Convergence says how the calculation of each row ended.
//
// If a row fails its check within the default budget, the whole result comes with
// an [*ebm.UnreliableError]. If you set the budget, there is no error.
type Convergence struct {
	// Converged reports whether every row passed its check.
	Converged bool
	// Warnings describes the checks that failed or could not be made.
	Warnings []string
	// Residual is the largest of Residuals.
	Residual float64
	// Residuals and Iterations have an element for each row. They are those of mean
	// field, and 0 if the call did not need it.
	Residuals  []float64
	Iterations []int
	// StdErrs holds, for each row, the largest standard error of a probability that
	// was sampled, or 0 if nothing was.
	StdErrs []float64
}

// MeanField is a factorised distribution close to the model's, for each row of
// evidence.
type MeanField struct {
	// Marginals and Logits have a column for each state of each variable; see
	// [Model.Entries]. The logits are z = Φq + b, observed variables included.
	// A monotone model's marginals are those of its energy, and are much flatter
	// than its predictions; for those, use Complete and Classify.
	Marginals, Logits *mat.Dense
	// FreeEnergies holds mean field's F(q) of each row. −F is a lower bound on the logarithm of
	// exp(−E) summed over the hidden variables.
	FreeEnergies []float64
	Convergence
}

// Completion is data with its unknown values filled in.
type Completion struct {
	// Filled holds the known values as they were, and the most probable
	// category in place of each unknown one, or the mean of a grey level.
	Filled *mat.Dense
	// Mean holds the expected category under the predicted distribution: for a
	// binary variable, the probability of 1. For a grey variable it is the expected level.
	Mean *mat.Dense
	Convergence

	// shares has a row for each row of data. Its columns from first[j] to first[j+1]
	// hold the probabilities of column j, unless that is binary and Mean tells them.
	shares []float32
	first  []int
}

// Probabilities returns the predicted probability of each category of one value.
// A value that was known has all of the probability. A grey level has only a mean m,
// and gives 1 − m and m.
func (c *Completion) Probabilities(row, column int) []float64 {
	mean := c.Mean.At(row, column)
	if c.first[column] == c.first[column+1] {
		return []float64{1 - mean, mean}
	}
	var p []float64
	for _, share := range c.sharesOf(row, column) {
		p = append(p, float64(share))
	}
	meanfield.Normalize(p)
	return p
}

func (c *Completion) sharesOf(row, column int) []float32 {
	return c.shares[row*c.first[len(c.first)-1]:][c.first[column]:c.first[column+1]]
}

// Classification is the predicted label of each row.
type Classification struct {
	Labels []int
	// Probabilities has a column for each class.
	Probabilities *mat.Dense
	Convergence
}
