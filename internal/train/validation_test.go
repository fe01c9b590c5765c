package train

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/thermo"
)

// The model of this test is the number of updates that made it.
func TestValidationSetsTheLengthAndKeepsTheBest(t *testing.T) {
	for name, c := range map[string]struct {
		loss       func(updates float64) float64
		setsLength bool
		cycles     []int
		best       float64
	}{
		"flat":           {func(float64) float64 { return 1 }, true, []int{100, 200, 400, 800}, 1500},
		"stalls at 2000": {func(u float64) float64 { return 1 / min(u, 2000) }, true, []int{100, 200, 400, 800, 1600, 3200}, 6300},
		"never stalls":   {func(u float64) float64 { return 1 / u }, true, []int{100, 200, 400, 800, 1600, 3200, 6400}, 12_700},
		"overfits":       {func(u float64) float64 { return math.Abs(u - 320) }, true, []int{100, 200, 400, 800}, 300},
		"length set":     {func(u float64) float64 { return math.Abs(u - 340) }, false, []int{1000}, 350},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				model float64
				rates []float64
				last  ebm.Progress
			)
			heldOut := HoldOut(100, 1)
			require.Len(t, heldOut, 20)
			l, err := New(mat.NewDense(100, 1, nil), Config{Updates: 1000, BatchSize: 10, Optimizer: optim.SGD{}, Rate: optim.Linear(1, 0),
				Observer: func(r ebm.Report) { last = r.Progress }})
			require.NoError(t, err)
			seen := make([]bool, 100)
			shell := NewShell(l, Learner{
				Update: func(b Batch, rate float64) (ebm.Report, error) {
					for _, row := range b.Rows {
						seen[row] = true
					}
					model, rates = model+1, append(rates, rate)
					return ebm.Report{}, l.Finish(thermo.Observation{})
				},
				Validator: &Validator{
					SetsLength: c.setsLength, HeldOut: heldOut,
					Loss:     func(context.Context) (float64, error) { return c.loss(model), nil },
					Snapshot: func() []float64 { return []float64{model} },
					Install:  func(x []float64) { model = x[0] },
				},
			})
			require.NoError(t, shell.Run(t.Context()))
			assert.Equal(t, ebm.Progress{Done: len(rates), Total: len(rates)}, last)
			var want []float64
			for _, length := range c.cycles {
				for update := range length {
					want = append(want, optim.Linear(1, 0)(update, length))
				}
			}
			assert.Equal(t, want, rates)
			assert.Equal(t, c.best, model)
			for row := range seen {
				assert.NotEqual(t, slices.Contains(heldOut, row), seen[row], "row %d", row)
			}
		})
	}
}

func TestHoldOutTakesATenthWithinLimits(t *testing.T) {
	for n, want := range map[int]int{19: 0, 20: 4, 150: 20, 305: 30, 60_000: 1000} {
		assert.Len(t, HoldOut(n, 1), want)
	}
}
