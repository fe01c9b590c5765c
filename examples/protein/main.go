// Protein trains an RBM with categorical units on an aligned family of
// sequences, generates new ones, and compares their statistics with the family's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	dataPath       = flag.String("data", "", "aligned FASTA `file` (default: a synthetic family)")
	hidden         = flag.Int("hidden", 128, "hidden units")
	updates        = flag.Int("updates", 20_000, "length of training")
	resume         = flag.Bool("resume", false, "go on from the checkpoint in -out")
	alphabet       = flag.String("alphabet", "", "Alphabet: the `letters` (default: protein, DNA or RNA, by content)")
	unknownAsGap   = flag.Bool("unknown-as-gap", false, "UnknownAsGap: read other letters as gaps")
	dropInsertions = flag.Bool("drop-insertions", false, "DropInsertions: leave out lower case and dots, as in A3M files")
	out            = flag.String("out", "out/protein", "`folder` for the plots and summary.json")
	seed           = flag.Uint64("seed", 1, "seed of the random numbers")
	quick          = flag.Bool("quick", false, "run a small version that takes a few seconds")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	}
	check(ebm.PrepareOutput(*out, os.Stderr))
	ctx, sampling := context.Background(), rbm.SampleSettings{Chains: 10_000, Sweeps: 500, Seed: *seed, Observer: figure.Progress(os.Stderr, "sampling")}
	if *quick {
		*updates, sampling.Chains, sampling.Sweeps = 300, 500, 50
	}
	family := syntheticFamily(*seed)
	if *dataPath != "" {
		var err error
		family, err = dataset.ReadFASTA(*dataPath, dataset.FASTASettings{Alphabet: *alphabet, UnknownAsGap: *unknownAsGap, DropInsertions: *dropInsertions})
		check(err)
	}
	weights, err := dataset.SequenceWeights(ctx, family.Data, dataset.WeightSettings{})
	check(err)
	sequences, sites := family.Data.Dims()
	fmt.Printf("%d sequences of %d sites, %.2f effective\n", sequences, sites, floats.Sum(weights))

	began := time.Now()
	model := train(ctx, family, weights).ZeroSum()
	seconds := time.Since(began).Seconds()
	check(model.Save(filepath.Join(*out, "model.safetensors")))
	samples, err := model.Sample(ctx, sampling)
	check(err)
	check(dataset.WriteFASTA(filepath.Join(*out, "generated.fasta"), samples.Visible, family.Alphabet, nil))

	states := len(family.Alphabet)
	natural, generated := measure(family.Data, weights, states), measure(samples.Visible, nil, states)
	frequency, correlation := stat.Correlation(natural.sites, generated.sites, nil), stat.Correlation(natural.pairs, generated.pairs, nil)
	fmt.Printf("Pearson's r with the family: %.3f for frequencies, %.3f for connected correlations\n", frequency, correlation)
	summary := map[string]any{
		"sequences": sequences, "sites": sites, "effective_sequences": floats.Sum(weights),
		"correlation": correlation, "frequency_correlation": frequency, "seconds": seconds,
	}
	check(ebm.WriteJSON(filepath.Join(*out, "summary.json"), summary))

	var page figure.Page
	page.Add(figure.Agreement(natural.sites, generated.sites, figure.Settings{Title: fmt.Sprintf("Frequencies, r = %.3f", frequency)}))
	page.Add(figure.Agreement(natural.pairs, generated.pairs, figure.Settings{Title: fmt.Sprintf("Connected correlations, r = %.3f", correlation)}))
	check(page.Save(filepath.Join(*out, "statistics.png")))
	log.Println("Results are in", *out)
}

func train(ctx context.Context, family *dataset.Alignment, weights []float64) *rbm.Model {
	bar := figure.Progress(os.Stderr, "training")
	trainer, err := rbm.NewTrainer(family.Data, rbm.TrainSettings{
		VisibleKind: rbm.Categorical, Alphabet: family.Alphabet, Hidden: *hidden, RowWeights: weights,
		Updates: *updates, L2: 1e-4, Seed: *seed, Observer: func(r ebm.Report) { bar(r.Progress) },
	})
	check(err)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = ebm.RunWithCheckpoints(ctx, trainer, filepath.Join(*out, "checkpoint.safetensors"), ebm.CheckpointSettings{Resume: *resume})
	if errors.Is(err, context.Canceled) {
		log.Println("\nInterrupted and saved. To go on, run the same command with -resume.")
		os.Exit(0)
	}
	check(err)
	return trainer.Model()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
