package main

import (
	"fmt"
	"image/color"
	"math/rand/v2"
	"path/filepath"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/rbm"
)

type result struct {
	name       string
	curve      []rbm.LikelihoodPoint
	chains     *mat.Dense
	trajectory *rbm.Trajectory
	samples    *rbm.TrajectorySamples
	likelihood ebm.Estimate
}

// report prints a result, and returns its part of the summary.
func (r *result) report(groups centers, dataWeights []float64) map[string]any {
	variation := func(weights []float64) float64 { return floats.Distance(weights, dataWeights, 1) / 2 }
	fresh, chains := groups.weights(r.samples.Visible), groups.weights(r.chains)
	fmt.Printf("%s   fresh samples   %.3f   total variation %.3f\n", r.name, fresh, variation(fresh))
	fmt.Printf("      training chains %.3f   total variation %.3f\n", chains, variation(chains))
	fmt.Printf("      log-likelihood %v, from %d rungs and %d round trips\n", r.likelihood, r.trajectory.Rungs(), r.samples.Stats.RoundTrips)
	for _, warning := range r.samples.Warnings {
		fmt.Println("      warning:", warning)
	}
	return map[string]any{
		"weights": fresh, "total_variation": variation(fresh), "chains_total_variation": variation(chains),
		"log_likelihood": ebm.JSONFloat(r.likelihood.Value), "log_likelihood_error": ebm.JSONFloat(r.likelihood.StdErr),
		"trajectory_ais_log_likelihood": ebm.JSONFloat(r.curve[len(r.curve)-1].LogLikelihood[0]),
		"rung_updates":                  r.trajectory.Updates(), "swap_rates": r.swapRates(),
		"round_trips": r.samples.Stats.RoundTrips, "warnings": append([]string{}, r.samples.Warnings...),
	}
}

func (r *result) swapRates() []float64 {
	rates := []float64{}
	for _, rejection := range r.samples.Stats.Rejection {
		rates = append(rates, 1-rejection)
	}
	return rates
}

func plotSamples(data mat.Matrix, results []*result) {
	plane, page := principalPlane(data), figure.Page{Title: "Fresh samples over the data"}
	background := plane.points("data", data)
	background.Color = color.Gray{0x99}
	for _, r := range results {
		page.Add(figure.Lines(figure.Settings{
			Title: "trained by " + r.name, X: figure.Axis{Label: "first principal component"}, Y: figure.Axis{Label: "second principal component"},
		}, background, plane.points("samples", r.samples.Visible)))
	}
	check(page.Save(filepath.Join(*out, "samples.png")))
}

func plotTraining(results []*result) {
	var likelihoods, ladders []figure.Series
	for _, r := range results {
		curve := figure.Series{Label: r.name}
		for _, p := range r.curve {
			curve.X, curve.Y = append(curve.X, float64(p.Update)), append(curve.Y, p.LogLikelihood[0])
			curve.StdErr = append(curve.StdErr, p.LogZ.StdErr)
		}
		rates := figure.Series{Label: r.name, Y: r.swapRates(), Style: figure.LinePoints}
		for _, update := range r.trajectory.Updates()[1:] {
			rates.X = append(rates.X, float64(update))
		}
		likelihoods, ladders = append(likelihoods, curve), append(ladders, rates)
	}
	var page figure.Page
	page.Add(figure.Lines(figure.Settings{
		Title: "trajectory AIS", X: figure.Axis{Label: "update"}, Y: figure.Axis{Label: "log-likelihood"},
	}, likelihoods...))
	page.Add(figure.Lines(figure.Settings{
		Title: "the ladder", X: figure.Axis{Label: "update of the rung"}, Y: figure.Axis{Label: "swap rate with the rung before", Max: 1},
	}, ladders...))
	check(page.Save(filepath.Join(*out, "training.png")))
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

func (p plane) points(label string, samples mat.Matrix) figure.Series {
	s := figure.Series{Label: label, Style: figure.Points}
	n, columns := samples.Dims()
	x := mat.NewVecDense(columns, nil)
	for row := range n {
		floats.Sub(mat.Row(x.RawVector().Data, row, samples), p.origin)
		s.X, s.Y = append(s.X, mat.Dot(x, p.axes[0])), append(s.Y, mat.Dot(x, p.axes[1]))
	}
	return s
}
