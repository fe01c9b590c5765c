package units

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/boltzmann/boltzmann/internal/halfnormal"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
)

var doubleReLUFamily = &Family{
	Name: "drelu", RateDivisor: 5, Unbounded: true, HiddenOnly: true, HasScale: true, HasSides: true, build: newDoubleReLU,
}

// doubleReLU takes any real value x, with the potential threshold·|x| + x²/(2s²),
// where s is the scale of the side of 0 on which x lies (Tubiana, Cocco and Monasson,
// 2019). A side whose scale is 0 has no mass.
type doubleReLU struct{ positive, negative, threshold []float64 }

func newDoubleReLU(d *Description) (Kind, error) {
	n := len(d.Bias)
	positive, positiveErr := perUnit("scale", d.Scale, slices.Repeat([]float64{1}, n), true)
	if positiveErr != nil {
		return nil, positiveErr
	}
	negative, negativeErr := perUnit("negative scale", d.NegativeScale, positive, true)
	threshold, thresholdErr := perUnit("threshold", d.Threshold, make([]float64, n), false)
	return &doubleReLU{positive, negative, threshold}, cmp.Or(negativeErr, thresholdErr)
}

// side is a unit on one side of 0. There, the unit over the signed scale is
// half-normal about z, with the given mean and variance.
type side struct{ probability, scale, z, mean, variance float64 }

// sides returns the positive and the negative side of unit i, and its log normaliser.
func (u *doubleReLU) sides(i int, field float64) (sides [2]side, logNorm float64) {
	var logMass [2]float64
	for k, scale := range [2]float64{u.positive[i], -u.negative[i]} {
		s := &sides[k]
		if logMass[k] = math.Inf(-1); scale != 0 {
			s.scale, s.z = scale, scale*field-math.Abs(scale)*u.threshold[i]
			logMass[k], s.mean, s.variance = halfnormal.Moments(s.z)
			logMass[k] += math.Log(math.Abs(scale))
		}
	}
	odds := logMass[0] - logMass[1]
	sides[0].probability, sides[1].probability = logspace.Sigmoid(odds), logspace.Sigmoid(-odds)
	return sides, max(logMass[0], logMass[1]) + logspace.Softplus(-math.Abs(odds))
}

// mixture returns the mean and the variance of a quantity, given those on each side.
func (u *doubleReLU) mixture(i int, field float64, on func(side) (mean, variance float64)) (mean, variance float64) {
	sides, _ := u.sides(i, field)
	p, q := sides[0].probability, sides[1].probability
	above, aboveVariance := on(sides[0])
	below, belowVariance := on(sides[1])
	return p*above + q*below, p*aboveVariance + q*belowVariance + p*q*(above-below)*(above-below)
}

func (u *doubleReLU) moments(i int, field float64) (mean, variance float64) {
	return u.mixture(i, field, func(s side) (float64, float64) { return s.scale * s.mean, s.scale * s.scale * s.variance })
}

// fieldOf returns the field in which unit i has the given mean, by bisection on a
// scale that is logarithmic far from 0.
func (u *doubleReLU) fieldOf(i int, mean float64) float64 {
	low, high := -30.0, 30.0
	for range 60 {
		middle := (low + high) / 2
		if m, _ := u.moments(i, math.Sinh(middle)/u.positive[i]); m < mean {
			low = middle
		} else {
			high = middle
		}
	}
	return math.Sinh(low) / u.positive[i]
}

func (*doubleReLU) Values() []float64 { return nil }

func (*doubleReLU) Refuse(value float64) string { return refuseReal(value) }

func (*doubleReLU) Coding() (gain, offset float64) { return 1, 0 }

func (*doubleReLU) Mode(mean []float64) float64 { return mean[0] }

func (u *doubleReLU) Potential(i int, value float64) float64 {
	z := value / u.positive[i]
	if value < 0 {
		z = value / u.negative[i]
	}
	return u.threshold[i]*math.Abs(value) + z*z/2
}

func (u *doubleReLU) LogNorm(i int, field []float64) float64 {
	_, logNorm := u.sides(i, field[0])
	return logNorm
}

func (u *doubleReLU) Mean(dst []float64, i int, field []float64) { dst[0], _ = u.moments(i, field[0]) }

func (u *doubleReLU) Variance(i int, mean float64) float64 {
	_, variance := u.moments(i, u.fieldOf(i, mean))
	return variance
}

// Energy differentiates a side's log normaliser at β, which is that of z·√β less ½ log β.
func (u *doubleReLU) Energy(i int, field []float64) (mean, variance float64) {
	return u.mixture(i, field[0], func(s side) (float64, float64) {
		return (1 - s.z*s.mean) / 2, 0.5 + s.z*(s.z*s.variance-s.mean)/4
	})
}

func (u *doubleReLU) Draw(i int, field []float64, rng *rand.Rand) float64 {
	sides, _ := u.sides(i, field[0])
	s := sides[0]
	if rng.Float64() < sides[1].probability {
		s = sides[1]
	}
	return s.scale * halfnormal.Exceeded(s.z, 1-rng.Float64())
}

func (u *doubleReLU) BaseRate(dst []float64, i int, mean []float64, _ float64) {
	dst[0] = u.fieldOf(i, mean[0])
}

func (*doubleReLU) GuessBaseRates(bias []float64) [][]float64 { return [][]float64{bias} }

func (u *doubleReLU) tempered(beta float64) *doubleReLU {
	return &doubleReLU{scaled(1/math.Sqrt(beta), u.positive), scaled(1/math.Sqrt(beta), u.negative), scaled(beta, u.threshold)}
}

func (u *doubleReLU) Tempered(beta float64) Kind { return u.tempered(beta) }

func (u *doubleReLU) Describe(d *Description) {
	d.Scale, d.NegativeScale, d.Threshold = slices.Clone(u.positive), slices.Clone(u.negative), slices.Clone(u.threshold)
}

type rectifiedRoutines struct {
	kind   *doubleReLU
	shapes []kernel.Rectifier
}

func (u *doubleReLU) Pack() (Routines, bool) {
	r, ok := &rectifiedRoutines{u, make([]kernel.Rectifier, len(u.positive))}, true
	for i, positive := range u.positive {
		r.shapes[i] = kernel.Rectifier{Positive: float32(positive), Negative: float32(u.negative[i]), Threshold: float32(u.threshold[i])}
		const most = 1e12 // the kernels square products of these
		ok = ok && positive > 1/most && max(positive, u.negative[i])*max(math.Abs(u.threshold[i]), 1) < most
	}
	return r, ok
}

func (r *rectifiedRoutines) Draw(l Lanes, keys []uint64) {
	l.Machine.DrawRectified(l.State.(*kernel.Floats), l.Field, r.shapes, l.Precision, keys)
}

func (r *rectifiedRoutines) Mean(dst *kernel.Floats, l Lanes) {
	l.Machine.MeanRectified(dst, l.Field, r.shapes, kernel.Moments{1, 0, -1, 0})
}

func (r *rectifiedRoutines) LogNorm(dst []float64, l Lanes) {
	l.Machine.LogNormRectified(dst, l.Field, r.shapes)
}

func (r *rectifiedRoutines) Potential(dst []float64, l Lanes) {
	clear(dst)
	state := make([]float64, len(r.shapes))
	for lane := range dst {
		l.State.Lane(state, lane)
		for i, value := range state {
			dst[lane] += r.kind.Potential(i, value)
		}
	}
}

// maxSkew keeps either scale above a hundredth of the other.
var maxSkew = -2 * math.Log(minScaleRatio)

// sidesLearner learns each unit's threshold, and its skew: the logarithm of the ratio
// of its squared scales. Their sum stays. Changing it is the same as scaling the
// unit's weights, and would let the unit escape a penalty on them.
type sidesLearner struct {
	loop    *train.Loop
	current *doubleReLU
	// skew and threshold are nil if the potentials are fixed.
	skew, threshold *train.Param
	sumOfSquares    []float64
	// size is the running mean of (x/s)² over the data.
	size []float64
	// seen and sampled hold the means of x₊², x₋² and |x| in the batch and in the chains.
	seen, sampled [3][]float64
}

func (u *doubleReLU) NewLearner(loop *train.Loop, s LearnerSettings) Learner {
	l, n := &sidesLearner{loop: loop, current: u.tempered(1)}, len(u.positive)
	if s.Fixed {
		loop.Keep("fixed_scale."+s.Name, l.current.positive)
		loop.Keep("fixed_negative_scale."+s.Name, l.current.negative)
		loop.Keep("fixed_threshold."+s.Name, l.current.threshold)
		return l
	}
	l.skew, l.threshold = loop.NewBuffered(s.Name+"skew", make([]float64, n)), loop.NewBuffered(s.Name+"threshold", make([]float64, n))
	l.sumOfSquares, l.size = make([]float64, n), slices.Repeat([]float64{1}, n)
	for k := range l.seen {
		l.seen[k], l.sampled[k] = make([]float64, n), make([]float64, n)
	}
	loop.Keep("squared_scales."+s.Name, l.sumOfSquares)
	loop.Keep("mean_square."+s.Name, l.size)
	l.Set(u)
	return l
}

func (l *sidesLearner) Current() Kind {
	if l.skew != nil {
		for i, skew := range l.skew.Values {
			l.current.positive[i] = math.Sqrt(l.sumOfSquares[i] * logspace.Sigmoid(skew))
			l.current.negative[i] = math.Sqrt(l.sumOfSquares[i] * logspace.Sigmoid(-skew))
		}
		copy(l.current.threshold, l.threshold.Values)
	}
	return l.current
}

func (l *sidesLearner) Set(to Kind) {
	if l.skew != nil {
		u := to.(*doubleReLU)
		for i, positive := range u.positive {
			l.skew.Values[i], l.sumOfSquares[i] = 2*math.Log(positive/u.negative[i]), positive*positive+u.negative[i]*u.negative[i]
		}
		copy(l.threshold.Values, u.threshold)
	}
}

func (l *sidesLearner) Step(batch, chains Phase, size StepSize) error {
	u := l.current
	if err := u.checkRange(l.loop, chains); err != nil || l.skew == nil {
		return err
	}
	sideMoments(l.seen, batch)
	sideMoments(l.sampled, chains)
	skewGrad, thresholdGrad := l.sampled[0], l.sampled[2]
	for i, skew := range l.skew.Values {
		above, below := 1/(u.positive[i]*u.positive[i]), 1/(u.negative[i]*u.negative[i])
		grad := (l.sampled[0][i]-l.seen[0][i])*above*logspace.Sigmoid(-skew) - (l.sampled[1][i]-l.seen[1][i])*below*logspace.Sigmoid(skew)
		// The gradient's noise grows with the unit's size, as that of a Gaussian scale does.
		skewGrad[i] = size.Share * grad / (2 * max(l.size[i], 1))
		thresholdGrad[i] = size.Share * (l.seen[2][i] - l.sampled[2][i])
		l.size[i] += size.Blend * (l.seen[0][i]*above + l.seen[1][i]*below - l.size[i])
	}
	l.loop.Step(l.skew.Next, l.skew, 0, skewGrad, size.Rate)
	l.loop.Step(l.threshold.Next, l.threshold, 0, thresholdGrad, size.Rate)
	for i, skew := range l.skew.Next {
		limit := max(maxSkew, math.Abs(l.skew.Values[i]))
		l.skew.Next[i] = min(max(skew, -limit), limit)
	}
	return nil
}

// checkRange returns an error if the chains are too far out for a float32 to hold their noise.
func (u *doubleReLU) checkRange(loop *train.Loop, chains Phase) error {
	for i, mean := range chains.Mean {
		if !valid.Finite(mean) || math.Abs(mean) > maxScales*max(u.positive[i], u.negative[i]) {
			return loop.Diverged("rectified units")
		}
	}
	return nil
}

func sideMoments(dst [3][]float64, p Phase) {
	for k, moments := range [3]kernel.Moments{{0, 1, 0, 0}, {0, 0, 0, 1}, {1, 0, 1, 0}} {
		p.Machine.MeanRectified(p.Scratch, p.Field, p.Routines.(*rectifiedRoutines).shapes, moments)
		p.Machine.Sum(dst[k], p.Scratch, p.Weights)
	}
}
