package sampler

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fuse counts the calls of a model, and cancels a context at one of them.
type fuse struct {
	calls  atomic.Int64
	at     int64
	cancel func()
}

func (f *fuse) tick() {
	if f.calls.Add(1) == f.at {
		f.cancel()
	}
}

type fusedBell struct {
	bell
	*fuse
}

func (m fusedBell) WithParams(p []float64) fusedBell { return fusedBell{p, m.fuse} }
func (m fusedBell) Energy(x []float64) float64       { m.tick(); return m.bell.Energy(x) }
func (m fusedBell) ParamGrad(dst, x []float64)       { m.tick(); m.bell.ParamGrad(dst, x) }

// Wherever a cancellation falls, only a few more calls of the model may follow.
func TestCancellationStopsSampleWithinASweep(t *testing.T) {
	for name, c := range map[string]struct {
		model    withGrad
		settings SampleSettings
	}{
		"long trajectories": {spiked(2, 1), SampleSettings{Kernel: NUTS{Step: 1e-3}, Warmup: 2, Sweeps: 10}},
		"long sweeps":       {spiked(256, 1), SampleSettings{Kernel: Metropolis{}, Warmup: 20, Sweeps: 10}},
		"tempering":         {twoNormals(1, 0.5, 30, 1), SampleSettings{}},
	} {
		c.settings.Workers = 1
		run := func(at int64) (calls int64, err error) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			f, model := &fuse{at: at, cancel: cancel}, c.model
			model.grad = func(energy, logBase, x []float64) { f.tick(); c.model.grad(energy, logBase, x) }
			model.energy = func(x []float64) float64 { f.tick(); return c.model.energy(x) }
			_, err = Sample(ctx, model, c.settings)
			return f.calls.Load(), err
		}
		for at, all := int64(20), must(run(0)); at < all; at += at / 2 {
			calls, err := run(at)
			require.Equal(t, context.Canceled, err, name)
			assert.Less(t, calls-at, int64(20), "%s, cancelled at call %d", name, at)
		}
	}
}

func TestCancelledUpdateIsDropped(t *testing.T) {
	data := normalData(200, 3, 2)
	for _, s := range []TrainSettings{{Chains: 3 * chainBlock, Workers: 1}, {Workers: 1, Updates: 10, BatchSize: 8, Chains: 64}} {
		whole := &fuse{}
		want := must(Train(t.Context(), fusedBell{bell{0, 0}, whole}, data, s))
		f := &fuse{}
		trainer := must(NewTrainer(fusedBell{bell{0, 0}, f}, data, s))
		for lead := int64(1); ; lead += 1 + lead/2 {
			ctx, cancel := context.WithCancel(t.Context())
			f.at, f.cancel = f.calls.Load()+lead, cancel
			err := trainer.Run(ctx)
			cancel()
			if err == nil {
				break
			}
			require.Equal(t, context.Canceled, err)
			assert.Less(t, f.calls.Load()-f.at, int64(chainBlock+20), "cancelled at call %d", f.at)
		}
		assert.Equal(t, want.bell, trainer.Model().bell)
	}
}
