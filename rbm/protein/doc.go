// Package protein answers questions about a family of aligned sequences with restricted
// Boltzmann machines, after Tubiana, Cocco and Monasson, "Learning protein constitutive
// motifs from sequence data", eLife 8, e39397 (2019).
//
// [Train] fits an [Ensemble] of models to a [dataset.Alignment]. The ensemble then says
//
//   - which mutations are harmful: [Ensemble.SingleMutants] and [Ensemble.Effects];
//   - which sites touch in the folded protein: [Ensemble.Contacts].
//
// One of its models says
//
//   - what each hidden unit stands for: [Motifs];
//   - which new sequences would belong to the family: [Design].
//
// Package figure draws the first three. A site is a column of the alignment, counted
// from 0. Only [Ensemble.Effects] uses residue numbers. DNA and RNA work alike.
//
// The squared-L1 penalty and the effective couplings are the paper's. The ensemble, its
// binary hidden units, the pooling of effects within a site and the weighting of letters
// in the couplings' norms are ours.
package protein
