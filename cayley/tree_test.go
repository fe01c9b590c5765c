package cayley_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
)

func newTree(t testing.TB, kernel cayley.Kernel, parent []int, s cayley.TreeSettings) *cayley.Tree {
	t.Helper()
	tree, err := cayley.NewTree(kernel, parent, s)
	require.NoError(t, err)
	return tree
}

func windowBeliefs(t *testing.T, p *cayley.Phase, parent []int, observed []cayley.ObservedVertex) *cayley.Beliefs {
	t.Helper()
	window, err := p.Window(parent, observed)
	require.NoError(t, err)
	return propagate(t, window, p.Beta)
}

// heap returns the first n vertices of the binary tree.
func heap(n int) []int {
	parent := make([]int, n)
	for v := range parent {
		parent[v] = (v+1)/2 - 1
	}
	return parent
}

func (c referenceCase) tree(t *testing.T) *cayley.Tree {
	parent := field[[]int](c.record, "parent")
	s := cayley.TreeSettings{Nodes: int(c.number("nodes")), Field: c.number("h")}
	for _, o := range field[[]record](c.record, "observed") {
		s.Observed = append(s.Observed,
			cayley.ObservedVertex{Vertex: int(o.number("vertex")), Phi: o.number("phi"), T: o.number("t"), HasT: o["t"] != nil})
	}
	if bias, nodes := field[[]float64](c.record, "leaf_log_bias"), field[[]float64](c.record, "t"); bias != nil {
		s.LogBias = func(v int, spin cayley.Spin) float64 {
			if slices.Contains(parent, v) {
				return 0
			}
			node := slices.IndexFunc(nodes, func(t float64) bool { return math.Abs(t-spin.T) < 1e-12 })
			return bias[node+len(nodes)*int(1-spin.Phi)/2]
		}
	}
	return newTree(t, c.kernel, parent, s)
}

func TestBeliefsMatchReference(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		tree := c.tree(t)
		b := propagate(t, tree, c.number("beta"))
		var plus, meanT []float64
		for v := range tree.Dim() / 2 {
			plus, meanT = append(plus, b.ProbPlus(v)), append(meanT, b.Mean(v, spinT))
		}
		c.check(t, c.tolerance, map[string]any{
			"log_z": b.LogZ, "mean_energy": b.MeanEnergy, "var_energy": b.VarEnergy, "prob_plus": plus, "mean_t": meanT,
		})
	}, "finite")
}

func TestEnergyMatchesReference(t *testing.T) {
	skipIfShort(t)
	forCases(t, func(t *testing.T, c referenceCase) {
		exact, err := ebm.Enumerate(c.tree(t), c.number("beta"))
		require.NoError(t, err)
		c.check(t, c.tolerance, map[string]any{
			"log_z": exact.LogZ, "mean_energy": exact.MeanEnergy, "var_energy": exact.VarEnergy,
			"phi_first_last": exact.Mean(func(x []float64) float64 { return x[1] * last(x) }),
		})
	}, "finite-3", "finite-4", "finite-5", "finite-6")
}

func TestDrawsAreExact(t *testing.T) {
	draws := 100000
	if testing.Short() {
		draws = 5000
	}
	forCases(t, func(t *testing.T, c referenceCase) {
		tree := c.tree(t)
		b, src, x := propagate(t, tree, c.number("beta")), rand.NewPCG(1, 2), make([]float64, tree.Dim())
		energies, products := make([]float64, draws), make([]float64, draws)
		for i := range draws {
			b.Draw(x, src)
			energies[i], products[i] = tree.Energy(x), x[1]*last(x)
		}
		product := c.number("phi_first_last")
		assert.InDelta(t, c.number("mean_energy"), stat.Mean(energies, nil), 4*math.Sqrt(c.number("var_energy")/float64(draws)))
		assert.InDelta(t, product, stat.Mean(products, nil), 4*math.Sqrt((1-product*product)/float64(draws)))
	}, "finite-1", "finite-2", "finite-3", "finite-4", "finite-5")
}

// Shapes in any order, with observations and biases, from hot to so cold that
// the matrix-vector product underflows.
func TestRandomTreesMatchEnumeration(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	kernel := func(t, u float64) float64 { return math.Sin(4*t) - u }
	for trial := range 40 {
		names := rng.Perm(1 + rng.IntN(5))
		parent := slices.Repeat([]int{-1}, len(names))
		s := cayley.TreeSettings{Nodes: 1 + rng.IntN(2), Field: rng.NormFloat64()}
		s.LogBias = func(v int, spin cayley.Spin) float64 { return math.Cos(float64(v) + spin.T*spin.Phi) }
		for i, v := range names {
			if i > 0 {
				parent[v] = names[rng.IntN(i)]
			}
			s.Observed = append(s.Observed, [][]cayley.ObservedVertex{
				nil, nil, {{Vertex: v, Phi: 1}}, {{Vertex: v, Phi: -1}},
				{{Vertex: v, T: rng.Float64(), HasT: true}}, {{Vertex: v, Phi: -1, HasT: true}},
			}[rng.IntN(6)]...)
		}
		tree := newTree(t, kernel, parent, s)
		for _, beta := range []float64{0, 1.5, 200, 3000} {
			exact, err := ebm.Enumerate(tree, beta)
			require.NoError(t, err)
			b := propagate(t, tree, beta)
			want, got := []float64{exact.LogZ, exact.MeanEnergy, exact.VarEnergy}, []float64{b.LogZ, b.MeanEnergy, b.VarEnergy}
			for v, p := range parent {
				want, got = append(want, exact.Mean(func(x []float64) float64 { return x[2*v+1] })), append(got, 2*b.ProbPlus(v)-1)
				if p >= 0 {
					want = append(want, exact.Mean(func(x []float64) float64 { return x[2*p+1] * x[2*v+1] }))
					got = append(got, b.EdgeMean(v, labelProduct))
				}
			}
			assert.InDeltaSlice(t, want, got, 1e-10, "trial %d, β = %g", trial, beta)
		}
	}
}

// With a constant kernel the edges of a free tree are independent.
func TestDeepTreeKeepsItsDigits(t *testing.T) {
	const edges, beta = 100000, 0.7
	parent := make([]int, edges+1)
	for v := range parent {
		parent[v] = v - 1
	}
	b, theta := propagate(t, newTree(t, constant, parent, cayley.TreeSettings{Nodes: 2}), beta), math.Tanh(beta)
	assert.InEpsilon(t, math.Ln2+edges*math.Log(2*math.Cosh(beta)), b.LogZ, 1e-10)
	assert.InEpsilon(t, -edges*theta, b.MeanEnergy, 1e-10)
	assert.InEpsilon(t, edges*(1-theta*theta), b.VarEnergy, 1e-10)
	assert.InDelta(t, theta, b.EdgeMean(edges, labelProduct), 1e-10)
}

// The ball of depth 2, summed over its shell, must give the ball of depth 1.
func TestBoundaryLawsGiveCompatibleVolumes(t *testing.T) {
	forCases(t, func(t *testing.T, c referenceCase) {
		p, nodes := last(c.phases(t)), field[[]float64](c.record, "t")
		logF, logG := logLaw(p, nodes)
		inner := append([]int{-1}, make([]int, int(c.number("root_children")))...)
		outer := slices.Clone(inner)
		for v := 1; v < len(inner); v++ {
			outer = append(outer, v, v)
		}
		// volume returns log Z and the law of the inner ball.
		volume := func(parent []int, weight float64) (float64, map[string]float64) {
			s := cayley.TreeSettings{Nodes: len(nodes), LogBias: func(v int, spin cayley.Spin) float64 {
				if slices.Contains(parent, v) {
					return 0
				}
				f, g := p.LogLaw(spin.T)
				return weight * map[float64]float64{1: f, -1: g}[spin.Phi]
			}}
			logZ, law := propagate(t, newTree(t, c.kernel, parent, s), p.Beta).LogZ, map[string]float64{}
			states, err := ebm.Enumerate(newTree(t, c.kernel, inner, cayley.TreeSettings{Nodes: len(nodes)}), 0)
			require.NoError(t, err)
			for x := range states.States() {
				held := s
				held.LogBias = func(v int, spin cayley.Spin) float64 {
					if v < len(inner) && spin != (cayley.Spin{T: x[2*v], Phi: x[2*v+1]}) {
						return math.Inf(-1)
					}
					return s.LogBias(v, spin)
				}
				law[fmt.Sprint(x)] = math.Exp(propagate(t, newTree(t, c.kernel, parent, held), p.Beta).LogZ - logZ)
			}
			return logZ, law
		}
		variation := func(a, b map[string]float64) (sum float64) {
			for x := range a {
				sum += math.Abs(a[x]-b[x]) / 2
			}
			return sum
		}
		logZ1, law1 := volume(inner, 1)
		logZ2, law2 := volume(outer, 1)
		_, free1 := volume(inner, 0)
		_, free2 := volume(outer, 0)
		assert.Less(t, variation(law1, law2), 1e-11)

		var marginal []float64
		for state := range 2 * len(nodes) {
			marginal = append(marginal, p.EdgeMean(func(root, _ cayley.Spin) float64 {
				if math.Abs(root.T-nodes[state%len(nodes)]) < 1e-12 && (root.Phi > 0) == (state < len(nodes)) {
					return 1
				}
				return 0
			}))
		}
		c.check(t, c.tolerance, map[string]any{
			"log_law": append(logF, logG...), "log_z_depth1": logZ1, "log_z_depth2": logZ2,
			"root_marginal": marginal, "free_boundary_tv": variation(free1, free2),
		})
	}, "compatibility")
}

func TestWindowsOfAnyShapeAgreeWithTheirPhase(t *testing.T) {
	kernel := loadReference(t).twoGaussians(t, cayley.Affine, cayley.Squared)
	ball, err := cayley.Ball(2, 3)
	require.NoError(t, err)
	require.Len(t, ball, 22)
	for period, kernel := range map[int]cayley.Kernel{1: kernel, 2: kernel.Scaled(0, -1)} {
		for _, p := range solve(t, newModel(t, kernel, 2, cayley.ModelSettings{Nodes: 6, Field: 0.05}), 2, period) {
			observed := []cayley.ObservedVertex{{Vertex: 1, T: 0.4, HasT: true}}
			want := windowBeliefs(t, p, ball[:2], observed).ProbPlus(0)
			for _, size := range []int{2, 5, 11, 22} {
				b := windowBeliefs(t, p, ball[:size], nil)
				assert.InDelta(t, p.Magnetization, 2*b.ProbPlus(0)-1, 1e-10)
				assert.InDelta(t, p.EdgeMean(childT), b.Mean(1, spinT), 1e-10)
				assert.InDelta(t, want, windowBeliefs(t, p, ball[:size], observed).ProbPlus(0), 1e-10)
			}
		}
	}
}

func TestTreeKeepsTheContracts(t *testing.T) {
	kernel := loadReference(t).twoGaussians(t, cayley.Affine, cayley.Squared)
	observed := []cayley.ObservedVertex{{Vertex: 1, Phi: -1}, {Vertex: 2, T: 0.37, HasT: true}}
	for name, tree := range map[string]*cayley.Tree{
		"free":     newTree(t, kernel, heap(4), cayley.TreeSettings{Nodes: 3, Field: 0.2}),
		"observed": newTree(t, kernel, []int{2, 2, 4, 0, -1}, cayley.TreeSettings{Nodes: 2, Observed: observed, LogBias: func(v int, s cayley.Spin) float64 { return float64(v) * s.T * s.Phi / 4 }}),
		"large":    newTree(t, kernel, heap(45), cayley.TreeSettings{Observed: observed}),
	} {
		t.Run(name, func(t *testing.T) { ebmtest.Run(t, tree, ebmtest.Settings{}) })
	}
}

func BenchmarkPropagate(b *testing.B) {
	kernel := loadReference(b).twoGaussians(b, cayley.Linear, cayley.Squared)
	for _, c := range []struct {
		vertices int
		beta     float64
	}{{1e3, 1.5}, {1e4, 1.5}, {1e5, 1.5}, {1e4, 500}} {
		b.Run(fmt.Sprintf("vertices=%d/beta=%g", c.vertices, c.beta), func(b *testing.B) {
			b.ReportAllocs()
			parent := heap(c.vertices)
			for b.Loop() {
				propagate(b, newTree(b, kernel, parent, cayley.TreeSettings{Field: 0.1}), c.beta)
			}
		})
	}
}
