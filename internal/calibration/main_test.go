package main

import (
	"errors"
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

func TestSmallStudiesHaveNoWrongResult(t *testing.T) {
	if testing.Short() {
		t.Skip("the studies take some seconds each")
	}
	for name, study := range studies {
		t.Run(name, func(t *testing.T) {
			var counts table
			require.NoError(t, study(t.Context(), &counts, true))
			var right, refused, wrong int
			for _, r := range counts.rows {
				right, refused, wrong = right+r.right, refused+r.refused, wrong+r.wrong
			}
			assert.Zero(t, wrong, "\n%s", &counts)
			assert.Greater(t, right, refused, "\n%s", &counts)
		})
	}
}

func TestTableCountsResults(t *testing.T) {
	var counts table
	for _, value := range []float64{1.1, 1.3, 1.5} {
		require.NoError(t, counts.record("mean", "easy", ebm.Estimate{Value: value, StdErr: 0.1}, 1, nil))
	}
	require.NoError(t, counts.record("sum", "easy", ebm.Estimate{Value: math.NaN()}, 1, nil))
	require.NoError(t, counts.record("mean", "hard", ebm.Estimate{Value: 9}, 1, &ebm.UnreliableError{}))
	require.ErrorIs(t, counts.record("mean", "hard", ebm.Estimate{}, 1, errors.ErrUnsupported), errors.ErrUnsupported)
	assert.Contains(t, counts.String(), `| mean | easy | 2 | 0 | 1 | 1 | 0.5 |
| mean | hard | 0 | 1 | 0 | 0 | 0 |
| sum | easy | 0 | 0 | 1 | 0 | NaN |
`)
}

func TestUnknownStudyIsRefused(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), io.Discard, []string{"absent"}, true), `no study "absent"`)
}
