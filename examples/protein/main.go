// Protein trains an RBM with categorical units on an aligned family of
// sequences, generates new ones, and compares their statistics with the family's.
//
// With -predict it trains an ensemble, and writes the effects of the first sequence's
// mutations, the contacts between sites and the motifs of some hidden units.
package main

import (
	"cmp"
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
	updates        = flag.Int("updates", 0, "length of training (default 20000, or with -predict 2000 to 5000 for each model)")
	predicting     = flag.Bool("predict", false, "predict mutation effects and contacts, and draw motifs")
	models         = flag.Int("models", 10, "models in the ensemble, for -predict")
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
	if *predicting && *resume {
		log.Fatal("-predict keeps no checkpoint, so it cannot -resume")
	}
	if *quick {
		*updates, *models = 300, 3
	}
	ctx := context.Background()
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

	summary := map[string]any{"sequences": sequences, "sites": sites, "effective_sequences": floats.Sum(weights)}
	if *predicting {
		predict(ctx, family, weights, summary)
	} else {
		generate(ctx, family, weights, summary)
	}
	check(ebm.WriteJSON(filepath.Join(*out, "summary.json"), summary))
	log.Println("Results are in", *out)
}

// generate trains one model, draws sequences from it and compares them with the family.
func generate(ctx context.Context, family *dataset.Alignment, weights []float64, summary map[string]any) {
	sampling := rbm.SampleSettings{Chains: 10_000, Sweeps: 500, Seed: *seed, Observer: figure.Progress(os.Stderr, "sampling")}
	if *quick {
		sampling.Chains, sampling.Sweeps = 500, 50
	}
	began := time.Now()
	model := train(ctx, family, weights).ZeroSum()
	summary["seconds"] = time.Since(began).Seconds()
	check(model.Save(filepath.Join(*out, "model.safetensors")))
	samples, err := model.Sample(ctx, sampling)
	check(err)
	for _, warning := range samples.Warnings {
		log.Println("warning:", warning)
	}
	check(dataset.WriteFASTA(filepath.Join(*out, "generated.fasta"), samples.Visible, family.Alphabet, nil))

	natural, generated := newSample(family.Data, weights, family), newSample(samples.Visible, nil, family)
	frequency := stat.Correlation(natural.frequencies, generated.frequencies, nil)
	correlation, naturalPairs, generatedPairs := comparePairs(natural, generated)
	fmt.Printf("Pearson's r with the family: %.3f for frequencies, %.3f for connected correlations\n", frequency, correlation)
	summary["correlation"], summary["frequency_correlation"] = correlation, frequency

	var page figure.Page
	page.Add(figure.Agreement(natural.frequencies, generated.frequencies, figure.Settings{Title: fmt.Sprintf("Frequencies, r = %.3f", frequency)}))
	page.Add(figure.Agreement(naturalPairs, generatedPairs, figure.Settings{Title: fmt.Sprintf("Connected correlations, r = %.3f", correlation)}))
	check(page.Save(filepath.Join(*out, "statistics.png")))
}

func train(ctx context.Context, family *dataset.Alignment, weights []float64) *rbm.Model {
	bar := figure.Progress(os.Stderr, "training")
	trainer, err := rbm.NewTrainer(family.Data, rbm.TrainSettings{
		VisibleKind: rbm.Categorical, Alphabet: family.Alphabet, Hidden: *hidden, RowWeights: weights,
		Updates: cmp.Or(*updates, 20_000), L2: 1e-4, Seed: *seed, Observer: func(r ebm.Report) { bar(r.Progress) },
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
