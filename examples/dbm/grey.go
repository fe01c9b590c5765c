package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
)

// runGrey trains a monotone model on grey or colour images, and completes and
// classifies the test images with 60% of their pixels hidden.
func runGrey(ctx context.Context) {
	train, test := loadImages()
	model := trainGrey(ctx, train)

	count, columns := test.Dims()
	missing := scatterPixels(test.channels).masks(count, columns, rand.NewPCG(*seed, 1))
	settings := func(title string) dbm.InferSettings {
		return dbm.InferSettings{Tolerance: 1e-3, Observer: figure.Progress(os.Stderr, title)}
	}
	filled, err := model.Complete(ctx, test, missing, settings("completing"))
	check(err)
	predicted, err := model.Classify(ctx, test, missing, settings("classifying"))
	check(err)

	var miss mat.Dense
	miss.Sub(filled.Mean, test)
	rmse, right := mat.Norm(&miss, 2)/math.Sqrt(mat.Sum(missing)), 0
	for i, label := range test.labels {
		if predicted.Labels[i] == label {
			right++
		}
	}
	accuracy := float64(right) / float64(count)
	fmt.Printf("60%% of pixels hidden: accuracy %.2f%%, RMSE on those pixels %.4f\n", 100*accuracy, rmse)

	check(dataset.WriteNPY(filepath.Join(*out, "completed.npy"), filled.Mean))
	check(dataset.WriteNPY(filepath.Join(*out, "missing.npy"), missing))
	check(test.draw(filepath.Join(*out, "completions.png"), missing, filled.Mean))
	check(ebm.WriteJSON(filepath.Join(*out, "summary.json"), map[string]any{
		"training_images": len(train.labels), "test_images": count, "margin": model.Structure().Margin, "accuracy": accuracy, "rmse": rmse,
	}))
}

func trainGrey(ctx context.Context, train *images) *dbm.Model {
	shape := dbm.ForImages(train.height, train.width, train.channels, train.classes())
	if isSet("margin") {
		shape.Margin = *margin
	}
	bar := figure.Progress(os.Stderr, "training")
	s := dbm.TrainSettings{
		Epochs: *epochs, Hide: scatterPixels(train.channels), HideRate: hideRate, Seed: *seed,
		Observer: func(r ebm.Report) { bar(r.Progress) }, ObserveEvery: 10,
	}
	if s.Epochs == 0 {
		// About three minutes of one core, and at most 24 passes over the images.
		const batch, work = 64, 3_000_000
		count, columns := train.Dims()
		s.Updates = max(min(work/(columns*(train.channels+1)), epochsFor(3, 24)*count/batch), 10)
	}
	trainer, err := dbm.NewTrainer(shape, train, train.labels, s)
	check(err)
	run(ctx, trainer, filepath.Join(*out, "grey-checkpoint.safetensors"), *resume)
	check(trainer.Model().Save(filepath.Join(*out, "grey.safetensors")))
	return trainer.Model()
}
