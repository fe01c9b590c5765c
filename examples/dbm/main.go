// Command dbm completes and classifies damaged digits with one monotone deep
// Boltzmann machine, and sets a classical layered machine beside it.
//
// Both models train on MNIST and are then scored on test images of which 60% of
// the pixels, or a square patch, are hidden. Last, mean field is started from
// many points on a few images, to count its fixed points. The monotone model trains
// on that very task; the layered one trains by likelihood, on whole images.
//
//	go run ./examples/dbm                the built-in 10,000 images
//	go run ./examples/dbm -data DIR      all of MNIST, from its four IDX files
//
// To see what the margin does, train the small model for one epoch with
// -margin 0.1 and with -margin -0.9:
//
//	go run ./examples/dbm -data DIR -small -epochs 1 -margin 0.1 -baseline=false
//
// Ctrl-C during training saves a checkpoint, and -resume continues from it. The
// output folder gets completions.png, summary.json and the models.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/mnist"
)

type options struct {
	data                    string
	epochs                  int
	margin                  float64
	small, baseline, resume bool
}

func main() {
	var o options
	flag.StringVar(&o.data, "data", "", "`folder` with the four MNIST files (default: the built-in sample)")
	flag.IntVar(&o.epochs, "epochs", 0, "passes of the monotone model over the data (default: to suit the data)")
	flag.Float64Var(&o.margin, "margin", -0.99, "monotonicity margin, between −1 and 1; lower allows stronger couplings")
	flag.BoolVar(&o.small, "small", false, "train a model of 33,000 parameters with the default settings")
	flag.BoolVar(&o.baseline, "baseline", true, "train and score the layered machine too")
	flag.BoolVar(&o.resume, "resume", false, "continue from the checkpoints in the output folder")
	demo.Main("dbm", o.run)
}

// summary is the content of summary.json. Its top level is the monotone model's.
type summary struct {
	TrainingImages int     `json:"training_images"`
	TestImages     int     `json:"test_images"`
	Margin         float64 `json:"margin"`
	scorecard
	Layered *scorecard `json:"layered,omitempty"`
}

func (o *options) run(ctx context.Context, env demo.Env) error {
	train, test, err := o.load(env)
	if err != nil {
		return err
	}
	monotone, err := o.trainMonotone(ctx, env, train)
	if err != nil {
		return err
	}
	entrants := []*entrant{monotone}
	if o.baseline {
		layered, err := o.trainLayered(ctx, env, train)
		if err != nil {
			return err
		}
		entrants = append(entrants, layered)
	}

	exam := newExam(test, env.Seed, demo.Size(env, 20, 2))
	for _, e := range entrants {
		if err := exam.score(ctx, e); err != nil {
			return err
		}
		e.print()
	}
	if err := env.Image("completions.png", exam.pictures(entrants)...); err != nil {
		return err
	}
	result := summary{TrainingImages: train.Len(), TestImages: test.Len(), Margin: o.margin, scorecard: monotone.card}
	if o.baseline {
		result.Layered = &entrants[1].card
	}
	return env.Summary(result)
}

func (o *options) load(env demo.Env) (train, test *mnist.Set, err error) {
	if train, test, err = demo.Digits(o.data); err != nil {
		return nil, nil, err
	}
	for _, set := range []*mnist.Set{train, test} {
		if set.Height != side || set.Width != side {
			return nil, nil, fmt.Errorf("the images in %s are %d×%d; this example's models are for %d×%[4]d", o.data, set.Height, set.Width, side)
		}
	}
	if env.Quick {
		train, test = head(train, 2000), head(test, 160)
	}
	return train, test, nil
}

func head(set *mnist.Set, count int) *mnist.Set {
	index := make([]int, min(count, set.Len()))
	for i := range index {
		index[i] = i
	}
	return set.Select(index)
}
