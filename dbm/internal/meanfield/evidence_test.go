package meanfield

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

func TestTrainingSetCountsOnlyWhatIsKnown(t *testing.T) {
	v := NewVariables()
	v.Add(Label, 1, 2)
	v.Add(Visible, 2, 3)
	v.Add(Latent, 1, 4)
	data := mat.NewDense(3, 2, []float64{0, 2, 0, math.NaN(), 1, 2})
	missing := mat.NewDense(3, 2, []float64{0, 0, 0, 1, 0, 0})
	set, err := NewTrainingSet(v, "variables", data, missing, []int{1, None, 1})
	require.NoError(t, err)
	assert.Equal(t, [][]float64{{0.25, 0.75}, {3.0 / 6, 2.0 / 6, 1.0 / 6}, {0.2, 0.2, 0.6}, {0.25, 0.25, 0.25, 0.25}}, set.Frequencies)

	// One reader serves every case, so each must overwrite the one before.
	reader := set.NewReader()
	for row, want := range [][]int{{1, 0, 2, None}, {None, 0, None, None}, {1, 1, 2, None}} {
		queries, err := reader.Read(data, []int{row})
		require.NoError(t, err)
		assert.Equal(t, []Query{{Levels: []float64{}, Observed: want}}, queries, "row %d", row)
	}
}
