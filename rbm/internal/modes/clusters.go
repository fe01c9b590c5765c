package modes

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/rbm/internal/cluster"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
)

// Annealing from one base rate splits the chains between distant clusters at a sudden
// transition, which gives the clusters wrong shares and can pass every check. From a
// cluster's own base rate there is no such transition, and the weights tell its share.

const (
	clusterChains = 128
	// The steps double until half of each cluster's chains are effective.
	firstClusterSteps, lastClusterSteps = 1000, 4000
)

// clusterPath is the way to one cluster.
type clusterPath struct {
	ladder *gibbs.Path
	// logZ is the cluster's part of Z, and largest the largest log weight so far.
	logZ, largest float64
}

const frozenInClusters = "the chains cannot pass between its clusters"

// frozenClusters returns the clusters of the chains, or nil if there are none or if chains
// have often changed theirs since the earlier states.
func (a *Annealer) frozenClusters(chains *gibbs.Population, earlier *mat.Dense) *cluster.Set {
	now := chains.Visible.Matrix()
	set := cluster.Split(a.Model, now, a.newStage().key.Rand())
	if set == nil {
		return nil
	}
	stayed, sizes := make([]int, len(set.Members)), make([]int, len(set.Members))
	for lane := range chains.Lanes {
		k := set.Of(earlier.RawRowView(lane))
		if sizes[k]++; k == set.Of(now.RawRowView(lane)) {
			stayed[k]++
		}
	}
	// Chains that had forgotten their cluster would stay in it as often as its share says.
	for k, size := range sizes {
		if share := float64(size) / float64(chains.Lanes); share < 0.7 && float64(stayed[k]) > float64(size)*(1+share)/2 {
			return set
		}
	}
	return nil
}

// drawByCluster fills visible if the clusters are easy to anneal to, and no mode that the
// chains have missed traps one. It reports whether it has.
func (a *Annealer) drawByCluster(ctx context.Context, visible *mat.Dense, set *cluster.Set, chains *gibbs.Population, modes []mode) (bool, error) {
	key := a.newStage().key
	scratch := make([]float64, max(chains.Visible.Units(), chains.Hidden.Units()))
	missed := slices.DeleteFunc(slices.Clone(modes), func(m mode) bool {
		var inside int
		for lane := range chains.Lanes {
			if m.depth(chains, lane, scratch) > 0 {
				inside++
			}
		}
		return inside > chains.Lanes/20
	})
	if trapped, err := a.searcher.trapped(ctx, chains.Machine, a.moves, missed, sampleSteps/4, key.At(1)); trapped || err != nil {
		return false, err
	}
	n, _ := visible.Dims()
	paths, shares := make([]*clusterPath, len(set.Members)), make([]float64, len(set.Members))
	for k := range paths {
		var err error
		// With more draws, the shares must be more exact.
		if paths[k], err = a.pathTo(ctx, set, k, min(max(clusterChains, n/4), 16_384)); paths[k] == nil {
			return false, err
		}
		shares[k] = paths[k].logZ
	}
	logspace.Normalize(shares, shares)
	rows, rng := make([][]int, len(paths)), key.At(2).Rand()
	for row := range n {
		k := logspace.Pick(shares, rng.Float64())
		rows[k] = append(rows[k], row)
	}
	for k, p := range paths {
		for open := rows[k]; len(open) > 0; {
			ends, logWeights, err := a.annealTo(ctx, set, k, p.ladder, int(min(max(1.2*float64(len(open))*math.Exp(p.largest-p.logZ), 32), 1024)))
			if err != nil {
				return false, err
			}
			p.largest = min(max(p.largest, floats.Max(logWeights)), p.logZ+largestWeight)
			for lane, logWeight := range logWeights {
				if len(open) > 0 && rng.Float64() < math.Exp(logWeight-p.largest) {
					visible.SetRow(open[0], ends.RawRowView(lane))
					open = open[1:]
				}
			}
		}
	}
	return true, nil
}

// pathTo returns nil if the weights stay uneven.
func (a *Annealer) pathTo(ctx context.Context, set *cluster.Set, k, chains int) (*clusterPath, error) {
	for steps := firstClusterSteps; steps <= lastClusterSteps; steps *= 2 {
		ladder := gibbs.NewPath(a.Model, a.Packed, set.BaseRate(k), gibbs.EvenBetas(steps))
		_, logWeights, err := a.annealTo(ctx, set, k, ladder, chains)
		if err != nil {
			return nil, err
		}
		logZ := logspace.LogMean(logWeights)
		if logZ.ESS >= float64(chains)/2 {
			return &clusterPath{ladder, logZ.Value, floats.Max(logWeights)}, nil
		} else if !(logZ.ESS >= float64(chains)/16) {
			break
		}
	}
	return nil, nil
}

// annealTo returns the ends of a run, with log weights whose mean is cluster k's part of Z.
func (a *Annealer) annealTo(ctx context.Context, set *cluster.Set, k int, ladder *gibbs.Path, chains int) (*mat.Dense, []float64, error) {
	a.plan(ladder.Rungs() - 1)
	r, err := a.newStage().anneal(ctx, ladder, chains, nil)
	if err != nil {
		return nil, nil, err
	}
	ends := r.ends.Visible.Matrix()
	for lane := range r.LogWeights {
		if r.LogWeights[lane] += r.LogZ0; set.Of(ends.RawRowView(lane)) != k {
			r.LogWeights[lane] = math.Inf(-1)
		}
	}
	return ends, r.LogWeights, nil
}
