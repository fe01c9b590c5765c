// Package singular holds small Bayesian models whose parameters the data cannot
// identify, as posteriors to temper, each with an order parameter f:
//
//	model          likelihood                       order parameter
//	Mixture        ½N(x; μ, σ²) + ½N(x; −μ, σ²)     Separation, EffectiveComponents
//	ReducedRank    y = BAx + σε                     EffectiveRank
//	Network        y = Σₕ aₕ tanh(wₕx + bₕ) + σε    PredictiveUnits
//	LatentClass    Σₖ πₖ Πⱼ Bernoulli(xⱼ; pₖⱼ)      Dependence
//	Linear         y = θ·x + σε, a regular control  SquaredNorm
//
// The order parameters depend on the parameters only through the predictions, which
// [bayes.CheckInvariant] tests. Each model is a [bayes.Pointwise] energy with a normal
// prior and gradients. Give one and its order parameter to tempering.Response for the curves
//
//	m(β) = E[f]    χ(β) = β·Var f    C(β) = Var ℓ    dm/dβ = Cov(f, ℓ)
//
// of the posterior ∝ prior·exp(βℓ), where ℓ is the log-likelihood. [Mixture] and
// [Linear] also give them exactly.
//
// The first three families, and these response functions, are those of Plummer,
// "Thermodynamic Response Functions in Singular Bayesian Models"
// (arXiv:2603.05480). The sizes, priors and formulas for the order parameters are
// this package's own, so what follows describes these setups, not the paper's.
//
// # What the curves show
//
//   - The effective rank collapses as β grows, and its χ has a clear peak on the way.
//     The χ of the second singular value has none: a peak belongs to an observable.
//   - The mixture's χ peaks at a β proportional to 1/n. The peak is low while the
//     components overlap and high once they are far apart. It does not sharpen with n.
//   - The network's PredictiveUnits falls to the true number, and its χ has a clear peak.
//     The χ of [Network.EffectiveUnits], which is not invariant, has none.
//   - χ peaks in the regular control too, so a peak alone is no sign of a singularity.
//   - C and the WAIC complexity fall from the prior on, and do not peak with χ. The
//     physicist's β²C rises towards the learning coefficient. With latent classes it
//     has a clear peak at the β where the data come to support one more class.
package singular
