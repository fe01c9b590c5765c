package main

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/internal/demo"
)

func bifurcationFigure(task *task, d *cayley.Diagram, maxBeta float64, markers []demo.Marker) demo.Figure {
	panel := func(title string, y demo.Axis, value func(*cayley.Phase) float64) demo.Panel {
		return demo.Panel{Title: title, X: demo.Axis{Label: "β", Max: maxBeta}, Y: y, Series: branchSeries(d, value), VLines: markers}
	}
	stability := panel("Stability", demo.Axis{Label: "k |λ₂|"}, func(p *cayley.Phase) float64 { return float64(*order) * cmplx.Abs(p.Lambda2) })
	stability.HLines = []demo.Marker{{At: 1}}
	return demo.Figure{
		Title: fmt.Sprintf("Phases of the %s kernel on the Cayley tree of order %d", *kernelName, *order),
		Panels: []demo.Panel{
			panel("Bifurcation diagram", demo.Axis{Label: "magnetisation", Min: -1.35, Max: 1.35}, func(p *cayley.Phase) float64 { return p.Magnetization }),
			stability,
			panel("Response to a field", demo.Axis{Label: "|susceptibility|", Log: true, Min: 0.01, Max: 100},
				func(p *cayley.Phase) float64 { return math.Abs(p.Susceptibility) }),
			panel("Fit to the data", demo.Axis{Label: "mean loss on an edge"}, task.meanLoss),
		},
	}
}

// branchSeries cuts each branch into its stable stretches and its unstable,
// dashed ones.
func branchSeries(d *cayley.Diagram, value func(*cayley.Phase) float64) []demo.Series {
	var series []demo.Series
	for _, branch := range d.Branches {
		for i, p := range branch[1:] {
			previous := branch[i]
			next := demo.Series{Label: "ordered", Color: demo.Red, X: []float64{previous.Beta}, Y: []float64{value(previous)}}
			if p.Symmetric {
				next.Label, next.Color = "symmetric", demo.Blue
			}
			if !p.Stable() || !previous.Stable() {
				next.Label, next.Style = next.Label+", unstable", demo.Dashed
			}
			if i == 0 || series[len(series)-1].Label != next.Label {
				series = append(series, next)
			}
			s := &series[len(series)-1]
			s.X, s.Y = append(s.X, p.Beta), append(s.Y, value(p))
		}
	}
	return series
}

func plotPredictions(env demo.Env, task *task, phases []*cayley.Phase) error {
	x1, x2, y := mat.Col(nil, 0, task.data), mat.Col(nil, 1, task.data), mat.Col(nil, 2, task.data)
	// Each point of the data appears at its projection on to the diagonal.
	along := floats.AddTo(make([]float64, len(y)), x1, x2)
	floats.Scale(0.5, along)
	inputs := floats.Span(make([]float64, 20), floats.Min(along), floats.Max(along))
	rule := func(title string) demo.Panel {
		return demo.Panel{Title: title, X: demo.Axis{Label: "new input, with x₁ = x₂"}, Y: demo.Axis{Label: "prediction"},
			Series: []demo.Series{{Label: "data", X: along, Y: y, Style: demo.Points, Color: demo.Gray}}}
	}
	mean, signed := rule("Mean rule: flipped phases coincide"), rule("Signed rule")
	seen := min(*order+1, 4)
	label := demo.Panel{Title: "Label of the root", X: demo.Axis{Label: fmt.Sprintf("children labelled +1, of %d observed", seen)},
		Y: demo.Axis{Label: "P(root is +1)", Min: -0.04, Max: 1.04}}

	for i, p := range phases {
		curve := func(x, y []float64) demo.Series {
			s := demo.Series{Label: fmt.Sprintf("m = %+.3f", p.Magnetization), X: x, Y: y, Color: demo.Color(i)}
			if !p.Stable() {
				s.Label, s.Style = s.Label+", unstable", demo.Dashed
			}
			return s
		}
		var byMean, bySign []float64
		for _, x := range inputs {
			byMean = append(byMean, p.PredictMean(task.predictor, []float64{x, x}))
			bySign = append(bySign, p.PredictSigned(task.predictor, []float64{x, x}))
		}
		plus, err := rootGivenChildren(p, seen)
		if err != nil {
			return err
		}
		mean.Series = append(mean.Series, curve(inputs, byMean))
		signed.Series = append(signed.Series, curve(inputs, bySign))
		label.Series = append(label.Series, curve(nil, plus))
	}
	return env.Plot("predictions.png", demo.Figure{
		Title:  fmt.Sprintf("What each phase predicts at β = %.3g", phases[0].Beta),
		Panels: []demo.Panel{mean, signed, label},
	})
}

// rootGivenChildren returns the probability that the root is +1 when 0, 1, …, n
// of n observed children are.
func rootGivenChildren(p *cayley.Phase, n int) ([]float64, error) {
	parent := slices.Concat([]int{-1}, make([]int, n))
	probabilities := make([]float64, n+1)
	for count := range probabilities {
		observed := make([]cayley.ObservedVertex, n)
		for i := range observed {
			observed[i] = cayley.ObservedVertex{Vertex: i + 1, Phi: -1}
			if i < count {
				observed[i].Phi = 1
			}
		}
		var err error
		if probabilities[count], err = p.PredictLabel(parent, observed, 0); err != nil {
			return nil, err
		}
	}
	return probabilities, nil
}
