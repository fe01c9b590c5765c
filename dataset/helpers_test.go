package dataset

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

// values returns the rows of m, read through At.
func values(m mat.Matrix) [][]float64 {
	r, _ := m.Dims()
	all := make([][]float64, r)
	for i := range all {
		all[i] = mat.Row(nil, i, m)
	}
	return all
}

func decodeString(content string, s ReadSettings) (*Table, error) {
	return Decode(strings.NewReader(content), s)
}

func gzipped(content string) string {
	var b bytes.Buffer
	z, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = z.Write([]byte(content))
	_ = z.Close()
	return b.String()
}

func fixture(t testing.TB, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(content)
}

func tempFile(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
