package main

import (
	"gonum.org/v1/gonum/mat"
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
