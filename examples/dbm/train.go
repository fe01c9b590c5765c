package main

import (
	"cmp"
	"context"
	"os"

	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/mnist"
)

const (
	side    = 28
	pixels  = side * side
	classes = 10
)

// structure has a 7×7 grid of latent variables between the pixels and the label.
func structure(groups, patchChannels, labelChannels int, margin float64) dbm.Structure {
	const image, features, label = 0, 1, 2
	return dbm.Structure{
		Margin: margin,
		Tiers: []dbm.Tier{
			image:    {Role: dbm.Visible, Height: side, Width: side, States: 2},
			features: {Role: dbm.Latent, Height: 7, Width: 7, Groups: groups, States: 4},
			label:    {Role: dbm.Label, States: classes},
		},
		Blocks: []dbm.Block{
			{Channels: patchChannels, Links: []dbm.Link{
				{Tier: image, Height: 8, Width: 8, Stride: 4, Pad: 2},
				{Tier: features, Height: 1, Width: 1},
			}},
			{Channels: labelChannels, Links: []dbm.Link{{Tier: features}, {Tier: label}}},
		},
	}
}

// epochsFor picks a length to suit the data.
func (o *options) epochsFor(env demo.Env, sample, full int) int {
	if o.data == "" {
		return demo.Size(env, sample, 1)
	}
	return demo.Size(env, full, 1)
}

func progress(label string) func(ebm.Report) {
	bar := demo.Bar(label)
	return func(r ebm.Report) { bar(r.Progress) }
}

func (o *options) trainMonotone(ctx context.Context, env demo.Env, train *mnist.Set) (*entrant, error) {
	shape, s := structure(8, 24, 16, o.margin), dbm.TrainSettings{
		Epochs: cmp.Or(o.epochs, o.epochsFor(env, 5, 8)), HideRate: hideRate, Seed: env.Seed,
		Observer: progress("monotone: training"), ObserveEvery: 10,
	}
	if !o.small {
		shape, s.BatchSize, s.Rate = structure(12, 32, 12, o.margin), 64, optim.Linear(0.05, 0)
		s.Hide = hideEither
	}
	trainer, err := dbm.NewTrainer(shape, train.Threshold(), train.Labels, s)
	if err != nil {
		return nil, err
	}
	if err := demo.Train(ctx, trainer, env.Path("monotone-checkpoint.safetensors"), o.resume); err != nil {
		return nil, err
	}
	model := trainer.Model()
	return &entrant{name: "monotone", model: model, entries: len(model.Parameters().Bias)}, model.Save(env.Path("monotone.safetensors"))
}

func (o *options) trainLayered(ctx context.Context, env demo.Env, train *mnist.Set) (*entrant, error) {
	sizes, s := []int{pixels, 256, 64, classes}, dbm.LayeredTrainSettings{
		Epochs: o.epochsFor(env, 10, 6), L2: 1e-3, Seed: env.Seed,
		Observer: progress("layered: training"), ObserveEvery: 10,
	}
	if o.data != "" {
		sizes, s.L2 = []int{pixels, 500, 100, classes}, 5e-4
	}
	trainer, err := dbm.NewLayeredTrainer(sizes, train.Threshold(), train.Labels, s)
	if err != nil {
		return nil, err
	}
	// A run that was stopped during the monotone model's training has no such file.
	checkpoint := env.Path("layered-checkpoint.safetensors")
	_, absent := os.Stat(checkpoint)
	if err := demo.Train(ctx, trainer, checkpoint, o.resume && absent == nil); err != nil {
		return nil, err
	}
	model := trainer.Model()
	return &entrant{name: "layered", model: model, entries: len(model.Parameters().Bias)}, model.Save(env.Path("layered.safetensors"))
}
