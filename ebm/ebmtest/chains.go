package ebmtest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/boltzmann/boltzmann/ebm"
)

const (
	// populationSize fills no whole number of vectors or machine words.
	populationSize = 70
	// Chains may hold continuous coordinates and sum fields in float32.
	stateTolerance  = 1e-6
	energyTolerance = 1e-4
)

// population is a set of chains together with the β of each.
type population struct {
	ebm.Chains
	dim   int
	betas []float64
	moves []ebm.Move
}

func (m *subject) newPopulation(s ebm.Streams) (*population, error) {
	if m.Kernel == nil {
		return nil, unsupported("no ebm.Kernel")
	}
	chains, err := m.Kernel.NewChains(m.model, s)
	if err != nil {
		if !m.ownChains {
			// A kernel that the caller asked for must not be skipped.
			return nil, errors.New("NewChains: " + err.Error())
		}
		return nil, fmt.Errorf("NewChains: %w", err)
	}
	if chains.Len() != s.N {
		return nil, fmt.Errorf("asked for %d chains, but Len is %d", s.N, chains.Len())
	}
	p := &population{Chains: chains, dim: len(m.values), betas: make([]float64, s.N), moves: make([]ebm.Move, s.N)}
	for i := range p.betas {
		p.betas[i] = m.Betas[(s.First+i)%len(m.Betas)]
	}
	return p, nil
}

func (m *subject) streams() ebm.Streams { return ebm.Streams{Seed: m.Seed, N: populationSize} }

func (p *population) state(i int) []float64 {
	x := slices.Repeat([]float64{math.NaN()}, p.dim)
	p.State(x, i)
	return x
}

func (p *population) states() [][]float64 {
	states := make([][]float64, p.Len())
	for i := range states {
		states[i] = p.state(i)
	}
	return states
}

func (p *population) energies() []float64 {
	energies := slices.Repeat([]float64{math.NaN()}, p.Len())
	p.Energies(energies)
	return energies
}

func (p *population) sweep(n int) error {
	for i := range p.moves {
		p.moves[i] = ebm.Move{Flip: math.NaN(), Accept: math.NaN()}
	}
	betas := slices.Clone(p.betas)
	if err := p.Sweep(p.moves, betas, n); err != nil {
		return fmt.Errorf("a sweep failed (Settings.Betas chooses the temperatures): %s", err.Error())
	}
	if !identical(betas, p.betas) {
		return errors.New("a sweep changed the caller's β")
	}
	return nil
}

func (m *subject) checkStates() error {
	p, err := m.newPopulation(m.streams())
	if err != nil {
		return err
	}
	want := p.states()
	for i, x := range want {
		if err := m.validate(x); err != nil {
			return fmt.Errorf("the first state of chain %d: %w", i, err)
		}
	}
	// Every third chain is set, so that a write to a neighbour shows.
	for i := 0; i < p.Len(); i += 3 {
		want[i] = m.States[i/3%len(m.States)]
		x := slices.Clone(want[i])
		if err := p.SetState(i, x); err != nil {
			return fmt.Errorf("the valid state %v was refused: %s", x, err.Error())
		}
		clear(x)
	}
	for _, x := range m.badStates() {
		if !refuses(p, x, len(x) != p.dim) {
			return fmt.Errorf("the invalid state %v was accepted", x)
		}
	}
	for i, x := range p.states() {
		for j := range x {
			if !near(x[j], want[i][j], stateTolerance*math.Abs(want[i][j])) {
				return fmt.Errorf("chain %d should hold %v, but holds %v: SetState must copy a valid state into one chain and otherwise change nothing",
					i, want[i], x)
			}
		}
	}
	return nil
}

func (m *subject) badStates() [][]float64 {
	good := m.States[len(m.States)-1]
	bad := [][]float64{slices.Clone(good[1:]), append(slices.Clone(good), good[0])}
	for _, i := range []int{0, len(good) / 2, len(good) - 1} {
		wrong := []float64{math.NaN(), math.Inf(1)}
		if values := m.values[i]; values != nil {
			wrong = append(wrong, slices.Max(values)+0.5)
		}
		for _, v := range wrong {
			x := slices.Clone(good)
			x[i] = v
			bad = append(bad, x)
		}
	}
	return bad
}

// refuses reports whether SetState turns x down. As in gonum, a mistake of
// shape may be answered with a panic.
func refuses(s ebm.States, x []float64, mayPanic bool) (refused bool) {
	if mayPanic {
		defer func() { refused = recover() != nil || refused }()
	}
	return s.SetState(1, x) != nil
}

func (m *subject) checkEnergies() error {
	p, err := m.newPopulation(m.streams())
	if err != nil {
		return err
	}
	set := func() error { return p.SetState(p.Len()-1, slices.Clone(m.States[0])) }
	sweep := func() error { return p.sweep(2) }
	for _, stage := range []check{
		{"NewChains", func() error { return nil }}, {"Sweep", sweep}, {"SetState", set}, {"SetState and Sweep", sweep},
	} {
		if err := stage.run(); err != nil {
			return err
		}
		for i, got := range p.energies() {
			want := m.model.Energy(p.state(i))
			if !near(got, want, energyTolerance*(math.Sqrt(float64(p.dim))+math.Abs(want))) {
				return fmt.Errorf("after %s, Energies gives %g for chain %d, but its state has energy %g", stage.name, got, i, want)
			}
		}
	}
	return nil
}

func (m *subject) checkMoves() error {
	p, err := m.newPopulation(m.streams())
	if err != nil {
		return err
	}
	var moved, flipped bool
	for _, n := range []int{1, 3, 1} {
		before := p.states()
		if err := p.sweep(n); err != nil {
			return err
		}
		for i, after := range p.states() {
			if err := m.judgeMove(p.moves[i], before[i], after); err != nil {
				return fmt.Errorf("chain %d, after Sweep with n = %d: %w", i, n, err)
			}
			moved = moved || !slices.Equal(before[i], after)
			flipped = flipped || p.moves[i].Flip > 0
		}
	}
	if !moved || !flipped {
		return errors.New("no chain moved, or none reported a flip")
	}
	return nil
}

func (m *subject) judgeMove(move ebm.Move, before, after []float64) error {
	if err := m.validate(after); err != nil {
		return err
	}
	var changed int
	for j, values := range m.values {
		if values != nil && before[j] != after[j] {
			changed++
		}
	}
	allContinuous := len(m.continuous) == len(after)
	switch {
	case !near(move.Flip, 0.5, 0.5) || !near(move.Accept, 0.5, 0.5):
		return fmt.Errorf("the move is %+v; both rates must lie in [0, 1]", move)
	case allContinuous && move.Flip != move.Accept:
		return fmt.Errorf("the move is %+v; with no discrete coordinate the rates must be equal", move)
	case !allContinuous && changed == 0 && move.Flip > 0:
		return fmt.Errorf("the move is %+v, but no discrete coordinate differs", move)
	}
	return nil
}

// plan is one way to carry out the same run of four sweeps.
type plan struct {
	name    string
	workers int
	// chains and sweeps are the sizes of the pieces.
	chains, sweeps []int
}

// outcome returns the final state of every chain, followed by its energy.
func (m *subject) outcome(seed uint64, how plan) ([][]float64, error) {
	var all [][]float64
	for _, n := range how.chains {
		p, err := m.newPopulation(ebm.Streams{Seed: seed, First: len(all), N: n, Workers: how.workers})
		if err != nil {
			return nil, err
		}
		for _, sweeps := range how.sweeps {
			if err := p.Sweep(nil, p.betas, sweeps); err != nil {
				return nil, fmt.Errorf("a sweep with nil moves failed: %s", err.Error())
			}
		}
		for i, energy := range p.energies() {
			all = append(all, append(p.state(i), energy))
		}
	}
	return all, nil
}

func (m *subject) checkStreams() error {
	whole, once := []int{populationSize}, []int{4}
	plain := plan{"the same settings", 1, whole, once}
	want, err := m.outcome(m.Seed, plain)
	if err != nil {
		return err
	}
	for _, how := range []plan{
		plain,
		{"3 workers", 3, whole, once},
		{"the chains split by First and N", 1, []int{1, 18, populationSize - 19}, once},
		{"the sweeps split over calls", 1, whole, []int{1, 2, 1}},
	} {
		got, err := m.outcome(m.Seed, how)
		if err != nil {
			return err
		}
		for i := range want {
			if !identical(got[i], want[i]) {
				return fmt.Errorf("with %s, the state and energy of chain %d are %v instead of %v", how.name, i, got[i], want[i])
			}
		}
	}
	other, err := m.outcome(m.Seed+1, plain)
	if err == nil && slices.EqualFunc(other, want, identical) {
		return errors.New("another seed gives the same run")
	}
	return err
}

// checkInvariance starts every chain from an exact draw at its own β. However
// slowly the chains mix, they must then still be exact draws after any sweeps.
func (m *subject) checkInvariance() error {
	const chainsPerBeta, sweeps = 128, 3
	if !m.enumerable() {
		return unsupported("the model cannot be enumerated")
	}
	rungs := len(m.Betas)
	p, err := m.newPopulation(ebm.Streams{Seed: m.Seed, N: chainsPerBeta * rungs})
	if err != nil {
		return err
	}
	exact := make([]*distribution, rungs)
	for k, beta := range m.Betas {
		if exact[k], err = m.enumerate(beta); err != nil {
			return err
		}
	}
	rng := m.rand("invariance")
	draws := make([][][]float64, rungs)
	for round := range sampleSize / chainsPerBeta {
		// A chain's β changes between calls, as it does in replica exchange.
		rung := func(i int) int { return (i + round) % rungs }
		for i := range p.Len() {
			p.betas[i] = m.Betas[rung(i)]
			if err := p.SetState(i, exact[rung(i)].draw(rng)); err != nil {
				return fmt.Errorf("an exact draw at β = %g was refused: %s", p.betas[i], err.Error())
			}
		}
		if err := p.sweep(sweeps); err != nil {
			return err
		}
		for i, x := range p.states() {
			draws[rung(i)] = append(draws[rung(i)], x)
		}
	}
	for k, d := range exact {
		if err := d.compare(draws[k]); err != nil {
			return err
		}
	}
	return nil
}

// doubled stands for a user's type that embeds a model and overrides Energy.
type doubled struct{ model ebm.Energy }

func (d doubled) Dim() int                   { return d.model.Dim() }
func (d doubled) Energy(x []float64) float64 { return 2 * d.model.Energy(x) }

func (m *subject) checkWrapper() error {
	if !m.ownChains {
		return unsupported("the chains are not the model's own")
	}
	if _, err := m.Kernel.NewChains(doubled{m.model}, m.streams()); !errors.Is(err, errors.ErrUnsupported) {
		return errors.New("given another energy than the model itself, NewChains must return an error that wraps errors.ErrUnsupported")
	}
	return nil
}
