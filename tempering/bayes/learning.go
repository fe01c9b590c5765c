package bayes

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/sampler/diagnose"
)

// secondBeta is the ratio of the two inverse temperatures in Watanabe's estimator.
const secondBeta = 1.5

// WBICBeta returns 1/log n, the inverse temperature at which WBIC and the
// learning coefficients are sampled for n data. It is NaN if n < 2.
func WBICBeta(n int) float64 {
	if n < 2 {
		return math.NaN()
	}
	return 1 / math.Log(float64(n))
}

// WBIC returns the widely applicable Bayesian information criterion, an estimate
// of minus the log evidence. Lower is better. energies[c] holds the energies −ℓ
// along chain c, sampled at [WBICBeta]; the chains must be as for [diagnose.Mean].
//
// WBIC misses the log evidence by a term that does not vanish with more data, and
// which the standard error does not include.
func WBIC(energies [][]float64) (ebm.Estimate, error) {
	mean, err := diagnose.Mean(energies)
	if err != nil {
		return ebm.Estimate{}, fmt.Errorf("bayes: the energies: %w", err)
	}
	return mean, nil
}

// meanEnergy checks the input of a learning-coefficient estimator.
func meanEnergy(energies [][]float64, beta float64) (ebm.Estimate, error) {
	if beta <= 0 || !valid.Finite(beta) {
		return ebm.Estimate{}, fmt.Errorf("bayes: β is %g; it must be positive and finite, as WBICBeta is for 2 data or more", beta)
	}
	return WBIC(energies)
}

// LambdaTwoTemperature is Watanabe's estimate of the learning coefficient,
//
//	λ = (E_β[−ℓ] − E_β′[−ℓ]) / (1/β − 1/β′),    β′ = 1.5 β
//
// from energies sampled at beta, as for [WBIC]. The mean at β′ comes from
// reweighting them, so the error grows quickly with λ; beyond a few tens, prefer
// [LambdaVariance]. The ESS allows for the weights.
func LambdaTwoTemperature(energies [][]float64, beta float64) (ebm.Estimate, error) {
	warm, err := meanEnergy(energies, beta)
	if err != nil {
		return ebm.Estimate{}, err
	}
	all := slices.Concat(energies...)
	weights := floats.ScaleTo(make([]float64, len(all)), -(secondBeta-1)*beta, all)
	logspace.Weights(weights, weights)
	floats.Scale(1/stat.Mean(weights, nil), weights)
	cold := stat.Mean(all, weights)
	// To first order, the error of the difference is that of this series' mean.
	for s, energy := range all {
		all[s] = energy - warm.Value - weights[s]*(energy-cold)
	}
	gap, err := WBIC(slices.Collect(slices.Chunk(all, len(energies[0]))))
	if err != nil {
		return ebm.Estimate{}, err
	}
	gap.Value = warm.Value - cold
	gap.ESS *= float64(len(all)) / floats.Dot(weights, weights)
	return logspace.Scale(gap, 1/(1/beta-1/(secondBeta*beta))), nil
}

// LambdaVariance estimates the learning coefficient as β²·Var ℓ, the limit of
// [LambdaTwoTemperature] as the temperatures meet.
func LambdaVariance(energies [][]float64, beta float64) (ebm.Estimate, error) {
	if _, err := meanEnergy(energies, beta); err != nil {
		return ebm.Estimate{}, err
	}
	s, err := diagnose.Summarize(energies)
	if err != nil {
		return ebm.Estimate{}, fmt.Errorf("bayes: the energies: %w", err)
	}
	sd := logspace.Scale(s.SD, beta)
	return ebm.Estimate{Value: sd.Value * sd.Value, StdErr: 2 * sd.Value * sd.StdErr, ESS: sd.ESS}, nil
}

// LambdaLocal is the local learning coefficient of Lau, Furman, Wang, Murfet and
// Wei (arXiv:2308.12108) at a local minimum θ* of the energy,
//
//	λ = β (E[−ℓ] + ℓ(θ*))
//
// from energies sampled at beta from a model made by [Localize], and the energy
// of θ*. A negative result means that the chains found better parameters than θ*.
func LambdaLocal(energies [][]float64, beta, centerEnergy float64) (ebm.Estimate, error) {
	if !valid.Finite(centerEnergy) {
		return ebm.Estimate{}, fmt.Errorf("bayes: the energy of the centre is %g; it must be finite", centerEnergy)
	}
	mean, err := meanEnergy(energies, beta)
	if err != nil {
		return ebm.Estimate{}, err
	}
	mean.Value -= centerEnergy
	return logspace.Scale(mean, beta), nil
}
