package dataset

import (
	"archive/zip"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testdata/make_writers.py had pandas, NumPy, SciPy, scikit-learn and R write these files.
func TestWhatOtherProgramsWriteIsReadOrNamed(t *testing.T) {
	archive, err := zip.OpenReader("testdata/writers.zip")
	require.NoError(t, err)
	defer archive.Close()
	require.Greater(t, len(archive.File), 50)
	for _, member := range archive.File {
		t.Run(member.Name, func(t *testing.T) {
			content, err := fs.ReadFile(archive, member.Name)
			require.NoError(t, err)
			for _, s := range []ReadSettings{{}, {AllowMissing: true}} {
				table, err := decodeString(string(content), s)
				if folders := strings.Split(member.Name, "/"); folders[0] == "refuse" {
					require.ErrorContains(t, err, folders[1])
					continue
				}
				require.NoError(t, err, "%s", content)
				assert.Equal(t, [][]float64{{0.5, 0, -1.25}, {1500.5, 2, 0}, {0, 0.125, 3}, {7.5, 1e-5, 1}}, values(table.Data), "%s", content)
			}
		})
	}
}
