package ebm_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

func writtenJSON(t *testing.T, v any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "v.json")
	require.NoError(t, ebm.WriteJSON(path, v))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestWriteJSONWritesNullForNonFiniteNumbers(t *testing.T) {
	got := writtenJSON(t, map[string]any{
		"list":     []float64{0.1, math.NaN(), math.Inf(1), math.Inf(-1)},
		"single":   float32(math.Inf(1)),
		"estimate": &ebm.Estimate{Value: 2, StdErr: math.NaN(), ESS: 1},
		"empty":    []string(nil),
	})
	assert.JSONEq(t, `{"list": [0.1, null, null, null], "single": null, "estimate": {"Value": 2, "StdErr": null, "ESS": 1}, "empty": []}`, got)
}

func TestWriteJSONAgreesWithEncodingJSON(t *testing.T) {
	type inner struct{ Depth int }
	type result struct {
		ebm.Progress
		*ebm.Estimate
		inner
		time.Month
		Peak    float64 `json:"peak"`
		Unused  float64 `json:"unused,omitempty"`
		Skipped int     `json:"-"`
		Next    *result `json:"next"`
		private int
	}
	for _, v := range []any{
		nil, uint64(math.MaxUint64), [2]float32{0.1, -1e30}, map[int]bool{3: true}, time.Unix(1e9, 0).UTC(),
		result{inner: inner{2}, Month: time.May, Skipped: 1, private: 1, Next: &result{Estimate: &ebm.Estimate{Value: 1}, Unused: 3}},
	} {
		want, err := json.Marshal(v)
		require.NoError(t, err)
		assert.JSONEq(t, string(want), writtenJSON(t, v))
	}
}

func TestWriteJSONKeepsTheOldFileAfterAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "v.json")
	require.NoError(t, ebm.WriteJSON(path, 1))
	require.ErrorContains(t, ebm.WriteJSON(path, []any{1i}), "complex128")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "1\n", string(text))
}
