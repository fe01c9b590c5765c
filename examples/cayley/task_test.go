package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadPoints(t *testing.T) {
	for name, c := range map[string]struct{ text, problem string }{
		"plain":           {text: "0.5 1.5 1\n-2.5 -1 -1\n"},
		"named columns":   {text: "Y,weight,x1,x2\r\n1,0.3,0.5,1.5\r\n-1,0.7,-2.5,-1\r\n"},
		"unnamed columns": {text: "0.5,1.5,0.3,1\n-2.5,-1,0.7,-1\n", problem: "has 4 columns"},
	} {
		path := filepath.Join(t.TempDir(), "points.csv")
		require.NoError(t, os.WriteFile(path, []byte(c.text), 0o666))
		data, err := readPoints(path)
		if c.problem != "" {
			assert.ErrorContains(t, err, c.problem, name)
			continue
		}
		require.NoError(t, err, name)
		assert.Equal(t, []float64{0.5, 1.5, 1, -2.5, -1, -1}, data.RawMatrix().Data, name)
	}
}
