package dbm

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/stream"
)

// The margin keeps logits small, so predictions start sharpened. A visible
// variable's bias is divided by as much, or training stalls at its frequencies.
const (
	visibleSharpness = 10
	labelSharpness   = 25
)

// restingBias starts a latent variable mostly in its first state. Variables that
// are seldom active inhibit one another less.
const restingBias = 5

// initialParameters returns random weights, with the biases and the centre that
// suit visible variables of which the fraction hide is hidden. counts says how
// often the data has each entry.
func (l *layout) initialParameters(counts []float64, hide float64, seed uint64) Parameters {
	p := Parameters{
		Weights: make([]float64, l.weights), Bias: make([]float64, l.entries),
		Center: make([]float64, l.entries), Tau: make([]float64, len(l.variables)),
	}
	rng := stream.New(seed, "dbm weights").Rand()
	for _, k := range l.kernels {
		deviation := l.initialDeviation(k)
		for j := range k.size() {
			p.Weights[k.weight+j] = deviation * rng.NormFloat64()
		}
	}
	for i := range l.variables {
		v := &l.variables[i]
		bias, center := v.of(p.Bias), v.of(p.Center)
		switch v.role {
		case Latent:
			p.Tau[i], bias[0] = 1, restingBias
			copy(center, bias)
			softmaxInPlace(center)
		case Label:
			p.Tau[i] = math.Sqrt(labelSharpness)
			softmaxInPlace(center)
		case Visible:
			p.Tau[i] = math.Sqrt(visibleSharpness)
			frequency := make([]float64, v.states)
			total := floats.Sum(v.of(counts)) + float64(v.states)
			for k, n := range v.of(counts) {
				frequency[k] = (n + 1) / total
				bias[k] = math.Log(frequency[k]) / visibleSharpness
			}
			copy(center, bias)
			softmaxInPlace(center)
			floats.Scale(hide, center)
			floats.AddScaled(center, 1-hide, frequency)
		}
	}
	return p
}

// initialDeviation gives a link's columns of A a norm of about 0.8, short of
// the clipping, and less where so many share a row that L would be large.
func (l *layout) initialDeviation(k kernel) float64 {
	const columnNorm, rowNorm = 0.8, 3
	block := l.Blocks[k.block]
	link := block.Links[k.link]
	tier := l.Tiers[link.Tier]
	height, width := link.output(tier)
	taps := max(1, float64(height*width*link.Height*link.Width)/float64(tier.Height*tier.Width))
	return k.pace() * min(columnNorm/math.Sqrt(taps*float64(block.Channels)), rowNorm/math.Sqrt(k.fanIn()))
}

// fanIn is the number of entries that the link reads for one row of A.
func (k kernel) fanIn() float64 { return float64(k.shape[0] * k.shape[1] * k.shape[2]) }

// pace slows the learning of a wide link, whose many weights would otherwise
// move a row of A, and with it L, much further in a step than a narrow link's.
func (k kernel) pace() float64 { return min(1, 256/k.fanIn()) }
