package figure_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
)

func TestProgressWritesFewPlainLinesToALog(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	observe := figure.Progress(log, "work")
	for done := 1; done <= 102; done++ {
		observe(ebm.Progress{Done: min(done, 100), Total: 100})
	}
	require.NoError(t, log.Close())
	text, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Regexp(t, `^work: 1/100 after [\d.]+ s\nwork: 100/100 after [\d.]+ s\n$`, string(text))
}
