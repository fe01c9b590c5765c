// Command cayley takes a data set to the phases of its Gibbs measure on a
// Cayley tree, and to what each phase predicts.
//
// It writes bifurcation.png, in which unstable branches are dashed,
// predictions.png and summary.json. The data is two Gaussian clouds, unless
// -data names a file whose rows are x1, x2, y.
//
//	go run ./examples/cayley
//	go run ./examples/cayley -kernel additive -k 3
//	go run ./examples/cayley -offset 2 -scale -1    # a kernel that favours low loss
//	go run ./examples/cayley -data points.csv -loss logistic
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/internal/demo"
)

var (
	order         = flag.Int("k", 2, "children of each vertex")
	kernelName    = flag.String("kernel", "loss", "the coupling: additive (t + u) or loss (the data's mean loss)")
	predictorName = flag.String("predictor", "linear", "linear (t·x1 + u·x2) or affine (t·x1 + u)")
	lossName      = flag.String("loss", "squared", "squared, or logistic for the labels -1 and +1")
	dataPath      = flag.String("data", "", "`file` whose rows are x1, x2, y (default: two Gaussian clouds)")
	offset        = flag.Float64("offset", 0, "add this to the scaled kernel")
	scale         = flag.Float64("scale", 1, "multiply the kernel by this")
	nodes         = flag.Int("nodes", 0, "quadrature nodes (default 32, or 12 with -quick)")
	maxBeta       = flag.Float64("max-beta", 0, "end of the diagram (default 2 β_c)")
	predictBeta   = flag.Float64("beta", 0, "β of the predictions (default three quarters of -max-beta)")
)

func main() { demo.Main("cayley", run) }

func run(ctx context.Context, env demo.Env) error {
	task, err := newTask(env.Seed)
	if err != nil {
		return err
	}
	kernel, err := choose("kernel", *kernelName, map[string]cayley.Kernel{"additive": cayley.Additive, "loss": task.loss})
	if err != nil {
		return err
	}
	kernel = kernel.Scaled(*offset, *scale)
	model, err := cayley.New(kernel, *order, cayley.ModelSettings{Nodes: cmp.Or(*nodes, demo.Size(env, 32, 12))})
	if err != nil {
		return err
	}

	critical, criticalError, err := threshold(ctx, "β_c", model.Critical)
	if err != nil {
		return err
	}
	ks, ksError, err := threshold(ctx, "β_KS", model.KestenStigum)
	if err != nil {
		return err
	}

	end := cmp.Or(*maxBeta, defaultRange(kernel, critical, ks))
	diagram, err := model.Continue(ctx, end, cayley.ContinueSettings{
		Points: demo.Size(env, 150, 40), Seed: env.Seed, Observer: demo.Bar("tracing branches"),
	})
	if err != nil {
		return err
	}
	var transitions []map[string]any
	for _, at := range diagram.Transitions {
		fmt.Printf("%s at β = %.6g, m = %+.3f\n", at.Kind, at.Phase.Beta, at.Phase.Magnetization)
		transitions = append(transitions, map[string]any{"kind": at.Kind, "beta": at.Phase.Beta})
	}

	beta := cmp.Or(*predictBeta, 0.75*end)
	found, err := model.Solve(ctx, beta, cayley.SolveSettings{Seed: env.Seed})
	if err != nil {
		return err
	}
	if !diagram.Converged || !found.Converged {
		fmt.Println("Some branches or phases may be missing; try another -max-beta or -beta.")
	}
	phases := describe(task, found)

	markers := []demo.Marker{{At: critical, Label: "βc"}, {At: ks, Label: "βKS"}}
	return errors.Join(
		env.Plot("bifurcation.png", bifurcationFigure(task, diagram, end, markers)),
		plotPredictions(env, task, found.Phases),
		env.Summary(map[string]any{
			"k": *order, "kernel": *kernelName, "predictor": *predictorName, "loss": *lossName, "rows": task.data.RawMatrix().Rows,
			"beta_c": critical, "beta_c_quadrature_error": criticalError, "beta_ks": ks, "beta_ks_quadrature_error": ksError,
			"transitions": transitions, "beta": beta, "phases": phases, "index_sum": found.IndexSum,
			"converged": diagram.Converged && found.Converged,
		}))
}

type search func(context.Context, cayley.ThresholdSettings) (*cayley.Threshold, error)

// threshold prints and returns a β and its quadrature error, or NaN if the
// model has no such transition.
func threshold(ctx context.Context, name string, find search) (beta, gridError float64, err error) {
	t, err := find(ctx, cayley.ThresholdSettings{})
	if errors.Is(err, cayley.ErrNoTransition) {
		fmt.Printf("%s: none (%v)\n", name, err)
		return math.NaN(), math.NaN(), nil
	} else if err != nil {
		return 0, 0, err
	}
	if gridError, err = t.QuadratureError(ctx); err != nil {
		return 0, 0, err
	}
	fmt.Printf("%s = %.10g (quadrature error %.0e)\n", name, t.Beta, gridError)
	return t.Beta, gridError, nil
}

// defaultRange is twice the first threshold that exists, or else follows the
// size of the kernel.
func defaultRange(kernel cayley.Kernel, thresholds ...float64) float64 {
	for _, beta := range thresholds {
		if !math.IsNaN(beta) {
			return 2 * beta
		}
	}
	return 4 / cmp.Or(max(math.Abs(kernel(0, 0)), math.Abs(kernel(0, 1)), math.Abs(kernel(1, 0)), math.Abs(kernel(1, 1))), 1)
}

// describe prints a table of the phases, and returns it for the summary.
func describe(task *task, found *cayley.Solutions) []map[string]any {
	fmt.Printf("\nPhases at β = %.4g:\n%14s %8s %8s %10s\n", found.Phases[0].Beta, "magnetisation", "stable", "mean t", "mean loss")
	var table []map[string]any
	for _, p := range found.Phases {
		loss := task.meanLoss(p)
		fmt.Printf("%+14.4f %8t %8.4f %10.4g\n", p.Magnetization, p.Stable(), p.MeanT, loss)
		row := map[string]any{
			"magnetization": p.Magnetization, "stable": p.Stable(), "mean_t": p.MeanT, "mean_loss": loss, "susceptibility": p.Susceptibility,
		}
		if bethe, err := p.Bethe(); err == nil { // Only a symmetric kernel has one.
			row["bethe_free_energy"] = -bethe / p.Beta
		}
		table = append(table, row)
	}
	return table
}
