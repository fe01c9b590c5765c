// Package dbm provides deep Boltzmann machines that complete and classify data
// in one model: the monotone machine of Feng, Winston and Kolter, whose mean
// field has exactly one solution, and the classical layered machine.
//
//	model, err := dbm.Train(ctx, structure, images, labels, dbm.TrainSettings{})
//	filled, err := model.Complete(ctx, damaged, missing, dbm.InferSettings{})
//	classes, err := model.Classify(ctx, damaged, missing, dbm.InferSettings{})
//
// Data has one sample a row and holds categories 0, 1, 2, …. The mask named
// missing holds 1 where a value is unknown.
//
// # The monotone model
//
// Pixels, latent variables and the label are all categorical variables. With x
// their one-hot vectors joined, a [Model] has the energy
//
//	E(x) = −½ xᵀΦx − bᵀx        Φ = blockdiag(ÂᵢᵀÂᵢ) − ÂᵀÂ
//
// Âᵢ is variable i's columns of a matrix A, scaled down where need be so that
// ‖Âᵢ‖² ≤ 1 − m. Φ is then symmetric, couples no variable to itself, and has
// I − Φ ⪰ mI whatever A is. A [Structure] gives the margin m and the shape of A:
// [Dense], or any arrangement of convolutions between tiers of variables. Unlike
// the units of a layer in a classical machine, the variables of a tier interact.
//
// A Model is an [ebm.Energy] with Gibbs chains of its own, so the samplers and
// the tempering of this module apply to it.
//
// # Mean field
//
// A query clamps the observed variables and gives every other one a
// distribution qᵢ of its own. [Model.Infer] minimises the free energy
//
//	F(q) = −½ qᵀΦq − bᵀq + Σ q log q,   stationary where qᵢ = softmax(zᵢ), z = Φq + b
//
// For every pattern of observations F is (1+m)-strongly convex, so there is one
// fixed point and every [Solver] reaches it from every start. Unique is not
// exact: −F is only a lower bound on log Z. Nor do plain parallel updates
// converge merely because the model is monotone; they need the damping that the
// solvers supply.
//
// # Training
//
// [Train] hides some values, solves mean field, and scores the predictions
// p = softmax(τ²z) of what it hid:
//
//	Loss = Σᵢ −wᵢ (1 − pᵢ(yᵢ))^γ log pᵢ(yᵢ)
//
// The learned τ make up for the weak couplings that the margin allows. The
// gradient passes through the fixed point by one linear solve, λ = g + JΦλ, with
// g = ∂Loss/∂z and J the Jacobian of the softmax; then ∂Loss/∂Φ = λ(q − c)ᵀ,
// where c is a constant near the mean of q. There is no negative phase and no
// log Z. The loss fits conditionals rather than the distribution of the data, so
// Gibbs samples of a trained model do not look like data.
//
// # Differences from the authors' code
//
//   - Their code scales one side of Φ, which leaves it asymmetric once variables
//     are scaled unequally. Scaling both sides gives an energy and a sampler.
//   - They take m ≥ 0. On the simplex, Σ q log q is 2-strongly convex, so m > −1
//     is enough, and that bound is sharp. It doubles the coupling allowed.
//   - Their solver, the proximal iteration with Anderson acceleration, is
//     [Anderson]. The default, [Spectral], needs no inner iterations.
//   - Marginals are centred by c, which changes the optimisation but not the
//     family of models.
//
// # The layered model
//
// [Layered] is the classical machine: binary layers with free weights between
// neighbours, trained by [TrainLayered] towards maximum likelihood with mean
// field and persistent chains. It does model the data's distribution, but its
// mean field can have many fixed points, each of which is too sure of itself. So its
// Infer, Complete and Classify give the model's own probabilities by default, from
// an exact sum or from checked sampling, and mean field only on request.
//
// # References
//
// Feng, Winston and Kolter, "Monotone deep Boltzmann machines", TMLR (2023),
// arXiv:2307.04990. Winston and Kolter, "Monotone operator equilibrium
// networks", NeurIPS (2020). Salakhutdinov and Hinton, "Deep Boltzmann
// Machines", AISTATS (2009).
package dbm
