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
		"log_likelihood": r.likelihood.Value, "log_likelihood_error": r.likelihood.StdErr,
		"trajectory_ais_log_likelihood": r.curve[len(r.curve)-1].LogLikelihood[0],
		"rung_updates":                  r.trajectory.Updates(), "swap_rates": r.swapRates(),
		"round_trips": r.samples.Stats.RoundTrips, "warnings": r.samples.Warnings,
	}
}

func (r *result) swapRates() (rates []float64) {
	for _, rejection := range r.samples.Stats.Rejection {
		rates = append(rates, 1-rejection)
	}
	return rates
}

func plotSamples(data mat.Matrix, results []*result) {
	axes, page := principalAxes(data), figure.Page{Title: "Fresh samples over the data"}
	background := project("data", data, axes)
	background.Color = color.Gray{0x99}
	for _, r := range results {
		page.Add(figure.Lines(figure.Settings{
			Title: "trained by " + r.name, X: figure.Axis{Label: "first principal component"}, Y: figure.Axis{Label: "second principal component"},
		}, background, project("samples", r.samples.Visible, axes)))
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

// principalAxes uses power iteration, as a full SVD of wide data takes long.
func principalAxes(data mat.Matrix) (axes [2]*mat.VecDense) {
	const iterations = 50
	x := mat.DenseCopyOf(data)
	_, columns := x.Dims()
	rng := rand.New(rand.NewPCG(0, 0))
	for k := range axes {
		axis, scores := mat.NewVecDense(columns, nil), new(mat.VecDense)
		for i := range columns {
			axis.SetVec(i, rng.NormFloat64())
		}
		for range iterations {
			scores.MulVec(x, axis)
			values := scores.RawVector().Data
			floats.AddConst(-stat.Mean(values, nil), values) // This centres the data.
			axis.MulVec(x.T(), scores)
			for _, earlier := range axes[:k] {
				axis.AddScaledVec(axis, -mat.Dot(axis, earlier), earlier)
			}
			axis.ScaleVec(1/axis.Norm(2), axis)
		}
		axes[k] = axis
	}
	return axes
}

func project(label string, samples mat.Matrix, axes [2]*mat.VecDense) figure.Series {
	var x, y mat.VecDense
	x.MulVec(samples, axes[0])
	y.MulVec(samples, axes[1])
	return figure.Series{Label: label, X: x.RawVector().Data, Y: y.RawVector().Data, Style: figure.Points}
}
