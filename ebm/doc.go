// Package ebm holds the contracts that every model and algorithm of Boltzmann
// shares, and exact enumeration to check them against.
//
// A model is an [Energy]. At inverse temperature β it stands for
//
//	p_β(x) = base(x) · exp(−β · Energy(x)) / Z(β)
//
// and β = 1 is always the model itself. The base measure is never tempered:
//
//	model          state x                      energy            base
//	RBM            visible, then hidden units   bilinear          flat
//	monotone DBM   a category a variable        pairwise          flat
//	tree           (t, φ) of each vertex        sum over edges    quadrature weights, field
//	posterior      parameters                   −log likelihood   prior
//
// Two methods make an Energy. Further abilities are optional interfaces, found
// by type assertion: [Based], [Discrete], [Differ], [Grader], [BaseDrawer] and
// [Kernel]. An algorithm that needs one that the model lacks returns an error
// that names it and wraps [errors.ErrUnsupported]. Package ebmtest checks that
// a model's methods agree with one another.
//
// A [Trainer] reports each update as a [Report], and [RunWithCheckpoints] saves it
// as it runs. [PrepareOutput] keeps a second run from replacing the results of the first.
//
// For the framework see LeCun, Chopra, Hadsell, Ranzato and Huang, "A Tutorial
// on Energy-Based Learning" (2006).
package ebm
