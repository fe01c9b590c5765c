package dbm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/reference"
)

// monotoneReference is testdata/monotone.json: values from enumeration, from
// 60-digit arithmetic and from automatic differentiation of an unrolled solver.
type monotoneReference struct {
	Prox []struct {
		Y, Z  []float64
		LogZ  []float64 `json:"log_z"`
		Alpha float64
	}
	Dense, Conv []referenceModel
	Bistable    []struct {
		Phi         [][]float64
		LogZ        float64     `json:"log_z"`
		FixedPoints [][]float64 `json:"fixed_points"`
	}
	Oscillator []struct {
		referenceModel
		FixedPoint float64   `json:"fixed_point_q0"`
		Cycle      []float64 `json:"undamped_cycle_q0"`
	}
}

type referenceModel struct {
	Name   string
	Sizes  []int
	M      float64
	A      [][]float64
	Tiers  []Tier
	Blocks []struct {
		Channels int
		Links    []struct {
			Tier, Kh, Kw, Stride, Pad int
			Kernel                    []float64
		}
	}
	Bias, Centre, Tau, B, Scale []float64
	Phi                         [][]float64
	EigMin                      float64 `json:"eig_min"`
	EigMax                      float64 `json:"eig_max"`
	Energies                    []struct {
		State  []float64
		Energy float64
	}
	Exact []struct {
		Beta       float64
		LogZ       float64 `json:"log_z"`
		MeanEnergy float64 `json:"mean_energy"`
		VarEnergy  float64 `json:"var_energy"`
		Marginals  []float64
	}
	Queries []referenceQuery
}

type referenceQuery struct {
	Observed, Target         []int
	Weight, Gamma, Q, Logits []float64
	Alpha, Loss              float64
	FreeEnergy               float64   `json:"free_energy"`
	ExactLogZ                float64   `json:"exact_log_z"`
	FirstProxIterate         []float64 `json:"first_prox_iterate"`
	GradWeights              []float64 `json:"grad_weights"`
	GradBias                 []float64 `json:"grad_bias"`
	GradTau                  []float64 `json:"grad_tau"`
}

func readMonotoneReference(t testing.TB) monotoneReference {
	r := reference.Read[monotoneReference](t, "testdata/monotone.json")
	require.NotEmpty(t, r.Dense)
	require.NotEmpty(t, r.Conv)
	return r
}

func forEachReference(t *testing.T, test func(t *testing.T, r referenceModel, m *Model)) {
	all := readMonotoneReference(t)
	for _, r := range slices.Concat(all.Dense, all.Conv) {
		t.Run(r.Name, func(t *testing.T) { test(t, r, r.model(t)) })
	}
}

func denseOfSizes(rank int, margin float64, sizes ...int) Structure {
	tiers := make([]Tier, len(sizes))
	for i, states := range sizes {
		tiers[i].States = states
	}
	return Dense(rank, margin, tiers...)
}

func (r referenceModel) structure() Structure {
	if r.Blocks == nil {
		return denseOfSizes(len(r.A), r.M, r.Sizes...)
	}
	s := Structure{Tiers: r.Tiers, Margin: r.M}
	for _, b := range r.Blocks {
		block := Block{Channels: b.Channels}
		for _, k := range b.Links {
			block.Links = append(block.Links, Link{Tier: k.Tier, Height: k.Kh, Width: k.Kw, Stride: k.Stride, Pad: k.Pad})
		}
		s.Blocks = append(s.Blocks, block)
	}
	return s
}

// reorder converts weights from the reference's layout: A by rows, or kernels
// as [block channel][tier channel][row][column].
func (r referenceModel) reorder(weights []float64) []float64 {
	if r.Blocks == nil {
		return mat.DenseCopyOf(mat.NewDense(len(r.A), len(r.A[0]), weights).T()).RawMatrix().Data
	}
	var ours []float64
	for _, b := range r.Blocks {
		for _, k := range b.Links {
			channels, taps := r.Tiers[k.Tier].channels(), k.Kh*k.Kw
			for tap := range taps {
				for ch := range channels {
					for c := range b.Channels {
						ours = append(ours, weights[(c*channels+ch)*taps+tap])
					}
				}
			}
			weights = weights[len(k.Kernel):]
		}
	}
	return ours
}

func (r referenceModel) model(t testing.TB) *Model {
	weights := slices.Concat(r.A...)
	for _, b := range r.Blocks {
		for _, k := range b.Links {
			weights = append(weights, k.Kernel...)
		}
	}
	m, err := New(r.structure(), Parameters{Weights: r.reorder(weights), Bias: r.Bias, Center: r.Centre, Tau: r.Tau})
	require.NoError(t, err)
	return m
}

// rows returns the query as data and mask, repeated count times.
func (q referenceQuery) rows(count int) (data, missing *mat.Dense) {
	data, missing = mat.NewDense(count, len(q.Observed), nil), mat.NewDense(1, len(q.Observed), nil)
	for i, k := range q.Observed {
		missing.Set(0, i, float64(indicator(k == none)))
		for row := range count {
			data.Set(row, i, float64(k))
		}
	}
	return data, missing
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func normalDraws(rng *rand.Rand, n int, deviation float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = deviation * rng.NormFloat64()
	}
	return x
}

func layoutOf(t testing.TB, s Structure) *layout {
	s, err := s.resolve()
	require.NoError(t, err)
	return newLayout(s)
}

func randomModel(t testing.TB, rng *rand.Rand, s Structure, deviation float64) *Model {
	l := layoutOf(t, s)
	m, err := New(s, Parameters{Weights: normalDraws(rng, l.weights, deviation), Bias: normalDraws(rng, l.entries, 0.7)})
	require.NoError(t, err)
	return m
}

// randomStarts returns marginals, many of them close to a corner of the simplex.
func randomStarts(rng *rand.Rand, count, entries int) *mat.Dense {
	start := mat.NewDense(count, entries, normalDraws(rng, count*entries, 3))
	start.Apply(func(_, _ int, x float64) float64 { return math.Exp(x) }, start)
	return start
}

// randomEvidence returns values for every variable, of which 60% are missing.
func randomEvidence(rng *rand.Rand, m *Model, count int) (data, missing *mat.Dense) {
	data = mat.NewDense(count, m.Dim(), nil)
	data.Apply(func(_, i int, _ float64) float64 { return float64(rng.IntN(len(m.Values(i)))) }, data)
	return data, randomMask(rng, count, m.Dim(), 0.6)
}

func randomMask(rng *rand.Rand, count, columns int, rate float64) *mat.Dense {
	missing := mat.NewDense(count, columns, nil)
	missing.Apply(func(int, int, float64) float64 { return float64(indicator(rng.Float64() < rate)) }, missing)
	return missing
}

func nothingObserved(m *Model, count int) (data, missing *mat.Dense) {
	return mat.NewDense(count, m.Dim(), nil), mat.NewDense(1, m.Dim(), slices.Repeat([]float64{1}, m.Dim()))
}

func exactMarginals(m *Model, exact *ebm.Exact) []float64 {
	marginals := make([]float64, m.layout.entries)
	for x, p := range exact.States() {
		for i, k := range x {
			marginals[m.layout.variables[i].entry+int(k)] += p
		}
	}
	return marginals
}

// awkwardStructure has borders, uneven strides, a tier with no link, one with
// more states than a span holds, and sizes that fill no vector.
func awkwardStructure() Structure {
	return Structure{
		Margin: -0.5,
		Tiers: []Tier{
			{Height: 7, Width: 9, States: 3},
			{Role: Latent, Height: 3, Width: 4, Groups: 5, States: 4},
			{Role: Latent, Groups: 2, States: 2},
			{Role: Label, States: spanEntries + 1},
		},
		Blocks: []Block{
			{Channels: 19, Links: []Link{{Tier: 0, Height: 4, Width: 5, Stride: 2, Pad: 1}, {Tier: 1, Height: 3, Width: 3, Pad: 1}}},
			{Channels: 5, Links: []Link{{Tier: 3}, {Tier: 1}}},
		},
	}
}

// patchStructure is a small model of binarised MNIST, with 33,019 parameters.
func patchStructure(margin float64) Structure {
	return Structure{
		Margin: margin,
		Tiers: []Tier{
			{Height: 28, Width: 28, States: 2},
			{Role: Latent, Height: 7, Width: 7, Groups: 8, States: 4},
			{Role: Label, States: 10},
		},
		Blocks: []Block{
			{Channels: 24, Links: []Link{{Tier: 0, Height: 8, Width: 8, Stride: 4, Pad: 2}, {Tier: 1, Height: 1, Width: 1}}},
			{Channels: 16, Links: []Link{{Tier: 1}, {Tier: 2}}},
		},
	}
}
