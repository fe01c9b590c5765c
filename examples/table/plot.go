package main

import (
	"math"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/figure"
)

// plotAgreement compares the synthetic rows with the table. It splits each column in two
// at its median, and shows how often two columns are both in their upper part.
func plotAgreement(t *dataset.MixedTable, synthetic *mat.Dense) {
	medians := make([]float64, min(len(t.Variables), 50))
	for j := range medians {
		known := slices.DeleteFunc(mat.Col(nil, j, t.Data), math.IsNaN)
		slices.Sort(known)
		medians[j] = stat.Quantile(0.5, stat.Empirical, known, nil)
	}
	shares := func(m *mat.Dense) (all []float64) {
		n, _ := m.Dims()
		for j := range medians {
			for k := range j + 1 {
				var both, known float64
				for i := range n {
					if x, y := m.At(i, j), m.At(i, k); !math.IsNaN(x + y) {
						if known++; x > medians[j] && y > medians[k] {
							both++
						}
					}
				}
				all = append(all, both/known)
			}
		}
		return all
	}
	var page figure.Page
	page.Add(figure.Agreement(shares(t.Data), shares(synthetic), figure.Settings{Title: "rows above the medians of two columns"}))
	check(page.Save(filepath.Join(*out, "synthetic.png")))
}
