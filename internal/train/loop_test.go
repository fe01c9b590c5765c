package train

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/thermo"
)

// stamped is data whose every value is its epoch.
type stamped struct{ *mat.Dense }

func (stamped) Redraw(epoch int) mat.Matrix {
	return mat.NewDense(10, 1, slices.Repeat([]float64{float64(epoch)}, 10))
}

func TestEpochs(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		sizes  []int
	}{
		"short last batch":     {Config{BatchSize: 4}, []int{4, 4, 2}},
		"dropped":              {Config{BatchSize: 4, DropLast: true}, []int{4, 4}},
		"batch above the data": {Config{BatchSize: 99, DropLast: true}, []int{10}},
	} {
		t.Run(name, func(t *testing.T) {
			var reported []int
			c.config.Epochs, c.config.Optimizer, c.config.Rate = 2, optim.SGD{}, optim.Constant(1)
			c.config.Observer = func(r ebm.Report) { reported = append(reported, r.Done, r.Epoch) }
			l, err := New(stamped{mat.NewDense(10, 1, nil)}, c.config)
			require.NoError(t, err)
			var orders [2][]int
			require.NoError(t, NewShell(l, Learner{Update: func(b Batch, _ float64) (ebm.Report, error) {
				done := l.Progress().Done
				epoch := done / len(c.sizes)
				assert.Len(t, b.Rows, c.sizes[done%len(c.sizes)])
				assert.Equal(t, float64(epoch), b.Data.At(0, 0))
				orders[epoch] = append(orders[epoch], b.Rows...)
				return ebm.Report{}, l.Finish(thermo.Observation{})
			}}).Run(t.Context()))
			assert.Equal(t, []int{len(c.sizes), 1, 2 * len(c.sizes), 2}, reported)
			assert.NotEqual(t, orders[0], orders[1])
			for _, order := range orders {
				assert.Len(t, slices.Compact(slices.Sorted(slices.Values(order))), len(order), "no row comes twice")
			}
		})
	}
}

func TestSaveIsRefusedUntilTheHooksHaveRun(t *testing.T) {
	var shell *Shell
	var fromHook, fromObserver error
	path := filepath.Join(t.TempDir(), "checkpoint")
	l, err := New(mat.NewDense(1, 1, nil), Config{Updates: 1, Optimizer: optim.SGD{}, Rate: optim.Constant(1),
		Observer: func(ebm.Report) { fromObserver = shell.Save(path) }})
	require.NoError(t, err)
	shell = NewShell(l, Learner{
		Update:   func(Batch, float64) (ebm.Report, error) { return ebm.Report{}, l.Finish(thermo.Observation{}) },
		Settings: func() Settings { return nil },
		Put:      func(*tensorfile.File) error { return nil },
		Hooks: []Hook{{State: new(rand.PCG), AfterUpdate: func() error {
			fromHook = shell.Save(path)
			assert.NoFileExists(t, path)
			return nil
		}}},
	})
	require.NoError(t, shell.Run(t.Context()))
	assert.ErrorContains(t, fromHook, "call Save from the Observer")
	assert.NoError(t, fromObserver)
	assert.FileExists(t, path)
}
