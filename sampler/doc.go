// Package sampler draws from any [ebm.Energy] by Markov chain Monte Carlo, and
// fits one to data.
//
// The target at inverse temperature β is
//
//	p_β(x) ∝ base(x) · exp(−β · Energy(x))
//
// [Sample] does the whole job in one call: it picks a kernel, warms up, draws,
// checks the draws and searches for modes that they missed. If it must, it runs for
// longer or tempers, and if that fails too it returns an error that says why. It can
// also run under a thermostat. [Train] fits a model's parameters by maximum
// likelihood. For curves in β, see package tempering.
//
// # Kernels
//
//	kernel       coordinates          the model needs            faster with
//	Gibbs        discrete             ebm.Discrete               ebm.Differ
//	Metropolis   any                  nothing                    ebm.Differ
//	HMC, NUTS    continuous or mixed  ebm.Grader
//	SGLD         continuous           ebm.Grader or BatchGrader
//
// A model that is itself an [ebm.Kernel], such as an RBM, has faster chains of
// its own, which are preferred. Every kernel but [SGLD] leaves p_β exactly
// invariant, by detailed balance. In its simplest form a state x′, proposed with
// the density q(x′ | x), is taken with the probability
//
//	min(1, p_β(x′) q(x | x′) / (p_β(x) q(x′ | x)))
//
// in which the normaliser cancels (Hastings, "Monte Carlo Sampling Methods Using
// Markov Chains and Their Applications", 1970).
//
// To drive the loop yourself, get a frozen kernel from [Tune] and call its
// NewChains. The chains take a β each, run on all cores, and keep their
// energies up to date. Their random numbers depend on the seed, the chain and
// the sweep alone, so the number of cores never changes a result.
//
// # Starting states
//
// Chains start from the base measure if the model is an [ebm.BaseDrawer], and
// otherwise uniformly, with continuous coordinates in (−2, 2). If those states
// are all impossible, constant ones are tried. A model with tighter constraints
// needs a Start in the settings, or a call of SetState.
//
// # Infinities and mistakes
//
// An energy of +Inf or a log base of −Inf marks an impossible state, and is
// legal. The energy is not evaluated where the base is 0, and at β = 0 it does
// not count, even if infinite. NaN stops the run with a [*NaNError], except
// where a Hamiltonian trajectory has already blown up, which is a divergence.
//
// Delta is compared with Energy when the chains are made, and the running sum
// of Deltas again every 64 sweeps, so a wrong or inherited one is an error.
package sampler
