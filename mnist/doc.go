// Package mnist provides the MNIST handwritten digits, and reads the data sets
// that share their format, such as Fashion-MNIST and EMNIST.
//
// There are three ways to the images. [Sample] returns the first 10,000 training
// and 2,000 test images, which are built in. [Load] reads a folder of IDX files,
// and [Download] fetches such a folder. Images stay as bytes: all 70,000 take
// 57 MB, and 9 MB once binarised.
//
// # Binarisation
//
// A binary model needs pixels of 0 or 1, and the literature makes them from the
// grey level g in three ways:
//
//	Threshold   1 if g/255 > 1/2
//	Stochastic  1 with probability g/255, drawn once
//	Redrawn     the same, drawn afresh for every epoch
//
// Log-likelihoods under different binarisations are not comparable: one model
// can score 16 nats higher on thresholded images than on stochastic ones. The
// stochastic form is that of Salakhutdinov and Murray, "On the quantitative
// analysis of deep belief networks" (ICML 2008), though not their very draw.
//
// # Credit
//
// MNIST is the work of Yann LeCun, Corinna Cortes and Christopher J. C. Burges,
// derived from data of NIST. The built-in sample is under the Creative Commons
// Attribution-ShareAlike 3.0 licence, not this module's; see sample/README.md.
// Only a program that calls [Sample] contains it.
package mnist
