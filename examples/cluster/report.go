package main

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/tempering"
)

// mergeParts joins the parts of one kind of run in the output folder.
func mergeParts[R any](kind string, chains int, load func(string) (R, error), merge func(int, ...R) (R, error)) R {
	names, err := fs.Glob(os.DirFS(*out), kind+"-part-*.safetensors")
	check(err)
	parts := make([]R, len(names))
	for i, name := range names {
		parts[i], err = load(filepath.Join(*out, name))
		check(err)
	}
	whole, err := merge(chains, parts...)
	if err != nil {
		log.Fatalf("%s-part-*: %v", filepath.Join(*out, kind), err)
	}
	return whole
}

// report saves the whole runs, and compares their two estimates of log Z.
func report(ctx context.Context, annealed *tempering.AISResult, exchanged *tempering.Run) {
	check(annealed.Save(filepath.Join(*out, "ais.safetensors")))
	check(exchanged.Save(filepath.Join(*out, "exchange.safetensors")))
	mbar, err := tempering.NewMBAR(ctx, exchanged.Draws, tempering.MBARSettings{})
	check(err)
	logZ := mbar.At(coldest).FreeEnergy
	logZ.Value = annealed.LogZ0 - logZ.Value
	fmt.Printf("log Z at β = %g: %v by annealing, %v by exchange\n", coldest, annealed.LogZ, logZ)
	for _, warning := range exchanged.Warnings {
		fmt.Println("warning:", warning)
	}
	summary := map[string]any{
		"log_z_ais":            annealed.LogZ.Value,
		"log_z_ais_error":      annealed.LogZ.StdErr,
		"log_z_exchange":       logZ.Value,
		"log_z_exchange_error": logZ.StdErr,
		"round_trips":          exchanged.Stats.RoundTrips,
	}
	check(ebm.WriteJSON(filepath.Join(*out, "summary.json"), summary))

	var page figure.Page
	page.Add(figure.Response(mbar.Curve(), nil, figure.Settings{Title: "Heat capacity of a spin glass"}))
	check(page.Save(filepath.Join(*out, "heat.png")))
	log.Println("Results are in", *out)
}
