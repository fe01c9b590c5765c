package sampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/chains"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// SampleSettings control [Sample]. The zero value works.
type SampleSettings struct {
	// Kernel makes the chains; nil means the best that the model allows, as in [Tune].
	Kernel ebm.Kernel
	// Beta is the inverse temperature; 0 means 1.
	Beta float64
	// Chains is the number of independent chains; 0 means 4.
	Chains int
	// Warmup is the number of sweeps that are thrown away, in which each chain
	// tunes its kernel; 0 means 500.
	Warmup int
	// Sweeps is the number of sweeps of each chain after that; 0 means enough
	// for 1000 draws.
	Sweeps int
	// Thin keeps the state after every Thin-th of them; 0 means all.
	Thin int
	// Start holds the first states, in one row or one for each chain; nil
	// means random ones, which are better at revealing poor mixing.
	Start mat.Matrix

	// Thermostat, if not nil, sets the temperature in place of Beta, through
	// the warm-up and after it. While it moves, the draws follow no single p_β.
	// A kernel that needs tuning first gets a warm-up of its own at the
	// starting temperature. Its step then follows β and holds the acceptance
	// rate still, so on a continuous model give the kernel a fixed Step.
	Thermostat thermo.Thermostat
	// ThermostatEvery is the number of sweeps over which the flip rate is
	// averaged for each update of the thermostat; 0 means 1.
	ThermostatEvery int

	Seed uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes the result.
	Workers int
	// Observer is told of each sweep, and of a warm-up that tunes when it ends.
	Observer func(ebm.Progress)
}

func (s SampleSettings) withDefaults() (SampleSettings, error) {
	if err := valid.NotNegativeFields(s); err != nil {
		return s, wrap(err)
	}
	if s.Beta != 0 && s.Thermostat != nil {
		return s, errors.New("sampler: both Beta and Thermostat are set; choose one")
	}
	s.Beta, s.Chains, s.Warmup = cmp.Or(s.Beta, 1), cmp.Or(s.Chains, 4), cmp.Or(s.Warmup, defaultWarmup)
	s.Thin, s.ThermostatEvery = cmp.Or(s.Thin, 1), cmp.Or(s.ThermostatEvery, 1)
	if s.Sweeps = cmp.Or(s.Sweeps, 1000*s.Thin); s.Thin > s.Sweeps {
		return s, fmt.Errorf("sampler: Thin is %d and Sweeps only %d, so nothing would be kept", s.Thin, s.Sweeps)
	}
	return s, nil
}

// Sample warms up some chains for e, draws from p_β, and diagnoses the draws.
// Chains that are frozen or have not mixed are no error: read
// [Result.Warnings].
//
// If the run is cancelled or fails after the warm-up, Sample returns the draws
// that it has, if any, together with the error.
func Sample(ctx context.Context, e ebm.Energy, s SampleSettings) (*Result, error) {
	s, err := s.withDefaults()
	if err != nil {
		return nil, err
	}
	if s.Kernel, err = choose(e, s.Kernel); err != nil {
		return nil, err
	}
	running, err := s.Kernel.NewChains(e, ebm.Streams{Seed: s.Seed, N: s.Chains, Workers: s.Workers})
	if err != nil {
		return nil, err
	}
	if err := chains.SetStart(running, e.Dim(), s.Start, s.Chains); err != nil {
		return nil, wrap(err)
	}
	r := &run{
		SampleSettings: s, chains: running, dim: e.Dim(),
		betas: slices.Repeat([]float64{s.Beta}, s.Chains), moves: make([]ebm.Move, s.Chains),
		energies: make([]float64, s.Chains), draws: make([][]float64, s.Chains),
		progress: ebm.Progress{Total: s.Warmup + s.Sweeps},
		result:   Result{Kernel: s.Kernel, Energies: make([][]float64, s.Chains)},
	}
	if err := r.warmUp(ctx); err != nil {
		return nil, err
	}
	err = r.draw(ctx)
	if len(r.result.Betas) == 0 {
		return nil, err
	}
	return r.finish(e), err
}

// run is a call of Sample.
type run struct {
	SampleSettings
	chains ebm.Chains
	dim    int

	betas, energies []float64
	moves           []ebm.Move
	progress        ebm.Progress
	// flips is the sum of the flip rates of the sweeps that the thermostat has yet to see.
	flips  float64
	unseen int

	draws  [][]float64
	result Result
}

func (r *run) warmUp(ctx context.Context) error {
	if err := r.readThermostat(); err != nil {
		return err
	}
	sweeps := r.Warmup
	if a, ok := r.Kernel.(adaptive); ok {
		if p := needsTuning(a, r.chains, r.betas); p != nil {
			if err := p.warmUp(ctx, a, r.betas, r.Warmup); err != nil {
				return err
			}
			if _, fixed := r.Thermostat.(thermo.Fixed); fixed || r.Thermostat == nil {
				sweeps = 0
			}
			r.progress.Total += sweeps
			r.observe(r.Warmup)
		}
	}
	for range sweeps {
		if _, err := r.sweep(ctx); err != nil {
			return err
		}
	}
	if p, ours := r.chains.(*population); ours {
		for _, c := range p.chains {
			c.divergences, c.capped = 0, 0
		}
	}
	return nil
}

func (r *run) draw(ctx context.Context) error {
	var moves []ebm.Move
	for range r.Sweeps / r.Thin {
		var beta float64
		moves = moves[:0]
		for range r.Thin {
			beta = r.betas[0]
			move, err := r.sweep(ctx)
			if err != nil {
				return err
			}
			moves = append(moves, move)
		}
		if err := r.keep(beta, meanMove(moves)); err != nil {
			return err
		}
	}
	if rest := r.Sweeps % r.Thin; rest > 0 {
		r.observe(rest) // no draw would come of these
	}
	return nil
}

// sweep advances every chain once and returns their mean move.
func (r *run) sweep(ctx context.Context) (ebm.Move, error) {
	if err := ctx.Err(); err != nil {
		return ebm.Move{}, err
	}
	if err := r.chains.Sweep(r.moves, r.betas, 1); err != nil {
		return ebm.Move{}, err
	}
	r.observe(1)
	move := meanMove(r.moves)
	r.flips += move.Flip
	if r.unseen++; r.Thermostat == nil || r.unseen < r.ThermostatEvery {
		return move, nil
	}
	if err := r.Thermostat.Update(thermo.Observation{Flip: min(1, r.flips/float64(r.unseen))}); err != nil {
		return move, fmt.Errorf("sampler: after sweep %d: %w", r.progress.Done, err)
	}
	r.flips, r.unseen = 0, 0
	return move, r.readThermostat()
}

func meanMove(moves []ebm.Move) ebm.Move {
	var flip, accept float64
	for _, m := range moves {
		flip += m.Flip
		accept += m.Accept
	}
	return ebm.Move{Flip: flip / float64(len(moves)), Accept: accept / float64(len(moves))}
}

func (r *run) readThermostat() error {
	if r.Thermostat == nil {
		return nil
	}
	t := r.Thermostat.Temperature()
	if !(t > 0) || !valid.Finite(t) || !valid.Finite(1/t) {
		return fmt.Errorf("sampler: the thermostat %T gives the temperature %g; it must be positive and finite", r.Thermostat, t)
	}
	for i := range r.betas {
		r.betas[i] = 1 / t
	}
	return nil
}

func (r *run) observe(sweeps int) {
	if r.progress.Done += sweeps; r.Observer != nil {
		r.Observer(r.progress)
	}
}

// keep records the present state of every chain.
func (r *run) keep(beta float64, move ebm.Move) error {
	r.chains.Energies(r.energies)
	for i, energy := range r.energies {
		if math.IsInf(energy, 1) {
			return inChain(i, errImpossible)
		}
		if !valid.Finite(energy) {
			x := make([]float64, r.dim)
			r.chains.State(x, i)
			return inChain(i, nanError("energy", energy, x))
		}
	}
	for i, draws := range r.draws {
		r.draws[i] = slices.Grow(draws, r.dim)[:len(draws)+r.dim]
		r.chains.State(r.draws[i][len(draws):], i)
		r.result.Energies[i] = append(r.result.Energies[i], r.energies[i])
	}
	r.result.Betas, r.result.Moves = append(r.result.Betas, beta), append(r.result.Moves, move)
	return nil
}

func (r *run) finish(e ebm.Energy) *Result {
	result := r.result
	for _, draws := range r.draws {
		result.Draws = append(result.Draws, mat.NewDense(len(result.Betas), r.dim, draws))
	}
	if p, ours := r.chains.(*population); ours {
		for _, c := range p.chains {
			result.Divergences += c.divergences
			result.DepthCapped += c.capped
		}
	}
	result.diagnose(e, r.Workers)
	return &result
}
