package dbm

import (
	"context"
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/thermo"
)

// Fair coins have nothing to learn, so a long run on few of them only overfits.
func TestValidationStopsOverfitting(t *testing.T) {
	data, test := randomMask(seeded(1), 100, 30, 0.5), randomMask(seeded(2), 500, 30, 0.5)
	structure := Dense(0, -0.9, Tier{Groups: 30, States: 2})
	logLoss := func(s TrainSettings) float64 {
		m, err := Train(t.Context(), structure, data, nil, s)
		require.NoError(t, err)
		_, loss, _ := completionScores(t, m, test, 0.2)
		return loss
	}
	assert.Greater(t, logLoss(TrainSettings{Updates: 300}), math.Ln2+0.08)
	assert.Less(t, logLoss(TrainSettings{}), math.Ln2+0.04)
	assert.Less(t, logLoss(TrainSettings{Updates: 300, Validation: randomMask(seeded(3), 200, 30, 0.5)}), math.Ln2+0.04)
}

// resumable is either trainer, with a way to read its parameters.
type resumable struct {
	*trainer
	parameters func() any
}

func validatedTrainers(t *testing.T) map[string]func(updates, workers int) resumable {
	data, labels := stripes(1, 100)
	return map[string]func(updates, workers int) resumable{
		"monotone": func(updates, workers int) resumable {
			own, err := NewTrainer(stripesStructure(), data, labels, TrainSettings{Updates: updates, Workers: workers})
			require.NoError(t, err)
			return resumable{&own.trainer, func() any { return own.Model().Parameters() }}
		},
		"layered": func(updates, workers int) resumable {
			s := LayeredTrainSettings{Updates: updates, Workers: workers, BatchSize: 16, Sweeps: 1, Thermostat: thermo.Fixed(2)}
			own, err := NewLayeredTrainer([]int{12, 4, 3}, data, labels, s)
			require.NoError(t, err)
			return resumable{&own.trainer, func() any { return own.Model().Parameters() }}
		},
	}
}

// endsAfter is a context that ends when it has been asked so many times. It is for one goroutine.
type endsAfter struct {
	context.Context
	calls int
}

func (c *endsAfter) Err() error {
	if c.calls--; c.calls < 0 {
		return context.Canceled
	}
	return nil
}

func TestValidatedRunResumesExactly(t *testing.T) {
	if testing.Short() {
		t.Skip("makes four default runs")
	}
	for name, newTrainer := range validatedTrainers(t) {
		t.Run(name, func(t *testing.T) {
			whole, path := newTrainer(0, 2), filepath.Join(t.TempDir(), "checkpoint")
			require.NoError(t, whole.Run(t.Context()))

			// The cancellations fall inside updates and inside checks of the loss.
			first := newTrainer(0, 1)
			for calls := 1; first.Progress().Done < 45; calls += 3 {
				require.ErrorIs(t, first.Run(&endsAfter{t.Context(), calls}), context.Canceled)
			}
			require.NoError(t, first.Save(path))
			second := newTrainer(0, 1)
			require.NoError(t, ebm.RunWithCheckpoints(t.Context(), second, path, ebm.CheckpointSettings{Resume: true}))
			assert.Equal(t, whole.Progress(), second.Progress())
			assert.Equal(t, whole.parameters(), second.parameters())

			longer := newTrainer(whole.Progress().Done+5, 1)
			require.NoError(t, longer.Restore(path))
			assert.Equal(t, whole.parameters(), longer.parameters(), "the last checkpoint holds the best model")
			require.NoError(t, longer.Run(t.Context()))
			assert.Equal(t, whole.Progress().Done+5, longer.Progress().Done)
		})
	}
}

// The first release trained on all rows for a fixed length.
func TestCheckpointWithoutValidationGoesOnWithout(t *testing.T) {
	data, labels := stripes(1, 100)
	trainer, err := NewTrainer(stripesStructure(), data, labels, TrainSettings{BatchSize: 40})
	require.NoError(t, err)
	require.NoError(t, trainer.Restore(releasedCheckpoint))
	assert.Equal(t, ebm.Progress{Done: 4, Total: 999}, trainer.Progress())
}

func TestBadValidationRows(t *testing.T) {
	data, labels := stripes(1, 4)
	spoilt := mat.DenseCopyOf(data)
	spoilt.Set(3, 7, 255)
	for want, s := range map[string]TrainSettings{
		"Validation: row 3, column 7 holds 255": {Validation: spoilt},
		"Validation: the data has 5 columns":    {Validation: mat.NewDense(2, 5, nil)},
		"Validation: the data is nil":           {Validation: (*mat.Dense)(nil)},
		"Validation: there are 1 labels":        {Validation: data, ValidationLabels: []int{0}},
		"but Validation is not":                 {ValidationLabels: labels},
		"nil pointer":                           {Missing: (*mat.Dense)(nil)},
	} {
		_, err := Train(t.Context(), stripesStructure(), data, labels, s)
		assert.ErrorContains(t, err, want)
		_, err = TrainLayered(t.Context(), []int{12, 4, 3}, data, labels,
			LayeredTrainSettings{Validation: s.Validation, ValidationLabels: s.ValidationLabels, Missing: s.Missing})
		assert.ErrorContains(t, err, want)
	}
	path := filepath.Join(t.TempDir(), "checkpoint")
	require.NoError(t, stripesTrainer(t, TrainSettings{Validation: data}).Save(path))
	assert.ErrorContains(t, stripesTrainer(t, TrainSettings{Validation: data, ValidationLabels: labels}).Restore(path), "Validation = 4 × 12")
}
