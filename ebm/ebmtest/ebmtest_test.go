package ebmtest

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

// failures runs the suite and returns the names of the checks that fail.
func failures(t *testing.T, e ebm.Energy, s Settings, only ...string) []string {
	t.Helper()
	m, err := newSubject(e, s)
	require.NoError(t, err)
	var failed []string
	for _, c := range m.checks() {
		if len(only) > 0 && !slices.Contains(only, c.name) {
			continue
		}
		if err := c.run(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			t.Log(c.name, err)
			failed = append(failed, c.name)
		}
	}
	return failed
}

func TestSoundModelsPass(t *testing.T) {
	t.Run("ring", func(t *testing.T) { Run(t, &ring{n: 5}, Settings{}) })
	t.Run("ring too large to enumerate", func(t *testing.T) { Run(t, &ring{n: 60}, Settings{}) })
	t.Run("given kernel", func(t *testing.T) { r := &ring{n: 4}; Run(t, r, Settings{Kernel: r, Betas: []float64{2}}) })
	t.Run("no β = 0", func(t *testing.T) { Run(t, &well{}, Settings{}) })
	t.Run("bounded support", func(t *testing.T) { Run(t, halfLine{}, Settings{}) })
	t.Run("embedded model", func(t *testing.T) { Run(t, struct{ *ring }{&ring{n: 4}}, Settings{}) })
}

func TestNothingOfferedIsSkipped(t *testing.T) {
	m, err := newSubject(&ring{n: 5}, Settings{})
	require.NoError(t, err)
	for _, c := range m.checks() {
		assert.Equal(t, c.name == "Grad", errors.Is(c.run(), errors.ErrUnsupported), c.name)
	}
}

func TestFaultsAreCaught(t *testing.T) {
	for f, want := range map[fault]string{
		repeatedValue: "Values", nanEnergy: "Energy", writesState: "Energy", keepsState: "Energy",
		halfDelta: "Delta", deltaWithoutBase: "Delta", wrongMass: "DrawBase", flatDraw: "DrawBase", ownRandomness: "DrawBase",
		acceptsAnything: "Chains/States", aliasesState: "Chains/States", writesBeforeRefusing: "Chains/States",
		staleEnergies: "Chains/Energies", frozen: "Chains/Moves", countsFlips: "Chains/Moves",
		ignoresFirst: "Chains/Streams", ignoresSeed: "Chains/Streams", keyedByWorkers: "Chains/Streams", keyedByCall: "Chains/Streams",
		sharedBeta: "Chains/Invariance", tooCold: "Chains/Invariance", tempersBase: "Chains/Invariance",
		servesWrappers: "Chains/Wrapper",
	} {
		t.Run(string(f), func(t *testing.T) {
			assert.Equal(t, []string{want}, failures(t, &ring{n: 5, fault: f}, Settings{}, want))
		})
	}
	for _, f := range []fault{wrongSlope, addsToGradient} {
		t.Run(string(f), func(t *testing.T) {
			assert.Equal(t, []string{"Grad"}, failures(t, &well{fault: f}, Settings{}))
		})
	}
	t.Run("shared scratch", func(t *testing.T) {
		assert.Equal(t, []string{"Concurrent"}, failures(t, &scratchy{}, Settings{}))
	})
	t.Run("a given kernel that declines", func(t *testing.T) {
		assert.Contains(t, failures(t, halfLine{}, Settings{Kernel: &ring{n: 3}}), "Chains/States")
	})
}

func TestBadSettings(t *testing.T) {
	for _, c := range []struct {
		model ebm.Energy
		s     Settings
		want  string
	}{
		{nil, Settings{}, "nil"},
		{&ring{}, Settings{}, "dimension 0"},
		{&ring{n: 3}, Settings{Betas: []float64{-1}}, "β = -1"},
		{&ring{n: 3}, Settings{States: [][]float64{{1, 1}}}, "length is 2"},
		{&ring{n: 3}, Settings{States: [][]float64{{1, 0, 1}}}, "coordinate 1 holds 0"},
		{halfLine{from: 100}, Settings{}, "Settings.States"},
	} {
		_, err := newSubject(c.model, c.s)
		assert.ErrorContains(t, err, c.want)
	}
	assert.Empty(t, failures(t, halfLine{from: 100}, Settings{States: [][]float64{{101}}}))
}

// well is a continuous model with a flat base, and so has no β = 0.
type well struct{ fault fault }

func (*well) Dim() int                   { return 2 }
func (*well) Energy(x []float64) float64 { return x[0]*x[0] + math.Cosh(x[0]-x[1]) }

func (*well) DrawBase([]float64, rand.Source) (float64, error) { return 0, errors.ErrUnsupported }

func (w *well) Grad(energy, logBase, x []float64) error {
	energy[0], energy[1] = 2*x[0]+math.Sinh(x[0]-x[1]), -math.Sinh(x[0]-x[1])
	if w.fault == wrongSlope {
		energy[1] *= 1.001
	}
	if w.fault != addsToGradient {
		clear(logBase)
	}
	return nil
}

// halfLine has an energy that is NaN outside the support of its base.
type halfLine struct{ from float64 }

func (halfLine) Dim() int                     { return 1 }
func (h halfLine) Energy(x []float64) float64 { return math.Sqrt(x[0] - h.from) }

func (h halfLine) LogBase(x []float64) float64 {
	if x[0] < h.from {
		return math.Inf(-1)
	}
	return -x[0]
}
