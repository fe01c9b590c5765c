// Mnist trains a binary RBM on handwritten digits under a thermostat, scores it
// by annealed importance sampling, and draws its filters and samples.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	dataDir    = flag.String("data", "", "`folder` of the full MNIST files (default: the built-in sample)")
	download   = flag.Bool("download", false, "fetch the full set, into -data or else the user's cache")
	recipeName = flag.String("recipe", "fast", "fast (thresholded pixels, seconds) or best (sampled pixels, minutes)")
	thermostat = flag.String("thermostat", "", "fixed, flip-rate, hybrid or set-point (default: hybrid, or fixed for -recipe best)")
	resume     = flag.Bool("resume", false, "go on from the checkpoint in -out")
	out        = flag.String("out", "out/mnist", "`folder` for the plots and summary.json")
	seed       = flag.Uint64("seed", 1, "seed of the random numbers")
	quick      = flag.Bool("quick", false, "run a small version that takes a few seconds")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	}
	check(os.MkdirAll(*out, 0o777))
	ctx := context.Background()
	images, test := load(ctx)
	r := newRecipe(images, test)
	fmt.Printf("%d images, %d hidden units, the %s kernel\n", images.Len(), r.settings.Hidden, rbm.InstructionSet())

	began := time.Now()
	model, reports := train(ctx, r.train, r.settings)
	summary := map[string]any{"kernel": rbm.InstructionSet(), "seconds": time.Since(began).Seconds()}
	check(model.Save(filepath.Join(*out, "model.safetensors")))
	r.score(ctx, model, summary)
	text, err := json.MarshalIndent(summary, "", "  ")
	check(err)
	check(os.WriteFile(filepath.Join(*out, "summary.json"), text, 0o666))

	samples, err := model.Sample(ctx, rbm.SampleSettings{Sweeps: r.sweeps, Seed: *seed, Observer: progress("sampling")})
	check(err)
	ink, err := model.VisibleMeans(samples.Hidden)
	check(err)
	draw("samples.png", ink, figure.ImageSettings{Title: "Fresh chains: probability of ink", Width: images.Width})
	draw("filters.png", model.Weights().T(), figure.ImageSettings{Title: "Weights of the first hidden units", Width: images.Width, Signed: true})
	if len(reports) > 0 { // A resumed run may have had no updates left.
		plotTraining(reports)
	}
	log.Println("Results are in", *out)
}

func load(ctx context.Context) (train, test *mnist.Set) {
	var err error
	if *download {
		*dataDir, err = mnist.Download(ctx, mnist.DownloadSettings{Dir: *dataDir, Observer: progress("downloading")})
		check(err)
	}
	if *dataDir == "" {
		return mnist.Sample()
	}
	train, test, err = mnist.Load(*dataDir)
	check(err)
	return train, test
}

func train(ctx context.Context, data mat.Matrix, s rbm.TrainSettings) (model *rbm.Model, reports []ebm.Report) {
	bar := progress("training")
	s.ObserveEvery = s.Updates / 200
	s.Observer = func(r ebm.Report) {
		reports = append(reports, r)
		bar(r.Progress)
	}
	trainer, err := rbm.NewTrainer(data, s)
	check(err)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = ebm.RunWithCheckpoints(ctx, trainer, filepath.Join(*out, "checkpoint.safetensors"), ebm.CheckpointSettings{Resume: *resume})
	if errors.Is(err, context.Canceled) {
		log.Println("\nInterrupted and saved. To go on, run the same command with -resume.")
		os.Exit(0)
	}
	check(err)
	return trainer.Model(), reports
}

func draw(name string, pictures mat.Matrix, s figure.ImageSettings) {
	p, err := figure.Images(pictures, s)
	check(err)
	check(p.Save(8*vg.Inch, 8*vg.Inch, filepath.Join(*out, name)))
}

func plotTraining(reports []ebm.Report) {
	var page figure.Page
	add := func(label string, of func(ebm.Report) float64) {
		page.Add(figure.Training(reports, of, figure.Settings{Y: figure.Axis{Label: label}}))
	}
	add("temperature", func(r ebm.Report) float64 { return r.Temperature })
	add("flip rate", nil)
	add("free energy, data minus chains", func(r ebm.Report) float64 { return r.Gap })
	add("weight norm", func(r ebm.Report) float64 { return r.WeightNorm })
	check(page.Save(filepath.Join(*out, "training.png")))
}

// progress returns an observer that draws a bar on standard error.
func progress(label string) func(ebm.Progress) {
	bar := progressbar.NewOptions(1, progressbar.OptionSetDescription(label), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionThrottle(time.Second), progressbar.OptionOnCompletion(func() { log.Println() }))
	return func(p ebm.Progress) {
		bar.ChangeMax(p.Total)
		_ = bar.Set(p.Done) // A bar that cannot be drawn must not stop the work.
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
