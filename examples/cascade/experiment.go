package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

// experiment is what the flags ask for.
type experiment struct {
	data     mat.Matrix
	start    *rbm.Model
	rate     float64
	updates  int
	settings rbm.TrainSettings
	monitor  cascade.MonitorSettings
	maxField float64
	// planted holds the modes of data that the theory solves.
	planted []*cascade.Mattis
}

func newExperiment(env demo.Env) (e *experiment, err error) {
	if !slices.Contains([]string{"pcd", "cd", "adaptive"}, *method) {
		return nil, fmt.Errorf("-method is %q, and must be pcd, cd or adaptive", *method)
	}
	if *hidden < 0 || *updates < 0 || !(*rate >= 0) {
		return nil, errors.New("-hidden, -updates and -rate must not be negative")
	}
	switch *dataName {
	case "mnist":
		e, err = onDigits(env)
	case "mattis", "hopfield":
		e, err = onPatterns(env)
	default:
		e, err = onFile(env)
	}
	if err != nil {
		return nil, err
	}
	e.rate, e.updates = cmp.Or(*rate, e.rate), cmp.Or(*updates, e.updates)
	switch *method {
	case "cd":
		e.settings.Method = rbm.CD{}
	case "adaptive":
		e.monitor.Every = min(e.monitor.Every, 20)
	}
	if e.updates < e.monitor.Every {
		return nil, fmt.Errorf("-updates is %d, and the first check comes at update %d", e.updates, e.monitor.Every)
	}
	return e, nil
}

// onBits trains hidden bits with the centred gradient of each batch.
func onBits(env demo.Env, data mat.Matrix, units int) (*experiment, error) {
	start, err := cascade.SmallStart(data, cmp.Or(*hidden, demo.Size(env, units, 50)), 0, env.Seed)
	return &experiment{
		data: data, start: start, maxField: 0.2,
		settings: rbm.TrainSettings{Method: rbm.PCD{Sweeps: demo.Size(env, 10, 5)}, BatchSize: demo.Size(env, 250, 125), DropLast: true, CenterRate: 1},
		monitor:  cascade.MonitorSettings{Every: demo.Size(env, 50, 25), Chains: demo.Size(env, 500, 64)},
	}, err
}

func onDigits(env demo.Env) (*experiment, error) {
	images, _ := mnist.Sample()
	e, err := onBits(env, dataset.Slice(images.Threshold(), 0, demo.Size(env, images.Len(), 2000)), 200)
	e.rate, e.updates = demo.Size(env, 0.01, 0.04), demo.Size(env, 1600, 450)
	return e, err
}

func onFile(env demo.Env) (*experiment, error) {
	data, err := readBits(*dataName)
	if err != nil {
		return nil, err
	}
	e, err := onBits(env, data, 100)
	if err != nil {
		return nil, err
	}
	growth, err := cascade.GrowthRates(e.start, data, 1)
	if err != nil {
		return nil, err
	}
	// The first mode grows by about 1.4% an update, as it does on the digits, unless
	// it is so weak that noise would then swamp it.
	step := demo.Size(env, 0.014, 0.056) / max(growth[0], 0.14)
	decade := math.Pow(10, -math.Floor(math.Log10(step)))
	e.rate, e.updates = math.Round(step*decade)/decade, demo.Size(env, 3000, 450)
	e.maxField = 0.6 // clusters may hold chains more firmly than digits do
	return e, nil
}

// readBits cuts any data but bits at the middle of their range.
func readBits(path string) (mat.Matrix, error) {
	table, err := dataset.Read(path, dataset.ReadSettings{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("-data is %q, which is neither mnist, mattis, hopfield nor a file", path)
	} else if err != nil {
		return nil, err
	}
	for _, note := range table.Notes {
		fmt.Println(note)
	}
	if bits, ok := table.Data.(*dataset.Bits); ok {
		return bits, nil
	}
	level := (mat.Min(table.Data) + mat.Max(table.Data)) / 2
	fmt.Printf("the values are not all 0 or 1: those above %g count as 1\n", level)
	return dataset.Threshold(table.Data, level)
}

// initialSize is x = w/√N of each planted mode at the start.
const initialSize = 0.01

// onPatterns trains the binary-Gaussian model, with a hidden unit for each pattern.
func onPatterns(env demo.Env) (*experiment, error) {
	if *hidden != 0 {
		return nil, fmt.Errorf("-data %s has one hidden unit for each pattern; leave out -hidden", *dataName)
	}
	e := &experiment{
		rate: 0.02, maxField: 0.6,
		settings: rbm.TrainSettings{Method: rbm.PCD{Sweeps: 5}, BatchSize: demo.Size(env, 500, 125), Uncentered: true, FixedScales: true},
		monitor:  cascade.MonitorSettings{Every: demo.Size(env, 10, 25), Chains: demo.Size(env, 500, 64)},
	}
	const n, samples = 100, 4000
	first, rng := make([]float64, n), rand.New(rand.NewPCG(env.Seed, 0))
	for i := range first {
		first[i] = float64(2*rng.IntN(2) - 1)
	}
	if *dataName == "mattis" {
		law, err := cascade.NewMattis(first, 1.5)
		if err != nil {
			return nil, err
		}
		e.data, e.planted, e.updates = law.Sample(samples, env.Seed), []*cascade.Mattis{law}, 700
	} else {
		second := slices.Clone(first)
		floats.Scale(-1, second[:n*3/10])
		law, err := cascade.NewHopfield(first, second, 2.5)
		if err != nil {
			return nil, err
		}
		sum, difference := law.Modes()
		e.data, e.planted, e.updates = law.Sample(samples, env.Seed), []*cascade.Mattis{sum, difference}, 1600
		e.maxField = 2
	}

	weights := mat.NewDense(n, len(e.planted), nil)
	for j, mode := range e.planted {
		w := mode.Pattern()
		floats.Scale(initialSize*math.Sqrt(n)/floats.Norm(w, 2), w)
		weights.SetCol(j, w)
	}
	var err error
	e.start, err = cascade.BinaryGaussian(weights)
	return e, err
}
