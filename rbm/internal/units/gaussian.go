package units

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/train"
)

// The rate is low because too large a step of an unbounded unit grows without limit.
var gaussianFamily = &Family{Name: "gaussian", RateDivisor: 5, Unbounded: true, Quadratic: true, HasScale: true, build: newGaussian}

// gaussian takes any real value x, with the potential x²/(2·scale²).
type gaussian struct{ scale []float64 }

func newGaussian(d *Description) (Kind, error) {
	scale, err := perUnit("scale", d.Scale, slices.Repeat([]float64{1}, len(d.Bias)), true)
	return &gaussian{scale}, err
}

func (*gaussian) Values() []float64 { return nil }

func (*gaussian) Refuse(value float64) string { return refuseReal(value) }

func (*gaussian) Coding() (gain, offset float64) { return 1, 0 }

func (*gaussian) Mode(mean []float64) float64 { return mean[0] }

func (u *gaussian) Potential(i int, value float64) float64 {
	z := value / u.scale[i]
	return z * z / 2
}

func (u *gaussian) LogNorm(i int, field []float64) float64 {
	z := u.scale[i] * field[0]
	return z*z/2 + math.Log(math.Sqrt(2*math.Pi)*u.scale[i])
}

func (u *gaussian) Mean(dst []float64, i int, field []float64) {
	dst[0] = u.scale[i] * u.scale[i] * field[0]
}

func (u *gaussian) Variance(i int, _ float64) float64 { return u.scale[i] * u.scale[i] }

func (u *gaussian) Energy(i int, field []float64) (mean, variance float64) {
	z := u.scale[i] * field[0]
	return (1 - z*z) / 2, 0.5
}

func (u *gaussian) Draw(i int, field []float64, rng *rand.Rand) float64 {
	return u.scale[i] * (u.scale[i]*field[0] + rng.NormFloat64())
}

func (u *gaussian) BaseRate(dst []float64, i int, mean []float64, _ float64) {
	dst[0] = mean[0] / (u.scale[i] * u.scale[i])
}

func (*gaussian) GuessBaseRates(bias []float64) [][]float64 { return [][]float64{bias} }

func (u *gaussian) Tempered(beta float64) Kind {
	return &gaussian{scaled(1/math.Sqrt(beta), u.scale)}
}

func (u *gaussian) Mapped(bias, origin, unit []float64) Kind {
	scale := floats.MulTo(make([]float64, len(unit)), u.scale, unit)
	for i, s := range scale {
		bias[i] = bias[i]/unit[i] + origin[i]/(s*s)
	}
	return &gaussian{scale}
}

// LogScaleGradient uses that a potential is proportional to 1/scale².
func (*gaussian) LogScaleGradient(excess []float64) []float64 {
	return scaled(2, excess)
}

func (u *gaussian) Describe(d *Description) { d.Scale = slices.Clone(u.scale) }

type gaussianRoutines struct {
	scale, variance, inverseVariance []float32
	// logScale is Σ log(√(2π)·scale).
	logScale float64
}

func (u *gaussian) Pack() (Routines, bool) {
	n := len(u.scale)
	r := &gaussianRoutines{scale: make([]float32, n), variance: make([]float32, n), inverseVariance: make([]float32, n)}
	variance, inverse := make([]float64, n), make([]float64, n)
	for i, s := range u.scale {
		variance[i], inverse[i] = s*s, 1/(s*s)
		r.logScale += math.Log(math.Sqrt(2*math.Pi) * s)
	}
	return r, Narrow(r.scale, u.scale, 1) && Narrow(r.variance, variance, 1) && Narrow(r.inverseVariance, inverse, 1)
}

func (r *gaussianRoutines) Draw(l Lanes, keys []uint64) {
	l.Machine.DrawNormal(l.State.(*kernel.Floats), l.Field, r.scale, l.Precision, keys)
}

func (r *gaussianRoutines) Mean(dst *kernel.Floats, l Lanes) {
	l.Machine.Linear(dst, l.Field, r.variance)
}

func (r *gaussianRoutines) LogNorm(dst []float64, l Lanes) {
	l.Machine.Square(l.Scratch, l.Field.X)
	l.Machine.Project(dst, l.Scratch, r.variance)
	for i, beta := range l.Field.Beta {
		dst[i] = float64(beta)*float64(beta)*dst[i]/2 + r.logScale
	}
}

func (r *gaussianRoutines) Potential(dst []float64, l Lanes) {
	l.Machine.Square(l.Scratch, l.State.(*kernel.Floats))
	l.Machine.Project(dst, l.Scratch, r.inverseVariance)
	floats.Scale(0.5, dst)
}

// scaleLearner learns the logarithms of the scales.
type scaleLearner struct {
	loop    *train.Loop
	current *gaussian
	// logScale is nil if the scales are fixed.
	logScale    *train.Param
	minLogScale []float64
	// meanSquare is the running mean of the units' squares over the data.
	meanSquare    []float64
	centered      bool
	squares, grad []float64
}

func (u *gaussian) NewLearner(loop *train.Loop, s LearnerSettings) Learner {
	l := &scaleLearner{loop: loop, current: &gaussian{slices.Clone(u.scale)}, centered: s.Centered}
	if s.Fixed {
		loop.Keep("fixed_scale."+s.Name, l.current.scale)
		return l
	}
	n := len(u.scale)
	l.logScale = loop.NewBuffered(s.Name+"logscale", make([]float64, n))
	l.minLogScale, l.meanSquare, l.squares, l.grad = make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
	for i, scale := range u.scale {
		l.logScale.Values[i], l.minLogScale[i], l.meanSquare[i] = math.Log(scale), math.Log(scale*minScaleRatio), scale*scale
		if s.Standardized {
			l.meanSquare[i] = 1
		}
	}
	loop.Keep("min_log_scale."+s.Name, l.minLogScale)
	loop.Keep("mean_square."+s.Name, l.meanSquare)
	return l
}

func (l *scaleLearner) Current() Kind {
	if l.logScale != nil {
		for i, logScale := range l.logScale.Values {
			l.current.scale[i] = math.Exp(logScale)
		}
	}
	return l.current
}

func (l *scaleLearner) Set(to Kind) {
	if l.logScale != nil {
		for i, scale := range to.(*gaussian).scale {
			l.logScale.Values[i] = math.Log(scale)
		}
	}
}

func (l *scaleLearner) Step(batch, chains Phase, size StepSize) error {
	scale := l.current.scale
	for i, mean := range chains.Mean {
		if !(math.Abs(mean) < maxScales*scale[i]) {
			return l.loop.Diverged("Gaussian units")
		}
	}
	if l.logScale == nil {
		return nil
	}
	meanSquares(l.squares, batch)
	meanSquares(l.grad, chains)
	for i, square := range l.squares {
		// The gradient has s² here. Its noise then grows as s shrinks, so centred
		// training divides by the unit's usual size instead. That must come from
		// earlier batches, or outliers would count for less than their due.
		divisor := scale[i] * scale[i]
		if l.centered {
			divisor = max(divisor, l.meanSquare[i])
			l.meanSquare[i] += size.Blend * (square - l.meanSquare[i])
		}
		l.grad[i] = size.Share * (l.grad[i] - square) / divisor
	}
	l.loop.Step(l.logScale.Next, l.logScale, 0, l.grad, size.Rate)
	for i, floor := range l.minLogScale {
		l.logScale.Next[i] = max(l.logScale.Next[i], floor)
	}
	return nil
}

// meanSquares stores each unit's mean square over a phase in dst.
func meanSquares(dst []float64, p Phase) {
	if p.Conditional == nil {
		p.Machine.Square(p.Scratch, p.State.(*kernel.Floats))
		p.Machine.Sum(dst, p.Scratch, p.Weights)
		return
	}
	p.Machine.Square(p.Scratch, p.Conditional)
	p.Machine.Sum(dst, p.Scratch, p.Weights)
	for i, variance := range p.Routines.(*gaussianRoutines).variance {
		dst[i] += float64(variance)
	}
}
