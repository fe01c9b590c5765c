package sampler

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
)

var (
	spins = []float64{-1, 1}
	bits  = []float64{0, 1}
	inf   = math.Inf(1)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
}

// lattice is a periodic square Ising model.
type lattice struct{ side int }

func (m lattice) Dim() int           { return m.side * m.side }
func (lattice) Values(int) []float64 { return spins }

func (m lattice) Energy(x []float64) (energy float64) {
	for i := range x {
		delta, _ := m.Delta(x, i, 0)
		energy -= delta / 2
	}
	return energy
}

func (m lattice) Delta(x []float64, i int, v float64) (energy, logBase float64) {
	n, row, column := len(x), i-i%m.side, i%m.side
	around := x[(i+m.side)%n] + x[(i+n-m.side)%n] + x[row+(column+1)%m.side] + x[row+(column+m.side-1)%m.side]
	return (x[i] - v) * around, 0
}

// custom is a model put together from functions. The types that wrap it add abilities.
type custom struct {
	values  [][]float64
	energy  func(x []float64) float64
	logBase func(x []float64) float64
}

func continuous(dim int, energy func(x []float64) float64) custom {
	return custom{values: make([][]float64, dim), energy: energy}
}

func (m custom) Dim() int                   { return len(m.values) }
func (m custom) Values(i int) []float64     { return m.values[i] }
func (m custom) Energy(x []float64) float64 { return m.energy(x) }

func (m custom) base(x []float64) float64 {
	if m.logBase == nil {
		return 0
	}
	return m.logBase(x)
}

type withBase struct{ custom }

func (m withBase) LogBase(x []float64) float64 { return m.base(x) }

// withDelta subtracts naively, so that infinities give NaN.
type withDelta struct{ withBase }

func (m withDelta) Delta(x []float64, i int, v float64) (energy, logBase float64) {
	y := slices.Clone(x)
	y[i] = v
	return m.energy(y) - m.energy(x), m.base(y) - m.base(x)
}

type withGrad struct {
	withBase
	grad func(energy, logBase, x []float64)
}

func (m withGrad) Grad(energy, logBase, x []float64) error {
	clear(logBase)
	m.grad(energy, logBase, x)
	return nil
}

// potts has coordinates with one to four values, and a base measure.
var potts = custom{
	values:  [][]float64{{0, 1, 2}, spins, {7}, {-1, 0, 0.5, 2}, bits},
	energy:  func(x []float64) float64 { return x[0]*x[1] - 0.7*x[1]*x[3] + x[3]*x[4] + 0.1*x[0]*x[2]*x[4] },
	logBase: func(x []float64) float64 { return 0.6*x[0] - 0.5*x[3]*x[3] + x[4] },
}

// hardCore is a ring in which neighbours may not both be occupied.
func hardCore(sites int) custom {
	return custom{values: slices.Repeat([][]float64{bits}, sites), energy: func(x []float64) (energy float64) {
		for i, v := range x {
			if v*x[(i+1)%sites] == 1 {
				return inf
			}
			energy -= v
		}
		return energy
	}}
}

// normals has independent centred coordinates with these standard deviations, and a flat base.
type normals []float64

func (m normals) Dim() int { return len(m) }

func (m normals) Energy(x []float64) (energy float64) {
	for i, sd := range m {
		energy += x[i] * x[i] / (2 * sd * sd)
	}
	return energy
}

func (m normals) Grad(energy, logBase, x []float64) error {
	clear(logBase)
	for i, sd := range m {
		energy[i] = x[i] / (sd * sd)
	}
	return nil
}

// solvable is a model with exact draws at every β.
type solvable struct {
	model ebm.Energy
	draw  func(beta float64, rng *rand.Rand) []float64
}

var solvables = map[string]solvable{
	// The first coordinate is standard normal. Given it, the second has a
	// normal base about x² and the energy 2(y − x²)².
	"banana": {
		withGrad{withBase{custom{
			values: make([][]float64, 2),
			energy: func(x []float64) float64 { r := x[1] - x[0]*x[0]; return 2 * r * r },
			logBase: func(x []float64) float64 {
				r := x[1] - x[0]*x[0]
				return -(x[0]*x[0] + r*r) / 2
			},
		}}, func(energy, logBase, x []float64) {
			r := x[1] - x[0]*x[0]
			energy[0], energy[1] = -8*r*x[0], 4*r
			logBase[0], logBase[1] = -x[0]+2*r*x[0], -r
		}},
		func(beta float64, rng *rand.Rand) []float64 {
			x := rng.NormFloat64()
			return []float64{x, x*x + rng.NormFloat64()/math.Sqrt(1+4*beta)}
		},
	},
	// An exponential base on x > 0, outside which the energy is NaN.
	"wall": {
		withGrad{withBase{custom{
			values: make([][]float64, 1),
			energy: func(x []float64) float64 { return math.Sqrt(x[0]) * math.Sqrt(x[0]) },
			logBase: func(x []float64) float64 {
				if x[0] <= 0 {
					return -inf
				}
				return -x[0]
			},
		}}, func(energy, logBase, _ []float64) { energy[0], logBase[0] = 1, -1 }},
		func(beta float64, rng *rand.Rand) []float64 { return []float64{rng.ExpFloat64() / (1 + beta)} },
	},
	// A spin s in a field and a standard normal y, coupled by the energy −s(y + ½).
	"mixed": {
		withGrad{withBase{custom{
			values:  [][]float64{spins, nil},
			energy:  func(x []float64) float64 { return -x[0] * (x[1] + 0.5) },
			logBase: func(x []float64) float64 { return -x[1] * x[1] / 2 },
		}}, func(energy, logBase, x []float64) { energy[0], energy[1], logBase[1] = math.NaN(), -x[0], -x[1] }},
		func(beta float64, rng *rand.Rand) []float64 {
			s := -1.0
			if rng.Float64() < 1/(1+math.Exp(-beta)) {
				s = 1
			}
			return []float64{s, beta*s + rng.NormFloat64()}
		},
	},
}

// sigmas is the tolerance in standard errors: a correct result fails once in 10⁵ or less.
const sigmas = 4.5

func assertNear(t *testing.T, want float64, got ebm.Estimate, context ...any) {
	t.Helper()
	require.True(t, valid.Finite(got.StdErr))
	assert.InDelta(t, want, got.Value, sigmas*got.StdErr+1e-12, context...)
}

// meanOf estimates the mean of independent values.
func meanOf(values []float64) ebm.Estimate {
	mean, sd := stat.MeanStdDev(values, nil)
	return ebm.Estimate{Value: mean, StdErr: sd / math.Sqrt(float64(len(values)))}
}

func statesOf(chains ebm.Chains, dim int) [][]float64 {
	states := make([][]float64, chains.Len())
	for i := range states {
		states[i] = make([]float64, dim)
		chains.State(states[i], i)
	}
	return states
}

func sweepAt(chains ebm.Chains, beta float64, n int) error {
	return chains.Sweep(nil, slices.Repeat([]float64{beta}, chains.Len()), n)
}
