// Package diagnose judges the draws of Markov chains, from any sampler.
//
// The input is one number a draw, as chains of equal length. [Mean] gives the
// mean with its Monte Carlo error, and [Summarize] adds the convergence checks.
//
// Every chain is first split in half, so that a drift shows as a disagreement.
// With M halves of N draws, and ρₜ their pooled autocorrelation at lag t,
//
//	R-hat = √((N − 1)/N + var(means of the halves) / mean(variances of the halves))
//	τ     = 1 + 2 Σₜ ρₜ
//	ESS   = MN/τ
//	MCSE  = √(var/ESS)
//
// where the sum stops by Geyer's initial monotone sequence rule. R-hat and the
// bulk ESS are computed from the normal scores of the ranks, so they exist even
// if the mean does not. The method is that of Vehtari, Gelman, Simpson, Carpenter
// and Bürkner, "Rank-Normalization, Folding, and Localization: An Improved R-hat
// for Assessing Convergence of MCMC" (2021), and the numbers are ArviZ's.
//
// Draws that never change give [ErrFrozen], never a large ESS.
//
// Diagnose the energy and observables that respect the model's symmetries, rather
// than raw parameters: chains in mirror images of one mode have a large R-hat and
// make the same predictions. The rungs of a tempering ladder are not chains of one
// target; compare the same rung of independent runs.
package diagnose
