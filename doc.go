// Package boltzmann is the entrance to a library of energy-based models. It
// exports nothing: import the package for the job.
//
// # Models
//
//   - [github.com/boltzmann/boltzmann/rbm]: restricted Boltzmann machines, their
//     training and their likelihood. Its subpackage cascade watches the phase
//     transitions of training.
//   - [github.com/boltzmann/boltzmann/dbm]: monotone and layered deep Boltzmann
//     machines, which complete and classify.
//   - [github.com/boltzmann/boltzmann/cayley]: Gibbs measures on trees and their phases.
//   - [github.com/boltzmann/boltzmann/posterior]: a Bayesian model with named,
//     constrained parameters, written much as in Stan.
//   - [github.com/boltzmann/boltzmann/tempering/bayes]: a posterior as a model, with
//     WAIC, LOO and learning coefficients. Package singular, beside it, has four
//     singular examples.
//   - [github.com/boltzmann/boltzmann/ebm]: what a model is, for writing your own.
//     Its subpackage autodiff supplies the gradients.
//
// # Algorithms for any model
//
//   - [github.com/boltzmann/boltzmann/sampler]: Gibbs, Metropolis, HMC, NUTS and SGLD,
//     and maximum-likelihood training. Its subpackage diagnose has R-hat and ESS.
//   - [github.com/boltzmann/boltzmann/tempering]: annealing, replica exchange, free
//     energies and response functions.
//   - [github.com/boltzmann/boltzmann/thermo]: thermostats.
//
// # Data
//
//   - [github.com/boltzmann/boltzmann/dataset]: text tables, NumPy, IDX and FASTA files.
//   - [github.com/boltzmann/boltzmann/mnist]: the digits, with a sample built in.
//
// # Pictures
//
//   - [github.com/boltzmann/boltzmann/figure]: training curves, image grids, response
//     curves, traces and phase diagrams, as gonum plots, and progress bars.
//
// # Conventions
//
// A model stands for p_β(x) ∝ base(x)·exp(−β·Energy(x)), so low energy is likely,
// and β = 1 is the model itself. Everything takes β; only thermostats speak of
// T = 1/β. A model has no temperature of its own, and a trainer that ends at T
// hands out its parameters divided by T. Logarithms are natural.
//
// Data are a gonum mat.Matrix with one sample a row. A categorical value is its
// index, from 0. A mask is a matrix with 1 where a value is missing.
//
// Long work takes a context and a settings struct whose zero value works. The
// same names mean the same everywhere:
//
//	Seed       fixes every random number of the run
//	Workers    bounds the goroutines, and never changes a result; 0 means GOMAXPROCS
//	Chains     counts independent Markov chains
//	Sweeps     counts passes over all coordinates
//	Warmup     is thrown away
//	Start      is where the work begins
//	Observer   is told of progress; the library never prints by itself
//
// A Monte Carlo result is an ebm.Estimate, with its standard error and effective
// sample size. A solver's result has a Residual and says whether it Converged.
// ebm.WriteJSON saves results even if some of their numbers are NaN.
//
// Every trainer has Step, Run, Model, Save and Restore, and a restored run equals
// the unbroken one bit for bit. ebm.RunWithCheckpoints saves one as it runs. The
// models of rbm and dbm have Save, and their package has Load. The files are
// safetensors, and every later release opens them.
//
// Bad data, files and settings give errors that name the place, the value and
// the remedy. An algorithm that needs an ability that a model lacks returns an
// error that wraps errors.ErrUnsupported. As in gonum, a slice of the wrong
// length in an inner method, such as Energy, is a panic.
//
// Vector instructions are chosen when the program starts. The build tag purego
// leaves out all assembly, and GODEBUG=cpu.avx512f=off falls back to AVX2. Results
// can differ in rounding between these kernels, and so in their random draws.
package boltzmann
