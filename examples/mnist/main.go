// Mnist trains a binary RBM on handwritten digits under a thermostat, scores it
// by annealed importance sampling, and draws its filters and samples.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	dataDir    = flag.String("data", "", "`folder` of the full MNIST files (default: the built-in sample)")
	download   = flag.Bool("download", false, "fetch the full set, into -data or else the user's cache")
	recipeName = flag.String("recipe", "fast", "fast (thresholded pixels, seconds) or best (sampled pixels, minutes)")
	thermostat = flag.String("thermostat", "", "fixed, flip-rate, hybrid or set-point (default: hybrid, or fixed for -recipe best)")
	resume     = flag.Bool("resume", false, "go on from the checkpoint in -out")
)

func main() { demo.Main("mnist", run) }

func run(ctx context.Context, env demo.Env) error {
	train, test, err := load(ctx)
	if err != nil {
		return err
	}
	r, err := newRecipe(env, train, test)
	if err != nil {
		return err
	}
	fmt.Printf("%d images, %d hidden units, the %s kernel\n", train.Len(), r.settings.Hidden, rbm.InstructionSet())

	var reports []ebm.Report
	bar := demo.Bar("training")
	r.settings.ObserveEvery = r.settings.Updates / 200
	r.settings.Observer = func(report ebm.Report) {
		reports = append(reports, report)
		bar(report.Progress)
	}
	began := time.Now()
	trainer, err := rbm.NewTrainer(r.train, r.settings)
	if err != nil {
		return err
	}
	if err := demo.Train(ctx, trainer, env.Path("checkpoint.safetensors"), *resume); err != nil {
		return err
	}
	summary := map[string]any{"kernel": rbm.InstructionSet(), "seconds": time.Since(began).Seconds()}
	model := trainer.Model()
	if err := model.Save(env.Path("model.safetensors")); err != nil {
		return err
	}
	if err := score(ctx, model, r, summary); err != nil {
		return err
	}
	return errors.Join(draw(ctx, env, model, train.Width), plotCurves(env, reports), env.Summary(summary))
}

func load(ctx context.Context) (train, test *mnist.Set, err error) {
	dir := *dataDir
	if *download {
		if dir, err = mnist.Download(ctx, mnist.DownloadSettings{Dir: dir, Observer: demo.Bar("downloading")}); err != nil {
			return nil, nil, err
		}
	}
	if dir == "" {
		train, test = mnist.Sample()
		return train, test, nil
	}
	return mnist.Load(dir)
}

func score(ctx context.Context, model *rbm.Model, r recipe, summary map[string]any) error {
	s := r.ais
	s.Observer = demo.Bar("annealing")
	ais, err := model.AIS(ctx, s)
	if err != nil {
		return err
	}
	likelihood, err := model.LogLikelihood(r.test, ais.LogZ)
	if err != nil {
		return err
	}
	fmt.Printf("test log-likelihood %v nats (%s pixels); log Z = %v, ESS %.0f of %d\n", likelihood, r.pixels, ais.LogZ, ais.LogZ.ESS, s.Chains)
	summary["test_log_likelihood"], summary["binarisation"] = likelihood.Value, r.pixels
	summary["log_z"], summary["log_z_se"], summary["ess"] = ais.LogZ.Value, ais.LogZ.StdErr, ais.LogZ.ESS
	if !r.crossCheck {
		return nil
	}

	// AIS errs on the side of a good likelihood. A longer ladder and a reverse
	// run would both show it.
	s.Steps, s.Chains, s.Seed, s.Observer = 2*s.Steps, s.Chains/2, s.Seed+1, demo.Bar("annealing, twice the steps")
	doubled, err := model.AIS(ctx, s)
	if err != nil {
		return err
	}
	s.Observer = demo.Bar("annealing in reverse")
	raise, err := model.RAISE(ctx, r.test, s)
	if err != nil {
		return err
	}
	fmt.Printf("log Z with twice the steps %v, by RAISE %v\n", doubled.LogZ, raise)
	summary["log_z_doubled"], summary["log_z_doubled_se"] = doubled.LogZ.Value, doubled.LogZ.StdErr
	summary["log_z_raise"], summary["log_z_raise_se"] = raise.Value, raise.StdErr
	return nil
}

func draw(ctx context.Context, env demo.Env, model *rbm.Model, width int) error {
	samples, err := model.Sample(ctx, rbm.SampleSettings{Sweeps: demo.Size(env, 4000, 100), Seed: env.Seed})
	if err != nil {
		return err
	}
	grey, err := model.VisibleMeans(samples.Hidden)
	if err != nil {
		return err
	}
	filters := mat.DenseCopyOf(model.Weights().T())
	return errors.Join(
		env.Image("filters.png", demo.Tiles{Title: "Weights of the first hidden units", Data: filters, Count: 100, Width: width, Signed: true}),
		env.Image("samples.png", demo.Tiles{Title: "Fresh chains: probability of ink", Data: grey, Width: width}))
}

func plotCurves(env demo.Env, reports []ebm.Report) error {
	series := func(label string, value func(ebm.Report) float64) demo.Series {
		s := demo.Series{Label: label}
		for _, r := range reports {
			s.X, s.Y = append(s.X, float64(r.Done)), append(s.Y, value(r))
		}
		return s
	}
	panel := func(label string, series ...demo.Series) demo.Panel {
		return demo.Panel{X: demo.Axis{Label: "update"}, Y: demo.Axis{Label: label}, Series: series}
	}
	return env.Plot("training.png", demo.Figure{Panels: []demo.Panel{
		panel("temperature", series("", func(r ebm.Report) float64 { return r.Temperature })),
		panel("flip rate",
			series("visible", func(r ebm.Report) float64 { return r.Flip }),
			series("hidden", func(r ebm.Report) float64 { return r.HiddenFlip })),
		panel("free energy, data minus chains", series("", func(r ebm.Report) float64 { return r.Gap })),
		panel("weight norm", series("", func(r ebm.Report) float64 { return r.WeightNorm })),
	}})
}
