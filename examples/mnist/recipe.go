package main

import (
	"cmp"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
)

// recipe is a way to binarise, train and score.
type recipe struct {
	pixels      string
	train, test mat.Matrix
	settings    rbm.TrainSettings
	ais         rbm.AISSettings
	crossCheck  bool
}

func newRecipe(env demo.Env, train, test *mnist.Set) (r recipe, err error) {
	var defaultThermostat string
	switch *recipeName {
	case "fast":
		r = recipe{
			pixels: "thresholded", train: train.Threshold(), test: test.Threshold(),
			settings: rbm.TrainSettings{Hidden: 200, Updates: 6000, L2: 1e-4},
			ais:      rbm.AISSettings{Steps: 10_000, Chains: 128},
		}
		defaultThermostat = "hybrid"
	case "best":
		// These settings were chosen on the last 10,000 training images.
		r = recipe{
			pixels: "sampled", train: train.Redrawn(env.Seed), test: test.Stochastic(0),
			settings: rbm.TrainSettings{Hidden: 500, Method: rbm.PCD{Sweeps: 8}, Updates: 84_000, L2: 2e-5, Rate: optim.Linear(0.5, 0)},
			ais:      rbm.AISSettings{Steps: 30_000, Chains: 256}, crossCheck: true,
		}
		defaultThermostat = "fixed"
	default:
		return r, fmt.Errorf("unknown recipe %q; choose fast or best", *recipeName)
	}
	if env.Quick {
		r.settings.Hidden, r.settings.Updates, r.ais.Steps, r.ais.Chains = 32, 400, 300, 32
	}
	r.settings.Seed, r.ais.Seed, r.ais.Data = env.Seed, env.Seed, r.train
	r.settings.Thermostat, err = demo.Thermostat(cmp.Or(*thermostat, defaultThermostat), 0.12)
	return r, err
}
