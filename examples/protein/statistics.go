package main

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/demo"
)

// statistics holds the frequency f_i(a) of each letter at each site, and the
// connected correlations f_ij(a, b) − f_i(a)·f_j(b) of all sites i < j.
type statistics struct {
	sites, pairs []float64
}

// measure weights all rows alike if weights is nil.
func measure(sequences mat.Matrix, weights []float64, states int) statistics {
	n, length := sequences.Dims()
	joint := mat.NewDense(length*states, length*states, nil)
	units, total := make([]int, length), 0.0
	for row := range n {
		weight := 1.0
		if weights != nil {
			weight = weights[row]
		}
		total += weight
		for i := range units {
			units[i] = i*states + int(sequences.At(row, i))
			for _, earlier := range units[:i+1] {
				joint.RawRowView(units[i])[earlier] += weight
			}
		}
	}
	var s statistics
	for a := range length * states {
		s.sites = append(s.sites, joint.At(a, a)/total)
		for b := range a / states * states {
			s.pairs = append(s.pairs, joint.At(a, b)/total-s.sites[a]*s.sites[b])
		}
	}
	return s
}

// scatter plots one point of those that would cover one another.
func scatter(title string, natural, generated []float64) demo.Panel {
	panel := demo.Panel{Title: title, X: demo.Axis{Label: "family"}, Y: demo.Axis{Label: "generated"}}
	if len(natural) == 0 {
		return panel
	}
	ends := []float64{floats.Min(natural), floats.Max(natural)}
	points, cell, drawn := demo.Series{Style: demo.Points}, (ends[1]-ends[0])/300, map[[2]float64]bool{}
	for i, x := range natural {
		if at := [2]float64{math.Round(x / cell), math.Round(generated[i] / cell)}; !drawn[at] {
			drawn[at] = true
			points.X, points.Y = append(points.X, x), append(points.Y, generated[i])
		}
	}
	panel.Series = []demo.Series{points, {X: ends, Y: ends, Style: demo.Dashed, Color: demo.Gray}}
	return panel
}
