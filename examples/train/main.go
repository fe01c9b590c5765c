// Train fits a restricted Boltzmann machine to a data file of yours: a text table,
// a NumPy .npy or .npz file or an IDX file, gzipped or not. Without -data it uses
// a small table of bars and stripes.
//
//	go run ./examples/train -data train.csv -hidden 200 -epochs 20 -out out/digits
//
// It chooses the visible units from the values and says why. It writes
// model.safetensors, samples.npy, plots and summary.json. It saves a checkpoint
// every minute and on Ctrl-C; the same command with -resume then ends with the
// same bits as a run that never stopped. docs/files.md lists the formats.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	hidden    = flag.Int("hidden", 100, "number of hidden units")
	epochs    = flag.Int("epochs", 0, "passes over the data (default: 10, or 5,000 updates if that is more)")
	resume    = flag.Bool("resume", false, "go on from the checkpoint in the output folder")
	saveEvery = flag.Duration("save-every", time.Minute, "time between checkpoints")
	readOnly  = flag.Bool("read-only", false, "stop after reading the data")
)

// Scoring a row costs as much as training on it for many epochs.
const mostScoredRows = 10000

func main() { demo.Main("train", run) }

func run(ctx context.Context, env demo.Env) error {
	if *hidden < 1 || *epochs < 0 {
		return fmt.Errorf("-hidden is %d and -epochs is %d; both must be positive", *hidden, *epochs)
	}
	table, err := read()
	if err != nil {
		return err
	}
	n, columns := table.Data.Dims()
	values := survey(table.Data)
	fmt.Printf("%d rows × %d columns (%s), from %.6g to %.6g, mean %.6g\n", n, columns, table.Format, values.low, values.high, values.mean)
	for _, note := range table.Notes {
		fmt.Println(" ", note)
	}
	summary := map[string]any{"rows": n, "columns": columns, "mean": values.mean}
	if *readOnly {
		return env.Summary(summary)
	}

	width := imageWidth(table)
	visible, err := chooseLayer(table, values, env.Seed)
	if err != nil {
		return err
	}
	fmt.Printf("%v visible units: %s\n", visible.kind, visible.reason)
	model, err := train(ctx, env, visible)
	if err != nil {
		return err
	}
	if err := model.Save(env.Path("model.safetensors")); err != nil {
		return err
	}

	score := math.NaN() // it is defined for discrete units only
	if visible.kind != rbm.Gaussian {
		scored := min(n, mostScoredRows)
		if score, err = model.PseudoLogLikelihood(spreadRows(visible.data, scored)); err != nil {
			return err
		}
		fmt.Printf("pseudo-log-likelihood of %d training rows: %.4f nats a row\n", scored, score)
		summary["scored_rows"] = scored
	}
	if err := writeSamples(ctx, env, model, visible.data, width); err != nil {
		return err
	}
	summary["units"], summary["pseudo_log_likelihood"] = visible.kind.String(), score
	return env.Summary(summary)
}

// layer is the visible layer, with the data in the form that it takes.
type layer struct {
	kind   rbm.Kind
	states int
	data   mat.Matrix
	reason string
}

func train(ctx context.Context, env demo.Env, visible layer) (*rbm.Model, error) {
	s := rbm.TrainSettings{
		Hidden: *hidden, VisibleKind: visible.kind, States: visible.states,
		Epochs: *epochs, Seed: env.Seed, ObserveEvery: 20,
	}
	if *epochs == 0 && env.Quick {
		s.Updates = 500
	}

	var trainer *rbm.Trainer
	checkpoint, saved, bar := env.Path("checkpoint.safetensors"), time.Now(), demo.Bar("training")
	s.Observer = func(r ebm.Report) {
		bar(r.Progress)
		if time.Since(saved) >= *saveEvery {
			if err := trainer.Save(checkpoint); err != nil {
				log.Printf("training goes on without a new checkpoint: %v", err)
			}
			saved = time.Now()
		}
	}
	trainer, err := rbm.NewTrainer(visible.data, s)
	if err != nil {
		return nil, err
	}
	if err := demo.Train(ctx, trainer, checkpoint, *resume); err != nil {
		return nil, err
	}
	return trainer.Model(), nil
}
