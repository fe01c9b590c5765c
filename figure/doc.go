// Package figure draws the library's results with gonum/plot. Each picture is
// one call, whose zero settings work:
//
//	[Training]   a trainer's reports
//	[Images]     the rows of a matrix, as a grid of pictures
//	[Response]   a response curve of package tempering, with its error band
//	[Trace]      the chains of package sampler
//	[Cascade]    the phase transitions of an RBM's training
//	[Phases]     a phase diagram of package cayley
//	[Agreement]  a model's statistics against the data's
//	[Mutations]  the effects of a protein's single mutations, as a heat map
//	[Contacts]   a protein's contact map
//	[Logo]       a hidden unit's weights, as a sequence logo
//	[Lines]      any other series
//
// The result is a [plot.Plot]. Change it or add to it as you would any other,
// and save it with [plot.Plot.Save], or with others on a [Page]. Choose PNG or
// SVG, because gonum's PDF files cannot show Greek letters such as β.
//
// A value that has no place on its axis leaves a gap: NaN, anything beyond ±10¹⁰⁰
// and, on a logarithmic axis, anything below 10⁻¹⁰⁰. Bands reach two standard
// errors to each side. The legend stands beside the data and never covers them.
//
// [Progress] shows the work while it runs, on a terminal or in a log.
//
// No other package of the library imports this one, so only a program that
// draws links gonum/plot and its fonts.
package figure
