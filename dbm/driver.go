package dbm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/progress"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// driver is Infer, Complete and Classify for either model. Its fields are all
// that differs between the two.
type driver struct {
	variables *meanfield.Variables
	marginals int // the number of columns of MeanField.Marginals
	// solvers checks s.Solver and s.Step. It returns the maker of solvers for so
	// many rows, and how many rows each takes at once.
	solvers  func(s InferSettings, limits meanfield.Limits, rows int) (newSolver func() meanfield.Solver, blockRows int, err error)
	maxStart float64 // the largest value allowed in InferSettings.Start

	startRemedy, labelRemedy, toleranceRemedy string
}

func (d driver) infer(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*MeanField, error) {
	e, err := meanfield.NewEvidence(d.variables, data, missing)
	if err != nil {
		return nil, wrap(err)
	}
	n := len(e.Rows)
	result := &MeanField{Marginals: mat.NewDense(n, d.marginals, nil), Logits: mat.NewDense(n, d.marginals, nil), FreeEnergies: make([]float64, n)}
	err = d.solve(ctx, e, s, &result.Convergence, func(row int, solver meanfield.Solver, slot int) {
		result.FreeEnergies[row] = solver.Describe(result.Marginals.RawRowView(row), result.Logits.RawRowView(row), slot)
	})
	return ifSolved(result, err)
}

func (d driver) complete(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Completion, error) {
	e, err := meanfield.NewEvidence(d.variables, data, missing)
	if err != nil {
		return nil, wrap(err)
	}
	result := &Completion{Filled: mat.NewDense(len(e.Rows), len(e.Columns), nil), Mean: mat.NewDense(len(e.Rows), len(e.Columns), nil)}
	err = d.solve(ctx, e, s, &result.Convergence, func(row int, solver meanfield.Solver, slot int) {
		values, mean, scratch := result.Filled.RawRowView(row), result.Mean.RawRowView(row), make([]float64, len(e.Categories))
		for column, i := range e.Columns {
			p := scratch[:e.States[i]]
			solver.Predict(p, slot, i)
			values[column], mean[column] = float64(floats.MaxIdx(p)), floats.Dot(p, e.Values(i))
		}
	})
	return ifSolved(result, err)
}

func (d driver) classify(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Classification, error) {
	if d.variables.Label == meanfield.None {
		return nil, fmt.Errorf("dbm: classifying needs %s: %w", d.labelRemedy, errors.ErrUnsupported)
	}
	e, err := meanfield.NewEvidence(d.variables, data, missing)
	if err != nil {
		return nil, wrap(err)
	}
	result := &Classification{Labels: make([]int, len(e.Rows)), Probabilities: mat.NewDense(len(e.Rows), e.States[e.Label], nil)}
	err = d.solve(ctx, e, s, &result.Convergence, func(row int, solver meanfield.Solver, slot int) {
		p := result.Probabilities.RawRowView(row)
		solver.Predict(p, slot, e.Label)
		result.Labels[row] = floats.MaxIdx(p)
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

// consumer reads the solution of a row, while a slot of its solver still holds it.
type consumer func(row int, solver meanfield.Solver, slot int)

// solve hands the solution of every row to done, on several goroutines.
func (d driver) solve(ctx context.Context, e *meanfield.Evidence, s InferSettings, c *Convergence, done consumer) error {
	n := len(e.Rows)
	if err := d.check(s, n); err != nil {
		return wrap(err)
	}
	limits := meanfield.Limits{Tolerance: cmp.Or(s.Tolerance, meanfield.SingleTolerance), MaxIterations: cmp.Or(s.MaxIterations, 1000)}
	newSolver, blockRows, err := d.solvers(s, limits, n)
	if err != nil {
		return err
	}
	c.Residuals, c.Iterations = make([]float64, n), make([]int, n)
	read := func(r *meanfield.Reader, from, to int) ([]meanfield.Query, error) {
		queries, err := r.Read(e.Data, e.Rows[from:to])
		if s.Start != nil {
			for j := range queries {
				queries[j].Start = mat.Row(queries[j].Start, from+j, s.Start)
			}
		}
		return queries, wrap(err)
	}
	record := func(row int, solver meanfield.Solver, r meanfield.Result) {
		c.Residuals[row], c.Iterations[row] = r.Residual, r.Iterations
		done(row, solver, r.Slot)
	}
	workers := meanfield.NewWorkers(s.Workers, e, newSolver)
	// The observer is called between rounds, on the caller's goroutine.
	round := min(parallel.Workers(s.Workers), n) * max(4*blockRows, 256)
	for from := 0; from < n; from += round {
		to := min(from+round, n)
		if err := workers.Solve(ctx, from, to, blockRows, read, record); err != nil {
			return err
		}
		progress.Report(s.Observer, to, n)
	}
	return c.conclude(limits.Tolerance, d.toleranceRemedy)
}

// check covers the settings that mean the same in both models.
func (d driver) check(s InferSettings, n int) error {
	if !(s.Tolerance >= 0 && s.Tolerance < 1) {
		return fmt.Errorf("the setting Tolerance is %g; it must be at least 0 and below 1", s.Tolerance)
	}
	if s.Start != nil {
		if r, c := s.Start.Dims(); r != n || c != d.marginals {
			return fmt.Errorf("the setting Start is %d×%d; it must be %d×%d, like the marginals", r, c, n, d.marginals)
		}
		start := make([]float64, d.marginals)
		for row := range n {
			rows.Copy(start, s.Start, row)
			if i := slices.IndexFunc(start, func(q float64) bool { return !(q >= 0 && q <= d.maxStart) }); i >= 0 {
				return fmt.Errorf("the setting Start: %w", &ebm.DataError{Row: row, Column: i, Value: start[i], Remedy: d.startRemedy})
			}
		}
	}
	return valid.NotNegativeFields(s)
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
