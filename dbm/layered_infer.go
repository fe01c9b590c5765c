package dbm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Infer solves mean field for each row of data. It takes the data and the mask,
// and reports a missed tolerance, as [Model.Infer] does.
//
// An iteration updates one layer after another, from the first hidden layer to
// the top and then the visible one, and never raises the free energy. This is
// the only solver, so s.Solver must be left alone or be Sequential. Tolerances
// below 10⁻⁴ are met in double precision, which is many times slower.
//
// Marginals, Logits and s.Start have one column for each unit, laid out like
// LayeredParameters.Bias: its probability of being 1, or its input. The fixed
// point that is found can depend on s.Start. The default is the model's own
// start; where the label and some visible units are both unknown, the other
// layers first settle for a few sweeps, lest the label commit too early.
func (m *Layered) Infer(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*MeanField, error) {
	e, err := newEvidence(m.variables(), data, missing)
	if err != nil {
		return nil, err
	}
	result := &MeanField{
		Marginals:    mat.NewDense(e.count, m.units(), nil),
		Logits:       mat.NewDense(e.count, m.units(), nil),
		FreeEnergies: make([]float64, e.count),
	}
	err = m.infer(ctx, e, s, &result.Convergence, func(row int, solved layeredSolved, r int) {
		solved.means(result.Marginals.RawRowView(row), r)
		solved.fields(result.Logits.RawRowView(row), r)
		result.FreeEnergies[row] = solved.freeEnergy(r)
	})
	return ifSolved(result, err)
}

// Complete fills in the values that missing marks. It takes its arguments, and
// reports a missed tolerance, as [Layered.Infer] does.
func (m *Layered) Complete(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Completion, error) {
	e, err := newEvidence(m.variables(), data, missing)
	if err != nil {
		return nil, err
	}
	result := &Completion{Filled: mat.NewDense(e.count, len(e.variable), nil), Mean: mat.NewDense(e.count, len(e.variable), nil)}
	err = m.infer(ctx, e, s, &result.Convergence, func(row int, solved layeredSolved, r int) {
		values, mean, q := result.Filled.RawRowView(row), result.Mean.RawRowView(row), make([]float64, m.units())
		solved.means(q, r)
		for i := range mean {
			if i == m.binary() {
				values[i], mean[i] = float64(floats.MaxIdx(q[i:])), floats.Dot(q[i:], m.classes)
			} else {
				values[i], mean[i] = float64(indicator(q[i] > 0.5)), q[i]
			}
		}
	})
	return ifSolved(result, err)
}

// Classify predicts the label of each row from the values that missing leaves.
// It takes its arguments, and reports a missed tolerance, as [Layered.Infer] does.
func (m *Layered) Classify(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Classification, error) {
	if !m.label {
		return nil, fmt.Errorf("dbm: classifying needs a model whose top layer is a label: %w", errors.ErrUnsupported)
	}
	e, err := newEvidence(m.variables(), data, missing)
	if err != nil {
		return nil, err
	}
	result := &Classification{Labels: make([]int, e.count), Probabilities: mat.NewDense(e.count, len(m.classes), nil)}
	err = m.infer(ctx, e, s, &result.Convergence, func(row int, solved layeredSolved, r int) {
		q := make([]float64, m.units())
		solved.means(q, r)
		result.Labels[row] = floats.MaxIdx(q[m.binary():])
		result.Probabilities.SetRow(row, q[m.binary():])
	})
	return ifSolved(result, err)
}

// layeredSolved reads row r of a solver of either precision.
type layeredSolved interface {
	means(dst []float64, r int)
	fields(dst []float64, r int)
	freeEnergy(r int) float64
}

func (s *layeredSolver[T]) means(dst []float64, r int) {
	for l := range s.sizes {
		for i, v := range s.row(l, r) {
			dst[s.first[l]+i] = float64(v)
		}
	}
}

func (s *layeredSolver[T]) fields(dst []float64, r int) {
	for l := range s.sizes {
		for i, v := range s.field(s.scratch, l, r) {
			dst[s.first[l]+i] = float64(v)
		}
	}
}

// layeredQuery is one call of infer.
type layeredQuery struct {
	*evidence
	InferSettings
	start  []float64 // unless Start is set
	result *Convergence
	use    func(row int, solved layeredSolved, r int)
}

// infer solves every row and hands it to use, on several goroutines.
func (m *Layered) infer(ctx context.Context, e *evidence, s InferSettings, c *Convergence, use func(int, layeredSolved, int)) error {
	if err := m.checkSettings(s, e.count); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	s.Tolerance, s.MaxIterations = cmp.Or(s.Tolerance, singleTolerance), cmp.Or(s.MaxIterations, 1000)
	c.Residuals, c.Iterations = make([]float64, e.count), make([]int, e.count)
	q := layeredQuery{e, s, m.start, c, use}
	var err error
	if s.Tolerance >= singleTolerance {
		err = layeredInferRows(ctx, m.net32(), q)
	} else {
		err = layeredInferRows(ctx, m.net64(), q)
	}
	if err != nil {
		return err
	}
	return c.conclude(s.Tolerance, "raise MaxIterations or Tolerance")
}

func (m *Layered) checkSettings(s InferSettings, count int) error {
	if s.Solver != 0 && s.Solver != Sequential || s.Step != 0 {
		return fmt.Errorf("the settings have Solver %d and Step %g, but a layered model is always solved a layer at a time; leave both 0",
			s.Solver, s.Step)
	}
	if !(s.Tolerance >= 0 && s.Tolerance < 1) {
		return fmt.Errorf("the setting Tolerance is %g; it must be at least 0 and below 1", s.Tolerance)
	}
	if s.Start != nil {
		if r, c := s.Start.Dims(); r != count || c != m.units() {
			return fmt.Errorf("the setting Start is %d×%d; it must be %d×%d, like the marginals", r, c, count, m.units())
		}
	}
	return cmp.Or(valid.NotNegative("MaxIterations", s.MaxIterations), valid.NotNegative("Workers", s.Workers))
}

func layeredInferRows[T layeredFloat](ctx context.Context, net *layeredNet[T], q layeredQuery) error {
	blockRows := layeredBlockRows(q.count, q.Workers)
	solvers := make([]*layeredSolver[T], min(parallel.Workers(q.Workers), q.count))
	// The observer is called between rounds, on the caller's goroutine.
	round := 4 * len(solvers) * blockRows
	for done := 0; done < q.count; {
		end := min(done+round, q.count)
		err := parallel.For(len(solvers), (end-done+blockRows-1)/blockRows, func(worker, block int) error {
			if solvers[worker] == nil {
				solvers[worker] = newLayeredSolver(net, blockRows)
			}
			from := done + block*blockRows
			return solvers[worker].answer(ctx, q, from, min(from+blockRows, end))
		})
		if err != nil {
			return err
		}
		if done = end; q.Observer != nil {
			q.Observer(ebm.Progress{Done: done, Total: q.count})
		}
	}
	return nil
}

// answer solves the rows [from, to) of a query.
func (s *layeredSolver[T]) answer(ctx context.Context, q layeredQuery, from, to int) error {
	reader, start := q.reader(), slices.Clone(q.start)
	s.rows = 0
	for row := from; row < to; row++ {
		if err := reader.read(s.known, row); err != nil {
			return err
		}
		if q.Start != nil {
			rows.Copy(start, q.Start, row)
			if i := slices.IndexFunc(start, layeredNotMean); i >= 0 {
				return fmt.Errorf("dbm: Start: %w", &ebm.DataError{Row: row, Column: i, Value: start[i], Remedy: "starting means lie in [0, 1]"})
			}
		}
		s.add(row, start)
	}
	if q.Start == nil {
		s.settle()
	}
	return s.solve(ctx, q.Tolerance, q.MaxIterations, func(r int) {
		slot := &s.slots[r]
		q.result.Residuals[slot.id], q.result.Iterations[slot.id] = slot.residual, slot.iterations
		q.use(slot.id, s, r)
	})
}
