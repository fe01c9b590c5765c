package rbm

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/tempering"
)

// The reference values come from brute force over joint states, with quadrature
// for Gaussian units. They give a model with a temperature T, and free energies
// and gradients for the parameters before division by T.
const (
	exactTolerance  = 1e-9
	kernelTolerance = 2e-6 // float32
)

type referenceParameters struct {
	W    [][]float64
	A, B []float64
}

func (p referenceParameters) flat() []float64 { return slices.Concat(slices.Concat(p.W...), p.A, p.B) }

type referenceModel struct {
	referenceParameters
	Visible, Hidden Kind
	SigmaV          []float64 `json:"sigma_v"`
	SigmaH          []float64 `json:"sigma_h"`
}

func (r referenceModel) at(temperature float64) *Model {
	m := must(New(Layer{Kind: r.Visible, Bias: r.A, Scale: r.SigmaV}, Layer{Kind: r.Hidden, Bias: r.B, Scale: r.SigmaH}, dense(r.W)))
	return must(m.Tempered(1 / temperature))
}

func readReference[T any](t *testing.T) T {
	return reference.Read[T](t, "testdata/reference.json")
}

func scaled(c float64, x ...float64) []float64 { return floats.ScaleTo(make([]float64, len(x)), c, x) }

func TestReferenceModels(t *testing.T) {
	cases := readReference[struct {
		Models []struct {
			Name   string
			Model  referenceModel
			V, H   [][]float64
			Energy []float64
			At     []struct {
				T, Entropy   float64
				FreeEnergyV  []float64   `json:"free_energy_v"`
				FreeEnergyH  []float64   `json:"free_energy_h"`
				MeanHGivenV  [][]float64 `json:"mean_h_given_v"`
				MeanVGivenH  [][]float64 `json:"mean_v_given_h"`
				LogZ         float64     `json:"log_z"`
				MeanEnergy   float64     `json:"mean_energy"`
				HeatCapacity float64     `json:"heat_capacity"`
				MeanVH       [][]float64 `json:"mean_vh"`
				MeanV        []float64   `json:"mean_v"`
				MeanH        []float64   `json:"mean_h"`
				Likelihood   float64     `json:"log_likelihood"`
				Pseudo       *float64    `json:"pseudo_log_likelihood"`
				Gradient     struct {
					referenceParameters
					LogSigmaV []float64 `json:"log_sigma_v"`
					LogSigmaH []float64 `json:"log_sigma_h"`
				}
			}
		}
	}](t).Models
	require.Len(t, cases, 18)
	for _, c := range cases {
		for _, at := range c.At {
			t.Run(fmt.Sprint(c.Name, "/T=", at.T), func(t *testing.T) {
				m, v, h := c.Model.at(at.T), dense(c.V), dense(c.H)
				check := func(what string, want, got []float64) { near(t, want, got, exactTolerance, what) }
				for k := range c.V {
					check("energy and free energies", []float64{c.Energy[k], at.FreeEnergyV[k], at.FreeEnergyH[k]},
						scaled(at.T, m.Energy(slices.Concat(c.V[k], c.H[k])), m.FreeEnergy(c.V[k]), m.HiddenFreeEnergy(c.H[k])))
				}
				check("free energies", at.FreeEnergyV, scaled(at.T, must(m.FreeEnergies(v))...))
				check("E[h|v]", slices.Concat(at.MeanHGivenV...), flat(must(m.HiddenMeans(v))))
				check("E[v|h]", slices.Concat(at.MeanVGivenH...), flat(must(m.VisibleMeans(h))))

				moments := must(m.Exact(t.Context()))
				check("log Z, energy, heat capacity, entropy", []float64{at.LogZ, at.MeanEnergy, at.HeatCapacity, at.Entropy},
					[]float64{moments.LogZ, at.T * moments.MeanEnergy, moments.VarEnergy, moments.LogZ + moments.MeanEnergy})
				check("moments", slices.Concat(slices.Concat(at.MeanVH...), at.MeanV, at.MeanH),
					slices.Concat(flat(moments.Pairs), moments.Visible, moments.Hidden))
				check("likelihood", []float64{at.Likelihood}, []float64{exactLogLikelihood(t, m, v)})

				g := must(m.ExactGradient(t.Context(), v))
				check("gradient", at.Gradient.flat(), scaled(1/at.T, slices.Concat(flat(g.Weights), g.VisibleBias, g.HiddenBias)...))
				check("gradient of the scales", slices.Concat(at.Gradient.LogSigmaV, at.Gradient.LogSigmaH), g.LogScale)

				if pseudo, err := m.PseudoLogLikelihood(v); at.Pseudo == nil {
					assert.ErrorIs(t, err, errors.ErrUnsupported)
				} else {
					check("pseudo-likelihood", []float64{*at.Pseudo}, []float64{pseudo})
				}
			})
		}
	}
}

func TestReferenceWide(t *testing.T) {
	cases := readReference[struct {
		Wide []struct {
			Model referenceModel
			At    []struct {
				T            float64
				LogZ         float64 `json:"log_z"`
				HeatCapacity float64 `json:"heat_capacity"`
			}
		}
	}](t).Wide
	require.NotEmpty(t, cases)
	for _, c := range cases {
		for _, at := range c.At {
			moments := must(c.Model.at(at.T).Exact(t.Context()))
			near(t, []float64{at.LogZ}, []float64{moments.LogZ}, exactTolerance, "log Z")
			near(t, []float64{at.HeatCapacity}, []float64{moments.VarEnergy}, 1e-6, "heat capacity")
		}
	}
}

func TestReferenceAIS(t *testing.T) {
	cases := readReference[struct {
		AIS []struct {
			Model       referenceModel
			T           float64
			A0, Betas   []float64
			States      [][]float64
			LogZ0       float64     `json:"log_z0"`
			LogZ        float64     `json:"log_z"`
			MeanLogW    float64     `json:"mean_log_w"`
			ESSFraction float64     `json:"ess_fraction"`
			LogW        float64     `json:"log_w_of_states"`
			RaiseV      [][]float64 `json:"raise_v"`
			RaiseLogP   []float64   `json:"raise_log_p_ann"`
			LogP        []float64   `json:"log_p"`
		}
	}](t).AIS
	require.NotEmpty(t, cases)
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, c := range cases {
			const chains = 10_000
			m := c.Model.at(c.T).at(level)
			l := gibbs.NewPath(m.core, must(m.packed()), scaled(1/c.T, c.A0...), c.Betas)
			near(t, []float64{c.LogZ0}, []float64{must(must(l.NewReplicas(ebm.Streams{N: 1})).DrawFirst())}, exactTolerance, "log Z₀")

			r, ratio, logW := must(l.NewReplicas(ebm.Streams{N: 1})), []float64{0}, 0.0
			for k, v := range c.States {
				require.NoError(t, r.SetState(0, v))
				require.NoError(t, r.LogRatio(ratio, []int{k}, []int{k + 1}))
				logW += ratio[0]
			}
			near(t, []float64{c.LogW}, []float64{logW}, 5*kernelTolerance, "log weight")

			result := must(tempering.AIS(t.Context(), l, tempering.AISSettings{Chains: chains}))
			consistent(t, c.LogZ, result.LogZ, "log Z")
			consistent(t, c.MeanLogW, logspace.Mean(result.LogWeights), "mean log weight")
			squares := make([]float64, chains)
			for i, logW := range result.LogWeights {
				squares[i] = math.Exp(2 * (logW + c.LogZ0 - c.LogZ))
			}
			consistent(t, 1/c.ESSFraction, logspace.Mean(squares), "chains/ESS")

			for k, v := range c.RaiseV {
				near(t, c.LogP[k:k+1], []float64{-m.FreeEnergy(v) - c.LogZ}, exactTolerance, "log p")
				start := mat.NewDense(chains, len(v), slices.Repeat(v, chains))
				reverse := must(tempering.ReverseAIS(t.Context(), l, start, tempering.AISSettings{Seed: uint64(k)})).LogZ
				reverse.Value = -m.FreeEnergy(v) - reverse.Value
				consistent(t, c.RaiseLogP[k], reverse, "RAISE")
			}
		}
	})
}

func TestReferenceSwap(t *testing.T) {
	cases := readReference[struct {
		Swap []struct {
			Model    referenceModel
			T        []float64
			V, H     [][]float64
			Marginal float64 `json:"log_ratio_marginal"`
			Joint    float64 `json:"log_ratio_joint"`
		}
	}](t).Swap
	require.NotEmpty(t, cases)
	for _, c := range cases {
		a, b := c.Model.at(c.T[0]), c.Model.at(c.T[1])
		marginal := a.FreeEnergy(c.V[0]) + b.FreeEnergy(c.V[1]) - a.FreeEnergy(c.V[1]) - b.FreeEnergy(c.V[0])
		near(t, []float64{c.Marginal}, []float64{marginal}, exactTolerance, "marginal rule")

		m, energy := c.Model.at(1), make([]float64, 2)
		chains := must(m.NewChains(m, ebm.Streams{N: 2}))
		for k := range 2 {
			require.NoError(t, chains.SetState(k, slices.Concat(c.V[k], c.H[k])))
		}
		chains.Energies(energy)
		near(t, []float64{c.Joint}, []float64{(1/c.T[0] - 1/c.T[1]) * (energy[0] - energy[1])}, 5*kernelTolerance, "joint rule")

		// With a base rate of 0, the path of a discrete model is its temperatures.
		if m.core.Hidden.Discrete() {
			l := gibbs.NewPath(m.core, must(m.packed()), make([]float64, len(c.V[0])), []float64{1 / c.T[0], 1 / c.T[1]})
			r, ratio := must(l.NewReplicas(ebm.Streams{N: 2})), make([]float64, 2)
			require.NoError(t, errors.Join(r.SetState(0, c.V[0]), r.SetState(1, c.V[1]), r.LogRatio(ratio, []int{0, 1}, []int{1, 0})))
			near(t, []float64{c.Marginal}, []float64{ratio[0] + ratio[1]}, 5*kernelTolerance, "the ladder's rule")
		}
	}
}
