// Ising defines the two-dimensional Ising model as a new user would (model.go),
// and gets its heat capacity and susceptibility from one call. It plots them,
// with the exact heat capacity of the same finite lattice.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/tempering"
)

const hottest, coldest = 0.25, 0.65

var (
	size  = flag.Int("size", 16, "spins along a side of the lattice (8 under -quick)")
	scans = flag.Int("scans", 20000, "draws of each chain at each temperature (1500 under -quick)")
)

func main() { demo.Main("ising", run) }

func run(ctx context.Context, env demo.Env) error {
	if env.Quick && !demo.IsSet("size") {
		*size = 8
	}
	if env.Quick && !demo.IsSet("scans") {
		*scans = 1500
	}
	if *size < 2 {
		return fmt.Errorf("-size is %d; it must be at least 2", *size)
	}
	model := ising{*size}
	aligned := mat.NewDense(1, model.Dim(), nil) // a random start freezes into stripes
	floats.AddConst(1, aligned.RawRowView(0))

	curves, err := tempering.Response(ctx, model, []tempering.Observable{magnetization}, tempering.ResponseSettings{
		Betas:    floats.Span(make([]float64, 12), hottest, coldest),
		Scans:    *scans,
		Start:    aligned,
		Seed:     env.Seed,
		Observer: demo.Bar("sampling"),
	})
	if curves == nil {
		return err
	}
	// After Ctrl-C there are still curves, from the draws made so far.
	if err := report(env, model, curves); err != nil {
		return err
	}
	return err
}

func heatCapacity(p tempering.Point) ebm.Estimate   { return p.HeatCapacity }
func order(p tempering.Point) ebm.Estimate          { return p.Observables[0].Mean }
func susceptibility(p tempering.Point) ebm.Estimate { return p.Observables[0].Susceptibility }

func report(env demo.Env, model ising, curves *tempering.Curves) error {
	heatPeak := peakOf(curves, "heat capacity", heatCapacity)
	chiPeak := peakOf(curves, "susceptibility", susceptibility)
	exactPeak := model.exactPeak(hottest, coldest)
	fmt.Printf("the exact heat capacity peaks at β = %.4f\n", exactPeak)
	for _, warning := range curves.Warnings {
		fmt.Println("warning:", warning)
	}

	n := float64(model.Dim())
	exact := demo.Series{Label: "exact", Style: demo.Dashed, Color: demo.Black}
	for _, p := range curves.Points {
		exact.X, exact.Y = append(exact.X, p.Beta), append(exact.Y, model.exactHeatCapacity(p.Beta)/n)
	}
	panel := func(title, label string, peak float64, series ...demo.Series) demo.Panel {
		return demo.Panel{
			Title: title, X: demo.Axis{Label: "β"}, Y: demo.Axis{Label: label},
			Series: series, VLines: []demo.Marker{{At: peak}},
		}
	}
	err := env.Plot("response.png", demo.Figure{
		Title: fmt.Sprintf("Ising model, %d × %d spins", model.size, model.size),
		Panels: []demo.Panel{
			panel("Heat capacity", "β² Var E / N", heatPeak.Value, series(curves, heatCapacity, 1/n), exact),
			panel("Susceptibility", "N β Var |m|", chiPeak.Value, series(curves, susceptibility, n)),
			panel("Magnetisation", "|m|", math.NaN(), series(curves, order, 1)),
		},
	})
	if err != nil {
		return err
	}
	return env.Summary(map[string]any{
		"size":                     model.size,
		"beta_peak":                heatPeak.Value,
		"beta_peak_error":          heatPeak.StdErr,
		"beta_peak_exact":          exactPeak,
		"beta_peak_susceptibility": chiPeak.Value,
		"rungs":                    len(curves.Run.Betas),
		"round_trips":              curves.Run.Stats.RoundTrips,
		"warnings":                 append([]string{}, curves.Warnings...),
	})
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

func series(curves *tempering.Curves, of func(tempering.Point) ebm.Estimate, scale float64) demo.Series {
	s := demo.Series{Label: "sampled, ± 1 standard error"}
	for _, p := range curves.Points {
		s.X, s.Y, s.Err = append(s.X, p.Beta), append(s.Y, scale*of(p).Value), append(s.Err, scale*of(p).StdErr)
	}
	return s
}
