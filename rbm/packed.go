package rbm

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/simd"
)

// packed is a family of models, indexed by β, in the kernels' terms: float32
// parameters, with spins stored as bits. Its log density is
//
//	base·v + β·(constant + bias·v + bias·h + hᵀ·weights·v) − precision·Q
//
// plus a constant. Tempering has no base and the precision β; the path from a
// base rate has the precision 1.
type packed struct {
	visible, hidden packedLayer
	weights         *kernel.Matrix // hidden × visible
	constant        float64
}

type packedLayer struct {
	// layer gives the kind and the size; its parameters may be out of date.
	*layer
	bias, base []float32
	// origin, unless nil, is subtracted from Gaussian units before they are stored.
	origin []float64
	// For a Gaussian layer: s, s², 1/s², and Σ log(√(2π)·s).
	scale, variance, inverseVariance []float32
	logScale                         float64
}

var errTooLarge = errors.New("the parameters are too large for the float32 kernels")

// maxPacked leaves room for sums of parameters in a float32.
const maxPacked = 1e30

func newPacked(visible, hidden *layer) *packed {
	empty := func(l *layer) packedLayer {
		n := len(l.Scale)
		return packedLayer{
			layer: l, bias: make([]float32, l.units()),
			scale: make([]float32, n), variance: make([]float32, n), inverseVariance: make([]float32, n),
		}
	}
	return &packed{visible: empty(visible), hidden: empty(hidden), weights: kernel.NewMatrix(hidden.units(), visible.units())}
}

func (m *Model) pack() (*packed, error) {
	return m.packAbout(m.origin())
}

// origin returns the means of Gaussian visible units without input, or nil. Data
// may lie far from 0, and a float32 cannot hold both that distance and the noise.
func (m *Model) origin() []float64 {
	if m.visible.discrete() {
		return nil
	}
	origin := make([]float64, m.visible.units())
	m.visible.means(origin, m.visible.Bias)
	return origin
}

// packAbout packs the model with its visible units measured from origin. It
// fills none of m's caches, which would double the memory of a long ladder.
func (m *Model) packAbout(origin []float64) (*packed, error) {
	p, hidden := newPacked(m.visible, m.hidden), m.Hidden()
	visible := m.visible.Layer
	p.visible.origin = origin
	var constant float64
	visible.Bias, constant = p.visible.aboutOrigin(visible.Bias)
	for i, o := range origin {
		simd.AddScaled(hidden.Bias, hidden.Bias, o, m.weights.RawRowView(i))
	}
	if !p.set(visible, hidden, mat.DenseCopyOf(m.weights.T()).RawMatrix().Data, 1) {
		return nil, errTooLarge
	}
	p.constant += constant
	return p, nil
}

// aboutOrigin rewrites bias·v − Q(v) as shifted·z − Q(z) + constant, where z is
// v − origin.
func (l *packedLayer) aboutOrigin(bias []float64) (shifted []float64, constant float64) {
	if l.origin == nil {
		return bias, 0
	}
	shifted = make([]float64, len(bias))
	for i, o := range l.origin {
		shifted[i] = bias[i] - o/(l.Scale[i]*l.Scale[i])
		constant += bias[i]*o - l.quadratic(i, o)
	}
	return shifted, constant
}

// set makes p the model with the given parameters times beta, and reports
// whether they fit. The weights are hidden × visible.
func (p *packed) set(visible, hidden Layer, weights []float64, beta float64) bool {
	ok := true
	for j := range p.hidden.units() {
		ok = p.setWeights(j, p.row(weights, j), beta) && ok
	}
	return p.setLayers(visible, hidden, weights, beta) && ok
}

func (p *packed) row(weights []float64, j int) []float64 {
	return weights[j*p.visible.units() : (j+1)*p.visible.units()]
}

// setWeights is the part of set that concerns hidden unit j.
func (p *packed) setWeights(j int, row []float64, beta float64) bool {
	visibleGain, _ := p.visible.coding()
	hiddenGain, _ := p.hidden.coding()
	return p.weights.SetRow(j, row, beta*visibleGain*hiddenGain)
}

// setLayers is the rest of set. Writing a spin as 2·bit − 1 moves sums of
// weights into the other layer's biases.
func (p *packed) setLayers(visible, hidden Layer, weights []float64, beta float64) bool {
	_, visibleOffset := p.visible.coding()
	_, hiddenOffset := p.hidden.coding()
	if hiddenOffset != 0 {
		visible.Bias = slices.Clone(visible.Bias)
		for j := range hidden.Bias {
			simd.AddScaled(visible.Bias, visible.Bias, hiddenOffset, p.row(weights, j))
		}
	}
	p.constant = beta * (visibleOffset*floats.Sum(visible.Bias) + hiddenOffset*floats.Sum(hidden.Bias))
	if visibleOffset != 0 {
		hidden.Bias = slices.Clone(hidden.Bias)
		for j := range hidden.Bias {
			hidden.Bias[j] += visibleOffset * floats.Sum(p.row(weights, j))
		}
	}
	return p.visible.set(visible, beta) && p.hidden.set(hidden, beta)
}

func (l *packedLayer) set(from Layer, beta float64) bool {
	ok := true
	narrow := func(x float64) float32 {
		ok = ok && math.Abs(x) <= maxPacked
		return float32(x)
	}
	gain, _ := l.coding()
	for i, b := range from.Bias {
		l.bias[i] = narrow(beta * gain * b)
	}
	l.logScale = 0
	for i, s := range from.Scale {
		s /= math.Sqrt(beta)
		l.scale[i], l.variance[i], l.inverseVariance[i] = narrow(s), narrow(s*s), narrow(1/(s*s))
		l.logScale += math.Log(math.Sqrt(2*math.Pi) * s)
	}
	return ok
}

// setPath makes p the path that leads from independent visible units with the
// given biases, at β = 0, to the model at β = 1. It shares the model's weights.
func (p *packed) setPath(model *packed, baseRate []float64) {
	bias, base := p.visible.bias, p.visible.base
	if base == nil {
		bias, base = make([]float32, len(baseRate)), make([]float32, len(baseRate))
	}
	gain, offset := model.visible.coding()
	baseRate, constant := model.visible.aboutOrigin(baseRate)
	for i, a := range baseRate {
		base[i] = float32(gain * a)
		bias[i] = model.visible.bias[i] - base[i]
	}
	*p = *model
	p.visible.bias, p.visible.base = bias, base
	p.constant -= constant + offset*floats.Sum(baseRate)
}

func (p *packed) isPath() bool { return p.visible.base != nil }

func (l *packedLayer) newOperand(lanes int) kernel.Operand {
	if l.discrete() {
		return kernel.NewBits(l.units(), lanes)
	}
	return kernel.NewFloats(l.units(), lanes)
}

// store writes state x into a lane, by way of scratch with an element a unit.
func (l *packedLayer) store(dst kernel.Operand, lane int, x, scratch []float64) {
	l.activities(scratch, x)
	if gain, offset := l.coding(); offset != 0 {
		for i, activity := range scratch {
			scratch[i] = (activity - offset) / gain
		}
	}
	if l.origin != nil {
		floats.Sub(scratch, l.origin)
	}
	dst.SetLane(lane, scratch)
}

// fetch reverses store.
func (l *packedLayer) fetch(x []float64, src kernel.Operand, lane int, scratch []float64) {
	if l.width == 1 {
		l.fetchActivities(x, src, lane)
		return
	}
	l.fetchActivities(scratch, src, lane)
	for i := range x {
		x[i] = l.mode(l.of(scratch, i))
	}
}

// fetchActivities reads the units' activities, or their means, from a lane.
func (l *packedLayer) fetchActivities(dst []float64, src kernel.Operand, lane int) {
	src.Lane(dst, lane)
	l.decode(dst)
}

// decode turns what the kernels store, or means of it, into activities.
func (l *packedLayer) decode(x []float64) {
	if gain, offset := l.coding(); offset != 0 {
		for i, stored := range x {
			x[i] = gain*stored + offset
		}
	}
	if l.origin != nil {
		floats.Add(x, l.origin)
	}
}
