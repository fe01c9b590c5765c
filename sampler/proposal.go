package sampler

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/stream"
)

// wideComponents is the number of components, at the end of a proposal, that cover all the data.
const wideComponents = 3

// fitProposal fits a mixture to some rows of the data, whose columns have the given spread.
// Most of its weight is on clusters of the rows. The rest is on wider components, which let
// the chains find any mode that the model grows away from the data.
func (t *target) fitProposal(states [][]float64, spread []float64, key stream.Key) *mixture {
	const maxClusters, rowsPerCluster, rounds = 24, 25, 6
	blur := floats.ScaleTo(make([]float64, len(spread)), 0.01, spread)
	cluster := t.seedClusters(states, spread, min(maxClusters, 1+len(states)/rowsPerCluster), key)
	var m *mixture
	for range rounds {
		members := make([][][]float64, maxClusters)
		for i, k := range cluster {
			members[k] = append(members[k], states[i])
		}
		m = &mixture{target: t}
		for _, group := range members {
			if len(group) > 0 {
				m.add(t.fitComponent(group, blur), float64(len(group))/float64(len(states)))
			}
		}
		terms := make([]float64, len(m.components))
		for i, x := range states {
			m.logTerms(terms, x)
			cluster[i] = floats.MaxIdx(terms)
		}
	}
	proposal, perDim := &mixture{target: t}, 1/math.Sqrt(float64(t.dim()))
	for k, c := range m.components {
		proposal.add(t.widened(c, 1+0.3*perDim, 0), 0.65*m.weights[k])
		proposal.add(t.widened(c, 1+3*perDim, perDim/2), 0.2*m.weights[k])
	}
	whole := t.fitComponent(states, spread)
	proposal.add(t.widened(whole, 1.5, 0), 0.08)
	proposal.add(t.widened(whole, 4, 0.5), 0.05)
	proposal.add(t.widened(whole, 16, 1), 0.02)
	return proposal
}

// seedClusters picks n centres as k-means++ does, and returns the nearest to each state.
func (t *target) seedClusters(states [][]float64, spread []float64, n int, key stream.Key) []int {
	rng, cluster := key.Rand(), make([]int, len(states))
	nearest, centre := slices.Repeat([]float64{math.Inf(1)}, len(states)), states[0]
	for k := range n {
		var total float64
		for i, x := range states {
			var distance float64
			for j, v := range x {
				if len(t.values[j]) == 0 {
					distance += (v - centre[j]) * (v - centre[j]) / (spread[j] * spread[j])
				} else if v != centre[j] {
					distance++
				}
			}
			if distance < nearest[i] {
				nearest[i], cluster[i] = distance, k
			}
			total += nearest[i]
		}
		centre = states[logspace.Pick(nearest, total*rng.Float64())]
	}
	return cluster
}

// widened returns c with its standard deviations multiplied by factor, and with a share
// of each discrete coordinate's probability spread evenly.
func (t *target) widened(c component, factor, share float64) component {
	wide := component{mean: c.mean, sd: floats.ScaleTo(make([]float64, len(c.sd)), factor, c.sd)}
	for _, i := range t.discrete {
		for range t.values[i] {
			wide.p = append(wide.p, (1-share)*c.p[len(wide.p)]+share/float64(len(t.values[i])))
		}
	}
	return wide.withLogs()
}
