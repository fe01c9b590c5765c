package rbm

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/rows"
)

// frame is a change of coordinates for Gaussian visible units: a value is
// origin + unit·z. The trainer works in z, where one learning rate suits all
// columns. The nil frame changes nothing.
type frame struct {
	origin, unit []float64
}

// deviations returns the standard deviations of checked data about mean, with 1
// for a constant column.
func deviations(data mat.Matrix, mean, weights []float64) ([]float64, error) {
	n, columns := data.Dims()
	sums, x := make([]float64, columns), make([]float64, columns)
	low, high := slices.Repeat([]float64{math.Inf(1)}, columns), slices.Repeat([]float64{math.Inf(-1)}, columns)
	for row := range n {
		weight := 1.0
		if weights != nil {
			weight = weights[row]
		}
		if weight == 0 {
			continue
		}
		rows.Copy(x, data, row)
		for i, value := range x {
			sums[i] += weight * (value - mean[i]) * (value - mean[i])
			low[i], high[i] = min(low[i], value), max(high[i], value)
		}
	}
	for i, sum := range sums {
		sums[i] = math.Sqrt(sum / float64(n))
		if low[i] == high[i] {
			sums[i] = 1
		} else if sums[i] < 1e-12 {
			return nil, fmt.Errorf("column %d has the standard deviation %g, too small for the float32 kernels; change the column's unit", i, sums[i])
		}
	}
	return sums, nil
}

// data returns a view of x in the frame's coordinates.
func (f *frame) data(x mat.Matrix) mat.Matrix {
	if f == nil {
		return x
	}
	return framedData{x, f}
}

// leaveStates turns rows in the frame's coordinates into values, in place.
func (f *frame) leaveStates(z *mat.Dense) *mat.Dense {
	if f != nil {
		z.Apply(func(_, i int, v float64) float64 { return f.origin[i] + f.unit[i]*v }, z)
	}
	return z
}

// leave returns the model over values, given that over z.
func (f *frame) leave(m *Model) (*Model, error) {
	if f == nil {
		return m, nil
	}
	visible, hidden, w := m.Visible(), m.Hidden(), m.Weights()
	for i, unit := range f.unit {
		visible.Scale[i] *= unit
		visible.Bias[i] = visible.Bias[i]/unit + f.origin[i]/(visible.Scale[i]*visible.Scale[i])
		floats.Scale(1/unit, w.RawRowView(i))
		floats.AddScaled(hidden.Bias, -f.origin[i], w.RawRowView(i))
	}
	return m.derive(visible, hidden, w)
}

// enter reverses leave.
func (f *frame) enter(m *Model) (*Model, error) {
	if f == nil {
		return m, nil
	}
	inverse := &frame{make([]float64, len(f.unit)), make([]float64, len(f.unit))}
	for i, unit := range f.unit {
		inverse.origin[i], inverse.unit[i] = -f.origin[i]/unit, 1/unit
	}
	return inverse.leave(m)
}

type framedData struct {
	mat.Matrix
	frame *frame
}

func (d framedData) At(row, i int) float64 {
	return (d.Matrix.At(row, i) - d.frame.origin[i]) / d.frame.unit[i]
}

func (d framedData) T() mat.Matrix { return mat.Transpose{Matrix: d} }

func (d framedData) RowTo(dst []float64, row int) {
	rows.Copy(dst, d.Matrix, row)
	floats.Sub(dst, d.frame.origin)
	floats.Div(dst, d.frame.unit)
}
