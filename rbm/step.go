package rbm

import (
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/simd"
)

// stepper holds the settings and the scratch space of a gradient step.
//
// With centres μ and ν the coupling is written (v−μ)ᵀW(h−ν), and the optimiser
// moves W and the biases of that form. The ordinary biases, which are the ones
// stored, then move by a further −ΔW·ν and −ΔWᵀ·μ. For plain SGD this is the
// centred gradient of Melchior, Fischer and Wiskott; applying it to the step
// taken, not to the gradient, keeps it right for momentum and Adam.
type stepper struct {
	l1, l2     float64
	centerRate float64 // 0 if uncentred

	// Of the step under way.
	rate, share float64
	terms       [2]kernel.Term
	// storedCenter is μ minus the offset of the visible coding.
	storedCenter []float64
	overflow     atomic.Bool
	// biasShifts holds ΔW·ν in parts that no worker shares; nil if uncentred.
	biasShifts [][]float64

	rows    [][]float64 // a row of gradient for each worker
	visitor func(worker, j int, product []float32)
}

func (p *parameters) initStepper(s TrainSettings, workers int) {
	p.l1, p.l2 = s.L1, s.L2
	n := p.packed.visible.units()
	if !s.Uncentered {
		p.centerRate = s.CenterRate
		for j := 0; j < p.packed.hidden.units(); j += kernel.OuterRun {
			p.biasShifts = append(p.biasShifts, make([]float64, n))
		}
	}
	p.storedCenter, p.rows = make([]float64, n), make([][]float64, workers)
	for i := range p.rows {
		p.rows[i] = make([]float64, n)
	}
	p.visitor = p.stepHiddenUnit
}

// step moves the parameters against share times the gradient of the loss, which
// is the chains' averages minus the batch's. After an error they are unchanged.
func (p *parameters) step(batch, chains phase, rate, share float64) error {
	p.rate, p.share = rate, share
	batchMeans, chainMeans := batch.means(&batch.hidden), chains.means(&chains.hidden)
	p.stepLayer(&p.visible, operand{batch, &batch.visible, batch.visible.state}, operand{chains, &chains.visible, chains.visible.state})
	p.stepLayer(&p.hidden, operand{batch, &batch.hidden, batchMeans}, operand{chains, &chains.hidden, chainMeans})

	if p.visible.runaway || p.hidden.runaway {
		return &ebm.DivergenceError{Update: p.loop.Progress().Done + 1, Quantity: "Gaussian units"}
	}

	_, offset := p.packed.visible.coding()
	for i, center := range p.visible.center {
		p.storedCenter[i] = center - offset
	}
	negated := p.terms[0].Weight[:0]
	for _, weight := range batch.weights {
		negated = append(negated, -weight)
	}
	p.terms[0] = kernel.Term{In: batch.visible.state, Coef: batchMeans, Weight: negated}
	p.terms[1] = kernel.Term{In: chains.visible.state, Coef: chainMeans, Weight: chains.weights}
	p.overflow.Store(false)
	batch.machine.Outer(p.terms[:], p.visitor, p.weights.Values, p.weights.next)
	for _, shift := range p.biasShifts {
		simd.AddScaled(p.visible.bias.next, p.visible.bias.next, -1, shift)
		clear(shift)
	}

	p.swap()
	quantity := "weights"
	if !p.overflow.Load() {
		if p.packed.setLayers(p.visible.current(), p.hidden.current(), p.weights.Values, 1/p.temperature) {
			return nil
		}
		quantity = "biases or scales"
	}
	p.swap()
	return &ebm.DivergenceError{Update: p.loop.Progress().Done + 1, Quantity: quantity}
}

// maxGaussian is the distance from 0, in scales, at which a float32 can no longer
// hold a Gaussian unit's noise.
const maxGaussian = 1e6

// operand is one layer's states, or their conditional means, in a phase.
type operand struct {
	phase  phase
	block  *block
	values kernel.Operand
}

// means stores the units' mean activities in dst.
func (o operand) means(dst []float64) {
	o.phase.machine.Sum(dst, o.values, o.phase.weights)
	o.block.decode(dst)
}

// meanSquares stores the Gaussian units' mean squares in dst.
func (o operand) meanSquares(dst []float64) {
	o.phase.machine.Sum(dst, o.phase.square(o.block, o.values.(*kernel.Floats)), o.phase.weights)
	if o.values != o.block.state {
		for i, variance := range o.block.variance {
			dst[i] += float64(variance)
		}
	}
}

// stepLayer finds the next biases and scales, and moves the centre.
func (p *parameters) stepLayer(l *layerParameters, data, model operand) {
	data.means(l.dataMean)
	model.means(l.sums)
	l.runaway = false
	for i, scale := range l.scale {
		l.runaway = l.runaway || !(math.Abs(l.sums[i]) < maxGaussian*scale)
	}
	for i, mean := range l.dataMean {
		l.bias.grad[i] = p.share * (l.sums[i] - mean)
		l.center[i] += min(p.centerRate*p.share, 1) * (mean - l.center[i])
	}
	p.loop.Step(l.bias.next, l.bias.Param, 0, l.bias.grad, p.rate)
	if l.logScale == nil {
		return
	}

	grad := l.logScale.grad
	data.meanSquares(l.sums)
	model.meanSquares(grad)
	for i, square := range l.sums {
		// The gradient has s² here. Its noise then grows as s shrinks, so centred
		// training divides by the unit's usual size instead. That must come from
		// earlier batches, or outliers would count for less than their due.
		size := l.scale[i] * l.scale[i]
		if p.centerRate != 0 {
			size = max(size, l.meanSquare[i])
			l.meanSquare[i] += min(p.centerRate*p.share, 1) * (square - l.meanSquare[i])
		}
		grad[i] = p.share * (grad[i] - square) / size
	}
	p.loop.Step(l.logScale.next, l.logScale.Param, 0, grad, p.rate)
	for i, floor := range l.minLogScale {
		l.logScale.next[i] = max(l.logScale.next[i], floor)
	}
}

// stepHiddenUnit steps the weights of hidden unit j, given the chains' mean
// product of stored values minus the batch's. It runs on any worker.
func (p *parameters) stepHiddenUnit(worker, j int, product []float32) {
	visibleGain, _ := p.packed.visible.coding()
	hiddenGain, hiddenOffset := p.packed.hidden.coding()
	grad := p.rows[worker]
	first := j * len(grad)
	present, next := p.weights.Values[first:first+len(grad)], p.weights.next[first:first+len(grad)]

	simd.WeightedSum(grad, p.share*visibleGain*hiddenGain, product,
		hiddenOffset-p.hidden.center[j], p.visible.bias.grad, -p.hidden.bias.grad[j], p.storedCenter)
	if p.l1 != 0 || p.l2 != 0 {
		simd.Penalize(grad, present, p.share*p.l1, p.share*p.l2)
	}
	p.loop.Step(next, p.weights.Param, first, grad, p.rate)
	if !p.packed.setWeights(j, next, 1/p.temperature) {
		p.overflow.Store(true)
	}
	if p.centerRate != 0 {
		simd.AddScaled(grad, next, -1, present)
		p.hidden.bias.next[j] -= floats.Dot(grad, p.visible.center)
		shift := p.biasShifts[j/kernel.OuterRun]
		simd.AddScaled(shift, shift, p.hidden.center[j], grad)
	}
}
