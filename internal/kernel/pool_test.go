package kernel

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// The pauses let helpers exit between jobs, and the caller fall asleep in one.
func TestPoolDoesEachTaskOnce(t *testing.T) {
	for _, workers := range []int{2, 7} {
		m, busy := New(isa.Portable, workers), make([]atomic.Bool, workers)
		for job := range 300 {
			done := make([]int, 2+job%23)
			m.run(func(_ *Machine, s *scratch, i int) {
				assert.False(t, busy[s.worker].Swap(true), "two tasks on one worker")
				if job%30 == 0 {
					time.Sleep(time.Duration(1+s.worker) * callerPatience)
				}
				done[i]++
				busy[s.worker].Store(false)
			}, len(done), forkCost)
			require.Equal(t, generate(len(done), func(int) int { return 1 }), done)
			if job%50 == 0 {
				time.Sleep(2 * helperPatience)
			}
		}
		require.Eventually(t, func() bool {
			return sumOf(workers, func(w int) float64 { return float64(bit(m.pool.shares[w].alive.Load())) }) == 0
		}, time.Minute, time.Millisecond, "idle helpers exit")
	}
}

func TestPanicInVisitReachesTheCaller(t *testing.T) {
	m, rng := New(isa.Best(), 3), newRand(0)
	terms := []Term{{randomBits(rng, 300, 64, 0.5), randomFloats(rng, 200, 64, 1), repeated(64, 1)}}
	want := outerRows(m, terms)
	var failed atomic.Bool
	func() {
		defer func() { assert.Regexp(t, `(?s)^on a helper.*pool_test\.go`, recover()) }()
		m.Outer(terms, func(worker, _ int, _ []float32) {
			if worker > 0 {
				failed.Store(true)
				panic("on a helper")
			}
			for !failed.Load() {
				runtime.Gosched()
			}
		})
	}()
	assert.Equal(t, want, outerRows(m, terms), "the machine still works")
}

func TestSteadyCallsDoNotAllocate(t *testing.T) {
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, p := range []problem{{200, 130, 2}, {150, 60, 140}} {
			g := newGibbs(New(level, 1), p, 0)
			for _, c := range append(g.calls(), namedCall{"sweep", g.sweep}) {
				assert.Zero(t, testing.AllocsPerRun(10, c.call), c.name)
			}
		}
	})
	assert.Zero(t, testing.AllocsPerRun(200, newGibbs(New(isa.Best(), 2), problem{150, 60, 140}, 0).sweep))
}
