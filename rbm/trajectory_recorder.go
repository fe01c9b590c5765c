package rbm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Recorder is a [Hook] that keeps the rungs of [Trainer.Trajectory] under any
// method; [PTT] needs none. It keeps a model whenever the rate of swaps with the
// last one kept has fallen below a target.
//
// That rate is measured on weighted chains of its own, as a method's chains may
// be far from equilibrium. They cost about three sweeps an update and change
// nothing in the run. A mode that the run loses and later regains, as PCD may,
// can be missed by these chains and by the ladder alike.
//
// The zero value works. One Recorder serves one run.
type Recorder struct {
	// SwapRate is the target, below 1; 0 means 0.3.
	SwapRate float64
	// Chains is the number that measure it; 0 means 128.
	Chains int

	state *recording
	clock hookClock
}

const (
	defaultSwapRate   = 0.3
	defaultHookChains = 128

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
	if err := cmp.Or(checkSwapRate(r.SwapRate), valid.NotNegative("Chains", r.Chains), r.clock.tick(t)); err != nil {
		return err
	}
	target := cmp.Or(r.SwapRate, defaultSwapRate)
	if r.state == nil {
		way, err := t.approach("recorder's approach")
		if err != nil {
			return err
		}
		r.state, err = record(way, t.machine, cmp.Or(r.Chains, defaultHookChains), target)
		return err
	}
	s := r.state
	s.kept.machine = t.machine
	if err := s.chains.follow(t, "recorder", 1); err != nil {
		return err
	}
	if s.swapRate(t.loop.Key("recorder's pairs")) >= target {
		return nil
	}
	m, err := t.params.model()
	if err != nil {
		return err
	}
	packed, err := m.packAbout(nil)
	if err == nil {
		s.keep(m, packed, t.Progress().Done)
	}
	return err
}

// hookClock is the number of updates that a hook has seen, and their layers.
type hookClock struct {
	updates int
	layout  string
}

// tick refuses a hook that comes from another run.
func (c *hookClock) tick(t *Trainer) error {
	now := hookClock{t.Progress().Done, t.params.shape.layout()}
	if c.layout != "" && (now.updates <= c.updates || now.layout != c.layout) {
		return errors.New("the hook has served another run; give each run a new one")
	}
	*c = now
	return nil
}

func (c hookClock) put(f *tensorfile.File) { f.PutInts("updates", []int{c.updates}) }

func getHookClock(f *tensorfile.File, like *Model) (hookClock, error) {
	updates, err := f.Ints("updates", 1)
	if err != nil {
		return hookClock{}, err
	}
	return hookClock{updates[0], like.layout()}, nil
}

// recording is a growing ladder, in the trainer's frame.
type recording struct {
	rungs
	chains *follower
	// kept are the chains as they were at the last rung, whose image is rung.
	kept *follower
	rung *packed
}

// record returns the rungs along an approach.
func record(way approach, machine *kernel.Machine, lanes int, target float64) (*recording, error) {
	r := new(recording)
	_, err := way.follow(machine, lanes, func(f *follower, m *Model, key stream.Key) {
		if r.chains = f; r.kept == nil || r.swapRate(key) < target {
			r.keep(m, f.model, 0)
		}
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *recording) keep(m *Model, image *packed, update int) {
	r.add(m, update)
	r.kept = &follower{population: r.chains.copyOf(), free: slices.Clone(r.chains.free), logWeights: slices.Clone(r.chains.logWeights)}
	r.rung = image
}

// swapRate pairs the chains at random with those kept, and swaps none.
func (r *recording) swapRate(key stream.Key) float64 {
	now, kept := r.chains, r.kept
	present := now.model
	keptNow := kept.freeEnergiesUnder(kept.results, present)
	nowThen := now.freeEnergiesUnder(now.results, r.rung)
	now.bind(present)

	accept, logWeights := make([]float64, now.lanes), make([]float64, now.lanes)
	for i, j := range key.Rand().Perm(now.lanes) {
		accept[i] = acceptance(now.free[i] + kept.free[j] - nowThen[i] - keptNow[j])
		logWeights[i] = now.logWeights[i] + kept.logWeights[j]
	}
	return weightedMean(accept, logWeights)
}

// acceptance is Metropolis's probability, or 0 if its argument is NaN.
func acceptance(logRatio float64) float64 {
	if math.IsNaN(logRatio) {
		return 0
	}
	return math.Exp(min(logRatio, 0))
}

func weightedMean(x, logWeights []float64) (mean float64) {
	for i, weight := range normalized(logWeights) {
		mean += weight * x[i]
	}
	return mean
}

// MarshalBinary implements encoding.BinaryMarshaler, for checkpoints.
func (r *Recorder) MarshalBinary() ([]byte, error) {
	f := tensorfile.New(recorderKind, recorderVersion)
	f.Meta["settings"] = r.settings()
	if s := r.state; s != nil {
		r.clock.put(f)
		s.put(f, "")
		s.chains.put(f, "chains.")
		s.kept.put(f, "kept.")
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
	s := new(recording)
	if s.rungs, err = getRungs(f, ""); err != nil {
		return err
	}
	clock, clockErr := getHookClock(f, s.last())
	var chainsErr, keptErr error
	s.chains, chainsErr = getFollower(f, "chains.", s.last(), cmp.Or(r.Chains, defaultHookChains))
	s.kept, keptErr = getFollower(f, "kept.", s.last(), cmp.Or(r.Chains, defaultHookChains))
	s.rung, err = s.last().packAbout(nil)
	if err := cmp.Or(err, clockErr, chainsErr, keptErr); err != nil {
		return err
	}
	r.state, r.clock = s, clock
	return nil
}

func (r *Recorder) settings() string {
	return fmt.Sprintf("SwapRate %g and %d Chains", cmp.Or(r.SwapRate, defaultSwapRate), cmp.Or(r.Chains, defaultHookChains))
}

func parseHook(data []byte, kind string, version int, settings string) (*tensorfile.File, error) {
	f, err := tensorfile.Parse(data)
	if err != nil {
		return nil, err
	}
	if _, err := f.Expect(kind, version); err != nil {
		return nil, err
	}
	if saved := f.Meta["settings"]; saved != settings {
		return nil, fmt.Errorf("it was saved with %s, and has %s", saved, settings)
	}
	return f, nil
}
