package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/tempering"
)

// report saves the whole runs, and compares their two estimates of log Z.
func report(ctx context.Context, env demo.Env, annealed *tempering.AISResult, exchanged *tempering.Run) error {
	if err := errors.Join(annealed.Save(env.Path("ais.safetensors")), exchanged.Save(env.Path("exchange.safetensors"))); err != nil {
		return err
	}
	mbar, err := tempering.NewMBAR(ctx, exchanged.Draws, tempering.MBARSettings{})
	if err != nil {
		return err
	}
	logZ := mbar.At(coldest).FreeEnergy
	logZ.Value = annealed.LogZ0 - logZ.Value
	fmt.Printf("log Z at β = %g: %v by annealing, %v by exchange\n", coldest, annealed.LogZ, logZ)
	for _, warning := range exchanged.Diagnose() {
		fmt.Println("warning:", warning)
	}

	var heat demo.Series
	for _, p := range mbar.Curve() {
		heat.X, heat.Y, heat.Err = append(heat.X, p.Beta), append(heat.Y, p.HeatCapacity.Value), append(heat.Err, p.HeatCapacity.StdErr)
	}
	err = env.Plot("heat.png", demo.Figure{Panels: []demo.Panel{{
		Title:  "Heat capacity of a spin glass",
		X:      demo.Axis{Label: "β"},
		Y:      demo.Axis{Label: "β² Var E"},
		Series: []demo.Series{heat},
	}}})
	if err != nil {
		return err
	}
	return env.Summary(map[string]any{
		"log_z_ais":            annealed.LogZ.Value,
		"log_z_ais_error":      annealed.LogZ.StdErr,
		"log_z_exchange":       logZ.Value,
		"log_z_exchange_error": logZ.StdErr,
		"round_trips":          exchanged.Stats.RoundTrips,
	})
}
