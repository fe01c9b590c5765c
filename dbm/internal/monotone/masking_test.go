package monotone

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/train"
)

// trainerOf returns a trainer whose batch is all of the data.
func trainerOf(t *testing.T, l *Layout, data, missing mat.Matrix, labels []int, s TrainSettings) *Trainer {
	set, err := meanfield.NewTrainingSet(l.Variables, "variables", data, missing, labels)
	require.NoError(t, err)
	loop, err := train.New(data, train.Config{Epochs: 10, Optimizer: optim.Adam{}, Rate: optim.Constant(0.02)})
	require.NoError(t, err)
	s.Limits = meanfield.Limits{Tolerance: 0.02, MaxIterations: 200}
	trainer, err := NewTrainer(l, loop, set, s)
	require.NoError(t, err)
	return trainer
}

func TestExamples(t *testing.T) {
	l := dense(2, 0, Tier{Role: meanfield.Label, Groups: 1, States: 2}, Tier{Groups: 4, States: 3}, Tier{Role: meanfield.Latent, Groups: 1, States: 2})
	data := mat.NewDense(2, 4, []float64{0, 0, 2, 1, 0, math.NaN(), 0, 2})
	trainer := trainerOf(t, l, data, mat.NewDense(2, 4, []float64{0, 0, 0, 0, 0, 1, 0, 0}), []int{1, -1}, TrainSettings{
		LabelWeight: 0.25, Balance: 0.5,
		Hide: func(hidden []bool, _ rand.Source) { hidden[0], hidden[1], hidden[2] = true, true, true },
	})
	batch := trainer.loop.Batch()
	batch.Rows = []int{0, 1}
	examples, err := trainer.masker.prepare(batch, 1)
	require.NoError(t, err)
	assert.Equal(t, []int{meanfield.None, meanfield.None, meanfield.None, meanfield.None, 1, meanfield.None}, examples[0].Observed)
	assert.Equal(t, []int{meanfield.None, meanfield.None, meanfield.None, meanfield.None, 2, meanfield.None}, examples[1].Observed)
	assert.Equal(t, []int{1, 0, 0, 2, meanfield.None, meanfield.None}, examples[0].target)
	assert.Equal(t, []int{meanfield.None, 0, meanfield.None, 0, meanfield.None, meanfield.None}, examples[1].target)
	// Category 0 has four targets and category 2 one, so their weights are as 8 to 15.
	common, rare := 0.75*8/47, 0.75*15/47
	assert.InDeltaSlice(t, []float64{0.25, common, common, rare, 0, 0}, examples[0].weight, 1e-15)
}

func TestMasksAreFreshAndHaveTheirRate(t *testing.T) {
	trainer := trainerOf(t, dense(16, 0.1, Tier{Groups: 12, States: 2}), mat.NewDense(500, 12, nil), nil, nil, TrainSettings{HideRate: 0.3})
	var masks [2][]float64
	for update := range masks {
		_, err := trainer.Update(trainer.loop.Batch(), 0.02)
		require.NoError(t, err)
		for _, row := range trainer.masker.examples {
			for _, k := range row.Observed[:12] {
				masks[update] = append(masks[update], float64(meanfield.Indicator(k == meanfield.None)))
			}
		}
	}
	assert.InDelta(t, 0.3, floats.Sum(masks[0])/6000, 4*math.Sqrt(0.3*0.7/6000))
	assert.InDelta(t, 0.09, floats.Dot(masks[0], masks[1])/6000, 4*math.Sqrt(0.09*0.91/6000))
}
