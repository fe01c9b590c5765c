package dbm

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm/ebmtest"
)

func TestBadStructures(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(s *Structure)
	}{
		{"the margin is 1;", func(s *Structure) { s.Margin = 1 }},
		{"the margin is -1;", func(s *Structure) { s.Margin = -1 }},
		{"the margin is NaN", func(s *Structure) { s.Margin = math.NaN() }},
		{"0 tiers", func(s *Structure) { s.Tiers = nil }},
		{"0 blocks", func(s *Structure) { s.Blocks = nil }},
		{"tier 1: it has 1 states", func(s *Structure) { s.Tiers[1].States = 1 }},
		{"tier 1: the grid is -7×7", func(s *Structure) { s.Tiers[1].Height = -7 }},
		{"tier 0: the role is 3", func(s *Structure) { s.Tiers[0].Role = 3 }},
		{"tier 2: only one variable can be the label", func(s *Structure) { s.Tiers[2].Groups = 2 }},
		{"tier 3: only one variable can be the label", func(s *Structure) { s.Tiers = append(s.Tiers, s.Tiers[2]) }},
		{"block 0: link 1 gives 7×7 positions but link 0 gives 6×6", func(s *Structure) { s.Blocks[0].Links[0].Pad = 0 }},
		{"block 0: link 0: the kernel is 40×8 but the padded tier only 32×32", func(s *Structure) { s.Blocks[0].Links[0].Height = 40 }},
		{"block 0: link 0: the kernel is 8×8 with stride -1", func(s *Structure) { s.Blocks[0].Links[0].Stride = -1 }},
		{"block 1: link 0: it reads tier 3", func(s *Structure) { s.Blocks[1].Links[0].Tier = 3 }},
		{"block 1: link 1 reads tier 1 a second time", func(s *Structure) { s.Blocks[1].Links[1].Tier = 1 }},
		{"block 1: it has 0 channels", func(s *Structure) { s.Blocks[1].Channels = 0 }},
		{"too large", func(s *Structure) { s.Tiers[0].Height, s.Tiers[0].Width = math.MaxInt, math.MaxInt }},
		{"too large", func(s *Structure) { s.Blocks[1].Channels = math.MaxInt }},
	} {
		s := patchStructure(0.1)
		c.change(&s)
		_, err := New(s, Parameters{})
		assert.ErrorContains(t, err, c.want)
	}
}

func TestBadParameters(t *testing.T) {
	weights := []float64{1, 2, 3, 4}
	for want, p := range map[string]Parameters{
		"Weights has 0 numbers; the structure needs 4": {},
		"Tau has 1 numbers; the structure needs 2":     {Weights: weights, Tau: []float64{1}},
		"Bias[2] is NaN":      {Weights: weights, Bias: []float64{0, 0, math.NaN(), 0}},
		"Center[0] is -1e+40": {Weights: weights, Center: []float64{-1e40, 0, 0, 0}},
	} {
		_, err := New(denseOfSizes(1, 0, 2, 2), p)
		assert.ErrorContains(t, err, want)
	}
}

func TestModelOwnsItsNumbers(t *testing.T) {
	s, weights := denseOfSizes(1, 0, 2, 2), []float64{1, 2, 3, 4}
	m, err := New(s, Parameters{Weights: weights})
	require.NoError(t, err)
	weights[0], s.Blocks[0].Links[1].Tier = 9, 9
	m.Parameters().Weights[1], m.Structure().Blocks[0].Links[1].Tier = 9, 9
	assert.Equal(t, []float64{1, 2, 3, 4}, m.Parameters().Weights)
	assert.Equal(t, 1, m.Structure().Blocks[0].Links[1].Tier)

	for _, bad := range []float64{-1, 2, 0.5, math.NaN()} {
		assert.True(t, math.IsNaN(m.Energy([]float64{0, bad})))
		delta, _ := m.Delta([]float64{0, 0}, 1, bad)
		assert.True(t, math.IsNaN(delta))
	}
}

func TestAwkwardModelConforms(t *testing.T) {
	if testing.Short() {
		t.Skip("samples a model of 126 variables")
	}
	ebmtest.Run(t, randomModel(t, seeded(1), awkwardStructure(), 0.2), ebmtest.Settings{})
}
