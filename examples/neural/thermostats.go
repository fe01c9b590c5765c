package main

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/thermo"
)

// outcome is the test log-likelihood of a run, with its last temperature and flip rate.
type outcome struct {
	Score       float64 `json:"test_log_likelihood"`
	Temperature float64 `json:"temperature"`
	FlipRate    float64 `json:"flip_rate"`
}

var thermostatNames = []string{"fixed", "flip-rate", "hybrid", "set-point"}

const targetFlipRate = 0.6

func newThermostat(name string) (thermo.Thermostat, error) {
	switch name {
	case "flip-rate":
		return thermo.NewFlipRate(thermo.FlipRateSettings{})
	case "hybrid":
		return thermo.NewHybrid(thermo.HybridSettings{})
	case "set-point":
		return thermo.NewSetPoint(thermo.SetPointSettings{Target: targetFlipRate})
	}
	return thermo.Fixed(1), nil
}

// trainUnder trains the network under a thermostat, by Adam and with Metropolis chains
// that make no jumps. Their step is fixed at half the spread of the points, so the flip
// rate is the acceptance rate, which falls as the model sharpens.
func trainUnder(ctx context.Context, name string, start *ad.Energy, train, test *mat.Dense, updates int, progress func(ebm.Progress)) (o outcome, err error) {
	thermostat, err := newThermostat(name)
	if err != nil {
		return o, err
	}
	_, sd := moments(train)
	model, err := sampler.Train(ctx, start, train, sampler.TrainSettings{
		Updates: updates, Kernel: sampler.Metropolis{Step: math.Sqrt(sd[0]*sd[1]) / 2}, Thermostat: thermostat, L2: decay(train), Seed: *seed,
		Observer: func(r ebm.Report) {
			o.Temperature, o.FlipRate = r.Temperature, r.Flip
			progress(r.Progress)
		},
	})
	o.Score = -meanEnergy(model, test) - logZ(model, train)
	return o, err
}
