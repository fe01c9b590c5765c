package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/thermo"
)

// The recipe of Süleymanoğlu, arXiv:2603.02525.
const (
	paperRate  = 5e-4
	paperDecay = 1e-4
	paperBatch = 128
)

// experiment is the paper's, on thresholded MNIST.
type experiment struct {
	demo.Env
	dataID                              string
	train, test                         mat.Matrix
	hidden, epochs, aisChains, aisRungs int
}

func runPaper(ctx context.Context, env demo.Env) error {
	if *dataDir == "" && !env.Quick {
		return errors.New("-paper needs all of MNIST: name its folder with -data")
	}
	train, test, err := demo.Digits(*dataDir)
	if err != nil {
		return err
	}
	if *seeds < 2 {
		return fmt.Errorf("-seeds is %d; a comparison needs at least 2", *seeds)
	}
	x := experiment{
		Env: env, train: train.Threshold(), test: test.Threshold(),
		hidden: demo.Size(env, 512, 16), epochs: demo.Size(env, 400, 2),
		aisChains: demo.Size(env, 3900, 32), aisRungs: demo.Size(env, 7200, 100),
	}
	x.dataID = fmt.Sprintf("ink%.0f", mat.Sum(x.train))
	best, pilots, err := x.bestTemperature(ctx)
	if err != nil {
		return err
	}
	outcomes := map[string][]outcome{}
	for seed := env.Seed; seed < env.Seed+uint64(*seeds); seed++ {
		hybrid, err := thermo.NewHybrid(thermo.HybridSettings{})
		if err != nil {
			return err
		}
		for i, thermostat := range []thermo.Thermostat{hybrid, thermo.Fixed(1), thermo.Fixed(best)} {
			name := fmt.Sprintf("%s-seed%d", arms[i], seed)
			o, err := x.remember(name, func() (outcome, error) { return x.fullRun(ctx, name, thermostat, seed) })
			if err != nil {
				return err
			}
			outcomes[arms[i]] = append(outcomes[arms[i]], o)
		}
	}
	return compare(env, best, pilots, outcomes)
}

// bestTemperature tries constant temperatures on training images held out for
// it. A pilot has a tenth of the updates, at a falling rate of the same sum.
// RAISE is the judge, because AIS flatters the coldest models most.
func (x experiment) bestTemperature(ctx context.Context) (best float64, pilots []outcome, err error) {
	n, _ := x.train.Dims()
	pilot := x
	pilot.train, pilot.test = dataset.Slice(x.train, 0, n*5/6), dataset.Slice(x.train, n*5/6, n)
	pilot.aisChains = min(x.aisChains, 128)
	score := math.Inf(-1)
	for _, temperature := range demo.Size(x.Env, []float64{0.125, 0.25, 0.5, 0.92}, []float64{0.5, 0.92}) {
		name := fmt.Sprintf("pilot-%g-seed%d", temperature, x.Seed)
		o, err := x.remember(name, func() (outcome, error) {
			return pilot.run(ctx, name, rbm.TrainSettings{
				Thermostat: thermo.Fixed(temperature), Seed: x.Seed,
				Updates: x.epochs * (n / paperBatch) / 10, Rate: optim.Linear(20*paperRate, 0),
			})
		})
		if err != nil {
			return 0, nil, err
		}
		if pilots = append(pilots, o); o.RAISE.Value > score {
			best, score = temperature, o.RAISE.Value
		}
	}
	return best, pilots, nil
}

func (x experiment) fullRun(ctx context.Context, name string, thermostat thermo.Thermostat, seed uint64) (outcome, error) {
	return x.run(ctx, name, rbm.TrainSettings{Thermostat: thermostat, Seed: seed, Epochs: x.epochs, Rate: optim.Constant(paperRate)})
}

// run trains, from a checkpoint if there is one, and scores the result.
func (x experiment) run(ctx context.Context, name string, s rbm.TrainSettings) (o outcome, err error) {
	_, pixels := x.train.Dims()
	if s.Start, err = randomStart(pixels, x.hidden, s.Thermostat.Temperature(), s.Seed); err != nil {
		return o, err
	}
	var trainer *rbm.Trainer
	var saveErr error
	checkpoint, bar := x.Path(x.label(name)+".safetensors"), demo.Bar(name)
	s.Method, s.BatchSize, s.DropLast, s.L2, s.Uncentered = rbm.PCD{Sweeps: 1}, paperBatch, true, paperDecay, true
	s.Observer = func(r ebm.Report) {
		if bar(r.Progress); r.Epoch%20 == 0 {
			saveErr = errors.Join(saveErr, trainer.Save(checkpoint))
		}
	}
	if trainer, err = rbm.NewTrainer(x.train, s); err != nil {
		return o, err
	}
	if err := trainer.Restore(checkpoint); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return o, err
	}
	if err := errors.Join(trainer.Run(ctx), saveErr, trainer.Save(checkpoint)); err != nil {
		fmt.Fprintf(os.Stderr, "%s stopped: %v\nThe same command goes on from the last checkpoint.\n", name, err)
		return o, err
	}
	o.Temperature = s.Thermostat.Temperature()
	return o, x.score(ctx, &o, trainer, s.Seed)
}

// remember keeps each finished run's outcome in a file, so that the experiment
// can be stopped and started again.
func (x experiment) remember(name string, run func() (outcome, error)) (o outcome, err error) {
	path := x.Path(x.label(name) + ".json")
	if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &o) == nil {
		return o, nil
	}
	if o, err = run(); err != nil {
		return o, err
	}
	text, err := json.Marshal(o)
	if err != nil {
		return o, err
	}
	return o, os.WriteFile(path, text, 0o666)
}

// label keeps the files of other data, or of a trial, apart.
func (x experiment) label(name string) string {
	return fmt.Sprintf("%s-%s-%d-epochs", name, x.dataID, x.epochs)
}
