package main

import (
	"fmt"
	"image/color"
	"math"
	"path/filepath"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/tempering"
)

func heatCapacity(p tempering.Point) ebm.Estimate   { return p.HeatCapacity }
func order(p tempering.Point) ebm.Estimate          { return p.Observables[0].Mean }
func susceptibility(p tempering.Point) ebm.Estimate { return p.Observables[0].Susceptibility }

func report(model ising, curves *tempering.Curves) {
	heatPeak := peakOf(curves, "heat capacity", heatCapacity)
	chiPeak := peakOf(curves, "susceptibility", susceptibility)
	exactPeak := model.exactPeak(hottest, coldest)
	fmt.Printf("the exact heat capacity peaks at β = %.4f\n", exactPeak)
	for _, warning := range curves.Warnings {
		fmt.Println("warning:", warning)
	}
	summary := map[string]any{
		"size":                     model.size,
		"beta_peak":                heatPeak.Value,
		"beta_peak_error":          heatPeak.StdErr,
		"beta_peak_exact":          exactPeak,
		"beta_peak_susceptibility": chiPeak.Value,
		"rungs":                    len(curves.Run.Betas),
		"round_trips":              curves.Run.Stats.RoundTrips,
		"warnings":                 curves.Warnings,
	}
	check(ebm.WriteJSON(filepath.Join(*out, "summary.json"), summary))

	n := float64(model.Dim())
	exact := figure.Series{Label: "exact", Style: figure.Dashed, Color: color.Black}
	for _, p := range curves.Points {
		exact.X, exact.Y = append(exact.X, p.Beta), append(exact.Y, model.exactHeatCapacity(p.Beta)/n)
	}
	page := figure.Page{Title: fmt.Sprintf("Ising model, %d × %d spins", model.size, model.size)}
	add := func(label string, of func(tempering.Point) ebm.Estimate, scale, peak float64, overlay ...figure.Series) {
		scaled := func(p tempering.Point) ebm.Estimate {
			return ebm.Estimate{Value: scale * of(p).Value, StdErr: scale * of(p).StdErr}
		}
		page.Add(figure.Response(curves.Points, scaled, figure.Settings{
			X: figure.Axis{Marks: []figure.Mark{{At: peak, Label: "peak"}}}, Y: figure.Axis{Label: label}, Overlay: overlay,
		}))
	}
	add("heat capacity β² Var E / N", heatCapacity, 1/n, heatPeak.Value, exact)
	add("susceptibility N β Var |m|", susceptibility, n, chiPeak.Value)
	add("magnetisation |m|", order, 1, math.NaN())
	check(page.Save(filepath.Join(*out, "response.png")))
}

// peakOf prints and returns the β of a curve's peak, or NaN if it has none.
func peakOf(curves *tempering.Curves, name string, of func(tempering.Point) ebm.Estimate) ebm.Estimate {
	peak, found := curves.MBAR.Peak(func(p tempering.Point) float64 { return of(p).Value })
	if !found {
		fmt.Printf("the %s has no significant peak\n", name)
		return ebm.Estimate{Value: math.NaN(), StdErr: math.NaN()}
	}
	fmt.Printf("the %s peaks at β = %v\n", name, peak.Beta)
	return peak.Beta
}
