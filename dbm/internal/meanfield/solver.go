package meanfield

import (
	"context"

	"github.com/boltzmann/boltzmann/internal/parallel"
)

// SingleTolerance is the tightest tolerance that single precision serves.
const SingleTolerance = 1e-4

// Limits end the iteration on a row.
type Limits struct {
	Tolerance     float64
	MaxIterations int
	// Double asks for double precision at any tolerance.
	Double bool
}

// Single reports whether single precision is enough.
func (l Limits) Single() bool { return !l.Double && l.Tolerance >= SingleTolerance }

// Query is one row of mean field.
type Query struct {
	Observed []int // a category or None, for each variable
	// Levels holds the value of each grey variable that is known. Observed has 0 there.
	Levels []float64
	Start  []float64 // marginals to start from, or nil for the model's own
}

// Result says how a query ended.
type Result struct {
	// Query is its index in the block, and Slot the place in the solver that holds its solution.
	Query, Slot int
	Residual    float64
	Iterations  int
	// StdErr is the largest standard error of a solution that was sampled, and
	// Unsettled reports that its chains disagree.
	StdErr    float64
	Unsettled bool
}

// Solver solves a block of queries on one goroutine. The solution of one does
// not depend on the others, even in rounding.
type Solver interface {
	// Solve calls done once for each query, in any order. A slot can be read only
	// during that call.
	Solve(ctx context.Context, queries []Query, done func(Result)) error
	// Describe stores a solution's marginals and logits, and returns its free energy.
	Describe(marginals, logits []float64, slot int) float64
	// Predict stores in p the distribution predicted for variable i, which is
	// certain if that was observed.
	Predict(p []float64, slot, i int)
}

// Pool shares blocks of work between goroutines, each with a workspace that it
// makes on first use and keeps.
type Pool[W any] struct {
	Workers    int
	New        func() *W
	workspaces []*W
}

// Run calls body on consecutive ranges, at most size long, that cover [from, to).
// It returns the error of the first range that failed.
func (p *Pool[W]) Run(from, to, size int, body func(w *W, from, to int) error) error {
	blocks := (to - from + size - 1) / size
	for len(p.workspaces) < min(blocks, parallel.Workers(p.Workers)) {
		p.workspaces = append(p.workspaces, nil)
	}
	return parallel.For(len(p.workspaces), blocks, func(worker, block int) error {
		if p.workspaces[worker] == nil {
			p.workspaces[worker] = p.New()
		}
		first := from + block*size
		return body(p.workspaces[worker], first, min(first+size, to))
	})
}

// Source returns the queries [from, to), in the memory of r.
type Source func(r *Reader, from, to int) ([]Query, error)

// Workers read and solve queries in parallel.
type Workers[S Solver] struct{ pool Pool[worker[S]] }

type worker[S Solver] struct {
	reader *Reader
	solver S
}

// NewWorkers returns up to n workers for the evidence; 0 means GOMAXPROCS.
func NewWorkers[S Solver](n int, e *Evidence, newSolver func() S) *Workers[S] {
	return &Workers[S]{Pool[worker[S]]{Workers: n, New: func() *worker[S] { return &worker[S]{e.NewReader(), newSolver()} }}}
}

// Solve solves the queries [from, to) in blocks of the given size. It calls done
// for each, on several goroutines, with its number and the solver that holds it.
func (w *Workers[S]) Solve(ctx context.Context, from, to, size int, read Source, done func(i int, s S, r Result)) error {
	return w.pool.Run(from, to, size, func(w *worker[S], from, to int) error {
		queries, err := read(w.reader, from, to)
		if err != nil {
			return err
		}
		return w.solver.Solve(ctx, queries, func(r Result) { done(from+r.Query, w.solver, r) })
	})
}
