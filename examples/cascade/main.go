// Cascade trains an RBM from small weights and shows the phase transitions that
// it goes through: its singular values, susceptibilities and overlaps with the
// principal components, and the hysteresis loop of its first mode.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

var (
	dataName = flag.String("data", "mnist", "mnist (built in), mattis, hopfield, or a `file` of binary data")
	method   = flag.String("method", "pcd", "pcd, cd (one sweep) or adaptive (PCD with more sweeps near a transition)")
	hidden   = flag.Int("hidden", 0, "number of hidden units (default: to suit the data)")
	rate     = flag.Float64("rate", 0, "learning rate (default: to suit the data)")
	updates  = flag.Int("updates", 0, "number of updates (default: to suit the data)")
	resume   = flag.Bool("resume", false, "go on from the checkpoint in -out")
)

func main() { demo.Main("cascade", run) }

func run(ctx context.Context, env demo.Env) error {
	e, err := newExperiment(env)
	if err != nil {
		return err
	}
	rows, columns := e.data.Dims()
	_, units := e.start.Dims()
	fmt.Printf("%d rows of %d values, %d hidden units, %d updates at the rate %g\n", rows, columns, units, e.updates, e.rate)

	model, early, history, err := train(ctx, env, e)
	if err != nil {
		return err
	}
	if err := errors.Join(model.Save(env.Path("model.safetensors")), history.Save(env.Path("history.safetensors"))); err != nil {
		return err
	}
	summary := summarize(history)
	summary["method"], summary["learning_rate"] = *method, e.rate
	loops, err := hysteresis(ctx, env, e, early, model)
	if err != nil {
		return err
	}
	for _, l := range loops {
		fmt.Printf("hysteresis loop of the %s model: area %v\n", l.name, l.Area)
		summary["hysteresis_area_"+l.name], summary["hysteresis_area_"+l.name+"_se"] = l.Area.Value, l.Area.StdErr
	}
	return errors.Join(plotCascade(env, history), plotLoops(env, loops), compareWithTheory(env, e, history, summary), env.Summary(summary))
}

// train returns the final model, and the last one that was well short of the
// first transition.
func train(ctx context.Context, env demo.Env, e *experiment) (final, early *rbm.Model, history *cascade.History, err error) {
	e.monitor.Seed, e.monitor.AdaptSweeps = env.Seed, *method == "adaptive"
	e.monitor.OnTransition = func(t cascade.Transition) { fmt.Printf("\rupdate %d: mode %d is %v\n", t.Update, t.Mode+1, t.Kind) }
	monitor, err := cascade.NewMonitor(e.data, e.monitor)
	if err != nil {
		return nil, nil, nil, err
	}
	t := &keepingEarly{early: e.start, path: env.Path("early.safetensors")}
	bar, s := demo.Bar("training"), e.settings
	s.Start, s.Rate, s.Updates, s.Seed = e.start, optim.Constant(e.rate), e.updates, env.Seed
	s.Hooks, s.ObserveEvery = []rbm.Hook{monitor}, e.monitor.Every
	s.Observer = func(r ebm.Report) {
		bar(r.Progress)
		if records := monitor.History().Records; r.Done%e.monitor.Every == 0 && records[len(records)-1].Rho[0] < 0.75 {
			t.early = t.Model()
		}
	}
	if t.Trainer, err = rbm.NewTrainer(e.data, s); err != nil {
		return nil, nil, nil, err
	}
	err = demo.Train(ctx, t, env.Path("checkpoint.safetensors"), *resume)
	return t.Model(), t.early, monitor.History(), err
}

// keepingEarly is a trainer that saves an early model beside its checkpoint.
type keepingEarly struct {
	*rbm.Trainer
	early *rbm.Model
	path  string
}

func (t *keepingEarly) Save(path string) error {
	return errors.Join(t.Trainer.Save(path), t.early.Save(t.path))
}

func (t *keepingEarly) Restore(path string) (err error) {
	if err = t.Trainer.Restore(path); err == nil {
		t.early, err = rbm.Load(t.path)
	}
	return err
}

func summarize(h *cascade.History) map[string]any {
	// A mode without a transition is null.
	transitions := func(kind cascade.TransitionKind) []any {
		updates := make([]any, len(h.Variances))
		for mode := range updates {
			if update, found := h.First(kind, mode); found {
				updates[mode] = update
			}
		}
		return updates
	}
	last, peak := h.Records[len(h.Records)-1], h.Records[0]
	for _, r := range h.Records {
		if r.Modes[0].Chi.Value > peak.Modes[0].Chi.Value {
			peak = r
		}
	}
	var chi []float64
	for _, mode := range last.Modes {
		chi = append(chi, mode.Chi.Value)
	}
	return map[string]any{
		"transitions": transitions(cascade.Ordered), "critical": transitions(cascade.Critical), "variances": h.Variances,
		"singular_values": last.SingularValues, "rho": last.Rho, "chi": chi, "overlaps": last.Overlaps, "subspace_overlap": last.SubspaceOverlap,
		"chi1_peak": peak.Modes[0].Chi.Value, "chi1_peak_update": peak.Update,
	}
}

type namedLoop struct {
	name string
	*cascade.Loop
}

// hysteresis drives each model along its own first mode.
func hysteresis(ctx context.Context, env demo.Env, e *experiment, early, final *rbm.Model) ([]namedLoop, error) {
	loops := []namedLoop{{name: "early"}, {name: "final"}}
	for i, model := range []*rbm.Model{early, final} {
		spectrum, err := cascade.Analyze(model, e.data, 1)
		if err != nil {
			return nil, err
		}
		loops[i].Loop, err = cascade.Hysteresis(ctx, model, spectrum.Directions.RawRowView(0), cascade.HysteresisSettings{
			MaxField: e.maxField, Steps: demo.Size(env, 40, 16), Sweeps: 5, Chains: demo.Size(env, 128, 32), Seed: env.Seed,
			Observer: demo.Bar("hysteresis, " + loops[i].name),
		})
		if err != nil {
			return nil, err
		}
	}
	return loops, nil
}
