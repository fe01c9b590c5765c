package dbm

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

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

// Complete fills in the values that missing marks. It takes its arguments, and
// reports a missed tolerance, as [Model.Infer] does.
func (m *Model) Complete(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Completion, error) {
	e, err := newEvidence(m.layout, data, missing)
	if err != nil {
		return nil, err
	}
	result := &Completion{Filled: mat.NewDense(e.count, len(e.variable), nil), Mean: mat.NewDense(e.count, len(e.variable), nil)}
	err = m.infer(ctx, e, s, &result.Convergence, func(row int, r solvedRow) {
		values, mean := result.Filled.RawRowView(row), result.Mean.RawRowView(row)
		for column, i := range e.variable {
			p := m.predict(r, i)
			values[column], mean[column] = float64(floats.MaxIdx(p)), floats.Dot(p, m.Values(i))
		}
	})
	return ifSolved(result, err)
}

// Classify predicts the label of each row from the values that missing leaves.
// It takes its arguments, and reports a missed tolerance, as [Model.Infer] does.
func (m *Model) Classify(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Classification, error) {
	label := m.layout.label
	if label == none {
		return nil, fmt.Errorf("dbm: classifying needs a tier whose role is Label: %w", errors.ErrUnsupported)
	}
	e, err := newEvidence(m.layout, data, missing)
	if err != nil {
		return nil, err
	}
	result := &Classification{Labels: make([]int, e.count), Probabilities: mat.NewDense(e.count, len(m.Values(label)), nil)}
	err = m.infer(ctx, e, s, &result.Convergence, func(row int, r solvedRow) {
		p := m.predict(r, label)
		result.Labels[row] = floats.MaxIdx(p)
		result.Probabilities.SetRow(row, p)
	})
	return ifSolved(result, err)
}

// predict returns softmax(τ²z) for variable i, in place of its logits, or the
// certainty of what was observed.
func (m *Model) predict(r solvedRow, i int) []float64 {
	p := m.layout.variables[i].of(r.z)
	if k := r.observed[i]; k != none {
		clear(p)
		p[k] = 1
		return p
	}
	floats.Scale(m.params.Tau[i]*m.params.Tau[i], p)
	softmaxInPlace(p)
	return p
}
