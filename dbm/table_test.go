package dbm

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/internal/reference"
)

// completionScores hides a share of the values. It returns the share of them that are
// filled in wrongly, their log loss, and the expected calibration error: the mean
// distance between confidence and accuracy, in ten bins of confidence.
func completionScores(t *testing.T, m *Model, data mat.Matrix, rate float64) (wrong, logLoss, miscalibration float64) {
	count, columns := data.Dims()
	missing := randomMask(seeded(99), count, columns, rate)
	filled, err := m.Complete(t.Context(), data, missing, InferSettings{Tolerance: 1e-3})
	require.NoError(t, err)
	var bins [10]float64
	for row := range count {
		for j := range columns {
			if missing.At(row, j) == 1 {
				p, right := filled.Probabilities(row, j), float64(meanfield.Indicator(filled.Filled.At(row, j) == data.At(row, j)))
				wrong, logLoss = wrong+1-right, logLoss-math.Log(p[int(data.At(row, j))])
				bins[min(9, int(10*floats.Max(p)))] += floats.Max(p) - right
			}
		}
	}
	hidden := mat.Sum(missing)
	wrong, logLoss, miscalibration = wrong/hidden, logLoss/hidden, floats.Norm(bins[:], 1)/hidden
	t.Logf("%.0f%% hidden: %.1f%% wrong, log loss %.3f, calibration error %.3f", 100*rate, 100*wrong, logLoss, miscalibration)
	return wrong, logLoss, miscalibration
}

// The middle column serves as the label. The columns' modes are wrong 25% of the time.
func TestDefaultsFillInDNABetterTheMoreTheySee(t *testing.T) {
	if testing.Short() {
		t.Skip("trains on 1,600 rows")
	}
	read := func(part string) (mat.Matrix, []int) {
		table, err := dataset.Read(reference.External(t, "twenty", "dna."+part+".data.gz"), dataset.ReadSettings{Label: "none"})
		require.NoError(t, err)
		data := mat.DenseCopyOf(table.Data)
		labels := make([]int, data.RawMatrix().Rows)
		for row := range labels {
			labels[row] = int(data.At(row, 90))
			data.Set(row, 90, data.At(row, 179))
		}
		return data.Slice(0, len(labels), 0, 179), labels
	}
	data, labels := read("train")
	test, _ := read("test")
	m, err := Train(t.Context(), Dense(0, 0.1, Tier{Groups: 179, States: 2}, Tier{Role: Label, States: 2}), data, labels, TrainSettings{})
	require.NoError(t, err)
	before := 0.255
	for _, rate := range []float64{0.6, 0.3, 0.1} {
		wrong, _, miscalibration := completionScores(t, m, test, rate)
		assert.Less(t, wrong, before)
		assert.Less(t, miscalibration, 0.05)
		before = wrong
	}
}

// Each of twelve columns keeps the category of the one before it 60% of the time, and
// otherwise draws one of four.
func TestProbabilitiesOfCategoriesAreCalibrated(t *testing.T) {
	rng := seeded(1)
	chain := func(count int) *mat.Dense {
		data := mat.NewDense(count, 12, nil)
		for row := range count {
			for j := range 12 {
				if data.Set(row, j, float64(rng.IntN(4))); j > 0 && rng.Float64() < 0.6 {
					data.Set(row, j, data.At(row, j-1))
				}
			}
		}
		return data
	}
	structure := Dense(0, -0.9, Tier{Groups: 12, States: 4})
	assert.Equal(t, 36, structure.Blocks[0].Channels)
	m, err := Train(t.Context(), structure, chain(3000), nil, TrainSettings{})
	require.NoError(t, err)
	test, before := chain(2000), math.Log(4)
	for _, rate := range []float64{0.9, 0.6, 0.2} {
		_, logLoss, miscalibration := completionScores(t, m, test, rate)
		assert.Less(t, logLoss, before)
		assert.Less(t, miscalibration, 0.05)
		before = logLoss
	}
}

func TestLayeredDefaultsLearnASmallTable(t *testing.T) {
	data, labels := stripes(1, 300)
	m, err := TrainLayered(t.Context(), []int{12, 20, 3}, data, labels, LayeredTrainSettings{})
	require.NoError(t, err)
	classes, err := m.Classify(t.Context(), data, nil, InferSettings{})
	require.NoError(t, err)
	var right int
	for row, label := range classes.Labels {
		right += meanfield.Indicator(label == labels[row])
	}
	assert.Greater(t, right, 290)
}

func TestRestoreKeepsTheHideRate(t *testing.T) {
	finish := func(s TrainSettings) Parameters {
		trainer := stripesTrainer(t, s)
		require.NoError(t, trainer.Restore(releasedCheckpoint))
		require.NoError(t, trainer.Run(t.Context()))
		return trainer.Model().Parameters()
	}
	assert.Equal(t, finish(TrainSettings{HideRate: 0.6}), finish(TrainSettings{}), "the first release's default was 0.6")

	path := filepath.Join(t.TempDir(), "checkpoint")
	require.NoError(t, stripesTrainer(t, TrainSettings{}).Save(path))
	assert.ErrorContains(t, stripesTrainer(t, TrainSettings{HideRate: 0.6}).Restore(path), "HideRate = 0,")
}
