package monotone

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/internal/reference"
)

// What is exported here also serves the tests that go through package dbm.

// Reference is testdata/monotone.json: values from enumeration, from
// 60-digit arithmetic and from automatic differentiation of an unrolled solver.
type Reference struct {
	Prox []struct {
		Y, Z  []float64
		LogZ  []float64 `json:"log_z"`
		Alpha float64
	}
	Dense, Conv []ReferenceModel
	Bistable    []struct {
		Phi         [][]float64
		LogZ        float64     `json:"log_z"`
		FixedPoints [][]float64 `json:"fixed_points"`
	}
	Oscillator []struct {
		ReferenceModel
		FixedPoint float64   `json:"fixed_point_q0"`
		Cycle      []float64 `json:"undamped_cycle_q0"`
	}
}

type ReferenceModel struct {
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
	Queries []ReferenceQuery
}

type ReferenceQuery struct {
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

func ReadReference(t testing.TB) Reference {
	r := reference.Read[Reference](t, "../../testdata/monotone.json")
	require.NotEmpty(t, r.Dense)
	require.NotEmpty(t, r.Conv)
	return r
}

// reorder converts weights from the reference's layout: A by rows, or kernels
// as [block channel][tier channel][row][column].
func (r ReferenceModel) reorder(weights []float64) []float64 {
	if r.Blocks == nil {
		return mat.DenseCopyOf(mat.NewDense(len(r.A), len(r.A[0]), weights).T()).RawMatrix().Data
	}
	var ours []float64
	for _, b := range r.Blocks {
		for _, k := range b.Links {
			channels, taps := r.Tiers[k.Tier].Groups*r.Tiers[k.Tier].States, k.Kh*k.Kw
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

func Seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func NormalDraws(rng *rand.Rand, n int, deviation float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = deviation * rng.NormFloat64()
	}
	return x
}

// RandomStarts returns marginals, many of them close to a corner of the simplex.
func RandomStarts(rng *rand.Rand, count, entries int) *mat.Dense {
	start := mat.NewDense(count, entries, NormalDraws(rng, count*entries, 3))
	start.Apply(func(_, _ int, x float64) float64 { return math.Exp(x) }, start)
	return start
}

// Parameters returns the reference's parameters in our layout.
func (r ReferenceModel) Parameters() Parameters {
	weights := slices.Concat(r.A...)
	for _, b := range r.Blocks {
		for _, k := range b.Links {
			weights = append(weights, k.Kernel...)
		}
	}
	return Parameters{Weights: r.reorder(weights), Bias: r.Bias, Center: r.Centre, Tau: r.Tau}
}

func (r ReferenceModel) model(t testing.TB) *Model {
	if r.Blocks == nil {
		return modelOf(t, denseOfSizes(len(r.A), r.M, r.Sizes...), r.Parameters())
	}
	blocks := make([]Block, len(r.Blocks))
	for i, b := range r.Blocks {
		k, tier := b.Links[0], r.Tiers[b.Links[0].Tier]
		blocks[i] = Block{Height: (tier.Height+2*k.Pad-k.Kh)/k.Stride + 1, Width: (tier.Width+2*k.Pad-k.Kw)/k.Stride + 1, Channels: b.Channels}
		for _, k := range b.Links {
			blocks[i].Links = append(blocks[i].Links, Link{Tier: k.Tier, Height: k.Kh, Width: k.Kw, Stride: k.Stride, Pad: k.Pad})
		}
	}
	return modelOf(t, NewLayout(r.M, r.Tiers, blocks), r.Parameters())
}

func modelOf(t testing.TB, l *Layout, p Parameters) *Model {
	p, err := l.Resolve(p)
	require.NoError(t, err)
	return NewModel(l, p, 1)
}

func randomModel(t testing.TB, rng *rand.Rand, l *Layout, deviation float64) *Model {
	return modelOf(t, l, Parameters{Weights: NormalDraws(rng, l.weights, deviation), Bias: NormalDraws(rng, l.entries, 0.7)})
}

// dense couples tiers of one position each, given by their roles, groups and states.
func dense(rank int, margin float64, tiers ...Tier) *Layout {
	block := Block{Height: 1, Width: 1, Channels: rank}
	for i := range tiers {
		tiers[i].Height, tiers[i].Width = 1, 1
		block.Links = append(block.Links, Link{Tier: i, Height: 1, Width: 1, Stride: 1})
	}
	return NewLayout(margin, tiers, []Block{block})
}

func denseOfSizes(rank int, margin float64, sizes ...int) *Layout {
	tiers := make([]Tier, len(sizes))
	for i, states := range sizes {
		tiers[i] = Tier{Groups: 1, States: states}
	}
	return dense(rank, margin, tiers...)
}

// awkwardLayout has borders, uneven strides, a tier with no link, one with
// more states than a span holds, and sizes that fill no vector.
func awkwardLayout() *Layout {
	return NewLayout(-0.5, []Tier{
		{Height: 7, Width: 9, Groups: 1, States: 3},
		{Role: meanfield.Latent, Height: 3, Width: 4, Groups: 5, States: 4},
		{Role: meanfield.Latent, Height: 1, Width: 1, Groups: 2, States: 2},
		{Role: meanfield.Label, Height: 1, Width: 1, Groups: 1, States: spanEntries + 1},
	}, []Block{
		{Height: 3, Width: 4, Channels: 19, Links: []Link{{Tier: 0, Height: 4, Width: 5, Stride: 2, Pad: 1}, {Tier: 1, Height: 3, Width: 3, Stride: 1, Pad: 1}}},
		{Height: 1, Width: 1, Channels: 5, Links: []Link{{Tier: 3, Height: 1, Width: 1, Stride: 1}, {Tier: 1, Height: 3, Width: 4, Stride: 1}}},
	})
}

func forEachReference(t *testing.T, test func(t *testing.T, r ReferenceModel, m *Model)) {
	all := ReadReference(t)
	for _, r := range slices.Concat(all.Dense, all.Conv) {
		t.Run(r.Name, func(t *testing.T) { test(t, r, r.model(t)) })
	}
}
