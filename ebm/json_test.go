package ebm_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

func TestJSONFloatWritesNullForNonFiniteNumbers(t *testing.T) {
	text, err := json.Marshal([]ebm.JSONFloat{0.1, -1e300, ebm.JSONFloat(math.NaN()), ebm.JSONFloat(math.Inf(1)), ebm.JSONFloat(math.Inf(-1))})
	require.NoError(t, err)
	assert.Equal(t, "[0.1,-1e+300,null,null,null]", string(text))

	var read []ebm.JSONFloat
	require.NoError(t, json.Unmarshal(text, &read))
	assert.Equal(t, []ebm.JSONFloat{0.1, -1e300}, read[:2])
	assert.True(t, math.IsNaN(float64(read[2])))
	assert.Error(t, json.Unmarshal([]byte(`["x"]`), &read))
}
