// Package dbm provides deep Boltzmann machines that complete and classify data
// in one model: the monotone machine of Feng, Winston and Kolter, whose mean
// field has exactly one solution, and the classical layered machine.
//
//	model, err := dbm.Train(ctx, structure, images, labels, dbm.TrainSettings{})
//	filled, err := model.Complete(ctx, damaged, missing, dbm.InferSettings{})
//	classes, err := model.Classify(ctx, damaged, missing, dbm.InferSettings{})
//
// Data has one sample a row and holds categories 0, 1, 2, … or grey levels. The mask
// named missing holds 1 where a value is unknown.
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
// # Grey levels
//
// A tier that is Grey takes levels from 0 to 1, and [ForImages] gives a structure for
// grey or colour images. This is our own extension: the paper cuts a level into 20
// categories, which share one bound on their couplings and so complete images poorly.
//
// A grey variable has two states. An observed level x clamps its marginal to
// q₁ = ½ + (x − ½)/4, where the softmax is nearly linear. A hidden level is predicted as
// ½ + τ²(z₁ − z₀)/4, clipped to [0, 1], and its loss is 20 times the squared error. That
// prediction is a mean, with no distribution over levels. Scale the data to fill the
// range. The energy and the Gibbs chains see only the two states.
//
// # Length and validation
//
// With neither Epochs nor Updates set, both trainers hold out a tenth of the rows, up
// to 1000, unless you give Validation rows. They then go through the learning-rate
// schedule in cycles, each twice as long as the last, and score the validation rows after
// each. A run lasts at least 10 epochs and about 1000 updates, and goes on while a cycle
// lowers the loss by 0.5%. No cycle starts after 20 epochs or 10,000 updates, whichever is
// more. The run ends with the model that scored best. Small data give up a fifth of their
// rows, up to 20. Of fewer than 20 rows none are held out,
// and the run makes 1000 updates in one cycle.
//
// With a length set, the run has exactly that length and uses every row. If you give
// Validation rows too, it scores them 20 times and ends with the best of those models.
//
// A monotone model is scored by its training loss, after its weights and τ are shrunk for as
// long as that helps. A layered model is scored by the log loss of mean field on the label
// and on a tenth of the values, which it hides.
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
