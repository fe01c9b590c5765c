package dbm

import (
	"errors"

	"gonum.org/v1/gonum/mat"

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

// InferSettings control mean field in a [Model]; [Layered.Infer] says where a
// layered model differs. The zero value is ready to use.
type InferSettings struct {
	Solver Solver
	// Step is the α or η of Anderson, Proximal and Damped, up to 1. Zero picks
	// one that is safe for the model.
	Step float64
	// Tolerance bounds a row's residual, max |softmax(z) − q|. The default is
	// 10⁻⁴. Spectral works in single precision down to that, which is many
	// times faster; anything else is in double precision.
	Tolerance float64
	// MaxIterations is the limit for a row; the default is 1000.
	MaxIterations int
	// Start holds marginals to start from, shaped like MeanField.Marginals; each
	// variable's are scaled to sum 1. The default is softmax(Bias).
	Start mat.Matrix
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
	// Observer, if not nil, is told now and then how many rows are done.
	Observer func(ebm.Progress)
}

// ErrNotConverged is wrapped by the error that comes with a result in which
// some row missed the tolerance. The result is complete, and says which.
var ErrNotConverged = errors.New("mean field did not converge")

// Convergence says how mean field ended.
type Convergence struct {
	// Converged reports whether every row met the tolerance.
	Converged bool
	// Residual is the largest of Residuals.
	Residual float64
	// Residuals and Iterations have an element for each row.
	Residuals  []float64
	Iterations []int
}

// MeanField is the factorised distribution closest to the model's, for each
// row of evidence.
type MeanField struct {
	// Marginals and Logits have a column for each state of each variable; see
	// [Model.Entries]. The logits are z = Φq + b, observed variables included.
	Marginals, Logits *mat.Dense
	// FreeEnergies holds F(q) of each row. −F is a lower bound on the logarithm of
	// exp(−E) summed over the hidden variables.
	FreeEnergies []float64
	Convergence
}

// Completion is data with its unknown values filled in.
type Completion struct {
	// Filled holds the known values as they were, and the most probable
	// category in place of each unknown one.
	Filled *mat.Dense
	// Mean holds the expected category under the predicted distribution: for a
	// binary variable, the probability of 1.
	Mean *mat.Dense
	Convergence
}

// Classification is the predicted label of each row.
type Classification struct {
	Labels []int
	// Probabilities has a column for each class.
	Probabilities *mat.Dense
	Convergence
}
