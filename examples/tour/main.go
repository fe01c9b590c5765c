// Tour runs one thermostat and one response estimator over four kinds of model,
// which it knows only as ebm.Energy, and sets the results beside exact ones.
package main

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering"
	"github.com/boltzmann/boltzmann/thermo"
)

const (
	targetFlip = 0.3
	maxBeta    = 4.0
)

func main() { demo.Main("tour", run) }

func run(ctx context.Context, env demo.Env) error {
	models, err := allModels(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("The thermostat looks for the β at which the flip rate is %g.\n\n", targetFlip)
	fmt.Printf("%-13s %6s %6s   %-16s %s\n", "model", "β", "flips", "heat capacity", "exact")
	summary, figure := map[string]any{}, demo.Figure{Title: "One estimator, four models"}
	for _, m := range models {
		beta, flip, err := regulate(ctx, env, m.energy)
		if err != nil {
			return err
		}
		curves, err := tempering.Response(ctx, m.energy, nil, tempering.ResponseSettings{
			Betas: floats.Span(make([]float64, 9), 0, maxBeta), Scans: demo.Size(env, 2000, 200), Seed: env.Seed,
		})
		if err != nil {
			return err
		}
		sampled := curves.MBAR.At(beta).HeatCapacity
		exact, err := m.heatCapacity(beta)
		if err != nil {
			return err
		}
		fmt.Printf("%-13s %6.3f %6.3f   %-16v %.4f\n", m.name, beta, flip, sampled, exact)
		summary[m.name] = map[string]float64{"beta": beta, "flip_rate": flip, "heat_capacity": sampled.Value, "heat_capacity_se": sampled.StdErr, "exact": exact}

		panel, err := compare(m, curves, beta)
		if err != nil {
			return err
		}
		figure.Panels = append(figure.Panels, panel)
	}
	return errors.Join(env.Plot("tour.png", figure), env.Summary(summary))
}

// regulate returns the β at which a set-point thermostat settles, and the flip
// rate of the run.
func regulate(ctx context.Context, env demo.Env, e ebm.Energy) (beta, flip float64, err error) {
	thermostat, err := thermo.NewSetPoint(thermo.SetPointSettings{Target: targetFlip, Min: 1 / maxBeta})
	if err != nil {
		return 0, 0, err
	}
	s := sampler.SampleSettings{Thermostat: thermostat, Chains: 64, Sweeps: demo.Size(env, 1000, 100), Seed: env.Seed}
	if _, discrete := e.(ebm.Discrete); !discrete {
		// The flip rate is then the acceptance rate, which a tuned step would keep constant.
		s.Kernel = sampler.Metropolis{Step: 2}
	}
	result, err := sampler.Sample(ctx, e, s)
	if err != nil {
		return 0, 0, err
	}
	for _, move := range result.Moves {
		flip += move.Flip / float64(len(result.Moves))
	}
	return 1 / thermostat.Temperature(), flip, nil
}

func compare(m model, curves *tempering.Curves, found float64) (demo.Panel, error) {
	sampled, exact := demo.Series{Label: "replica exchange"}, demo.Series{Label: "exact", Style: demo.Points}
	for _, p := range curves.Points {
		sampled.X, sampled.Y = append(sampled.X, p.Beta), append(sampled.Y, p.HeatCapacity.Value)
		sampled.Err = append(sampled.Err, 2*p.HeatCapacity.StdErr)
	}
	for _, beta := range floats.Span(make([]float64, 17), 0, maxBeta) {
		c, err := m.heatCapacity(beta)
		if err != nil {
			return demo.Panel{}, err
		}
		exact.X, exact.Y = append(exact.X, beta), append(exact.Y, c)
	}
	return demo.Panel{
		Title: m.name, X: demo.Axis{Label: "β"}, Y: demo.Axis{Label: "β² Var E, ± 2 standard errors"},
		Series: []demo.Series{sampled, exact}, VLines: []demo.Marker{{At: found, Label: "thermostat"}},
	}, nil
}
