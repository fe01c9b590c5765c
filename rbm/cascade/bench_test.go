package cascade_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

// timedHook adds up the time spent in a hook, keeping its first call apart.
type timedHook struct {
	rbm.Hook
	first, later time.Duration
}

func (h *timedHook) AfterUpdate(t *rbm.Trainer) error {
	began := time.Now()
	err := h.Hook.AfterUpdate(t)
	if t.Progress().Done == 1 {
		h.first += time.Since(began)
	} else {
		h.later += time.Since(began)
	}
	return err
}

// BenchmarkMonitor reports what a monitor without chains adds, at its default
// cadence, to 2,000 updates on MNIST: the checks as a share of the training time,
// and the one-off search for the principal components in milliseconds.
func BenchmarkMonitor(b *testing.B) {
	images, _ := mnist.Sample()
	data := images.Threshold()
	for _, c := range []struct{ hidden, sweeps int }{{100, 5}, {500, 5}, {100, 1}, {500, 1}} {
		b.Run(fmt.Sprintf("784x%d/pcd%d", c.hidden, c.sweeps), func(b *testing.B) {
			var hook timedHook
			for b.Loop() {
				monitor := must(cascade.NewMonitor(data, cascade.MonitorSettings{NoChains: true}))
				hook.Hook = monitor
				must(rbm.Train(b.Context(), data, rbm.TrainSettings{
					Hidden: c.hidden, Method: rbm.PCD{Sweeps: c.sweeps}, Updates: 2000, Hooks: []rbm.Hook{&hook},
				}))
				for _, r := range monitor.History().Records {
					require.True(b, r.Converged, "update %d", r.Update)
				}
			}
			training := b.Elapsed() - hook.first - hook.later
			b.ReportMetric(100*hook.later.Seconds()/training.Seconds(), "%checks")
			b.ReportMetric(1000*hook.first.Seconds()/float64(b.N), "setup-ms")
		})
	}
}
