// Package bayes treats a Bayesian posterior as an energy-based model, and measures
// its complexity in ways that hold for singular models too.
//
// With prior π and log-likelihood ℓ = Σᵢ ℓᵢ over n data, the tempered posterior is
//
//	p_β(θ) = π(θ) · exp(β ℓ(θ)) / Z(β)
//
// so the energy is −ℓ, β = 0 is the prior, β = 1 the posterior, and −log Z(1) is
// minus the log evidence. [NewPosterior] makes such an Energy, for any sampler of
// package sampler and for [tempering.Response]. [CheckGradient] and
// [CheckInvariant] test the model and its observables before a long run.
//
// The estimators take plain numbers, so the draws may come from Stan, PyMC or
// anywhere else. Each checks its draws. As it cannot make more, it answers a failed
// check with its best result and an [ebm.UnreliableError].
//
// # Prediction
//
// From the log-likelihood of each datum under each draw at β = 1,
//
//	WAIC = Σᵢ log E[exp ℓᵢ] − V,    V = Σᵢ Var ℓᵢ
//
// estimates the log predictive density of new data. [WAIC] and [WAICStream] compute
// it in memory that does not grow with the draws, and [LOO] estimates the same by
// Pareto-smoothed leave-one-out. V is a
// sum of variances, not the variance of the sum, which is the heat capacity.
// [Complexity] follows V along β, and [Compare] ranks models by either criterion.
//
// # Evidence and the learning coefficient
//
// For large n, with θ₀ an optimal parameter,
//
//	−log Z(1) ≈ −ℓ(θ₀) + λ log n        E_β[−ℓ] ≈ −ℓ(θ₀) + λ/β
//
// where λ, the learning coefficient or real log canonical threshold, is half the
// number of parameters in a regular model and less in a singular one. So the mean
// energy at β = 1/log n, which is [WBIC], approximates minus the log evidence, and
// its dependence on β gives λ: see [LambdaTwoTemperature], [LambdaVariance] and,
// for the neighbourhood of one minimum, [LambdaLocal].
//
// λ describes an average over data sets, and one data set scatters around it by
// more than the Monte Carlo error. If λ has multiplicity m > 1, the estimates run low
// by about (m − 1)/log(nβ), which no feasible n removes.
//
// See Watanabe, "A Widely Applicable Bayesian Information Criterion"
// (arXiv:1208.6338), and Vehtari, Gelman and Gabry, "Practical Bayesian Model
// Evaluation Using Leave-One-Out Cross-Validation and WAIC" (2017).
package bayes
