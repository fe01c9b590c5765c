package tempering_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/tempering"
)

// ring is a periodic Ising chain in a field.
type ring struct {
	n               int
	coupling, field float64
}

var spins = []float64{-1, 1}

func (r ring) Dim() int             { return r.n }
func (r ring) Values(int) []float64 { return spins }

func (r ring) Energy(x []float64) (energy float64) {
	for i, s := range x {
		energy -= s * (r.coupling*x[(i+1)%r.n] + r.field)
	}
	return energy
}

func magnetization(x []float64) float64 { return stat.Mean(x, nil) }

func first(x []float64) float64 { return x[0] }

// custom has spins for coordinates and any energy.
type custom struct {
	ring
	energy func(x []float64) float64
}

func (c custom) Energy(x []float64) float64 { return c.energy(x) }

// posterior has one parameter, a normal prior and no gradient.
type posterior struct {
	priorSD float64
	energy  func(theta float64) float64
}

func (p posterior) Dim() int                   { return 1 }
func (p posterior) Energy(x []float64) float64 { return p.energy(x[0]) }

func (p posterior) LogBase(x []float64) float64 {
	z := x[0] / p.priorSD
	return -z*z/2 - math.Log(p.priorSD*math.Sqrt(2*math.Pi))
}

func (p posterior) DrawBase(x []float64, src rand.Source) (float64, error) {
	x[0] = p.priorSD * rand.New(src).NormFloat64()
	return 0, nil
}

// well is x²/2 over a flat base.
type well struct{}

func (well) Dim() int                   { return 1 }
func (well) Energy(x []float64) float64 { return x[0] * x[0] / 2 }

// normals is a ladder that is not one of temperatures: p*_k is the unnormalised
// normal density of mean[k] and sd[k], and every sweep is an exact draw.
type normals struct{ mean, sd []float64 }

func newNormals(rungs int, lastMean, lastSD float64) normals {
	return normals{floats.Span(make([]float64, rungs), 0, lastMean), floats.LogSpan(make([]float64, rungs), 1, lastSD)}
}

func (l normals) Rungs() int         { return len(l.mean) }
func (l normals) Dim() int           { return 1 }
func (l normals) logZ(k int) float64 { return math.Log(l.sd[k] * math.Sqrt(2*math.Pi)) }

func (l normals) NewReplicas(s ebm.Streams) (tempering.Replicas, error) {
	r := &normalReplicas{normals: l, streams: s, key: stream.New(s.Seed, "normals"), x: make([]float64, s.N)}
	r.rng = rand.New(&r.src)
	return r, nil
}

type normalReplicas struct {
	normals
	streams ebm.Streams
	key     stream.Key
	src     rand.PCG
	rng     *rand.Rand
	sweeps  int
	x       []float64
}

func (r *normalReplicas) Len() int                   { return len(r.x) }
func (r *normalReplicas) State(dst []float64, i int) { dst[0] = r.x[i] }

func (r *normalReplicas) SetState(i int, x []float64) error {
	r.x[i] = x[0]
	return nil
}

func (r *normalReplicas) DrawFirst() (float64, error) {
	return r.logZ(0), r.Sweep(nil, make([]int, len(r.x)), 1)
}

func (r *normalReplicas) Sweep(moves []ebm.Move, rung []int, n int) error {
	r.sweeps += n
	for i, k := range rung {
		r.key.At(r.streams.First + i).At(r.sweeps).Seed(&r.src)
		r.x[i] = r.mean[k] + r.sd[k]*r.rng.NormFloat64()
		if moves != nil {
			moves[i] = ebm.Move{Flip: 1, Accept: 1}
		}
	}
	return nil
}

func (r *normalReplicas) LogRatio(dst []float64, from, to []int) error {
	for i, x := range r.x {
		a, b := (x-r.mean[from[i]])/r.sd[from[i]], (x-r.mean[to[i]])/r.sd[to[i]]
		dst[i] = (a*a - b*b) / 2
	}
	return nil
}

func temperatures(t testing.TB, e ebm.Energy, betas ...float64) *tempering.Temperatures {
	t.Helper()
	ladder, err := tempering.NewTemperatures(e, nil, betas)
	require.NoError(t, err)
	return ladder
}

func span(n int, lo, hi float64) []float64 { return floats.Span(make([]float64, n), lo, hi) }

func exact(t testing.TB, e ebm.Energy, beta float64) *ebm.Exact {
	t.Helper()
	ex, err := ebm.Enumerate(e, beta)
	require.NoError(t, err)
	return ex
}

// agrees allows five standard errors, which must themselves be finite.
func agrees(t *testing.T, want float64, got ebm.Estimate, what string, args ...any) {
	t.Helper()
	message := append([]any{what}, args...)
	require.Less(t, got.StdErr, math.Inf(1), message...)
	assert.InDelta(t, want, got.Value, 5*got.StdErr+1e-9, message...)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes over a second")
	}
}
