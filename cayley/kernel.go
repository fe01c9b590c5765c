package cayley

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Kernel is the coupling ξ(t, u) between a parent with the parameter t and a
// child with the parameter u. It must be finite on [0, 1]². It is the kernel
// of an integral equation, and no relation of [ebm.Kernel].
type Kernel func(t, u float64) float64

// Additive is the kernel t + u.
func Additive(t, u float64) float64 { return t + u }

// Scaled returns offset + scale·ξ.
func (xi Kernel) Scaled(offset, scale float64) Kernel {
	return func(t, u float64) float64 { return offset + scale*xi(t, u) }
}

// Transposed returns ξ(u, t), which swaps the parts of parent and child.
func (xi Kernel) Transposed() Kernel {
	return func(t, u float64) float64 { return xi(u, t) }
}

// Symmetrized returns (ξ(t, u) + ξ(u, t))/2.
func (xi Kernel) Symmetrized() Kernel {
	return func(t, u float64) float64 { return (xi(t, u) + xi(u, t)) / 2 }
}

// Predictor is a model F(x; t, u) of a label. It must not modify x, and
// returns NaN for an input that it cannot take.
type Predictor func(x []float64, t, u float64) float64

// Linear is the predictor t·x₁ + u·x₂. It takes exactly two inputs.
func Linear(x []float64, t, u float64) float64 {
	if len(x) != 2 {
		return math.NaN()
	}
	return t*x[0] + u*x[1]
}

// Affine is the predictor t·x₁ + u. It ignores any further inputs.
func Affine(x []float64, t, u float64) float64 {
	if len(x) == 0 {
		return math.NaN()
	}
	return t*x[0] + u
}

// Loss is the cost of a prediction when the label is y. It returns NaN for a
// label that it cannot take.
type Loss func(y, prediction float64) float64

// Squared is the loss (y − F)².
func Squared(y, prediction float64) float64 { return (y - prediction) * (y - prediction) }

// Logistic is the loss log(1 + exp(−yF)). It takes the labels −1 and +1.
func Logistic(y, prediction float64) float64 {
	if math.Abs(y) != 1 {
		return math.NaN()
	}
	return logspace.Softplus(-y * prediction)
}

// EmpiricalLoss returns the kernel L(t, u): the mean of loss(y, f(x; t, u))
// over a copy of the data, whose rows each hold the inputs x and then the
// label y.
//
// The measure favours large |ξ|, so cooling it raises L. To make it favour
// good fits, use L.Scaled(c, −1) with c at least the largest loss.
func EmpiricalLoss(data mat.Matrix, f Predictor, loss Loss) (Kernel, error) {
	if valid.IsNil(data) || f == nil || loss == nil {
		return nil, errors.New("cayley: an empirical loss needs data, a predictor and a loss, and one of them is nil")
	}
	n, columns := data.Dims()
	if n < 1 || columns < 2 {
		return nil, fmt.Errorf("cayley: the data is %d×%d; it needs at least one row, of inputs and then a label", n, columns)
	}
	samples, label := mat.DenseCopyOf(data), columns-1
	for i := range n {
		if err := checkSample(samples.RawRowView(i), i, f, loss); err != nil {
			return nil, wrap(err)
		}
	}
	return func(t, u float64) float64 {
		var sum float64
		for i := range n {
			row := samples.RawRowView(i)
			sum += loss(row[label], f(row[:label:label], t, u))
		}
		return sum / float64(n)
	}, nil
}

const finiteRemedy = "values must be finite; drop the row or fill it in"

func checkSample(row []float64, i int, f Predictor, loss Loss) error {
	if err := valid.FiniteRow(row, i, finiteRemedy); err != nil {
		return err
	}
	label := len(row) - 1
	prediction := f(row[:label:label], 0.5, 0.5)
	if math.IsNaN(prediction) {
		return fmt.Errorf("the predictor cannot take row %d, which has %d inputs before its label (Linear takes 2)", i, label)
	}
	if math.IsNaN(loss(row[label], prediction)) {
		return &ebm.DataError{Row: i, Column: label, Value: row[label],
			Remedy: "the loss cannot take this label; the logistic loss needs −1 and +1, so recode 0 as −1"}
	}
	return nil
}
