// Package thermo holds thermostats: rules that set a sampler's temperature
// from how much its chains move. A thermostat knows nothing of the model, so
// the same one serves a trainer or a plain sampling run.
//
// # The problem
//
// As training sharpens a model its fields grow, and at a fixed temperature the
// chains freeze. If every visible field of a binary RBM has size δ or more,
// the flip rate r, the fraction of units that a sweep changes, obeys
//
//	r ≤ 2·exp(−δ/T)
//
// and the spectral gap of the sweep closes with it. Frozen chains give a
// gradient that no longer describes the model.
//
// # The rules
//
//	rule       what it does                              what it does not do
//	Fixed      holds T                                   react
//	FlipRate   heats for a while when r drops            hold r up
//	Hybrid     the same, and cools by the data's gap     hold r up
//	SetPoint   thaws a frozen run, or holds r at a rate  find a better optimum
//
// Start with NewSetPoint(SetPointSettings{}). It can also be given to a trainer
// that restores the checkpoint of a frozen run.
//
// [FlipRate] and [Hybrid] are from G. C. Süleymanoğlu, "Thermodynamic
// Regulation of Finite-Time Gibbs Training in Energy-Based Models: A Restricted
// Boltzmann Machine Study", arXiv:2603.02525, with the constants of the
// author's code. With those constants they cool a little and do not prevent
// freezing. [SetPoint] is this library's own, and does keep chains moving.
//
// All constants are per call of Update. The published ones assume a call every
// epoch, and another cadence changes their meaning.
//
// Training at a constant T only rescales: it is training θ/T at temperature 1,
// with the learning rate divided by T.
package thermo
