// Trajectory trains an RBM on clustered binary data twice, by PCD and by
// parallel trajectory tempering (PTT), and draws fresh samples of each model
// along its training path. PCD's chains stay in their clusters and so look right,
// while its model gets the clusters' weights wrong. PTT learns them.
//
// The default data are noisy copies of three patterns. With -data it reads a
// table of 0s and 1s; the defaults then suit the 805 SNPs of the 1000 Genomes
// Project chosen by Yelmen et al. (PLOS Genetics, 2021), and take about a minute.
// There the weights of PTT's samples were off by 0.04 to 0.10 in total variation
// over three seeds, and those of PCD's by 0.26 with one.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	path     = flag.String("data", "", "a `file` of 0s and 1s, one sample a row (default: three noisy patterns)")
	clusters = flag.Int("clusters", 3, "the number of clusters to find in the data")
	only     = flag.String("method", "", "run only pcd or only ptt")
	hidden   = flag.Int("hidden", 0, "hidden units (default: 8, or 100 with -data)")
	updates  = flag.Int("updates", 0, "training updates (default: 5000, or 2000 with -data)")
	chains   = flag.Int("chains", 0, "training chains, and rows in a batch (default: 500, or 1000 with -data)")
	sweeps   = flag.Int("sweeps", 0, "Gibbs sweeps in an update (default: 2)")
	rate     = flag.Float64("rate", 0, "the first learning rate, which falls to 0 (default: 0.04, or 0.02 with -data)")
	scans    = flag.Int("scans", 0, "scans of replica exchange, after as many to warm up (default: 500, or 1000 with -data)")
)

func main() { demo.Main("trajectory", run) }

// recipe is the size of the experiment.
type recipe struct {
	Hidden  int     `json:"hidden"`
	Updates int     `json:"updates"`
	Chains  int     `json:"chains"`
	Sweeps  int     `json:"sweeps"`
	Rate    float64 `json:"rate"`
	Scans   int     `json:"scans"`
}

func newRecipe(env demo.Env) recipe {
	r := recipe{Hidden: 8, Updates: 5000, Chains: 500, Sweeps: 2, Rate: 0.04, Scans: 500}
	if *path != "" {
		r = recipe{Hidden: 100, Updates: 2000, Chains: 1000, Sweeps: 2, Rate: 0.02, Scans: 1000}
	}
	if env.Quick {
		r.Updates, r.Chains, r.Scans = 1000, 200, 100
	}
	return recipe{
		cmp.Or(*hidden, r.Hidden), cmp.Or(*updates, r.Updates), cmp.Or(*chains, r.Chains),
		cmp.Or(*sweeps, r.Sweeps), cmp.Or(*rate, r.Rate), cmp.Or(*scans, r.Scans),
	}
}

func run(ctx context.Context, env demo.Env) error {
	names := []string{"pcd", "ptt"}
	if *only != "" {
		if names = []string{*only}; *only != "pcd" && *only != "ptt" {
			return fmt.Errorf("-method is %q; choose pcd or ptt", *only)
		}
	}
	data, err := load(env.Seed)
	if err != nil {
		return err
	}
	groups, err := findClusters(data, *clusters, env.Seed)
	if err != nil {
		return err
	}
	r, weights := newRecipe(env), groups.weights(data)
	fmt.Printf("data  cluster weights %.3f\n", weights)
	summary := map[string]any{"settings": r, "data_weights": weights}
	var results []*result
	for _, name := range names {
		result, err := trainAndSample(ctx, env, name, data, r)
		if err != nil {
			return err
		}
		results, summary[name] = append(results, result), result.report(groups, weights)
	}
	return errors.Join(env.Plot("samples.png", samplesFigure(data, results)), env.Plot("training.png", trainingFigure(results)), env.Summary(summary))
}

func load(seed uint64) (mat.Matrix, error) {
	if *path == "" {
		return noisyPatterns(seed), nil
	}
	table, err := dataset.Read(*path, dataset.ReadSettings{})
	if err != nil {
		return nil, err
	}
	for _, note := range table.Notes {
		fmt.Println(note)
	}
	return table.Data, nil
}

type result struct {
	name       string
	curve      []rbm.LikelihoodPoint
	chains     *mat.Dense
	trajectory *rbm.Trajectory
	samples    *rbm.TrajectorySamples
	likelihood ebm.Estimate
}

func trainAndSample(ctx context.Context, env demo.Env, name string, data mat.Matrix, r recipe) (*result, error) {
	label := strings.ToUpper(name)
	curve, bar := &rbm.LikelihoodCurve{Data: []mat.Matrix{data}, Every: max(r.Updates/100, 1)}, demo.Bar("training by "+label)
	settings := rbm.TrainSettings{
		Hidden: r.Hidden, Updates: r.Updates, BatchSize: r.Chains, Rate: optim.Linear(r.Rate, 0), Seed: env.Seed,
		Method: rbm.PTT{Sweeps: r.Sweeps, Chains: r.Chains}, Hooks: []rbm.Hook{curve},
		Observer: func(report ebm.Report) { bar(report.Progress) },
	}
	if name == "pcd" { // PTT leaves a trajectory by itself
		settings.Method, settings.Hooks = rbm.PCD{Sweeps: r.Sweeps, Chains: r.Chains}, append(settings.Hooks, new(rbm.Recorder))
	}
	trainer, err := rbm.NewTrainer(data, settings)
	if err != nil {
		return nil, err
	}
	if err := trainer.Run(ctx); err != nil {
		return nil, err
	}
	trajectory, err := trainer.Trajectory()
	if err != nil {
		return nil, err
	}
	if err := trajectory.Save(env.Path(name + ".safetensors")); err != nil {
		return nil, err
	}
	samples, err := trajectory.Sample(ctx, rbm.TrajectorySettings{
		Chains: 128, Scans: r.Scans, Warmup: r.Scans, Draws: 20, Seed: env.Seed, Observer: demo.Bar("sampling the model of " + label),
	})
	if err != nil {
		return nil, err
	}
	likelihood, err := trajectory.Model().LogLikelihood(data, samples.LogZ)
	return &result{label, curve.Points(), trainer.Chains(), trajectory, samples, likelihood}, err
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
