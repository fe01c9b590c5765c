package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/rbm"
)

func TestTheLayerSuitsTheValues(t *testing.T) {
	// square returns 50 rows of 64 grey levels, which are smooth pictures or noise.
	square := func(smooth bool) (text string) {
		rng := rand.New(rand.NewPCG(1, 1))
		for range 50 {
			x, y := rng.IntN(8), rng.IntN(8)
			for pixel := range 64 {
				if !smooth {
					x, y = rng.IntN(8), rng.IntN(8)
				}
				text += fmt.Sprint(max(255-20*((pixel%8-x)*(pixel%8-x)+(pixel/8-y)*(pixel/8-y)), 0), " ")
			}
			text += "\n"
		}
		return text
	}
	for _, tc := range []struct {
		text  string
		kind  rbm.Kind
		exact bool // the table can be recovered from the data that the layer gets
	}{
		{"0 1 1", rbm.Binary, true},
		{"1 1 1", rbm.Binary, true},
		{"-1 1 1", rbm.Spin, true},
		{"1 2 2", rbm.Binary, true},
		{"2 0 1 1", rbm.Categorical, true},
		{"0.25 0.5 0.75", rbm.Gaussian, true},
		{"35 180 72", rbm.Gaussian, true},
		{"0 0 0\n0.4 0.6 1\n0.1 0.2 0.3", rbm.Gaussian, true},
		{"age smoker systolic children\n18 0 130 0\n70 1 159 3\n44 0 101 1", rbm.Mixed, true},
		{"sex weight\n1 60.5\n2 80\n2 75", rbm.Mixed, true},
		{square(false), rbm.Gaussian, true},
		{square(true), rbm.Binary, false},
	} {
		table, err := dataset.Decode(strings.NewReader(tc.text), dataset.ReadSettings{Label: "none"})
		require.NoError(t, err)
		l, err := chooseLayer(table, survey(table.Data), 1)
		require.NoError(t, err)
		assert.Equal(t, tc.kind, l.kind, tc.text)
		assert.Equal(t, tc.exact, mat.Equal(table.Data, l.inTableCoding(mat.DenseCopyOf(l.data))), tc.text)
		_, err = rbm.NewTrainer(l.data, rbm.TrainSettings{VisibleKind: l.kind, States: l.states, Columns: l.columns})
		assert.NoError(t, err, tc.text)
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
