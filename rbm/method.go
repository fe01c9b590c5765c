package rbm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/tempering"
)

// Method is a way to sample the model's half of the gradient, the negative
// phase: [PCD], [CD], [Exchange] or [PTT].
type Method interface {
	plan(t *Trainer) (methodPlan, error)
}

type methodPlan struct {
	sampler        negativeSampler
	chains, sweeps int
}

// negativeSampler is a Method at work. The trainer owns the chains that feed the
// gradient; the sampler says where they start in each update.
type negativeSampler interface {
	// prepare sets the visible states of t.chains, and returns how many Gibbs
	// sweeps they are to make from there.
	prepare(t *Trainer) (sweeps int, err error)
	// String describes what a resumed run must share with the saved one. It is
	// part of the checkpoint format.
	fmt.Stringer
	save(f *tensorfile.File) error
	// load decodes what save stored and changes nothing until install is called.
	load(f *tensorfile.File) (install func(), err error)
}

// reviewer is a negativeSampler that judges each step, and may take it back.
type reviewer interface {
	// rateFactor multiplies the learning rate of the coming update.
	rateFactor() float64
	// beforeStep sees the chains after their sweeps, and afterStep the same
	// chains under the new parameters and temperature.
	beforeStep(t *Trainer)
	afterStep(t *Trainer) error
}

// stateless is a part of the samplers that keep nothing but the trainer's chains.
type stateless struct{}

func (stateless) save(*tensorfile.File) error { return nil }

func (stateless) load(*tensorfile.File) (func(), error) { return func() {}, nil }

// PCD is persistent contrastive divergence (Tieleman, 2008): the chains carry on
// from update to update. They must move faster than the parameters, so the
// learning rate should fall.
type PCD struct {
	// Sweeps is the number in each update; 0 means 1.
	Sweeps int
	// Chains is their number; 0 means the batch size.
	Chains int
}

func (m PCD) plan(t *Trainer) (methodPlan, error) {
	chains := cmp.Or(m.Chains, t.loop.BatchSize())
	return methodPlan{persistent{chains: chains}, chains, cmp.Or(m.Sweeps, 1)},
		cmp.Or(valid.NotNegative("Sweeps", m.Sweeps), valid.NotNegative("Chains", m.Chains))
}

type persistent struct {
	stateless
	chains int
}

func (persistent) prepare(t *Trainer) (int, error) { return t.sweeps, nil }

func (p persistent) String() string { return fmt.Sprintf("PCD with %d chains", p.chains) }

// CD is contrastive divergence (Hinton, 2002): the chains start afresh at each
// batch. Its gradient is biased, less so with more sweeps. It learns features
// quickly, and the weights of distant modes badly.
type CD struct {
	// Sweeps is the number in each update; 0 means 1.
	Sweeps int
}

func (m CD) plan(t *Trainer) (methodPlan, error) {
	return methodPlan{restarting{}, t.loop.BatchSize(), cmp.Or(m.Sweeps, 1)}, valid.NotNegative("Sweeps", m.Sweeps)
}

type restarting struct{ stateless }

func (restarting) prepare(t *Trainer) (int, error) {
	if t.chains.lanes != t.batch.lanes {
		t.chains = t.newPhase(t.batch.lanes)
	}
	copy(t.chains.weights, t.batch.weights)
	kernel.Copy(t.chains.visible.state, t.batch.visible.state)
	// The positive phase needs this field too.
	kernel.Copy(t.chains.hidden.field, t.batch.freshField(&t.batch.hidden).X)
	t.chains.hidden.fresh = true
	return t.sweeps, nil
}

func (restarting) String() string { return "CD" }

// Exchange takes the negative phase from replica exchange along the path of
// [Model.BaseRateLadder]. It costs about one PCD for each rung, and lets chains
// pass between modes that Gibbs sampling cannot leave.
type Exchange struct {
	// Betas must rise from 0 to 1; nil means 10 evenly spaced values.
	Betas []float64
	// Sweeps is the number in each update, each followed by swaps; 0 means 1.
	Sweeps int
	// Chains is the number on each rung; 0 means the batch size.
	Chains int
}

func (m Exchange) plan(t *Trainer) (methodPlan, error) {
	x := &exchanging{
		betas: slices.Clone(m.Betas), baseRate: t.baseRate, chains: cmp.Or(m.Chains, t.loop.BatchSize()),
		machine: t.machine, path: new(packed), seed: t.settings.Seed,
	}
	if x.betas == nil {
		x.betas = evenPath(9)
	}
	if err := cmp.Or(checkPath(x.betas), valid.NotNegative("Sweeps", m.Sweeps), valid.NotNegative("Chains", m.Chains)); err != nil {
		return methodPlan{}, err
	}
	x.path.setPath(t.params.packed, t.baseRate)
	var err error
	if x.exchange, x.replicas, err = x.newExchange(); err != nil {
		return methodPlan{}, err
	}
	x.replicas.seed(t.loop.Key("first replicas"), 0)
	_, err = x.replicas.DrawFirst()
	return methodPlan{x, x.chains, cmp.Or(m.Sweeps, 1)}, err
}

// exchanging is also the ladder of its exchange: a path to the trainer's
// changing model.
type exchanging struct {
	betas, baseRate []float64
	chains          int
	seed            uint64
	machine         *kernel.Machine
	path            *packed

	exchange *tempering.Exchange
	replicas *replicas
}

func (x *exchanging) Dim() int { return x.path.visible.variables }

func (x *exchanging) Rungs() int { return len(x.betas) }

func (x *exchanging) NewReplicas(s ebm.Streams) (tempering.Replicas, error) {
	return &replicas{population: newPopulation(x.machine, x.path, s.N), betas: x.betas}, nil
}

func (x *exchanging) newExchange() (*tempering.Exchange, *replicas, error) {
	exchange, err := tempering.NewExchange(x, tempering.ExchangeSettings{Chains: x.chains, Seed: x.seed})
	if err != nil {
		return nil, nil, err
	}
	return exchange, exchange.Replicas().(*replicas), nil
}

func (x *exchanging) prepare(t *Trainer) (int, error) {
	x.path.setPath(t.params.packed, x.baseRate)
	x.replicas.forgetFields()
	x.replicas.seed(t.loop.Key("replicas"), 0)
	for range t.sweeps {
		if err := x.exchange.Sweep(); err != nil {
			return 0, err
		}
		if err := x.exchange.Swap(); err != nil {
			return 0, err
		}
	}
	for chain := range x.chains {
		kernel.CopyLane(t.chains.visible.state, chain, x.replicas.visible.state, x.exchange.Replica(chain, len(x.betas)-1))
	}
	t.chains.forgetFields()
	// One more sweep of the copies gives the flip rates.
	return 1, nil
}

func (x *exchanging) String() string {
	return fmt.Sprintf("exchange with %d chains at β = %v", x.chains, x.betas)
}

func (x *exchanging) save(f *tensorfile.File) error {
	x.replicas.visible.put(f, "exchange.visible")
	x.replicas.hidden.put(f, "exchange.hidden")
	return train.SaveValue(f, "exchange.labels", x.exchange)
}

func (x *exchanging) load(f *tensorfile.File) (func(), error) {
	exchange, r, err := x.newExchange()
	if err != nil {
		return nil, err
	}
	return func() { x.exchange, x.replicas = exchange, r }, cmp.Or(
		r.getStates(&r.visible, f, "exchange.visible"),
		r.getStates(&r.hidden, f, "exchange.hidden"),
		train.RestoreValue(f, "exchange.labels", exchange))
}
