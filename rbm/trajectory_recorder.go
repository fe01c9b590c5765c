package rbm

import (
	"cmp"
	"fmt"

	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/rbm/internal/trajectory"
)

// Recorder is a [Hook] that keeps the rungs of [Trainer.Trajectory] under any
// method; [PTT] needs none. It keeps a model whenever the rate of swaps with the
// last one kept has fallen below a target.
//
// That rate is measured on weighted chains of its own, as a method's chains may
// be far from equilibrium. They cost about three sweeps an update and change
// nothing in the run. A mode that the run loses and later regains, as PCD may,
// can be missed by these chains; [Trajectory.Sample] checks for that.
//
// The zero value works. One Recorder serves one run.
type Recorder struct {
	// SwapRate is the target, below 1; 0 means 0.3.
	SwapRate float64
	// Chains is the number that measure it; 0 means 128.
	Chains int

	state *trajectory.Recording
	clock hookClock
}

const (
	defaultSwapRate = 0.3

	recorderKind    = "rbm-recorder"
	recorderVersion = 1
)

func checkSwapRate(rate float64) error {
	if !(rate >= 0 && rate < 1) {
		return fmt.Errorf("the setting SwapRate is %g; it must lie between 0 and 1", rate)
	}
	return nil
}

// AfterUpdate implements [Hook].
func (r *Recorder) AfterUpdate(t *Trainer) error {
	if err := cmp.Or(checkSwapRate(r.SwapRate), valid.NotNegativeFields(*r), r.clock.tick(t)); err != nil {
		return err
	}
	target := cmp.Or(r.SwapRate, defaultSwapRate)
	if r.state == nil {
		way, err := t.approach("recorder's approach")
		if err != nil {
			return err
		}
		r.state, err = trajectory.Record(way, cmp.Or(r.Chains, defaultHookChains), target)
		return err
	}
	s := r.state
	if err := s.Chains.Follow(t.machine, t.params.Packed, t.loop.Key("recorder"), 1); err != nil {
		return err
	}
	if s.SwapRate(t.loop.Key("recorder's pairs")) >= target {
		return nil
	}
	m, err := t.params.Model()
	if err != nil {
		return err
	}
	packed, err := gibbs.Pack(m, nil)
	if err == nil {
		s.Keep(m, packed, t.Progress().Done)
	}
	return err
}

// MarshalBinary implements encoding.BinaryMarshaler, for checkpoints.
func (r *Recorder) MarshalBinary() ([]byte, error) {
	f := newHookFile(recorderKind, recorderVersion, r.settings())
	if r.state != nil {
		r.clock.put(f)
		r.state.Put(f)
	}
	return f.MarshalBinary()
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. The settings must be
// those of the saved Recorder.
func (r *Recorder) UnmarshalBinary(data []byte) error {
	f, err := parseHook(data, recorderKind, recorderVersion, r.settings())
	if err != nil {
		return err
	}
	if !f.Has("updates") {
		r.state, r.clock = nil, hookClock{}
		return nil
	}
	state, err := trajectory.GetRecording(f, cmp.Or(r.Chains, defaultHookChains))
	if err != nil {
		return err
	}
	clock, err := getHookClock(f, state.Last())
	if err == nil {
		r.state, r.clock = state, clock
	}
	return err
}

func (r *Recorder) settings() string {
	return fmt.Sprintf("SwapRate %g and %d Chains", cmp.Or(r.SwapRate, defaultSwapRate), cmp.Or(r.Chains, defaultHookChains))
}
