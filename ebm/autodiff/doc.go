// Package autodiff differentiates an energy in reverse mode, so that a model needs
// no gradient written by hand.
//
// Write the energy once, as an expression in a state and parameters:
//
//	x := autodiff.Variable(2)
//	w, b := autodiff.Param(mat.NewDense(3, 2, weights)), autodiff.Param([]float64{0, 0, 0})
//	model, err := autodiff.NewEnergy(w.MatMul(x).Add(b).Softplus().Sum().Add(x.Dot(x)), x, w, b)
//
// The [Energy] has gradients in the state, for HMC and NUTS, and in the parameters,
// for sampler.Train. Package posterior builds Bayesian models from the same
// expressions, and [Compile] serves any other function.
//
// # Expressions
//
// An [Expr] is a scalar, a column vector or a matrix. Its methods compute nothing:
// they build a graph, with one node for an operation on a whole vector. A regression
// on 5,000 rows is therefore a few nodes. Whatever depends on constants alone is
// worked out as the graph is built. Loops and conditions in your code run once, so
// they cannot look at values; use [Expr.Max], [Expr.Min] and [Expr.Abs] for that.
//
// A mistake, such as shapes that do not fit, makes an Expr that holds an error.
// Every expression built from it holds that error too, and [NewEnergy] or [Compile]
// returns it, so you check once. A value outside a function's domain gives NaN, as in
// package math.
//
// # Distributions
//
// A [Distribution], such as [Normal], gives its log density with all constants, and
// its parameters may be expressions.
//
// # Speed
//
// A compiled graph is safe for concurrent use. An evaluation allocates nothing once
// each goroutine has made its first, and recomputes only the nodes whose inputs
// have changed, so a value followed by its gradient costs one forward pass.
package autodiff
