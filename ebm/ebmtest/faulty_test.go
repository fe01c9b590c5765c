package ebmtest

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/stream"
)

// fault is a mistake that a model's author might make.
type fault string

const (
	repeatedValue        fault = "a value is listed twice"
	nanEnergy            fault = "the energy is NaN"
	writesState          fault = "Delta leaves its change in the state"
	keepsState           fault = "Energy caches by keeping its argument"
	halfDelta            fault = "Delta counts one neighbour"
	deltaWithoutBase     fault = "Delta forgets the base"
	wrongSlope           fault = "the gradient is off by a thousandth"
	addsToGradient       fault = "Grad leaves the base's gradient unwritten"
	wrongMass            fault = "DrawBase gives the wrong mass"
	flatDraw             fault = "DrawBase ignores the field"
	ownRandomness        fault = "DrawBase ignores its source"
	acceptsAnything      fault = "SetState checks nothing"
	aliasesState         fault = "SetState keeps its argument"
	writesBeforeRefusing fault = "SetState writes before it checks"
	staleEnergies        fault = "SetState leaves the old energy"
	frozen               fault = "chains never move"
	countsFlips          fault = "Flip is a count"
	ignoresFirst         fault = "streams ignore First"
	ignoresSeed          fault = "streams ignore the seed"
	keyedByWorkers       fault = "streams depend on the workers"
	keyedByCall          fault = "streams depend on the calls"
	sharedBeta           fault = "all chains use the first β"
	tooCold              fault = "β is a fifth too high"
	tempersBase          fault = "the base is tempered"
	servesWrappers       fault = "NewChains serves any energy"
)

const coupling, field = 0.5, 0.3

// ring is an Ising ring whose field is its base measure. It offers everything
// that a discrete model can, with at most one fault.
type ring struct {
	n          int
	fault      fault
	kept       []float64
	keptEnergy float64
	draws      uint64
}

func (r *ring) Dim() int { return r.n }

func (r *ring) Values(int) []float64 {
	if r.fault == repeatedValue {
		return []float64{-1, 1, 1}
	}
	return []float64{-1, 1}
}

func (r *ring) Energy(x []float64) float64 {
	var energy float64
	for i := range x {
		energy -= coupling * x[i] * x[(i+1)%r.n]
	}
	switch r.fault {
	case nanEnergy:
		return math.Log(energy)
	case keepsState:
		if !slices.Equal(r.kept, x) {
			r.kept, r.keptEnergy = x, energy
		}
		return r.keptEnergy
	}
	return energy
}

func (r *ring) LogBase(x []float64) (logBase float64) {
	for _, v := range x {
		logBase += field * v
	}
	return logBase
}

func (r *ring) Delta(x []float64, i int, v float64) (energy, logBase float64) {
	change, left, right := v-x[i], x[(i+r.n-1)%r.n], x[(i+1)%r.n]
	energy, logBase = -coupling*change*(left+right), field*change
	switch r.fault {
	case writesState:
		x[i] = v
	case halfDelta:
		energy = -coupling * change * right
	case deltaWithoutBase:
		logBase = 0
	}
	return energy, logBase
}

func spin(logOdds float64, rng *rand.Rand) float64 {
	if rng.Float64()*(1+math.Exp(-logOdds)) < 1 {
		return 1
	}
	return -1
}

func (r *ring) DrawBase(x []float64, src rand.Source) (float64, error) {
	logOdds, logMass := 2*field, float64(r.n)*math.Log(2*math.Cosh(field))
	switch r.fault {
	case wrongMass:
		logMass = 0
	case flatDraw:
		logOdds = 0
	case ownRandomness:
		r.draws++
		src = rand.NewPCG(r.draws, 0)
	}
	for i := range x {
		x[i] = spin(logOdds, rand.New(src))
	}
	return logMass, nil
}

type ringChains struct {
	*ring
	states   [][]float64
	energies []float64
	rngs     []*rand.Rand
}

func (r *ring) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if e != ebm.Energy(r) && r.fault != servesWrappers {
		return nil, errors.ErrUnsupported
	}
	switch r.fault {
	case ignoresFirst:
		s.First = 0
	case ignoresSeed:
		s.Seed = 0
	case keyedByWorkers:
		s.First += s.Workers
	}
	c := &ringChains{ring: r}
	for i := range s.N {
		x := slices.Repeat([]float64{1}, r.n)
		c.states, c.energies = append(c.states, x), append(c.energies, r.Energy(x))
		c.rngs = append(c.rngs, stream.New(s.Seed, "ring").At(s.First+i).Rand())
	}
	return c, nil
}

func (c *ringChains) Len() int                   { return len(c.states) }
func (c *ringChains) State(dst []float64, i int) { copy(dst, c.states[i]) }
func (c *ringChains) Energies(dst []float64)     { copy(dst, c.energies) }

func (c *ringChains) SetState(i int, x []float64) error {
	if len(x) != c.n {
		panic("ring: wrong length")
	}
	if c.fault == writesBeforeRefusing {
		copy(c.states[i], x)
	}
	if c.fault != acceptsAnything && slices.ContainsFunc(x, func(v float64) bool { return v*v != 1 }) {
		return errors.New("ring: not a spin")
	}
	copy(c.states[i], x)
	if c.fault == aliasesState {
		c.states[i] = x
	}
	if c.fault != staleEnergies {
		c.energies[i] = c.Energy(x)
	}
	return nil
}

func (c *ringChains) Sweep(moves []ebm.Move, betas []float64, n int) error {
	for i, x := range c.states {
		beta, h, flipUnit := betas[i], field, 1/float64(c.n)
		switch c.fault {
		case sharedBeta:
			beta = betas[0]
		case tooCold:
			beta *= 1.2
		case tempersBase:
			h *= beta
		case frozen:
			n = 0
		case countsFlips:
			flipUnit = 1
		case keyedByCall:
			c.rngs[i].Uint64()
		}
		before := slices.Clone(x)
		for step := range n * c.n {
			j := step % c.n
			x[j] = spin(2*(h+beta*coupling*(x[(j+c.n-1)%c.n]+x[(j+1)%c.n])), c.rngs[i])
		}
		c.energies[i] = c.Energy(x)
		var flips float64
		for j := range x {
			flips += math.Abs(x[j]-before[j]) / 2
		}
		if moves != nil {
			moves[i] = ebm.Move{Flip: flips * flipUnit, Accept: 1}
		}
	}
	return nil
}

// scratchy shares scratch space between calls. The space is atomic only so that
// the race detector leaves the finding to the suite.
type scratchy struct{ scratch atomic.Uint64 }

func (*scratchy) Dim() int { return 1 }

func (s *scratchy) Energy(x []float64) float64 {
	s.scratch.Store(math.Float64bits(x[0]))
	runtime.Gosched()
	return math.Float64frombits(s.scratch.Load())
}
