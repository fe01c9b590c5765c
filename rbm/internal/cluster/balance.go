package cluster

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/rows"
)

// Tilt compares the clusters' shares in weighted samples of a model with those in the
// data. It returns what to add to the visible biases to make them agree.
//
// The change lies along the lines between the clusters. These are long beside the
// clusters' widths, so it moves their shares and leaves their shapes almost alone.
func (s *Set) Tilt(samples mat.Matrix, logWeights []float64) (bias []float64) {
	n, _ := samples.Dims()
	k, width := len(s.means), s.layer.Units()
	activities, x := mat.NewDense(n, width, nil), make([]float64, s.layer.Variables)
	nearest, want := make([]int, n), make([]float64, k)
	for i := range n {
		rows.Copy(x, samples, i)
		s.layer.Activities(activities.RawRowView(i), x)
		nearest[i] = s.nearest(activities.RawRowView(i))
	}
	for i, weight := range s.weights {
		want[s.nearest(s.activities.RawRowView(i))] += weight
	}
	lines := mat.NewDense(k-1, width, nil)
	for c, mean := range s.means[1:] {
		floats.Div(floats.SubTo(lines.RawRowView(c), mean, s.means[0]), s.pooled)
	}
	bias = make([]float64, width)
	var svd mat.SVD
	if !svd.Factorize(lines, mat.SVDThin) {
		return bias
	}

	// Weighting the samples predicts the shares after a change, which corrects the change.
	const steps = 8
	var tilted, step mat.VecDense
	for range steps {
		tilted.MulVec(activities, mat.NewVecDense(width, bias))
		floats.Add(tilted.RawVector().Data, logWeights)
		got := make([]float64, k)
		for i, weight := range logspace.Normalize(make([]float64, n), tilted.RawVector().Data) {
			got[nearest[i]] += weight
		}
		gaps := make([]float64, k)
		for c := range gaps {
			gaps[c] = math.Log(max(want[c], 1e-4) / max(got[c], 1e-12))
		}
		floats.AddConst(-gaps[0], gaps)
		svd.SolveVecTo(&step, mat.NewVecDense(k-1, gaps[1:]), max(svd.Rank(1e-3), 1))
		floats.Add(bias, floats.DivTo(make([]float64, width), step.RawVector().Data, s.pooled))
	}
	return bias
}

// nearest returns the cluster whose mean is closest to the activities.
func (s *Set) nearest(activities []float64) int {
	distances := make([]float64, len(s.means))
	for c, mean := range s.means {
		for u, x := range activities {
			d := (x - mean[u]) / s.pooled[u]
			distances[c] += d * d
		}
	}
	return floats.MinIdx(distances)
}
