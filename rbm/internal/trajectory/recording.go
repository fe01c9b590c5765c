package trajectory

import (
	"cmp"
	"slices"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/rbm/internal/core"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
)

// Recording is a growing ladder, with the weighted chains that measure how well
// the present model swaps with the last rung.
type Recording struct {
	Rungs
	Chains *Follower
	// kept are the chains as they were at the last rung, whose image is Image.
	kept  *Follower
	Image *gibbs.Packed
}

// Record returns rungs along an approach, whose swap rates are about the target.
func Record(way Approach, lanes int, target float64) (*Recording, error) {
	r := new(Recording)
	_, err := way.Follow(lanes, func(f *Follower, m *core.Model, key stream.Key) {
		if r.Chains = f; r.kept == nil || r.SwapRate(key) < target {
			r.Keep(m, f.Model, 0)
		}
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Keep makes a rung of the model that the chains have reached.
func (r *Recording) Keep(m *core.Model, image *gibbs.Packed, update int) {
	r.Add(m, update)
	r.kept = &Follower{Population: r.Chains.Clone(), free: slices.Clone(r.Chains.free), logWeights: slices.Clone(r.Chains.logWeights)}
	r.Image = image
}

// SwapRate pairs the chains at random with those kept, and swaps none.
func (r *Recording) SwapRate(key stream.Key) float64 {
	now, kept := r.Chains, r.kept
	present := now.Model
	kept.Machine = now.Machine
	keptNow, nowThen := kept.FreeEnergiesUnder(present), now.FreeEnergiesUnder(r.Image)
	now.Bind(present)

	accept, logWeights := make([]float64, now.Lanes), make([]float64, now.Lanes)
	for i, j := range key.Rand().Perm(now.Lanes) {
		accept[i] = logspace.Acceptance(now.free[i] + kept.free[j] - nowThen[i] - keptNow[j])
		logWeights[i] = now.logWeights[i] + kept.logWeights[j]
	}
	return weightedMean(accept, logWeights)
}

// weightedMean overwrites logWeights.
func weightedMean(x, logWeights []float64) (mean float64) {
	for i, weight := range logspace.Normalize(logWeights, logWeights) {
		mean += weight * x[i]
	}
	return mean
}

// Put adds the recording to f.
func (r *Recording) Put(f *tensorfile.File) {
	r.Rungs.Put(f, "")
	r.Chains.Put(f, "chains.")
	r.kept.Put(f, "kept.")
}

// GetRecording reverses [Recording.Put].
func GetRecording(f *tensorfile.File, lanes int) (*Recording, error) {
	rungs, err := GetRungs(f, "")
	if err != nil {
		return nil, err
	}
	chains, chainsErr := GetFollower(f, "chains.", rungs.Last(), lanes)
	kept, keptErr := GetFollower(f, "kept.", rungs.Last(), lanes)
	image, err := gibbs.Pack(rungs.Last(), nil)
	return &Recording{rungs, chains, kept, image}, cmp.Or(err, chainsErr, keptErr)
}
