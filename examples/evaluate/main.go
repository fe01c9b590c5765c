// Evaluate finds log Z of a saved RBM, and its log-likelihood on MNIST's test
// images if it is given them: exactly if the model is small enough, and else by
// annealed importance sampling, forwards and in reverse.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	modelPath = flag.String("model", "", "safetensors `file` (default: train a small model on the built-in digits)")
	dataDir   = flag.String("data", "", "`folder` of the MNIST files")
	threshold = flag.Bool("threshold", false, "threshold the pixels of -data, where the default samples them")
	steps     = flag.Int("steps", 20_000, "steps of annealing")
	chains    = flag.Int("chains", 256, "annealing runs")
)

func main() { demo.Main("evaluate", run) }

func run(ctx context.Context, env demo.Env) error {
	model, train, test, err := load(ctx, env)
	if err != nil {
		return err
	}
	summary := map[string]any{}
	if test != nil {
		summary["binarisation"] = map[bool]string{false: "sampled", true: "thresholded"}[*threshold]
		fmt.Printf("The pixels are %s; compare likelihoods only under one binarisation (see -threshold).\n", summary["binarisation"])
	}
	report := func(key, method string, logZ ebm.Estimate) error {
		summary["log_z"+key], summary["log_z"+key+"_se"] = logZ.Value, logZ.StdErr
		fmt.Printf("%-5s log Z = %v\n", method, logZ)
		if test == nil {
			return nil
		}
		likelihood, err := model.LogLikelihood(test, logZ)
		if err == nil {
			summary["test_log_likelihood"+key] = likelihood.Value
			fmt.Printf("      test log-likelihood = %v\n", likelihood)
		}
		return err
	}

	if logZ, err := model.ExactLogZ(ctx); err == nil {
		summary["method"] = "exact"
		return errors.Join(report("", "exact", logZ), env.Summary(summary))
	} else if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	s := rbm.AISSettings{Data: train, Steps: demo.Size(env, *steps, 200), Chains: *chains, Seed: env.Seed, Observer: demo.Bar("annealing")}
	ais, err := model.AIS(ctx, s)
	if err != nil {
		return err
	}
	summary["method"], summary["ess"], summary["var_log_weight"] = "ais", ais.LogZ.ESS, ais.VarLogWeight
	if err := report("", "AIS", ais.LogZ); err != nil {
		return err
	}
	if test != nil {
		s.Observer = demo.Bar("annealing in reverse")
		logZ, err := model.RAISE(ctx, test, s)
		if err != nil {
			return err
		}
		if err := report("_raise", "RAISE", logZ); err != nil {
			return err
		}
	}
	return env.Summary(summary)
}

// load returns the model, and binarised images if there are any for it.
func load(ctx context.Context, env demo.Env) (model *rbm.Model, train, test mat.Matrix, err error) {
	if *modelPath != "" {
		if model, err = rbm.Load(*modelPath); err != nil || *dataDir == "" {
			return model, nil, nil, err
		}
	}
	trainSet, testSet, err := demo.Digits(*dataDir)
	if err != nil {
		return nil, nil, nil, err
	}
	train, test = trainSet.Stochastic(1), testSet.Stochastic(0)
	if *threshold {
		train, test = trainSet.Threshold(), testSet.Threshold()
	}
	if model == nil {
		bar := demo.Bar("training")
		model, err = rbm.Train(ctx, train, rbm.TrainSettings{
			Hidden: 16, Updates: demo.Size(env, 5000, 200), Seed: env.Seed, Observer: func(r ebm.Report) { bar(r.Progress) },
		})
	}
	return model, train, test, err
}
