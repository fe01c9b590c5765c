// Package reference gives tests their reference values.
package reference

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Read decodes a JSON file.
func Read[T any](t testing.TB, path string) T {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var values T
	require.NoError(t, json.Unmarshal(text, &values), path)
	return values
}

// Near asserts agreement to 10⁻⁸: relative, or absolute below 1.
func Near(t testing.TB, want, got float64, msgAndArgs ...any) {
	t.Helper()
	assert.InDelta(t, want, got, 1e-8*max(1, math.Abs(want)), msgAndArgs...)
}

// External returns a path in the folder of data that the repository does not
// hold. It skips the test unless BOLTZMANN_DATA names that folder.
func External(t testing.TB, path ...string) string {
	t.Helper()
	root, name := os.Getenv("BOLTZMANN_DATA"), filepath.Join(path...)
	if root == "" {
		t.Skipf("set BOLTZMANN_DATA to the folder that holds %s", name)
	}
	return filepath.Join(root, name)
}

// EightSchools returns the columns of ArviZ's centered_eight draws, each by
// chain and draw, and the path of the values expected from them. It skips the
// test if the data is not at hand.
func EightSchools(t testing.TB) (columns map[string][][]float64, expected string) {
	t.Helper()
	file, err := os.Open(External(t, "eight_schools", "centered_eight.csv"))
	require.NoError(t, err)
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	columns = map[string][][]float64{}
	for _, record := range records[1:] {
		chain, err := strconv.Atoi(record[0])
		require.NoError(t, err)
		for j, name := range records[0] {
			v, err := strconv.ParseFloat(record[j], 64)
			require.NoError(t, err)
			if chain == len(columns[name]) {
				columns[name] = append(columns[name], nil)
			}
			columns[name][chain] = append(columns[name][chain], v)
		}
	}
	return columns, External(t, "eight_schools", "expected.json")
}
