package rbm

import (
	"math"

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
func deviations(data mat.Matrix, mean, weights []float64) []float64 {
	n, columns := data.Dims()
	sums, x := make([]float64, columns), make([]float64, columns)
	for row := range n {
		weight := 1.0
		if weights != nil {
			weight = weights[row]
		}
		rows.Copy(x, data, row)
		for i := range x {
			sums[i] += weight * (x[i] - mean[i]) * (x[i] - mean[i])
		}
	}
	for i, sum := range sums {
		// The mean of a constant column is off by rounding.
		if sums[i] = math.Sqrt(sum / float64(n)); sums[i] <= 1e-15+1e-10*math.Abs(mean[i]) {
			sums[i] = 1
		}
	}
	return sums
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
