package main

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/internal/demo"
)

func samplesFigure(data mat.Matrix, results []*result) demo.Figure {
	plane := principalPlane(data)
	background := plane.points("data", data)
	background.Color = demo.Gray
	figure := demo.Figure{Title: "Fresh samples over the data"}
	for i, r := range results {
		samples := plane.points("samples", r.samples.Visible)
		samples.Color = demo.Color(i)
		figure.Panels = append(figure.Panels, demo.Panel{
			Title: "trained by " + r.name, Series: []demo.Series{background, samples},
			X: demo.Axis{Label: "first principal component"}, Y: demo.Axis{Label: "second principal component"},
		})
	}
	return figure
}

func trainingFigure(results []*result) demo.Figure {
	likelihood := demo.Panel{Title: "trajectory AIS", X: demo.Axis{Label: "update"}, Y: demo.Axis{Label: "log-likelihood"}}
	ladder := demo.Panel{
		Title: "the ladder", X: demo.Axis{Label: "update of the rung"}, Y: demo.Axis{Label: "swap rate with the rung before", Max: 1},
	}
	for _, r := range results {
		curve := demo.Series{Label: r.name}
		for _, p := range r.curve {
			curve.X, curve.Y = append(curve.X, float64(p.Update)), append(curve.Y, p.LogLikelihood[0])
			curve.Err = append(curve.Err, p.LogZ.StdErr)
		}
		rates := demo.Series{Label: r.name, Y: r.swapRates(), Style: demo.LinePoints}
		for _, update := range r.trajectory.Updates()[1:] {
			rates.X = append(rates.X, float64(update))
		}
		likelihood.Series, ladder.Series = append(likelihood.Series, curve), append(ladder.Series, rates)
	}
	return demo.Figure{Panels: []demo.Panel{likelihood, ladder}}
}

// plane has an origin and two orthonormal axes.
type plane struct {
	origin []float64
	axes   [2]*mat.VecDense
}

// principalPlane uses power iteration, as a full SVD of wide data takes long.
func principalPlane(data mat.Matrix) plane {
	const iterations = 50
	x := mat.DenseCopyOf(data)
	n, columns := x.Dims()
	p := plane{origin: make([]float64, columns)}
	for i := range p.origin {
		p.origin[i] = stat.Mean(mat.Col(nil, i, x), nil)
	}
	for row := range n {
		floats.Sub(x.RawRowView(row), p.origin)
	}
	rng := rand.New(rand.NewPCG(0, 0))
	for k := range p.axes {
		axis, scores := mat.NewVecDense(columns, nil), mat.NewVecDense(n, nil)
		for i := range columns {
			axis.SetVec(i, rng.NormFloat64())
		}
		for range iterations {
			scores.MulVec(x, axis)
			axis.MulVec(x.T(), scores)
			for _, earlier := range p.axes[:k] {
				axis.AddScaledVec(axis, -mat.Dot(axis, earlier), earlier)
			}
			axis.ScaleVec(1/axis.Norm(2), axis)
		}
		p.axes[k] = axis
	}
	return p
}

func (p plane) points(label string, samples mat.Matrix) demo.Series {
	s := demo.Series{Label: label, Style: demo.Points}
	n, columns := samples.Dims()
	x := mat.NewVecDense(columns, nil)
	for row := range n {
		floats.Sub(mat.Row(x.RawVector().Data, row, samples), p.origin)
		s.X, s.Y = append(s.X, mat.Dot(x, p.axes[0])), append(s.Y, mat.Dot(x, p.axes[1]))
	}
	return s
}
