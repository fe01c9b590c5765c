package layered

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/simd"
)

const (
	// bandRows is the number of rows of weights in one piece of work. It
	// fixes the order of sums, so it must not depend on the number of workers.
	bandRows = 48
	// meanRate is the weight of a batch in the units' running means.
	meanRate = 0.05
)

// ascent turns the two phases into an update of the parameters.
//
// Centring on c writes the energy with x − c for x, which leaves the weights
// as they are and replaces b with b + Wc. The optimiser steps in those
// coordinates, so the plain biases also move by −ΔW·c.
type ascent struct {
	t *Trainer
	// samples holds, for each layer, the batch's means and then the chains'
	// states, centred; weighted is the same times −1/batch or 1/chains. The
	// gradient of the loss for a weight matrix is then samplesᵀ·weighted.
	samples, weighted [][]float32
	center, biasGrad  []float64
	bands             []band
	pool              meanfield.Pool[bandWork]
	// means are the coming ones, which replace the trainer's if the step is finite.
	means []float64
}

// band is the rows [from, to) of weight matrix l, and what their latest
// step means for the biases of the layers below and above.
type band struct {
	l, from, to            int
	shiftBelow, shiftAbove []float64
	sumSquares             float64
}

// bandWork is one worker's scratch space.
type bandWork struct {
	product []float32
	row     []float64
}

func newAscent(t *Trainer) *ascent {
	a := &ascent{t: t, center: make([]float64, t.Units()), biasGrad: make([]float64, t.Units()), means: make([]float64, t.Units())}
	samples := t.loop.BatchSize() + t.chains.Len()
	for _, size := range t.Sizes {
		a.samples = append(a.samples, make([]float32, samples*size))
		a.weighted = append(a.weighted, make([]float32, samples*size))
	}
	for l := range t.weights {
		for from := 0; from < t.Sizes[l]; from += bandRows {
			to := min(from+bandRows, t.Sizes[l])
			a.bands = append(a.bands, band{
				l: l, from: from, to: to, shiftBelow: make([]float64, to-from), shiftAbove: make([]float64, t.Sizes[l+1]),
			})
		}
	}
	widest := slices.Max(t.Sizes[1:])
	a.pool = meanfield.Pool[bandWork]{Workers: t.settings.Workers, New: func() *bandWork {
		return &bandWork{make([]float32, bandRows*widest), make([]float64, widest)}
	}}
	return a
}

func (a *ascent) sample(l, i int) []float32 {
	return a.samples[l][i*a.t.Sizes[l]:][:a.t.Sizes[l]]
}

// step updates the trainer's parameters, given the means of a batch in the
// first samples, and returns the norm of the weights.
func (a *ascent) step(batch int, rate float64) (norm float64, err error) {
	t := a.t
	// Neither body can fail.
	_ = parallel.For(t.settings.Workers, len(t.Sizes), func(_, l int) error {
		a.gather(l, batch)
		return nil
	})
	_ = a.pool.Run(0, len(a.bands), 1, func(work *bandWork, i, _ int) error {
		a.stepBand(&a.bands[i], work, batch+t.chains.Len(), rate)
		return nil
	})
	t.loop.Step(t.bias.Next, t.bias, 0, a.biasGrad, rate)
	for _, band := range a.bands {
		floats.Sub(part(t.Shape, t.bias.Next, band.l)[band.from:band.to], band.shiftBelow)
		floats.Sub(part(t.Shape, t.bias.Next, band.l+1), band.shiftAbove)
		norm += band.sumSquares
	}
	norm = math.Sqrt(norm)

	limit := maxParameter * min(1, t.loop.Temperature())
	if !(norm <= limit) {
		return 0, t.loop.Diverged("weights")
	}
	if !(math.Sqrt(floats.Dot(t.bias.Next, t.bias.Next)) <= limit) {
		return 0, t.loop.Diverged("biases")
	}
	t.loop.Swap()
	copy(t.means, a.means)
	return norm, nil
}

// gather prepares everything that concerns layer l alone: its running means,
// its samples and the gradient of its biases.
func (a *ascent) gather(l, batch int) {
	t, chains := a.t, a.t.chains.Len()
	of := func(x []float64) []float64 { return part(t.Shape, x, l) }
	old, means, center, grad := of(t.means), of(a.means), of(a.center), of(a.biasGrad)
	clear(means)
	clear(grad)
	for i := range batch {
		for j, v := range a.sample(l, i) {
			means[j] += float64(v)
		}
	}
	for i := range chains {
		b, r := t.chains.find(i)
		copy(a.sample(l, batch+i), b.row(l, r))
		for j, v := range b.row(l, r) {
			grad[j] += float64(v)
		}
	}
	for j, sum := range means {
		mean := sum / float64(batch)
		grad[j] = grad[j]/float64(chains) - mean
		means[j] = old[j] + meanRate*(mean-old[j])
	}
	if !t.settings.Uncentered {
		copy(center, means)
	}
	for i := range batch + chains {
		weight := 1 / float32(chains)
		if i < batch {
			weight = -1 / float32(batch)
		}
		sample, weighted := a.sample(l, i), a.weighted[l][i*len(center):][:len(center)]
		for j, c := range center {
			sample[j] -= float32(c)
			weighted[j] = weight * sample[j]
		}
	}
}

func (a *ascent) stepBand(band *band, work *bandWork, samples int, rate float64) {
	t, l := a.t, band.l
	size := t.Sizes[l+1]
	simd.Gemm(isa.Best(), true, false, band.to-band.from, size, samples,
		a.samples[l][band.from:], t.Sizes[l], a.weighted[l+1], size, false, work.product, size)
	below, above := part(t.Shape, a.center, l), part(t.Shape, a.center, l+1)
	clear(band.shiftAbove)
	band.sumSquares = 0
	for i := band.from; i < band.to; i++ {
		old, next := t.weights[l].Values[i*size:][:size], t.weights[l].Next[i*size:][:size]
		grad := work.row[:size]
		simd.WeightedSum(grad, 1, work.product[(i-band.from)*size:][:size], t.settings.L2, old, 0, old)
		t.loop.Step(next, t.weights[l], i*size, grad, rate)
		band.sumSquares += floats.Dot(next, next)

		change := grad
		simd.AddScaled(change, next, -1, old)
		band.shiftBelow[i-band.from] = floats.Dot(change, above)
		simd.AddScaled(band.shiftAbove, band.shiftAbove, below[i], change)
	}
}
