package ebm

import "gonum.org/v1/gonum/mat"

// Progress tells an observer how far long work has come.
type Progress struct {
	Done, Total int
}

// Report is what a trainer tells its observer about the latest update. Its
// Progress counts updates. A field that a method does not measure is 0.
type Report struct {
	Progress
	// Epoch counts the completed passes over the data.
	Epoch int
	// Rate and Temperature are those that the update used.
	Rate, Temperature float64
	// Flip and HiddenFlip are the fractions of the chains' visible and hidden
	// units that the update's sweeps changed.
	Flip, HiddenFlip float64
	// Gap is the mean dimensionless free energy of the batch minus that of the
	// chains, after the update.
	Gap float64
	// Loss is the batch's loss, for methods that minimise one.
	Loss float64
	// Unconverged counts the batch's rows on which an inner solver stopped
	// short of its tolerance.
	Unconverged int
	// WeightNorm is the Frobenius norm of the weights, not divided by the
	// temperature.
	WeightNorm float64
}

// Redrawer is training data that changes with every epoch, such as a
// stochastic binarisation. The trainers of this module look for it.
type Redrawer interface {
	mat.Matrix
	// Redraw returns the data of an epoch, counted from 0. The result has the
	// receiver's shape and depends on nothing but the receiver and epoch.
	Redraw(epoch int) mat.Matrix
}
