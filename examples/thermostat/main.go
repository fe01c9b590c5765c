// Thermostat trains a small RBM on bars and stripes under four thermostats, at
// a learning rate that freezes its chains. Only the set-point keeps them moving,
// and with them the exact likelihood.
//
// With -paper it runs the MNIST experiment of Süleymanoğlu, arXiv:2603.02525, in
// full. That takes about an hour, and goes on where it was stopped.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/thermo"
)

var (
	paper   = flag.Bool("paper", false, "run the paper's MNIST experiment")
	dataDir = flag.String("data", "", "`folder` of the MNIST files, for -paper")
	seeds   = flag.Int("seeds", 3, "runs of each thermostat, for -paper")
)

func main() { demo.Main("thermostat", run) }

func run(ctx context.Context, env demo.Env) error {
	if *paper {
		return runPaper(ctx, env)
	}
	figure := demo.Figure{Title: "Bars and stripes, PCD-1 at a learning rate of 0.1", Panels: []demo.Panel{
		{X: demo.Axis{Label: "update"}, Y: demo.Axis{Label: "temperature"}},
		{X: demo.Axis{Label: "update"}, Y: demo.Axis{Label: "flip rate", Log: true}},
		{X: demo.Axis{Label: "update"}, Y: demo.Axis{Label: "exact log-likelihood"}, HLines: []demo.Marker{{At: -3.401, Label: "best possible"}}},
	}}
	summary := map[string]any{}
	for _, name := range demo.Thermostats {
		thermostat, err := demo.Thermostat(name, 0.1)
		if err != nil {
			return err
		}
		h, err := train(ctx, thermostat, demo.Size(env, 20_000, 2000), env.Seed)
		if err != nil {
			return err
		}
		for i, y := range [][]float64{h.temperature, h.flip, h.likelihood} {
			figure.Panels[i].Series = append(figure.Panels[i].Series, demo.Series{Label: name, X: h.update, Y: y})
		}
		lastQuarter := func(y []float64) float64 { return stat.Mean(y[len(y)*3/4:], nil) }
		temperature, flip, likelihood := thermostat.Temperature(), lastQuarter(h.flip), lastQuarter(h.likelihood)
		fmt.Printf("%-10s T = %.2f   flip rate %.3f   log-likelihood %.2f\n", name, temperature, flip, likelihood)
		summary[name] = map[string]float64{"temperature": temperature, "flip_rate": flip, "log_likelihood": likelihood}
	}
	return errors.Join(env.Plot("thermostats.png", figure), env.Summary(summary))
}

type history struct {
	update, temperature, flip, likelihood []float64
}

// train drives the trainer itself, to score the model as it goes.
func train(ctx context.Context, thermostat thermo.Thermostat, updates int, seed uint64) (*history, error) {
	data := barsAndStripes()
	start, err := randomStart(16, 8, 1, seed)
	if err != nil {
		return nil, err
	}
	var flips []float64
	trainer, err := rbm.NewTrainer(data, rbm.TrainSettings{
		Start: start, Method: rbm.PCD{Sweeps: 1}, Updates: updates, Rate: optim.Constant(0.1), Uncentered: true,
		Thermostat: thermostat, ThermostatEvery: 50, Seed: seed,
		Observer: func(r ebm.Report) { flips = append(flips, r.Flip) },
	})
	if err != nil {
		return nil, err
	}
	h := new(history)
	for done := 1; done <= updates; done++ {
		if err := trainer.Step(); err != nil {
			return nil, err
		}
		if done%200 != 0 {
			continue
		}
		logZ, err := trainer.Model().ExactLogZ(ctx)
		if err != nil {
			return nil, err
		}
		likelihood, err := trainer.Model().LogLikelihood(data, logZ)
		if err != nil {
			return nil, err
		}
		h.update, h.temperature = append(h.update, float64(done)), append(h.temperature, thermostat.Temperature())
		h.flip, h.likelihood = append(h.flip, stat.Mean(flips, nil)), append(h.likelihood, likelihood.Value)
		flips = flips[:0]
	}
	return h, nil
}

// randomStart is the paper's: at the given temperature the weights, before
// division by it, have a deviation of 0.05, and the biases are 0.
func randomStart(visible, hidden int, temperature float64, seed uint64) (*rbm.Model, error) {
	rng, w := rand.New(rand.NewPCG(seed, 0)), mat.NewDense(visible, hidden, nil)
	w.Apply(func(int, int, float64) float64 { return 0.05 * rng.NormFloat64() / temperature }, w)
	return rbm.New(rbm.Layer{Bias: make([]float64, visible)}, rbm.Layer{Bias: make([]float64, hidden)}, w)
}

// barsAndStripes returns the 30 pictures of 4 × 4 pixels whose rows, or whose
// columns, are each of one colour.
func barsAndStripes() *mat.Dense {
	data := mat.NewDense(30, 16, nil)
	data.Apply(func(picture, pixel int, _ float64) float64 {
		if picture < 16 {
			return float64(picture >> (pixel % 4) & 1)
		}
		return float64((picture - 15) >> (pixel / 4) & 1) // blank and full are bars already
	}, data)
	return data
}
