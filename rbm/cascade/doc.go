// Package cascade shows the phase transitions that a restricted Boltzmann machine
// goes through as it learns.
//
// # The cascade
//
// From small weights, the singular values of the weight matrix grow one after
// another, along the principal components of the data. Each time one passes a
// critical value the model splits into two lumps along that direction: the
// susceptibility diverges, and Gibbs sampling slows down. The picture is that of
// Bachtis, Biroli, Decelle and Seoane, "Cascade of phase transitions in the
// training of energy-based models" (NeurIPS 2024, arXiv:2405.14689), who give the
// critical value as 1 for ±1 units and 4 for {0,1} units.
//
// Those values hold for units that are on half of the time. For any others, and
// any kind of unit, let D_v and D_h be the covariances that the two layers would
// have if their variables were independent. Linear response gives
//
//	A = D_v^½ · W · D_h^½,     Cov(v) = D_v^½ (I − AAᵀ)⁻¹ D_v^½
//
// so the first transition comes when ρ₁, the largest singular value of A, reaches
// 1. Below it the relaxation time is −1/ln ρ₁² sweeps. On MNIST it falls at a
// singular value of about 4.5. This criterion, the estimators, the hysteresis
// protocol and the rule for the number of sweeps are this package's own.
//
// # Watching a run
//
// A [Monitor] is a hook of the trainer. Every so many updates it records the
// leading singular values, their ρ, their overlaps with the principal components
// and, from chains of its own, each mode's [Fluctuation]: magnetisation, both
// susceptibilities, Binder cumulant and relaxation time. It reports each
// [Transition], and can raise the number of sweeps near one. Its [History] can be
// saved beside the model.
//
// [Prepare] sets up a run in which the modes emerge well apart, for any kinds of unit:
// very small first weights, and plain SGD at a constant rate that suits the data.
// [Monitor.CheckLayered] watches a layered deep Boltzmann machine.
//
// # Studying one model
//
// [Analyze] gives the spectrum of a model, [Measure] its fluctuations along any
// directions, and [Hysteresis] the loop that marks a split. For finite-size
// scaling, [Spectrum.Collapse] puts models of different sizes on the curve of
// [Scaling], [FitCritical] fits the critical singular value to such a collapse, and
// [FitExponent] finds how an observable grows with size.
//
// # Theory to compare with
//
// [Mattis] and [Hopfield] data have one and two planted patterns, and are sampled
// exactly. A [BinaryGaussian] model whose weights lie along a pattern is itself a
// [CurieWeiss] model, so its susceptibility, its relaxation time and the course of
// its training ([Mattis.Learn]) are known at any size. [RankOne] is the solvable
// model of two discrete layers, and [MeanField] the limit of large size.
//
// The theory covers the first few modes. Late in training the singular values
// crowd together, and their vectors rotate into each other.
package cascade
