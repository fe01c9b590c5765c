package rbm

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/train"
)

// parameters are the float64 values θ that training changes, with their float32
// image θ/T for the kernels.
type parameters struct {
	loop *train.Loop
	// shape gives the layers' kinds and the kernel level.
	shape           *Model
	weights         *array // hidden × visible, the order in which the kernel hands out gradients
	visible, hidden layerParameters
	packed          *packed
	temperature     float64

	stepper
}

// array is a parameter with room for its next values, so that a step that
// diverges loses nothing.
type array struct {
	*train.Param
	next, grad []float64
}

type layerParameters struct {
	bias *array
	// logScale is nil unless the layer is Gaussian and its scales are learned.
	logScale    *array
	minLogScale []float64
	// meanSquare is the running mean of the units' squares over the data.
	meanSquare []float64
	scale      []float64
	// center is the running mean of the units over the data; 0 if uncentred.
	center []float64
	// Scratch: the batch's means, and sums over the lanes of a phase.
	dataMean, sums []float64
	// runaway is set if the chains' Gaussian units have left the usable range.
	runaway bool
}

// minScaleRatio bounds how far a learned scale can shrink. That of a constant
// column would shrink for ever.
const minScaleRatio = 0.01

// newParameters starts at the given model, for data with the given means.
func newParameters(loop *train.Loop, start *Model, mean []float64, s TrainSettings, workers int) (*parameters, error) {
	newArray := func(name string, values []float64) *array {
		return &array{Param: loop.NewParam(name, values), next: make([]float64, len(values))}
	}
	newLayer := func(name string, l Layer) layerParameters {
		n := len(l.Bias)
		p := layerParameters{
			bias: newArray(name+"bias", l.Bias), scale: l.Scale,
			center: make([]float64, n), dataMean: make([]float64, n), sums: make([]float64, n),
		}
		p.bias.grad = make([]float64, n)
		if l.Scale != nil && !s.FixedScales {
			p.logScale = newArray(name+"logscale", make([]float64, n))
			p.logScale.grad, p.minLogScale = make([]float64, n), make([]float64, n)
			for i, scale := range l.Scale {
				p.logScale.Values[i], p.minLogScale[i] = math.Log(scale), math.Log(scale*minScaleRatio)
			}
			p.meanSquare = floats.MulTo(make([]float64, n), l.Scale, l.Scale)
		} else {
			loop.Keep("fixed_scale."+name, p.scale)
		}
		loop.Keep("center."+name, p.center)
		loop.Keep("min_log_scale."+name, p.minLogScale)
		loop.Keep("mean_square."+name, p.meanSquare)
		return p
	}
	temperature := loop.Temperature()
	w := mat.DenseCopyOf(start.weights.T())
	w.Scale(temperature, w)
	p := &parameters{
		loop: loop, shape: start, weights: newArray("weights", w.RawMatrix().Data),
		visible: newLayer("v", start.visible.tempered(temperature)), hidden: newLayer("h", start.hidden.tempered(temperature)),
		packed: newPacked(start.visible, start.hidden),
	}
	if !s.Uncentered {
		copy(p.visible.center, mean)
		for i := range p.visible.meanSquare {
			p.visible.meanSquare[i] = 1 // in the trainer's frame
		}
		start.hidden.means(p.hidden.center, p.hidden.center)
	}
	p.initStepper(s, workers)
	if !p.pack(temperature) {
		return nil, errTooLarge
	}
	return p, nil
}

// current returns the biases and scales, which stay the receiver's.
func (l *layerParameters) current() Layer {
	if l.logScale != nil {
		for i, logScale := range l.logScale.Values {
			l.scale[i] = math.Exp(logScale)
		}
	}
	return Layer{Bias: l.bias.Values, Scale: l.scale}
}

// pack brings the kernels' image up to date at a temperature, and reports
// whether the parameters fit. If not, the temperature stays.
func (p *parameters) pack(temperature float64) bool {
	if !p.packed.set(p.visible.current(), p.hidden.current(), p.weights.Values, 1/temperature) {
		return false
	}
	p.temperature = temperature
	return true
}

// set makes θ/T the given model, except for any fixed scales, and reports
// whether it fits.
func (p *parameters) set(m *Model) bool {
	w := mat.NewDense(m.hidden.units(), m.visible.units(), p.weights.Values)
	w.Scale(p.temperature, m.weights.T())
	p.visible.set(m.visible.tempered(p.temperature))
	p.hidden.set(m.hidden.tempered(p.temperature))
	return p.pack(p.temperature)
}

func (l *layerParameters) set(from Layer) {
	copy(l.bias.Values, from.Bias)
	if l.logScale != nil {
		for i, scale := range from.Scale {
			l.logScale.Values[i] = math.Log(scale)
		}
	}
}

// swap exchanges the present values with the next.
func (p *parameters) swap() {
	for _, a := range [...]*array{p.weights, p.visible.bias, p.hidden.bias, p.visible.logScale, p.hidden.logScale} {
		if a != nil {
			a.Values, a.next = a.next, a.Values
		}
	}
}

// model returns θ/T.
func (p *parameters) model() (*Model, error) {
	describe := func(shape *layer, l *layerParameters) Layer {
		described, current := shape.Layer, l.current()
		described.Bias, described.Scale = current.Bias, current.Scale
		return described.tempered(1 / p.temperature)
	}
	w := mat.DenseCopyOf(mat.NewDense(p.packed.hidden.units(), p.packed.visible.units(), p.weights.Values).T())
	floats.Scale(1/p.temperature, w.RawMatrix().Data)
	return p.shape.derive(describe(p.shape.visible, &p.visible), describe(p.shape.hidden, &p.hidden), w)
}

func (p *parameters) weightNorm() float64 {
	return math.Sqrt(floats.Dot(p.weights.Values, p.weights.Values))
}
