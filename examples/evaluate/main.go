// Evaluate finds log Z of a saved RBM, and its log-likelihood on MNIST's test
// images if it is given them: exactly if the model is small enough, and else by
// annealed importance sampling, forwards and in reverse.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	modelPath = flag.String("model", "", "safetensors `file` (default: train a small model on the built-in digits)")
	dataDir   = flag.String("data", "", "`folder` of the MNIST files")
	threshold = flag.Bool("threshold", false, "threshold the pixels of -data, where the default samples them")
	steps     = flag.Int("steps", 20_000, "steps of annealing")
	chains    = flag.Int("chains", 256, "annealing runs")
	out       = flag.String("out", "out/evaluate", "`folder` for the plots and summary.json")
	seed      = flag.Uint64("seed", 1, "seed of the random numbers")
	quick     = flag.Bool("quick", false, "run a small version that takes a few seconds")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	}
	check(ebm.PrepareOutput(*out, os.Stderr))
	if *quick {
		*steps = 200
	}
	ctx, summary := context.Background(), map[string]any{}
	model, train, test := load(ctx)
	if test != nil {
		summary["binarisation"] = map[bool]string{false: "sampled", true: "thresholded"}[*threshold]
		fmt.Printf("The pixels are %s; compare likelihoods only under one binarisation (see -threshold).\n", summary["binarisation"])
	}
	report := func(key, method string, logZ ebm.Estimate) {
		summary["log_z"+key], summary["log_z"+key+"_se"] = logZ.Value, logZ.StdErr
		fmt.Printf("%-5s log Z = %v\n", method, logZ)
		if test != nil {
			likelihood, err := model.LogLikelihood(test, logZ)
			check(err)
			summary["test_log_likelihood"+key] = likelihood.Value
			fmt.Printf("      test log-likelihood = %v\n", likelihood)
		}
	}

	if logZ, err := model.ExactLogZ(ctx); !errors.Is(err, errors.ErrUnsupported) {
		check(err)
		summary["method"] = "exact"
		report("", "exact", logZ)
	} else {
		s := rbm.AISSettings{Data: train, Steps: *steps, Chains: *chains, Seed: *seed, Observer: figure.Progress(os.Stderr, "annealing")}
		ais, err := model.AIS(ctx, s)
		check(err)
		summary["method"], summary["ess"], summary["var_log_weight"] = "ais", ais.LogZ.ESS, ais.VarLogWeight
		report("", "AIS", ais.LogZ)
		if test != nil {
			s.Observer = figure.Progress(os.Stderr, "annealing in reverse")
			logZ, err := model.RAISE(ctx, test, s)
			check(err)
			report("_raise", "RAISE", logZ)
		}
	}
	check(ebm.WriteJSON(filepath.Join(*out, "summary.json"), summary))
	log.Println("Results are in", *out)
}

// load returns the model, and binarised images if there are any for it.
func load(ctx context.Context) (model *rbm.Model, train, test mat.Matrix) {
	var err error
	if *modelPath != "" {
		model, err = rbm.Load(*modelPath)
		check(err)
		if *dataDir == "" {
			return model, nil, nil
		}
	}
	trainSet, testSet := mnist.Sample()
	if *dataDir != "" {
		trainSet, testSet, err = mnist.Load(*dataDir)
		check(err)
	}
	train, test = trainSet.Stochastic(1), testSet.Stochastic(0)
	if *threshold {
		train, test = trainSet.Threshold(), testSet.Threshold()
	}
	if model == nil {
		bar := figure.Progress(os.Stderr, "training")
		s := rbm.TrainSettings{Hidden: 16, Updates: 5000, Seed: *seed, Observer: func(r ebm.Report) { bar(r.Progress) }}
		if *quick {
			s.Updates = 200
		}
		model, err = rbm.Train(ctx, train, s)
		check(err)
	}
	return model, train, test
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
