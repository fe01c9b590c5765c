// Protein trains an RBM with categorical units on an aligned family of
// sequences, generates new ones, and compares their statistics with the family's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	dataPath = flag.String("data", "", "aligned FASTA `file` (default: a synthetic family)")
	hidden   = flag.Int("hidden", 128, "hidden units")
	updates  = flag.Int("updates", 20_000, "length of training")
	resume   = flag.Bool("resume", false, "go on from the checkpoint in -out")
	reading  dataset.FASTASettings
)

func main() {
	flag.StringVar(&reading.Alphabet, "alphabet", "", "Alphabet: the `letters` (default: protein, DNA or RNA, by content)")
	flag.BoolVar(&reading.UnknownAsGap, "unknown-as-gap", false, "UnknownAsGap: read other letters as gaps")
	flag.BoolVar(&reading.DropInsertions, "drop-insertions", false, "DropInsertions: leave out lower case and dots, as in A3M files")
	demo.Main("protein", run)
}

func run(ctx context.Context, env demo.Env) (err error) {
	family := syntheticFamily(env.Seed)
	if *dataPath != "" {
		if family, err = dataset.ReadFASTA(*dataPath, reading); err != nil {
			return err
		}
	}
	weights, err := dataset.SequenceWeights(ctx, family.Data, dataset.WeightSettings{})
	if err != nil {
		return err
	}
	sequences, sites := family.Data.Dims()
	fmt.Printf("%d sequences of %d sites, %.2f effective\n", sequences, sites, floats.Sum(weights))

	began, bar := time.Now(), demo.Bar("training")
	trainer, err := rbm.NewTrainer(family.Data, rbm.TrainSettings{
		VisibleKind: rbm.Categorical, Alphabet: family.Alphabet, Hidden: *hidden, RowWeights: weights,
		Updates: demo.Size(env, *updates, 300), L2: 1e-4, Seed: env.Seed,
		Observer: func(r ebm.Report) { bar(r.Progress) },
	})
	if err != nil {
		return err
	}
	if err := demo.Train(ctx, trainer, env.Path("checkpoint.safetensors"), *resume); err != nil {
		return err
	}
	model, seconds := trainer.Model().ZeroSum(), time.Since(began).Seconds()
	if err := model.Save(env.Path("model.safetensors")); err != nil {
		return err
	}
	samples, err := model.Sample(ctx, rbm.SampleSettings{
		Chains: demo.Size(env, 10_000, 500), Sweeps: demo.Size(env, 500, 50), Seed: env.Seed, Observer: demo.Bar("sampling"),
	})
	if err != nil {
		return err
	}

	states := len(family.Alphabet)
	natural, generated := measure(family.Data, weights, states), measure(samples.Visible, nil, states)
	frequency, correlation := stat.Correlation(natural.sites, generated.sites, nil), stat.Correlation(natural.pairs, generated.pairs, nil)
	fmt.Printf("Pearson's r with the family: %.3f for frequencies, %.3f for connected correlations\n", frequency, correlation)
	return errors.Join(
		dataset.WriteFASTA(env.Path("generated.fasta"), samples.Visible, family.Alphabet, nil),
		env.Plot("statistics.png", demo.Figure{Panels: []demo.Panel{
			scatter(fmt.Sprintf("Frequencies, r = %.3f", frequency), natural.sites, generated.sites),
			scatter(fmt.Sprintf("Connected correlations, r = %.3f", correlation), natural.pairs, generated.pairs),
		}}),
		env.Summary(map[string]any{
			"sequences": sequences, "sites": sites, "effective_sequences": floats.Sum(weights),
			"correlation": correlation, "frequency_correlation": frequency, "seconds": seconds,
		}))
}
