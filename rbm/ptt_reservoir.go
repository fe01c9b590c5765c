package rbm

import (
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/tempering"
)

// reservoir stands in for a rung that is no longer simulated: chains of a later
// model swap with its members.
type reservoir struct {
	rung *packed
	// The states have a slot for each member, and a spare one for each chain.
	states         *bank
	members, spare []int
	memberFree     []float64

	// The latest proposal pairs chain i with member picks[i], copied to partners.
	picks, pickedSlots []int
	partners           *population
	// The chains' free energies under their model and under the rung.
	free, rungFree []float64
	accept         []float64
	swapped        []bool
}

// newReservoir copies samples, for swaps with a number of chains.
func newReservoir(samples *population, chains int) *reservoir {
	r := &reservoir{
		rung: samples.model, states: newBank(samples.visible.packedLayer, samples.lanes+chains),
		members: count(samples.lanes), spare: strided(samples.lanes, 1, chains), memberFree: make([]float64, samples.lanes),
		picks: make([]int, samples.lanes), pickedSlots: make([]int, chains), partners: newPopulation(samples.machine, samples.model, chains),
		free: make([]float64, chains), rungFree: make([]float64, chains), accept: make([]float64, chains), swapped: make([]bool, chains),
	}
	r.states.deposit(samples.visible.state, r.members)
	samples.freeEnergies(r.memberFree)
	return r
}

// contents returns a copy of the members.
func (r *reservoir) contents() *population {
	p := newPopulation(r.partners.machine, r.rung, len(r.members))
	p.load(&p.visible, r.states, r.members)
	return p
}

// propose pairs the chains with distinct members, and finds each swap's probability.
func (r *reservoir) propose(chains *population, rng *rand.Rand) {
	for i := range r.picks {
		r.picks[i] = i
	}
	for i := range chains.lanes {
		j := i + rng.IntN(len(r.picks)-i)
		r.picks[i], r.picks[j] = r.picks[j], r.picks[i]
		r.pickedSlots[i] = r.members[r.picks[i]]
	}
	picks, model := r.picks[:chains.lanes], chains.model
	r.partners.load(&r.partners.visible, r.states, r.pickedSlots)
	partnerFree := r.partners.freeEnergiesUnder(r.partners.results, model)
	chains.freeEnergies(r.free)
	chains.freeEnergiesUnder(r.rungFree, r.rung)
	chains.bind(model)
	for i, member := range picks {
		r.accept[i] = acceptance(r.free[i] + r.memberFree[member] - r.rungFree[i] - partnerFree[i])
	}
}

// swap carries out the latest proposal.
func (r *reservoir) swap(chains *population, rng *rand.Rand) {
	r.states.deposit(chains.visible.state, r.spare)
	for i, accept := range r.accept {
		if r.swapped[i] = rng.Float64() < accept; r.swapped[i] {
			r.members[r.picks[i]], r.spare[i] = r.spare[i], r.pickedSlots[i]
			r.memberFree[r.picks[i]] = r.rungFree[i]
		}
	}
	chains.load(&chains.visible, r.states, r.spare)
}

var errNoEquilibrium = errors.New("the chains swap too rarely with the last rung to reach equilibrium")

const (
	// The chains settle for this many correlation times, and as many rounds at least.
	settlingTimes = 20
	mostRounds    = 10_000
)

// equilibrate runs rounds of swaps and sweeps with the chains' model held fixed.
// It returns samples of that model and its log Z, and leaves p as it is.
func (p *trailing) equilibrate(chains *population, sweeps int, key stream.Key) (*population, ebm.Estimate, error) {
	// Chains that lagged behind the moving model have polluted p.reservoir.
	r, rng := newReservoir(p.samples, p.chains), key.At(0).Rand()
	forward := slices.Clone(r.memberFree)
	chains.seed(key.At(1), 0)
	round := func() {
		r.propose(chains, rng)
		r.swap(chains, rng)
		chains.sweep(nil, sweeps)
	}

	history := swapHistory{chains: p.chains}
	var integrated, exponential float64
	for goal := settlingTimes; len(history.signs) < goal; {
		for len(history.signs) < goal {
			round()
			history.add(r.swapped)
		}
		integrated, exponential = history.times()
		needed := int(math.Ceil(settlingTimes * max(integrated, exponential)))
		if history.lateRate() < rejectedShare*p.target || needed > goal && goal == mostRounds {
			return nil, ebm.Estimate{}, errNoEquilibrium
		}
		if needed > goal {
			goal = min(max(needed, goal+goal/4), 2*goal, mostRounds)
		}
	}

	// A chain's samples lie side by side, for the blocks of the jackknife.
	collected := newBank(chains.visible.packedLayer, p.samples.lanes)
	for draw := range reservoirRatio {
		for range int(math.Ceil(2 * integrated)) {
			round()
		}
		collected.deposit(chains.visible.state, strided(draw, reservoirRatio, p.chains))
	}
	samples := newPopulation(chains.machine, chains.model, p.samples.lanes)
	samples.load(&samples.visible, collected, count(samples.lanes))

	old, backward := p.samples.copyOf(), make([]float64, samples.lanes)
	floats.Sub(forward, old.freeEnergiesUnder(old.results, chains.model))
	samples.freeEnergies(backward)
	floats.Sub(backward, samples.freeEnergiesUnder(samples.results, p.samples.model))
	logZ, err := tempering.Bennett.LogRatio(forward, backward)
	logZ.Value, logZ.StdErr = p.logZ.Value+logZ.Value, math.Hypot(p.logZ.StdErr, logZ.StdErr)
	return samples, logZ, err
}

// swapHistory has a sign for each round and chain, which flips at every swap. Its
// correlation decays only as fast as the slowest chains exchange their states.
type swapHistory struct {
	chains int
	signs  [][]uint64
}

func (h *swapHistory) add(swapped []bool) {
	signs := make([]uint64, rows.Words(h.chains))
	if len(h.signs) > 0 {
		copy(signs, h.signs[len(h.signs)-1])
	}
	for i, flip := range swapped {
		if flip {
			signs[i/64] ^= 1 << (i % 64)
		}
	}
	h.signs = append(h.signs, signs)
}

// correlation returns the mean product of signs lag rounds apart, from round first on.
func (h *swapHistory) correlation(first, lag int) float64 {
	var differing int
	for round := first; round+lag < len(h.signs); round++ {
		for k, word := range h.signs[round] {
			differing += bits.OnesCount64(word ^ h.signs[round+lag][k])
		}
	}
	return 1 - 2*float64(differing)/float64((len(h.signs)-first-lag)*h.chains)
}

// lateRate returns the swap rate in the second half of the rounds.
func (h *swapHistory) lateRate() float64 { return (1 - h.correlation(len(h.signs)/2, 1)) / 2 }

// times returns the integrated and the exponential correlation time, in rounds.
// Both look at lags up to six integrated times (Sokal's window).
func (h *swapHistory) times() (integrated, exponential float64) {
	const window, noise = 6, 0.05
	integrated = 0.5
	for lag := 1; lag <= len(h.signs)/2; lag++ {
		c := h.correlation(0, lag)
		if integrated += c; c > noise {
			exponential = max(exponential, min(float64(lag)/math.Log(1/c), mostRounds))
		}
		if float64(lag) >= window*integrated {
			break
		}
	}
	return max(integrated, 0.5), exponential
}
