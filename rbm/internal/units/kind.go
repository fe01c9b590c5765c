// Package units defines the kinds of unit of a restricted Boltzmann machine, and
// layers made of them.
//
// A kind is one file: its formulas, its routines on the vector kernels, its
// traits, and how its own parameters are learned. No other code asks which kind it
// has. A [Layer] is a list of segments, each of one kind.
package units

import (
	"math/rand/v2"

	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/train"
)

// Families lists the kinds, in the order of the constants of package rbm.
var Families = []*Family{binaryFamily, spinFamily, gaussianFamily, categoricalFamily, reluFamily, doubleReLUFamily}

// Family is what is known of a kind before it has a size and parameters.
type Family struct {
	// Name stands in files and messages.
	Name string
	// RateDivisor divides the default learning rate of Adam, and its square
	// divides that of SGD.
	RateDivisor float64
	// Unbounded values have no normaliser at β = 0, and may have none if the other
	// layer is unbounded too.
	Unbounded bool
	// Quadratic is set if the log normaliser is quadratic in the field. A unit's
	// variance is then the same at every mean, and it never saturates.
	Quadratic bool
	// Symmetric is set if a variable has two values that differ only in sign.
	Symmetric bool
	// VisibleOnly and HiddenOnly keep the kind out of the other layer.
	VisibleOnly, HiddenOnly bool
	// HasScale, HasStates and HasSides say which fields of a [Description] the kind
	// uses. The last stands for NegativeScale and Threshold.
	HasScale, HasStates, HasSides bool

	// build checks a description, and fills in its defaults. The message of its
	// error continues "the visible layer …".
	build func(d *Description) (Kind, error)
}

// Kind is the variables of one segment, which it numbers from 0. Given the other
// layer, variable i has the density exp(field·activity − potential), with one
// element of field for each of its units. A Kind never changes.
type Kind interface {
	// Values lists a variable's values, or is nil if it is continuous.
	Values() []float64
	// Refuse says why a variable cannot take value and what to do, or returns "".
	Refuse(value float64) string
	// Coding relates an activity to what the kernels store: gain·stored + offset.
	Coding() (gain, offset float64)
	// Mode returns the value that best stands for the units' means.
	Mode(mean []float64) float64

	// Potential is the energy of a value in no field.
	Potential(i int, value float64) float64
	// LogNorm is the logarithm of the density's normaliser.
	LogNorm(i int, field []float64) float64
	// Mean stores the units' means in dst, which may be field.
	Mean(dst []float64, i int, field []float64)
	// Variance returns the variance of an independent unit of variable i that has
	// the given mean.
	Variance(i int, mean float64) float64
	// Energy returns the mean and the variance of potential − field·activity.
	Energy(i int, field []float64) (mean, variance float64)
	// Draw returns a random value. It may overwrite field.
	Draw(i int, field []float64, rng *rand.Rand) float64

	// BaseRate stores in dst the field that gives the means seen in n rows, with
	// add-one smoothing.
	BaseRate(dst []float64, i int, mean []float64, n float64)
	// GuessBaseRates returns fields from which annealing may start if there are
	// no data, given the segment's biases.
	GuessBaseRates(bias []float64) [][]float64

	// Tempered returns the kind whose potential is beta times this one's.
	Tempered(beta float64) Kind
	// Describe fills in the fields of d that belong to the kind, with copies.
	Describe(d *Description)
	// Pack returns the kind on the kernels, and whether its parameters fit them.
	Pack() (r Routines, ok bool)
}

// Discrete is a [Kind] whose units the kernels store as bits; those of any other
// kind are stored as floats. Every kind with a list of values implements it, and has
// the potential 0, since its biases can already express any function of a variable.
type Discrete interface {
	// SetBits sets the bit of each unit that is on in the segment's state x. The
	// segment's first unit is bit number first of words.
	SetBits(words []uint64, first int, x []float64)
}

// Affine is a [Kind] that stays in its family when its values are shifted and
// scaled. Training standardises the data of such a kind, and the kernels measure
// it from its mean.
type Affine interface {
	// Mapped returns the kind of origin + unit·z, where z is of this kind. It
	// rewrites the biases of z to match.
	Mapped(bias, origin, unit []float64) Kind
}

// Scaled is a [Kind] whose potential has a scale for each variable.
type Scaled interface {
	// LogScaleGradient returns the derivative of the log-likelihood by the logarithms
	// of the scales, given each mean potential over the data minus that over the model.
	LogScaleGradient(excess []float64) []float64
}

// Shaped is a [Kind] whose potential has parameters.
type Shaped interface {
	// NewLearner adds those parameters to a training run.
	NewLearner(loop *train.Loop, s LearnerSettings) Learner
}

// LearnerSettings configures a [Learner].
type LearnerSettings struct {
	// Name is a part of the name of each of its tensors in a checkpoint.
	Name string
	// Fixed keeps the parameters at their first values.
	Fixed bool
	// Centered is set in centred training, and Standardized if the segment's data
	// have mean 0 and deviation 1.
	Centered, Standardized bool
}

// Learner trains the parameters of a potential.
type Learner interface {
	// Step finds the parameters' next values, which [train.Loop.Swap] makes the
	// present ones. It returns an error if the chains have left the usable range.
	Step(batch, chains Phase, size StepSize) error
	// Current returns the kind at the present values, valid until they change.
	Current() Kind
	// Set gives the learned parameters the values that they have in a kind.
	Set(Kind)
}

// StepSize describes the update under way.
type StepSize struct {
	Rate float64
	// Share is the batch's weight as a share of a full one, and scales the gradient.
	Share float64
	// Blend is the batch's share in running means over the data.
	Blend float64
}

// Phase is a segment in the batch or the chains of an update.
type Phase struct {
	Lanes
	// Conditional holds the units' conditional means in a layer that is summed out,
	// and is nil in one whose states count.
	Conditional *kernel.Floats
	// Weights has the weight of each lane, and Mean each unit's weighted mean.
	Weights []float32
	Mean    []float64
}

// missingRemedy is what every kind says of NaN and infinity.
const missingRemedy = "a value must be finite; drop the row, train with AllowMissing, or mark the value as missing and fill it in with Complete"
