package main

import (
	"fmt"
	"math"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

// byMode returns a curve for each mode, against updates.
func byMode(h *cascade.History, value func(r cascade.Record, mode int) ebm.Estimate) []demo.Series {
	curves := make([]demo.Series, len(h.Variances))
	for mode := range curves {
		c := &curves[mode]
		c.Label = fmt.Sprint("mode ", mode+1)
		for _, r := range h.Records {
			e := value(r, mode)
			c.X, c.Y, c.Err = append(c.X, float64(r.Update)), append(c.Y, e.Value), append(c.Err, e.StdErr)
		}
	}
	return curves
}

func plotCascade(env demo.Env, h *cascade.History) error {
	var transitions []demo.Marker
	for _, t := range h.Transitions {
		if t.Kind == cascade.Ordered {
			transitions = append(transitions, demo.Marker{At: float64(t.Update), Color: demo.Color(t.Mode)})
		}
	}
	panel := func(y demo.Axis, value func(cascade.Record, int) ebm.Estimate) demo.Panel {
		return demo.Panel{X: demo.Axis{Label: "update"}, Y: y, Series: byMode(h, value), VLines: transitions}
	}
	rho := panel(demo.Axis{Label: "criticality ρ"}, func(r cascade.Record, k int) ebm.Estimate { return ebm.Estimate{Value: r.Rho[k]} })
	rho.HLines = []demo.Marker{{At: 1}}
	overlaps := panel(demo.Axis{Label: "overlap with the principal component", Min: 0, Max: 1.05},
		func(r cascade.Record, k int) ebm.Estimate { return ebm.Estimate{Value: r.Overlaps[k]} })
	subspace := byMode(h, func(r cascade.Record, _ int) ebm.Estimate { return ebm.Estimate{Value: r.SubspaceOverlap} })[0]
	subspace.Label, subspace.Style, subspace.Color = "their span", demo.Dashed, demo.Black
	overlaps.Series = append(overlaps.Series, subspace)

	return env.Plot("cascade.png", demo.Figure{Title: "The cascade: dotted lines mark where χ passes half the data's variance", Panels: []demo.Panel{
		panel(demo.Axis{Label: "singular value"}, func(r cascade.Record, k int) ebm.Estimate { return ebm.Estimate{Value: r.SingularValues[k]} }),
		panel(demo.Axis{Label: "susceptibility χ"}, func(r cascade.Record, k int) ebm.Estimate { return r.Modes[k].Chi }),
		overlaps,
		rho,
		panel(demo.Axis{Label: "susceptibility within a lump"}, func(r cascade.Record, k int) ebm.Estimate { return r.Modes[k].ChiAbs }),
		panel(demo.Axis{Label: "relaxation time, sweeps"}, func(r cascade.Record, k int) ebm.Estimate {
			return ebm.Estimate{Value: r.Modes[k].RelaxationTime.Value}
		}),
	}})
}

func plotLoops(env demo.Env, loops []namedLoop) error {
	var panels []demo.Panel
	for _, l := range loops {
		branch := func(label string, magnetizations []ebm.Estimate) demo.Series {
			s := demo.Series{Label: label, X: l.Fields}
			for _, m := range magnetizations {
				s.Y, s.Err = append(s.Y, m.Value), append(s.Err, m.StdErr)
			}
			return s
		}
		panels = append(panels, demo.Panel{
			Title: fmt.Sprintf("The %s model: area %v", l.name, l.Area), X: demo.Axis{Label: "field"}, Y: demo.Axis{Label: "magnetisation"},
			Series: []demo.Series{branch("field falling", l.Down), branch("field rising", l.Up)},
		})
	}
	return env.Plot("hysteresis.png", demo.Figure{Title: "Hysteresis along the first mode", Panels: panels})
}

// compareWithTheory plots the growth of planted modes over the solution of their
// learning equation, and adds the largest gap to the summary.
func compareWithTheory(env demo.Env, e *experiment, h *cascade.History, summary map[string]any) error {
	if e.planted == nil {
		return nil
	}
	gradient := cascade.Likelihood
	if *method == "cd" {
		gradient = cascade.CD1
	}
	spins, _ := e.start.Dims()
	measured := byMode(h, func(r cascade.Record, k int) ebm.Estimate {
		return ebm.Estimate{Value: r.SingularValues[k] / math.Sqrt(float64(spins))}
	})
	var series []demo.Series
	var gap float64
	var criticalTimes []float64
	for k, points := range measured {
		for i := range points.X {
			points.X[i] *= e.rate
		}
		flow, err := e.planted[k].Learn(initialSize, points.X, gradient)
		if err != nil {
			return err
		}
		for i, x := range flow.X {
			gap = max(gap, math.Abs(points.Y[i]/x-1))
		}
		points.Style, points.Err, points.Color = demo.Points, nil, demo.Color(k)
		series = append(series, points, demo.Series{Label: "learning equation", X: points.X, Y: flow.X, Color: demo.Black})
		criticalTimes = append(criticalTimes, flow.CriticalTime)
	}
	fmt.Printf("the growth is within %.1f%% of the learning equation, which is critical at t = %.2f\n", 100*gap, criticalTimes)
	summary["largest_relative_gap_to_ode"], summary["ode_critical_times"] = gap, criticalTimes

	panel := func(log bool) demo.Panel {
		return demo.Panel{
			X: demo.Axis{Label: "t = learning rate × updates"}, Y: demo.Axis{Label: "x = singular value / √N", Log: log},
			Series: series, HLines: []demo.Marker{{At: 1}},
		}
	}
	return env.Plot("growth.png", demo.Figure{Title: "Growth along the planted patterns: the transition is at x = 1", Panels: []demo.Panel{panel(false), panel(true)}})
}
