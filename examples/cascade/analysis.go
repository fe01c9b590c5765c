package main

import (
	"context"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"

	"gonum.org/v1/plot"

	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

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

// hysteresis drives a model along its own first mode, and draws the loop.
func hysteresis(ctx context.Context, e *experiment, name string, model *rbm.Model, summary map[string]any) (*plot.Plot, error) {
	spectrum, err := cascade.Analyze(model, e.data, 1)
	check(err)
	loop, err := cascade.Hysteresis(ctx, model, spectrum.Directions.RawRowView(0), cascade.HysteresisSettings{
		MaxField: e.maxField, Steps: size(40, 16), Sweeps: 5, Chains: size(128, 32), Seed: *seed, Observer: figure.Progress(os.Stderr, "hysteresis, "+name),
	})
	check(err)
	fmt.Printf("hysteresis loop of the %s model: area %v\n", name, loop.Area)
	summary["hysteresis_area_"+name], summary["hysteresis_area_"+name+"_se"] = loop.Area.Value, loop.Area.StdErr
	s := figure.Settings{Title: fmt.Sprintf("The %s model: area %v", name, loop.Area), X: figure.Axis{Label: "field"}, Y: figure.Axis{Label: "magnetisation"}}
	return figure.Lines(s, figure.Estimates("field falling", loop.Fields, loop.Down), figure.Estimates("field rising", loop.Fields, loop.Up))
}

// compareWithTheory plots the growth of planted modes over the solution of their
// learning equation, and adds the largest gap to the summary.
func compareWithTheory(e *experiment, h *cascade.History, summary map[string]any) {
	gradient := cascade.Likelihood
	if *method == "cd" {
		gradient = cascade.CD1
	}
	spins, _ := e.start.Dims()
	var series []figure.Series
	var gap float64
	var criticalTimes []float64
	for k, mode := range e.planted {
		measured := figure.Series{Label: fmt.Sprint("mode ", k+1), Style: figure.Points}
		for _, r := range h.Records {
			measured.X = append(measured.X, float64(r.Update)*e.rate)
			measured.Y = append(measured.Y, r.SingularValues[k]/math.Sqrt(float64(spins)))
		}
		flow, err := mode.Learn(initialSize, measured.X, gradient)
		check(err)
		for i, x := range flow.X {
			gap = max(gap, math.Abs(measured.Y[i]/x-1))
		}
		series = append(series, measured, figure.Series{Label: "theory", X: measured.X, Y: flow.X, Color: color.Black})
		criticalTimes = append(criticalTimes, flow.CriticalTime)
	}
	fmt.Printf("the growth is within %.1f%% of the learning equation, which is critical at t = %.2f\n", 100*gap, criticalTimes)
	summary["largest_relative_gap_to_ode"], summary["ode_critical_times"] = gap, criticalTimes

	page := figure.Page{Title: "Growth along the planted patterns, and the solution of the learning equation"}
	for _, logY := range []bool{false, true} {
		page.Add(figure.Lines(figure.Settings{
			X: figure.Axis{Label: "t = learning rate × updates"},
			Y: figure.Axis{Label: "x = singular value / √N", Log: logY, Marks: []figure.Mark{{At: 1, Label: "transition"}}},
		}, series...))
	}
	check(page.Save(filepath.Join(*out, "growth.png")))
}
