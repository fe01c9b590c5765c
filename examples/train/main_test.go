package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/rbm"
)

func TestTheLayerSuitsTheValues(t *testing.T) {
	for _, tc := range []struct {
		row  string
		kind rbm.Kind
		sum  float64 // of the data that the layer gets
	}{
		{"0 1 1", rbm.Binary, 2},
		{"1 1 1", rbm.Binary, 3},
		{"-1 1 1", rbm.Spin, 1},
		{"1 2 2", rbm.Binary, 2},
		{"0 127 128 255", rbm.Binary, 2},
		{"0 0.4 0.6 1", rbm.Binary, 2},
		{"2 0 1 1", rbm.Categorical, 4},
		{"0.25 0.5 0.75", rbm.Gaussian, 1.5},
		{"35 180 72", rbm.Gaussian, 287},
		{"-1 0 1.5", rbm.Gaussian, 0.5},
	} {
		table, err := dataset.Decode(strings.NewReader(tc.row), dataset.ReadSettings{Label: "none"})
		require.NoError(t, err)
		l, err := chooseLayer(table, survey(table.Data), 1)
		require.NoError(t, err)
		assert.Equal(t, tc.kind, l.kind, tc.row)
		assert.Equal(t, tc.sum, mat.Sum(l.data), tc.row)
		_, err = rbm.NewTrainer(l.data, rbm.TrainSettings{VisibleKind: l.kind, States: l.states})
		assert.NoError(t, err, tc.row)
	}
}

func TestAdviceNamesFlags(t *testing.T) {
	for content, want := range map[string]string{
		"id,a\n7,0\n7,1\n": "-index",
		"1,,0\n1,1,0\n":    "fill it in, or remove the row or column",
		"1,2,3\n9,4,7\n":   "-header",
		"1,234\t5\n":       "-decimal-comma",
	} {
		_, err := dataset.Decode(strings.NewReader(content), dataset.ReadSettings{})
		require.Error(t, err)
		assert.Contains(t, asFlags.Replace(err.Error()), want)
		assert.NotContains(t, asFlags.Replace(err.Error()), "ReadSettings")
	}
}
