package cayley_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/tempering"
)

// The tree has about 10²⁷ states, far beyond enumeration.
func TestResponseAgreesWithBeliefPropagation(t *testing.T) {
	skipIfShort(t)
	parent, err := cayley.Ball(2, 3)
	require.NoError(t, err)
	tree := newTree(t, loadReference(t).twoGaussians(t, cayley.Affine, cayley.Squared), parent,
		cayley.TreeSettings{Nodes: 10, Field: 0.1, Observed: []cayley.ObservedVertex{{Vertex: 5, Phi: -1, T: 0.3, HasT: true}}})
	rootLabel := func(x []float64) float64 { return x[1] }
	curves, err := tempering.Response(t.Context(), tree, []tempering.Observable{rootLabel},
		tempering.ResponseSettings{Betas: []float64{0, 0.5, 1, 1.5, 2}, Seed: 1})
	require.NoError(t, err)
	require.NotEmpty(t, curves.Points)
	logZ0 := propagate(t, tree, 0).LogZ
	for _, p := range curves.Points {
		exact := propagate(t, tree, p.Beta)
		for name, c := range map[string]struct {
			want float64
			got  ebm.Estimate
		}{
			"free energy": {logZ0 - exact.LogZ, p.FreeEnergy},
			"mean energy": {exact.MeanEnergy, p.MeanEnergy},
			"variance":    {exact.VarEnergy, p.VarEnergy},
			"root label":  {2*exact.ProbPlus(0) - 1, p.Observables[0].Mean},
		} {
			assert.InDelta(t, c.want, c.got.Value, 4.5*c.got.StdErr+1e-12, "%s at β = %g", name, p.Beta)
		}
		assert.Less(t, p.VarEnergy.StdErr, 0.03*exact.VarEnergy, "the comparison must be sharp at β = %g", p.Beta)
	}
}
