package dbm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/simd"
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

// singleTolerance is the tightest tolerance that single precision serves.
const singleTolerance = 1e-4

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

// Infer solves mean field for each row of data.
//
// The data has a column for each visible variable, and then latent variables and
// the label are hidden; or it has a column for every variable. missing holds 1
// where a value is unknown, and the data is ignored there. It has one row, or
// one for each row of data; nil hides nothing.
//
// If a row misses the tolerance, Infer returns the result together with an error
// that wraps [ErrNotConverged].
func (m *Model) Infer(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*MeanField, error) {
	e, err := newEvidence(m.layout, data, missing)
	if err != nil {
		return nil, err
	}
	result := &MeanField{
		Marginals:    mat.NewDense(e.count, m.layout.entries, nil),
		Logits:       mat.NewDense(e.count, m.layout.entries, nil),
		FreeEnergies: make([]float64, e.count),
	}
	err = m.infer(ctx, e, s, &result.Convergence, func(row int, r solvedRow) {
		result.Marginals.SetRow(row, r.q)
		result.Logits.SetRow(row, r.z)
		result.FreeEnergies[row] = m.freeEnergy(r.q, r.z)
	})
	return ifSolved(result, err)
}

// ifSolved keeps a result that is whole, converged or not.
func ifSolved[R any](result *R, err error) (*R, error) {
	if err != nil && !errors.Is(err, ErrNotConverged) {
		return nil, err
	}
	return result, err
}

// freeEnergy returns F = −½qᵀ(z + b) + Σ q log q.
func (m *Model) freeEnergy(q, z []float64) float64 {
	var f float64
	for e, b := range m.bias() {
		if q[e] > 0 {
			f += q[e] * (math.Log(q[e]) - (z[e]+b)/2)
		}
	}
	return f
}

// resolve checks the settings and fills in the defaults.
func (s InferSettings) resolve(m *Model, count int) (InferSettings, error) {
	switch {
	case s.Solver < Spectral || s.Solver > Sequential:
		return s, fmt.Errorf("dbm: Solver is %d; use Spectral, Anderson, Proximal, Damped or Sequential", s.Solver)
	case !(s.Step >= 0 && s.Step <= 1):
		return s, fmt.Errorf("dbm: Step is %g; it must be between 0 and 1", s.Step)
	case s.Step != 0 && (s.Solver == Spectral || s.Solver == Sequential):
		return s, fmt.Errorf("dbm: Step is %g, but only Anderson, Proximal and Damped take one; leave it 0", s.Step)
	case !(s.Tolerance >= 0 && s.Tolerance < 1):
		return s, fmt.Errorf("dbm: Tolerance is %g; it must be at least 0 and below 1", s.Tolerance)
	case s.MaxIterations < 0 || s.Workers < 0:
		return s, fmt.Errorf("dbm: MaxIterations is %d and Workers is %d; neither may be negative", s.MaxIterations, s.Workers)
	}
	if s.Start != nil {
		if r, c := s.Start.Dims(); r != count || c != m.layout.entries {
			return s, fmt.Errorf("dbm: Start is %d×%d; it must be %d×%d, like the marginals", r, c, count, m.layout.entries)
		}
	}
	orDefault(&s.Tolerance, singleTolerance)
	orDefault(&s.MaxIterations, 1000)
	switch {
	case s.Step != 0:
	case s.Solver == Damped:
		s.Step = 2 / (1 + m.lipschitz())
	case s.Solver == Anderson || s.Solver == Proximal:
		s.Step = min(1, 2/(m.layout.Margin+m.lipschitz()))
	}
	return s, nil
}

// solvedRow is the solution of one query. Its slices are reused.
type solvedRow struct {
	observed []int
	q, z     []float64
}

// infer solves every row and hands it to use, on several goroutines.
func (m *Model) infer(ctx context.Context, e *evidence, s InferSettings, c *Convergence, use func(row int, r solvedRow)) error {
	s, err := s.resolve(m, e.count)
	if err != nil {
		return err
	}
	c.Residuals, c.Iterations = make([]float64, e.count), make([]int, e.count)
	if s.Solver == Spectral && s.Tolerance >= singleTolerance {
		err = inferRows(ctx, newOperator[float32](m, isa.Best()), e, s, c, use)
	} else {
		err = inferRows(ctx, newOperator[float64](m, isa.Best()), e, s, c, use)
	}
	if err != nil {
		return err
	}
	return c.conclude(s.Tolerance, "raise MaxIterations or Tolerance, or lower Step")
}

// conclude sums up the rows' residuals, and reports the first that is too large.
func (c *Convergence) conclude(tolerance float64, remedy string) error {
	c.Residual = slices.Max(c.Residuals)
	if c.Converged = c.Residual <= tolerance; c.Converged {
		return nil
	}
	row := slices.IndexFunc(c.Residuals, func(r float64) bool { return !(r <= tolerance) })
	return fmt.Errorf("dbm: %w: row %d has residual %.3g after %d iterations, against a tolerance of %g; %s",
		ErrNotConverged, row, c.Residuals[row], c.Iterations[row], tolerance, remedy)
}

func inferRows[T simd.Float](ctx context.Context, o *operator[T], e *evidence, s InferSettings, c *Convergence, use func(int, solvedRow)) error {
	workers := make([]*inferWorker[T], min(parallel.Workers(s.Workers), e.count))
	// The observer is called between rounds, on the caller's goroutine.
	round := 16 * len(workers) * simd.Lanes
	for done := 0; done < e.count; {
		end := min(done+round, e.count)
		err := parallel.For(len(workers), (end-done+simd.Lanes-1)/simd.Lanes, func(worker, i int) error {
			if workers[worker] == nil {
				workers[worker] = newInferWorker(o, e, s)
			}
			first := done + i*simd.Lanes
			return workers[worker].run(ctx, first, min(simd.Lanes, end-first), c, use)
		})
		if err != nil {
			return err
		}
		if done = end; s.Observer != nil {
			s.Observer(ebm.Progress{Done: done, Total: e.count})
		}
	}
	return nil
}

// inferWorker carries rows from the caller's matrices through a solver and back.
type inferWorker[T simd.Float] struct {
	solver   *solver[T]
	reader   *rowReader
	settings InferSettings
	queries  [simd.Lanes]query
	q, z     []float64
}

func newInferWorker[T simd.Float](o *operator[T], e *evidence, s InferSettings) *inferWorker[T] {
	w := &inferWorker[T]{solver: newSolver(o), reader: e.reader(), settings: s,
		q: make([]float64, o.entries), z: make([]float64, o.entries)}
	for lane := range w.queries {
		w.queries[lane].observed = make([]int, len(o.variables))
		if s.Start != nil {
			w.queries[lane].start = make([]float64, o.entries)
		}
	}
	return w
}

func (w *inferWorker[T]) run(ctx context.Context, first, count int, c *Convergence, use func(int, solvedRow)) error {
	queries, s := w.queries[:count], w.solver
	for lane, row := range queries {
		if err := w.reader.read(row.observed, first+lane); err != nil {
			return err
		}
		if row.start != nil {
			if err := readStart(row.start, w.settings.Start, first+lane); err != nil {
				return err
			}
		}
	}
	if err := s.solve(ctx, queries, w.settings); err != nil {
		return err
	}
	for lane, row := range queries {
		c.Residuals[first+lane], c.Iterations[first+lane] = float64(s.residual[lane]), s.iterations[lane]
		s.now.q.laneTo(w.q, lane)
		for e, b := range s.model.params.Bias {
			w.z[e] = float64(s.forward.field[e][lane]) + b
		}
		use(first+lane, solvedRow{observed: row.observed, q: w.q, z: w.z})
	}
	return nil
}
