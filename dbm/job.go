package dbm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/layered"
	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/progress"
)

// The default limits on a row's iterations, at its first and second attempt.
const firstIterations, secondIterations = 1000, 10_000

// job is one call of Infer, Complete or Classify: it solves the rows and checks them.
type job struct {
	driver
	*Convergence
	evidence *meanfield.Evidence
	settings InferSettings
}

// consumer reads the solution of a row, while a slot of its solver still holds it.
type consumer func(row int, solver meanfield.Solver, slot int)

func (d driver) newJob(e *meanfield.Evidence, s InferSettings, c *Convergence) (*job, error) {
	n := len(e.Rows)
	if err := d.check(s, n); err != nil {
		return nil, wrap(err)
	}
	*c = Convergence{Converged: true, Residuals: make([]float64, n), Iterations: make([]int, n), StdErrs: make([]float64, n)}
	return &job{d, c, e, s}, nil
}

func (s InferSettings) asksForMeanField() bool {
	return s.Solver != 0 || s.Step != 0 || s.Tolerance != 0 || s.MaxIterations != 0 || s.Start != nil
}

// samples reports whether the probabilities are the model's own, and not mean field's.
func (j *job) samples() bool { return j.sampler != nil && !j.settings.asksForMeanField() }

// pass is a run of one kind of solver over some rows.
type pass struct {
	rows      []int
	newSolver func() meanfield.Solver
	// A solver takes blockRows rows at once, and the observer is called after each
	// worker has had about roundRows.
	blockRows, roundRows int
	observer             func(ebm.Progress)
}

// run hands the solution of every row of a pass to done, on several goroutines.
func (j *job) run(ctx context.Context, p pass, done func(row int, solver meanfield.Solver, r meanfield.Result)) error {
	s, n := j.settings, len(p.rows)
	read := func(r *meanfield.Reader, from, to int) ([]meanfield.Query, error) {
		queries, err := r.Read(j.evidence.Data, p.rows[from:to])
		if s.Start != nil {
			for i := range queries {
				queries[i].Start = mat.Row(queries[i].Start, p.rows[from+i], s.Start)
			}
		}
		return queries, wrap(err)
	}
	record := func(i int, solver meanfield.Solver, r meanfield.Result) { done(p.rows[i], solver, r) }
	workers := meanfield.NewWorkers(s.Workers, j.evidence, p.newSolver)
	// The observer is called between rounds, on the caller's goroutine.
	round := min(parallel.Workers(s.Workers), n) * p.roundRows
	for from := 0; from < n; from += round {
		to := min(from+round, n)
		if err := workers.Solve(ctx, from, to, p.blockRows, read, record); err != nil {
			return err
		}
		progress.Report(p.observer, to, n)
	}
	return nil
}

// solveMeanField solves every row, and again with more effort those that miss the
// tolerance, unless the user set the budget.
func (j *job) solveMeanField(ctx context.Context, done consumer) error {
	s := j.settings
	limits := meanfield.Limits{Tolerance: cmp.Or(s.Tolerance, meanfield.SingleTolerance), MaxIterations: cmp.Or(s.MaxIterations, firstIterations)}
	missed, err := j.attempt(ctx, j.evidence.Rows, limits, s.Observer, done)
	if len(missed) > 0 && s.MaxIterations == 0 {
		limits.MaxIterations, limits.Double = secondIterations, true
		missed, err = j.attempt(ctx, missed, limits, nil, done)
	}
	if err != nil {
		return err
	}
	if j.Residual = slices.Max(j.Residuals); len(missed) > 0 {
		err = j.reportMissed(missed, limits.Tolerance)
	}
	if j.sampler != nil && !j.samples() {
		j.Warnings = append(j.Warnings, "these probabilities are mean field's, which are unchecked and often too confident; "+
			"for the model's own, leave Solver, Tolerance, MaxIterations and Start unset")
	}
	return err
}

// attempt solves mean field on some rows, and returns those that missed the tolerance.
func (j *job) attempt(ctx context.Context, rows []int, limits meanfield.Limits, observer func(ebm.Progress), done consumer) ([]int, error) {
	newSolver, blockRows, err := j.solvers(j.settings, limits, len(rows))
	if err != nil {
		return nil, err
	}
	err = j.run(ctx, pass{rows, newSolver, blockRows, max(4*blockRows, 256), observer}, func(row int, solver meanfield.Solver, r meanfield.Result) {
		j.Residuals[row] = r.Residual
		j.Iterations[row] += r.Iterations
		done(row, solver, r.Slot)
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return j.Residuals[row] <= limits.Tolerance }), nil
}

func (j *job) reportMissed(rows []int, tolerance float64) error {
	cause := fmt.Sprintf("%d of %d rows missed the tolerance of %g; row %d has residual %.3g after %d iterations",
		len(rows), len(j.Residuals), tolerance, rows[0], j.Residuals[rows[0]], j.Iterations[rows[0]])
	remedy := "raise MaxIterations or Tolerance"
	if j.settings.Step != 0 {
		remedy = "leave Step 0, or " + remedy
	}
	j.Converged, j.Warnings = false, append(j.Warnings, cause+"; "+remedy)
	if j.settings.MaxIterations > 0 {
		return nil
	}
	return notConverged("the fixed point", cause, remedy)
}

func notConverged(quantity, cause, remedy string) error {
	return fmt.Errorf("dbm: %w: %w", ErrNotConverged, &ebm.UnreliableError{Quantity: quantity, Cause: cause, Remedy: remedy})
}

// sample finds a layered model's own probabilities, and checks those of the given variables.
func (j *job) sample(ctx context.Context, variables []int, done consumer) error {
	// A bad value should not wait for the slow rows before it.
	reader := j.evidence.NewReader()
	for row := range j.evidence.Rows {
		if _, err := reader.Read(j.evidence.Data, j.evidence.Rows[row:row+1]); err != nil || ctx.Err() != nil {
			return cmp.Or(wrap(err), ctx.Err())
		}
	}
	unsettled := make([]bool, len(j.StdErrs))
	err := j.run(ctx, pass{j.evidence.Rows, j.sampler(j.settings, variables), 1, 32, j.settings.Observer},
		func(row int, solver meanfield.Solver, r meanfield.Result) {
			j.StdErrs[row], unsettled[row] = r.StdErr, r.Unsettled
			done(row, solver, r.Slot)
		})
	failed := slices.DeleteFunc(slices.Clone(j.evidence.Rows), func(row int) bool { return !unsettled[row] })
	if err != nil || len(failed) == 0 {
		return err
	}
	refusal := &ebm.UnreliableError{
		Quantity: "the probabilities",
		Cause: fmt.Sprintf("the chains disagree on %d of %d rows, as they seldom pass between modes; row %d has a standard error of %.2g, where %g is allowed",
			len(failed), len(unsettled), failed[0], j.StdErrs[failed[0]], layered.MaxStdErr),
		Remedy: fmt.Sprintf("run the rows with large StdErrs again with Sweeps set to %d or more, and compare two seeds", 4*cmp.Or(j.settings.Sweeps, layered.MaxSweeps)),
	}
	j.Converged, j.Warnings = false, append(j.Warnings, refusal.Cause+"; "+refusal.Remedy)
	if j.settings.Sweeps > 0 {
		return nil
	}
	return wrap(refusal)
}
