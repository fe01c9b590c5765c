package monotone

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/internal/logspace"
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
// suit visible variables of which the fraction hide is hidden.
func (l *Layout) initialParameters(frequencies [][]float64, hide float64, seed uint64) Parameters {
	p := Parameters{
		Weights: make([]float64, l.weights), Bias: make([]float64, l.entries),
		Center: make([]float64, l.entries), Tau: make([]float64, len(l.variables)),
	}
	rng := stream.New(seed, "dbm weights").Rand()
	for _, k := range l.kernels {
		deviation := k.initialDeviation(l.pace())
		for j := range k.size {
			p.Weights[k.weight+j] = deviation * rng.NormFloat64()
		}
	}
	for i := range l.variables {
		v := &l.variables[i]
		bias, center := v.of(p.Bias), v.of(p.Center)
		switch {
		case l.IsGrey(i):
			// A level that is hidden and takes no field is predicted as its mean.
			mean := greyMarginal(frequencies[i][1])
			p.Tau[i], center[0], center[1] = math.Sqrt(1/greyContrast), 1-mean, mean
			bias[0], bias[1] = math.Log(1-mean), math.Log(mean)
		case v.role == meanfield.Latent:
			p.Tau[i], bias[0] = 1, restingBias
			logspace.Normalize(center, bias)
		case v.role == meanfield.Label:
			p.Tau[i] = math.Sqrt(labelSharpness)
			logspace.Normalize(center, bias)
		default:
			p.Tau[i] = math.Sqrt(visibleSharpness)
			for k, frequency := range frequencies[i] {
				bias[k] = math.Log(frequency) / visibleSharpness
			}
			logspace.Normalize(center, bias)
			floats.Scale(hide, center)
			floats.AddScaled(center, 1-hide, frequencies[i])
		}
	}
	return p
}

// initialDeviation gives a link's columns of A a norm of about 0.8, short of
// the clipping, and less where so many share a row that L would be large. A link
// that learns slowly starts smaller by as much.
func (k kernel) initialDeviation(pace float64) float64 {
	const columnNorm, rowNorm = 0.8, 3
	return k.rateFactor(pace) * min(columnNorm/math.Sqrt(k.fanOut), rowNorm/math.Sqrt(k.fanIn))
}

// rateFactor slows the learning of a wide link, whose many weights would otherwise
// move a row of A, and with it L, much further in a step than a narrow link's.
// No link is faster than the pace of its model.
func (k kernel) rateFactor(pace float64) float64 { return min(pace, 256/k.fanIn) }

// biasPace slows the biases of a model of grey levels, whose logits are small.
func (l *Layout) biasPace() float64 {
	if l.grey != nil {
		return 0.1
	}
	return 1
}

// pace slows the learning of a model that couples every pair of a table's columns. The
// random part of such weights adds noise to a prediction, which grows as the square root
// of the number of values shown. At full speed, τ shrinks to suppress that noise before
// the weights have learned anything.
func (l *Layout) pace() float64 {
	pace := 1.0
	for _, k := range l.kernels {
		if k.table {
			pace = min(pace, math.Sqrt(32/k.fanIn))
		}
	}
	return pace
}
