// Package posterior fits a Bayesian model that you write as you would in Stan: named
// parameters with their constraints and priors, and data with their likelihood. It
// supplies the gradients and the Jacobians, and reports on the constrained scale.
//
//	p, err := posterior.New(func(m *posterior.Model) {
//		beta := m.Real("beta", autodiff.Normal(0, 10), columns)
//		sigma := m.Positive("sigma", autodiff.Cauchy(0, 2.5))
//		m.Observe(y, autodiff.Normal(autodiff.Const(x).MatMul(beta), sigma))
//	})
//	fit, err := p.Sample(ctx, sampler.SampleSettings{})
//	fmt.Print(fit)
//
// Expressions and distributions are those of package autodiff. [Fit] has the draws
// by name, a summary, leave-one-out cross-validation, and files that ArviZ reads.
//
// # States
//
// A [Posterior] is an ebm.Energy whose state is the parameters, in the order of their
// declaration, mapped to the whole real line:
//
//	parameter    its value, from the coordinates u
//	Real         u
//	Positive     exp(u)
//	Interval     low + (high − low)/(1 + exp(−u)); low + exp(u) or high − exp(u) with one bound
//	Ordered      u₁, u₁ + exp(u₂), u₁ + exp(u₂) + exp(u₃), …
//	Simplex      the softmax of u₁ … uₙ₋₁ and −Σu/(1 + √n)
//
// A parameter is also confined to the support of its prior, so a Real with a gamma
// prior is positive. The energy is minus the log-likelihood, and the base measure is the
// prior times the Jacobian of the map. The same value therefore goes into
// tempering.Response, for the evidence, and into the estimators of package bayes.
// [Posterior.Value] turns a name into an observable for them.
//
// # Priors
//
// A constraint cuts its prior, and the prior is normalised over what remains: a
// Positive with a normal prior about 0 is half-normal. That is Stan's T[low, high], and
// it changes the posterior only if the prior's parameters are unknown too. A
// cut mixture or joint prior is not normalised. [Flat] is improper on an unbounded
// range, which can leave a proper posterior but never an evidence.
//
// Names of elements count from 1, as in Stan and R: beta[1] is beta.At(0).
package posterior
