package parallel

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWorkers(t *testing.T) {
	assert.Equal(t, runtime.GOMAXPROCS(0), Workers(0))
	assert.Equal(t, 5, Workers(5))
	assert.Equal(t, max(64, runtime.GOMAXPROCS(0)), Workers(math.MaxInt))
}

func TestEveryIndexRunsOnceOnAnIdleWorker(t *testing.T) {
	for _, workers := range []int{0, 1, 3, 50} {
		for _, n := range []int{0, 1, 7, 200} {
			visits, busy := make([]int, n), make([]atomic.Bool, Workers(workers))
			assert.NoError(t, For(workers, n, func(worker, i int) error {
				assert.False(t, busy[worker].Swap(true))
				runtime.Gosched()
				visits[i]++
				busy[worker].Store(false)
				return nil
			}))
			assert.Equal(t, slices.Repeat([]int{1}, n), visits)
		}
	}
}

func TestTheLowestFailureWinsEvenIfItComesLast(t *testing.T) {
	later := make(chan struct{})
	err := For(3, 100, func(_, i int) error {
		switch i {
		case 4:
			<-later
		case 9:
			defer close(later)
		default:
			return nil
		}
		return fmt.Errorf("index %d", i)
	})
	assert.EqualError(t, err, "index 4")
}

func faultyEnergy() { panic(io.ErrNoProgress) }

func TestPanicReachesTheCallerWithItsStack(t *testing.T) {
	defer func() {
		err, _ := recover().(error)
		assert.ErrorIs(t, err, io.ErrNoProgress)
		assert.ErrorContains(t, err, "parallel.faultyEnergy")
		assert.Equal(t, 1, strings.Count(err.Error(), "raised in a worker"))
	}()
	var arrived sync.WaitGroup
	arrived.Add(2)
	_ = For(2, 2, func(worker, _ int) error {
		arrived.Done()
		arrived.Wait()
		return For(2, 2*worker, func(_, _ int) error {
			faultyEnergy()
			return nil
		})
	})
}
