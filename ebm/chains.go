package ebm

// Kernel makes Markov chains. It is a sampler, or a model with fast chains of
// its own.
type Kernel interface {
	// NewChains returns chains for e, in valid states that depend on s alone.
	//
	// A model returns an error wrapping errors.ErrUnsupported unless e is the
	// model itself: a type that embeds it and overrides Energy would otherwise
	// inherit chains for the wrong distribution.
	NewChains(e Energy, s Streams) (Chains, error)
}

// Streams selects chains First … First+N−1 of the run with the given seed.
// A chain's random numbers depend on the seed, its number in the run and how
// many sweeps it has made, so a run can be split over processes without
// changing a bit of it.
type Streams struct {
	Seed     uint64
	First, N int
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
}

// Move says what a call of Sweep did to one chain.
type Move struct {
	// Flip is the fraction of discrete coordinates that differ between the
	// states before and after the call. An RBM counts its visible units, or
	// its hidden ones if the visible layer is Gaussian. Where every
	// coordinate is continuous, Flip equals Accept.
	Flip float64
	// Accept is the mean acceptance rate of the proposals; 1 for Gibbs updates.
	Accept float64
}

// States is a population of states, kept in whatever layout suits the model.
type States interface {
	// Len returns the number of states.
	Len() int
	// State copies state i into dst, which has the length of a state.
	State(dst []float64, i int)
	// SetState copies x into state i, or reports why x is not a state.
	SetState(i int, x []float64) error
}

// Chains is a population of Markov chains. It is not safe for concurrent use.
type Chains interface {
	States
	// Sweep advances chain i by n sweeps that leave p_β invariant at
	// β = beta[i], and describes the result in moves[i] unless moves is nil.
	// A sweep gives every coordinate a chance to move.
	Sweep(moves []Move, beta []float64, n int) error
	// Energies stores the energy of chain i in dst[i].
	Energies(dst []float64)
}
