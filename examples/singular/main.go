// Singular tempers three singular Bayesian models and a regular control, and plots
// their response functions: the order parameter m, its susceptibility χ, the heat
// capacity C in both conventions and the WAIC complexity V. It then selects the
// rank of a regression by WBIC, and estimates each rank's learning coefficient.
//
// The model families are those of Plummer, "Thermodynamic Response Functions in
// Singular Bayesian Models" (arXiv:2603.05480). The sizes, priors and order
// parameters are this library's own, so the plots are not the paper's figures.
package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/tempering"
	"github.com/boltzmann/boltzmann/tempering/bayes"
)

func main() { demo.Main("singular", run) }

func run(ctx context.Context, env demo.Env) error {
	rng := rand.New(rand.NewPCG(env.Seed, 0))
	all, err := experiments(rng)
	if err != nil {
		return err
	}
	figure := demo.Figure{Title: "Tempered posteriors. Bands are ±2 standard errors; dotted lines mark significant peaks.", Columns: 5}
	var results []result
	for _, e := range all {
		r, panels, err := temper(ctx, env, e)
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		results, figure.Panels = append(results, r), append(figure.Panels, panels...)
	}
	if err := env.Plot("response.png", figure); err != nil {
		return err
	}
	fits, err := fitRanks(ctx, env, rng)
	if err != nil {
		return err
	}
	best := slices.MinFunc(fits, func(a, b fit) int { return cmp.Compare(a.wbic.Value, b.wbic.Value) })
	printResults(results)
	printRanks(fits, best)

	var lambda, lambdaErr, rlct, wbic []float64
	for _, f := range fits {
		lambda, lambdaErr = append(lambda, f.twoTemperature.Value), append(lambdaErr, f.twoTemperature.StdErr)
		rlct, wbic = append(rlct, f.rlct), append(wbic, f.wbic.Value)
	}
	return env.Summary(map[string]any{
		"selected_rank": best.rank, "lambda": lambda, "lambda_se": lambdaErr, "rlct": rlct, "wbic": wbic, "models": results,
	})
}

// result is what one experiment found. A peak is a β, or NaN if none is significant.
type result struct {
	Name          string   `json:"name"`
	FreeEnergy    float64  `json:"free_energy"`
	FreeEnergyErr float64  `json:"free_energy_se"`
	ChiPeak       float64  `json:"chi_peak"`
	CPeak         float64  `json:"c_peak"`
	Beta2CPeak    float64  `json:"beta2_c_peak"`
	Warnings      []string `json:"warnings"`
}

// temper takes a model from its prior to its posterior, and draws a row of the figure.
func temper(ctx context.Context, env demo.Env, e experiment) (result, []demo.Panel, error) {
	curves, err := tempering.Response(ctx, e.model, []tempering.Observable{e.order}, tempering.ResponseSettings{
		Kernel: e.kernel, Chains: 2, Scans: demo.Size(env, 2000, 100), Warmup: demo.Size(env, 500, 100),
		KeepStates: true, Seed: env.Seed, Observer: demo.Bar(e.name),
	})
	if err != nil {
		return result{}, nil, err
	}
	betas := floats.LogSpan(make([]float64, 33), 1e-4, 1)
	complexity, err := bayes.Complexity(ctx, e.model, curves, betas)
	if err != nil {
		return result{}, nil, err
	}
	var points []tempering.Point
	for _, beta := range betas {
		points = append(points, curves.MBAR.At(beta))
	}

	var panels []demo.Panel
	plot := func(label string, log bool, values []ebm.Estimate, peak float64) {
		var series demo.Series
		for k, v := range values {
			series.X, series.Y, series.Err = append(series.X, betas[k]), append(series.Y, v.Value), append(series.Err, 2*v.StdErr)
		}
		panels = append(panels, demo.Panel{
			Title: e.name + ": " + label, X: demo.Axis{Label: "β", Log: true}, Y: demo.Axis{Log: log},
			Series: []demo.Series{series}, VLines: []demo.Marker{{At: peak}},
		})
	}
	along := func(of func(tempering.Point) ebm.Estimate) (values []ebm.Estimate) {
		for _, p := range points {
			values = append(values, of(p))
		}
		return values
	}
	response := func(label string, log bool, of func(tempering.Point) ebm.Estimate) (peak float64) {
		peak = math.NaN()
		if top, ok := curves.MBAR.Peak(func(p tempering.Point) float64 { return of(p).Value }); ok {
			peak = top.Beta.Value
		}
		plot(label, log, along(of), peak)
		return peak
	}
	free := curves.MBAR.At(1).FreeEnergy
	r := result{Name: e.name, FreeEnergy: free.Value, FreeEnergyErr: free.StdErr, Warnings: curves.Warnings}
	plot("m, "+e.orderName, false, along(func(p tempering.Point) ebm.Estimate { return p.Observables[0].Mean }), math.NaN())
	r.ChiPeak = response("χ = β Var f", false, func(p tempering.Point) ebm.Estimate { return p.Observables[0].Susceptibility })
	r.CPeak = response("C = Var log L", true, func(p tempering.Point) ebm.Estimate { return p.VarEnergy })
	r.Beta2CPeak = response("β²C", false, func(p tempering.Point) ebm.Estimate { return p.HeatCapacity })
	plot("WAIC complexity V", true, complexity, math.NaN())
	return r, panels, nil
}

func printResults(results []result) {
	const row = "%-16s  %17v  %9s  %9s  %11s\n"
	at := func(beta float64) string {
		if math.IsNaN(beta) {
			return "none"
		}
		return fmt.Sprintf("%.2g", beta)
	}
	fmt.Printf(row, "model", "−log evidence", "β: χ peak", "C peak", "β²C peak")
	for _, r := range results {
		fmt.Printf(row, r.Name, ebm.Estimate{Value: r.FreeEnergy, StdErr: r.FreeEnergyErr}, at(r.ChiPeak), at(r.CPeak), at(r.Beta2CPeak))
		for _, warning := range r.Warnings {
			fmt.Println("  warning:", warning)
		}
	}
}
