package learn

import (
	"cmp"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/simd"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// Phase is the batch or the chains of an update: a population whose lanes are
// averaged with weights that sum to 1.
type Phase struct {
	*gibbs.Population
	Weights []float32
}

// NewPhase returns a phase of the present model, with equal weights.
func (p *Parameters) NewPhase(machine *kernel.Machine, lanes int) Phase {
	return Phase{gibbs.NewPopulation(machine, p.Packed, lanes), slices.Repeat([]float32{1 / float32(lanes)}, lanes)}
}

// Mean averages one value a lane.
func (p Phase) Mean(values []float64) float64 {
	var sum, total float64
	for lane, weight := range p.Weights {
		sum += float64(weight) * values[lane]
		total += float64(weight)
	}
	return sum / total
}

// stepper holds the settings and the scratch space of a gradient step.
//
// With centres μ and ν the coupling is written (v−μ)ᵀW(h−ν), and the optimiser
// moves W and the biases of that form. The ordinary biases, which are the ones
// stored, then move by a further −ΔW·ν and −ΔWᵀ·μ. For plain SGD this is the
// centred gradient of Melchior, Fischer and Wiskott; applying it to the step
// taken, not to the gradient, keeps it right for momentum and Adam. A held bias
// cannot move, so its unit's weights see the centre 0 on the other layer.
type stepper struct {
	settings Settings

	// Of the step under way.
	size  units.StepSize
	terms [2]kernel.Term
	// storedCenter is μ minus the offset of the visible coding.
	storedCenter []float64
	overflow     atomic.Bool
	// biasShifts holds ΔW·ν in parts that no worker shares; nil if uncentred.
	biasShifts [][]float64

	rows    [][]float64 // a row of gradient for each worker
	visitor func(worker, j int, product []float32)
}

func (p *Parameters) initStepper(s Settings) {
	n := p.Shape.Visible.Units()
	for j := 0; s.CenterRate != 0 && j < p.Shape.Hidden.Units(); j += kernel.OuterRun {
		p.biasShifts = append(p.biasShifts, make([]float64, n))
	}
	for range s.Workers {
		p.rows = append(p.rows, make([]float64, n))
	}
	p.settings, p.storedCenter, p.visitor = s, make([]float64, n), p.stepWeightRow
}

// Step moves the parameters against share times the gradient of the loss, which
// is the chains' averages minus the batch's. After an error they are unchanged.
func (p *Parameters) Step(batch, chains Phase, rate, share float64) error {
	p.size = units.StepSize{Rate: rate, Share: share, Blend: min(p.settings.CenterRate*share, 1)}
	batchMeans, chainMeans := batch.Hidden.Means(), chains.Hidden.Means()
	if err := cmp.Or(
		p.stepLayer(&p.Visible, sample{batch.Visible, batch.Visible.State, batch.Weights}, sample{chains.Visible, chains.Visible.State, chains.Weights}),
		p.stepLayer(&p.Hidden, sample{batch.Hidden, batchMeans, batch.Weights}, sample{chains.Hidden, chainMeans, chains.Weights}),
	); err != nil {
		return err
	}
	p.stepWeights(batch, chains, batchMeans, chainMeans)
	if p.overflow.Load() {
		return p.loop.Diverged("weights")
	}
	hold(p.Visible.bias.Next, p.Visible.bias.Values, p.Visible.held)
	hold(p.Hidden.bias.Next, p.Hidden.bias.Values, p.Hidden.held)
	p.loop.Swap()
	if !p.Packed.SetLayers(p.Visible.current(), p.Hidden.current(), p.weights.Values, 1/p.Temperature) {
		p.loop.Swap()
		return p.loop.Diverged("biases or scales")
	}
	return nil
}

// sample is one layer's states, or their conditional means, in a phase.
type sample struct {
	block   *gibbs.Block
	values  kernel.Operand
	weights []float32
}

// segment describes segment k to its learner, given the means of all units.
func (s sample) segment(k int, mean []float64) units.Phase {
	phase := units.Phase{Lanes: s.block.Segment(k), Weights: s.weights, Mean: s.block.Segments[k].Units(mean)}
	if s.values != s.block.State {
		phase.Conditional = s.block.SegmentMeans(k)
	}
	return phase
}

// stepLayer finds the next biases and potentials, and moves the centre.
func (p *Parameters) stepLayer(l *Layer, batch, chains sample) (err error) {
	batch.block.Average(l.batchMean, batch.values, batch.weights)
	chains.block.Average(l.chainMean, chains.values, chains.weights)
	for i, mean := range l.batchMean {
		l.grad[i] = p.size.Share * (l.chainMean[i] - mean)
		l.Center[i] += p.size.Blend * (mean - l.Center[i])
	}
	p.loop.Step(l.bias.Next, l.bias, 0, l.grad, p.size.Rate)
	size := p.size
	if l == &p.Visible && p.Damping != nil {
		p.Damping.apply(l.bias.Next, l.bias.Values)
		size.Rate *= p.Damping.Scales
	}
	for k, learner := range l.learners {
		if learner != nil {
			err = cmp.Or(err, learner.Step(batch.segment(k, l.batchMean), chains.segment(k, l.chainMean), size))
		}
	}
	return err
}

// stepWeights finds the next weights, packs them, and shifts the next biases.
func (p *Parameters) stepWeights(batch, chains Phase, batchMeans, chainMeans *kernel.Floats) {
	_, offset := p.Shape.Visible.Coding()
	for i, center := range p.Visible.Center {
		p.storedCenter[i] = center - offset
	}
	negated := p.terms[0].Weight[:0]
	for _, weight := range batch.Weights {
		negated = append(negated, -weight)
	}
	p.terms[0] = kernel.Term{In: batch.Visible.State, Coef: batchMeans, Weight: negated}
	p.terms[1] = kernel.Term{In: chains.Visible.State, Coef: chainMeans, Weight: chains.Weights}
	p.overflow.Store(false)
	batch.Machine.Outer(p.terms[:], p.visitor, p.weights.Values, p.weights.Next)
	for _, shift := range p.biasShifts {
		simd.AddScaled(p.Visible.bias.Next, p.Visible.bias.Next, -1, shift)
		clear(shift)
	}
}

// stepWeightRow steps the weights of hidden unit j, given the chains' mean
// product of stored values minus the batch's. It runs on any worker.
func (p *Parameters) stepWeightRow(worker, j int, product []float32) {
	visibleGain, _ := p.Shape.Visible.Coding()
	hiddenGain, hiddenOffset := p.Shape.Hidden.Coding()
	s, share, grad := &p.settings, p.size.Share, p.rows[worker]
	first := j * len(grad)
	present, next := p.weights.Values[first:first+len(grad)], p.weights.Next[first:first+len(grad)]

	simd.WeightedSum(grad, share*visibleGain*hiddenGain, product,
		hiddenOffset-p.Hidden.Center[j], p.Visible.grad, -p.Hidden.grad[j], p.storedCenter)
	if _, held := slices.BinarySearch(p.Hidden.held, int32(j)); held {
		simd.AddScaled(grad, grad, p.Hidden.grad[j], p.Visible.Center)
	}
	for _, i := range p.Visible.held {
		grad[i] += p.Hidden.Center[j] * p.Visible.grad[i]
	}
	if s.Ordered != nil {
		for _, i := range s.Held.weightsOf(j) {
			grad[i] = 0
		}
		smooth(grad, next, s.Ordered)
	}
	l1 := s.L1
	if s.SquaredL1 != 0 {
		l1 += s.SquaredL1 * floats.Norm(present, 1) / float64(len(present))
	}
	if l1 != 0 || s.L2 != 0 {
		simd.Penalize(grad, present, share*l1, share*s.L2)
	}
	p.loop.Step(next, p.weights, first, grad, p.size.Rate)
	if hold(next, present, s.Held.weightsOf(j)); p.Damping != nil {
		p.Damping.apply(next, present)
		hold(next, present, s.Held.weightsOf(j))
	}
	if !p.Packed.SetWeights(j, next, 1/p.Temperature) {
		p.overflow.Store(true)
	}
	if s.CenterRate != 0 {
		simd.AddScaled(grad, next, -1, present)
		p.Hidden.bias.Next[j] -= floats.Dot(grad, p.Visible.Center)
		shift := p.biasShifts[j/kernel.OuterRun]
		simd.AddScaled(shift, shift, p.Hidden.Center[j], grad)
	}
}
