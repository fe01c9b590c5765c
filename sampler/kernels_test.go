package sampler

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
)

var discreteModels = map[string]ebm.Energy{
	"lattice":              lattice{3},
	"potts":                withBase{potts},
	"potts with Delta":     withDelta{withBase{potts}},
	"hard core":            hardCore(5),
	"hard core with Delta": withDelta{withBase{hardCore(5)}},
}

func TestConformance(t *testing.T) {
	skipIfShort(t)
	for name, model := range discreteModels {
		for _, k := range []ebm.Kernel{Gibbs{}, Metropolis{}} {
			t.Run(fmt.Sprintf("%s/%T", name, k), func(t *testing.T) { ebmtest.Run(t, model, ebmtest.Settings{Kernel: k}) })
		}
	}
	for _, k := range []ebm.Kernel{Metropolis{}, HMC{}, NUTS{}, SGLD{Step: 0.01}} {
		t.Run(fmt.Sprintf("normals/%T", k), func(t *testing.T) { ebmtest.Run(t, normals{1, 2, 0.5}, ebmtest.Settings{Kernel: k}) })
	}
	t.Run("mixed", func(t *testing.T) { ebmtest.Run(t, solvables["mixed"].model, ebmtest.Settings{Kernel: NUTS{}}) })
}

// One long chain must visit every state in proportion, which invariance alone
// does not imply. β = 0 is where a Metropolis sweep could be periodic.
func TestDiscreteChainsAreErgodic(t *testing.T) {
	skipIfShort(t)
	const batches, length = 50, 200
	for name, model := range discreteModels {
		for _, k := range []ebm.Kernel{Gibbs{}, Metropolis{}} {
			for _, beta := range []float64{0, 0.2} {
				f := func(x []float64) float64 { return x[0]*x[1] + x[3]*x[4] + x[1] }
				chains := must(k.NewChains(model, ebm.Streams{N: 1}))
				means, x := make([]float64, batches), make([]float64, model.Dim())
				for i := range batches * length {
					require.NoError(t, sweepAt(chains, beta, 1))
					chains.State(x, 0)
					means[i/length] += f(x) / length
				}
				assertNear(t, must(ebm.Enumerate(model, beta)).Mean(f), meanOf(means), "%s, %T, β = %g", name, k, beta)
			}
		}
	}
}

// Exact draws must stay exact. The steps are long, so that the integrator's
// error is large and only a right correction removes it.
func TestContinuousKernelsAreInvariant(t *testing.T) {
	n := 6000
	if testing.Short() {
		n = 200
	}
	betas := []float64{0, 1}
	for name, c := range solvables {
		for _, k := range []ebm.Kernel{Metropolis{}, HMC{Step: 0.3, MaxSteps: 8}, HMC{}, NUTS{Step: 0.35}, NUTS{Step: 0.2, MaxDepth: 2}} {
			t.Run(fmt.Sprintf("%s/%T", name, k), func(t *testing.T) {
				rng, dim := rand.New(rand.NewPCG(1, 2)), c.model.Dim()
				chains := must(k.NewChains(c.model, ebm.Streams{N: 2 * n}))
				rungs, moves := slices.Repeat(betas, n), make([]ebm.Move, 2*n)
				for i, beta := range rungs {
					require.NoError(t, chains.SetState(i, c.draw(beta, rng)))
				}
				before := statesOf(chains, dim)
				require.NoError(t, chains.Sweep(moves, rungs, 4))
				after, energies := statesOf(chains, dim), make([]float64, 2*n)
				chains.Energies(energies)
				var moved int
				for i, x := range after {
					require.InDelta(t, c.model.Energy(x), energies[i], 1e-12)
					if x[dim-1] != before[i][dim-1] {
						moved++
					}
				}
				assert.Greater(t, moved, n/2)
				for rung, beta := range betas {
					for j, f := range []func(x []float64) float64{
						c.model.Energy, c.model.(ebm.Based).LogBase,
						func(x []float64) float64 { return x[0] },
						func(x []float64) float64 { return math.Abs(x[dim-1]) },
					} {
						var changes []float64
						for i := rung; i < 2*n; i += 2 {
							changes = append(changes, f(after[i])-f(before[i]))
						}
						assertNear(t, 0, meanOf(changes), "β = %g, statistic %d", beta, j)
					}
				}
			})
		}
	}
}

// A U-turn test on the wrong momenta has too small a bias to see in moments.
func TestNUTSTracksTheEndsOfItsTrajectory(t *testing.T) {
	chains := must(NUTS{Step: 1e-4, MaxDepth: 4}.NewChains(normals{1, 2, 3}, ebm.Streams{N: 1}))
	w := chains.(*population).workers[0]
	for range 20 {
		require.NoError(t, sweepAt(chains, 1, 1))
		require.Equal(t, 15.0, w.points)
		whole := w.subtree(0)
		assert.ElementsMatch(t, [][]float64{w.ends[0].momentum, w.ends[1].momentum}, [][]float64{whole.first, whole.last})
	}
}

// A gradient cached at one β or state must not be used at another.
func TestCachesFollowBetaAndState(t *testing.T) {
	for _, name := range []string{"banana", "mixed"} {
		model := solvables[name].model
		for _, k := range []ebm.Kernel{HMC{}, NUTS{}} {
			kept, reset := must(k.NewChains(model, ebm.Streams{N: 8})), must(k.NewChains(model, ebm.Streams{N: 8}))
			for _, beta := range []float64{1, 1, 0.3, 0, 0, 2} {
				for i, x := range statesOf(reset, 2) {
					require.NoError(t, reset.SetState(i, x))
				}
				require.NoError(t, errors.Join(sweepAt(kept, beta, 1), sweepAt(reset, beta, 1)))
				require.Equal(t, statesOf(reset, 2), statesOf(kept, 2))
			}
		}
	}
}

type counted struct {
	lattice
	energies, deltas *int
}

func (m counted) Energy(x []float64) float64 { *m.energies++; return m.lattice.Energy(x) }

func (m counted) Delta(x []float64, i int, v float64) (float64, float64) {
	*m.deltas++
	return m.lattice.Delta(x, i, v)
}

func TestGibbsCostsOneDeltaASpin(t *testing.T) {
	var energies, deltas int
	chains := must(Gibbs{}.NewChains(counted{lattice{8}, &energies, &deltas}, ebm.Streams{N: 1}))
	energies, deltas = 0, 0
	for range 2 * refreshEvery {
		require.NoError(t, sweepAt(chains, 0.4, 1))
		chains.Energies(make([]float64, 1))
	}
	assert.Equal(t, 2*refreshEvery*64, deltas)
	assert.Equal(t, 2, energies)
}

func TestEnergySurvivesAHugeDrop(t *testing.T) {
	model := withDelta{withBase{custom{
		values: [][]float64{bits, bits},
		energy: func(x []float64) float64 { return 1e20*x[0] + 0.3*x[1] + 1 },
	}}}
	for _, k := range []ebm.Kernel{Gibbs{}, Metropolis{}} {
		chains, energies := must(k.NewChains(model, ebm.Streams{N: 20})), make([]float64, 20)
		for _, beta := range []float64{1, 0, 0, 0, 1, 0, 1} {
			require.NoError(t, sweepAt(chains, beta, 1))
			chains.Energies(energies)
			for i, x := range statesOf(chains, 2) {
				assert.InEpsilon(t, model.Energy(x), energies[i], 1e-9)
			}
		}
	}
}

func TestNegativeZeroIsZero(t *testing.T) {
	chains := must(Gibbs{}.NewChains(withDelta{withBase{hardCore(3)}}, ebm.Streams{N: 1}))
	require.NoError(t, chains.SetState(0, slices.Repeat([]float64{math.Copysign(0, -1)}, 3)))
	require.NoError(t, sweepAt(chains, 30, 1))
	assert.Equal(t, []float64{1, 0, 0}, statesOf(chains, 3)[0])
}

func TestSGLDHasTheDocumentedBias(t *testing.T) {
	const beta, pull, n = 0.5, 1.0, 4000
	model := quadratic{rows: 8, curvatures: []float64{1, 6}, pull: pull}
	// The local learning coefficient is β times the mean energy above the minimum.
	for _, k := range []SGLD{{Step: 0.5}, {Step: 0.1}, {Step: 0.1, BatchSize: 2}, {Step: 0.1, BatchSize: 99}} {
		var want float64
		for _, h := range model.curvatures {
			a := beta*h + pull
			// Half of the terms have twice the mean curvature and half none.
			var batchVariance float64
			if k.BatchSize == 2 {
				batchVariance = beta * beta * h * h / 2
			}
			want += beta * h / 2 / (a - k.Step*(a*a+batchVariance)/4)
		}
		chains, energies := must(k.NewChains(model, ebm.Streams{N: n})), make([]float64, n)
		require.NoError(t, sweepAt(chains, beta, 80))
		chains.Energies(energies)
		assertNear(t, want/beta, meanOf(energies), "%+v", k)
	}
	chains := must(SGLD{Step: 1.1}.NewChains(model, ebm.Streams{N: 1}))
	assert.ErrorContains(t, sweepAt(chains, beta, 5000), "lower its Step")
}

// quadratic is ½Σhθ² spread over the odd rows, with a normal base. It has no
// gradient but that of a batch.
type quadratic struct {
	rows       int
	curvatures []float64
	pull       float64
}

func (m quadratic) Dim() int                    { return len(m.curvatures) }
func (m quadratic) Terms() int                  { return m.rows }
func (m quadratic) LogBase(x []float64) float64 { return -m.pull * dot(x, x) / 2 }

func (m quadratic) Energy(x []float64) (energy float64) {
	for i, h := range m.curvatures {
		energy += h * x[i] * x[i] / 2
	}
	return energy
}

func (m quadratic) BatchGrad(energy, logBase, x []float64, terms []int) error {
	var odd int
	for _, term := range terms {
		odd += term % 2
	}
	for i, h := range m.curvatures {
		energy[i], logBase[i] = 2*float64(odd)/float64(m.rows)*h*x[i], -m.pull*x[i]
	}
	return nil
}

func TestSGLDStaysInsideTheBase(t *testing.T) {
	chains := must(SGLD{Step: 0.1}.NewChains(solvables["wall"].model, ebm.Streams{N: 50}))
	require.NoError(t, sweepAt(chains, 1, 50))
	assert.Positive(t, slices.Min(slices.Concat(statesOf(chains, 1)...)))
}

func BenchmarkGibbs(b *testing.B) {
	for _, side := range []int{8, 16, 32, 64} {
		b.Run(fmt.Sprint(side), func(b *testing.B) {
			chains, beta := must(Gibbs{}.NewChains(lattice{side}, ebm.Streams{N: 1})), []float64{0.43}
			for b.Loop() {
				if err := chains.Sweep(nil, beta, 1); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*side*side), "ns/spin")
		})
	}
}

func BenchmarkNUTS(b *testing.B) {
	model := normals(slices.Repeat([]float64{1}, 100))
	chains, beta := must(NUTS{Step: 0.5}.NewChains(model, ebm.Streams{N: 1})), []float64{1}
	for b.Loop() {
		if err := chains.Sweep(nil, beta, 1); err != nil {
			b.Fatal(err)
		}
	}
}
