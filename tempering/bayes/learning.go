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
	"github.com/boltzmann/boltzmann/tempering/internal/doubt"
)

const (
	// widestGap is β′/β − 1 in Watanabe's estimator. It is halved until reweighting
	// keeps a share of the draws that is worth fewestReweighted independent ones and
	// at least leastShare, or that is ampleShare.
	widestGap, leastShare, ampleShare, fewestReweighted = 0.5, 0.1, 0.9, 400

	// Chains of energies must have this ESS, and no more than this R-hat.
	fewestESS, worstRHat = 100, 1.05
)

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
// which the standard error does not include. [tempering.Response] gives the evidence itself.
//
// If the energies have an R-hat above 1.05 or an ESS below 100, WBIC and the estimators
// of λ return their estimate together with an [ebm.UnreliableError].
func WBIC(energies [][]float64) (ebm.Estimate, error) {
	s, doubts, err := summarize(energies, 1)
	if err != nil {
		return ebm.Estimate{}, err
	}
	return s.Mean, doubts.Err("bayes", "WBIC")
}

// summarize checks energies that were sampled at beta.
func summarize(energies [][]float64, beta float64) (*diagnose.Summary, doubt.List, error) {
	if beta <= 0 || !valid.Finite(beta) {
		return nil, nil, fmt.Errorf("bayes: β is %g; it must be positive and finite, as WBICBeta is for 2 data or more", beta)
	}
	s, err := diagnose.Summarize(energies)
	if err != nil {
		return nil, nil, fmt.Errorf("bayes: the energies: %w", err)
	}
	if ess := min(s.BulkESS, s.Mean.ESS, s.SD.ESS); !(ess >= fewestESS && s.RHat <= worstRHat) {
		return s, doubt.New("run the chains for longer, or use tempering.Response if they sit in different modes",
			"the energies have not mixed (R-hat %.2f, ESS %.0f)", s.RHat, ess), nil
	}
	return s, nil, nil
}

const lambdaName = "the learning coefficient"

// LambdaTwoTemperature is Watanabe's estimate of the learning coefficient,
//
//	λ = (E_β[−ℓ] − E_β′[−ℓ]) / (1/β − 1/β′),    β′ = 1.5 β
//
// from energies sampled at beta, as for [WBIC]. The mean at β′ comes from
// reweighting them. The larger λ is, the fewer draws carry those weights, so β′ moves
// closer to β until enough do; the formula tends to λ for any β′. The ESS allows for
// the weights.
func LambdaTwoTemperature(energies [][]float64, beta float64) (ebm.Estimate, error) {
	s, doubts, err := summarize(energies, beta)
	if err != nil {
		return ebm.Estimate{}, err
	}
	all := slices.Concat(energies...)
	floats.AddConst(-s.Mean.Value, all)
	gap, share, weights := widestGap, 0.0, make([]float64, len(all))
	for ; ; gap /= 2 {
		share = logspace.LogMean(floats.ScaleTo(weights, -gap*beta, all)).ESS / float64(len(all))
		if share >= ampleShare || share >= leastShare && share*s.Mean.ESS >= fewestReweighted || gap == 0 {
			break
		}
	}
	_, sum := logspace.Weights(weights, weights)
	floats.Scale(float64(len(all))/sum, weights)
	cold := stat.Mean(all, weights)
	// To first order, the error of the difference is that of this series' mean.
	for s, energy := range all {
		all[s] = energy - weights[s]*(energy-cold)
	}
	fall, err := diagnose.Mean(slices.Collect(slices.Chunk(all, len(energies[0]))))
	if err != nil {
		return ebm.Estimate{}, fmt.Errorf("bayes: the reweighted energies: %w", err)
	}
	fall.Value, fall.ESS = -cold, fall.ESS*share
	return logspace.Scale(fall, beta*(1+gap)/gap), doubts.Err("bayes", lambdaName)
}

// LambdaVariance estimates the learning coefficient as β²·Var ℓ, the limit of
// [LambdaTwoTemperature] as the temperatures meet. The energies are as for [WBIC].
func LambdaVariance(energies [][]float64, beta float64) (ebm.Estimate, error) {
	s, doubts, err := summarize(energies, beta)
	if err != nil {
		return ebm.Estimate{}, err
	}
	sd := logspace.Scale(s.SD, beta)
	return ebm.Estimate{Value: sd.Value * sd.Value, StdErr: 2 * sd.Value * sd.StdErr, ESS: sd.ESS}, doubts.Err("bayes", lambdaName)
}

// LambdaLocal is the local learning coefficient of Lau, Furman, Wang, Murfet and
// Wei (arXiv:2308.12108) at a local minimum θ* of the energy,
//
//	λ = β (E[−ℓ] + ℓ(θ*))
//
// from energies sampled at beta from a model made by [Localize], and the energy
// of θ*. They are checked as for [WBIC]. A negative result means that the chains
// found better parameters than θ*.
func LambdaLocal(energies [][]float64, beta, centerEnergy float64) (ebm.Estimate, error) {
	if !valid.Finite(centerEnergy) {
		return ebm.Estimate{}, fmt.Errorf("bayes: the energy of the centre is %g; it must be finite", centerEnergy)
	}
	s, doubts, err := summarize(energies, beta)
	if err != nil {
		return ebm.Estimate{}, err
	}
	s.Mean.Value -= centerEnergy
	return logspace.Scale(s.Mean, beta), doubts.Err("bayes", lambdaName)
}
