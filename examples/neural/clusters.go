package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
)

// clusters is a mixture of round normal distributions in the plane.
type clusters []struct{ weight, x, y, sd float64 }

var threeClusters = clusters{{0.6, -2, 0, 0.3}, {0.3, 2, 1, 0.15}, {0.1, 0, -2.5, 0.5}}

func (c clusters) draw(n int, rng *rand.Rand) *mat.Dense {
	points := mat.NewDense(n, 2, nil)
	for i := range n {
		k := 0
		for u := rng.Float64(); k < len(c)-1 && u > c[k].weight; k++ {
			u -= c[k].weight
		}
		points.SetRow(i, []float64{c[k].x + c[k].sd*rng.NormFloat64(), c[k].y + c[k].sd*rng.NormFloat64()})
	}
	return points
}

// logLikelihood returns the mean log density of the points.
func (c clusters) logLikelihood(points *mat.Dense) (mean float64) {
	n, _ := points.Dims()
	for i := range n {
		var density float64
		for _, k := range c {
			r := math.Hypot(points.At(i, 0)-k.x, points.At(i, 1)-k.y) / k.sd
			density += k.weight * math.Exp(-r*r/2) / (2 * math.Pi * k.sd * k.sd)
		}
		mean += math.Log(density) / float64(n)
	}
	return mean
}
