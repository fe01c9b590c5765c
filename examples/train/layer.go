package main

import (
	"flag"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/rbm"
)

var (
	units    = flag.String("units", "", "the `kind` of visible units: binary, spin, gaussian or categorical (default: from the values)")
	binarize = flag.String("binarize", "threshold", "`how` grey levels become binary: threshold, stochastic or redrawn (every epoch)")
)

// layer is the visible layer, with the data in the form that it takes.
type layer struct {
	kind   rbm.Kind
	states int
	data   mat.Matrix
	reason string
}

// statistics describes all the values of a matrix.
type statistics struct {
	low, high, mean float64
	atLow           float64 // the share of the values that equal low
	whole           bool
	twoValued       bool
}

func survey(m mat.Matrix) statistics {
	n, columns := m.Dims()
	s := statistics{low: math.Inf(1), high: math.Inf(-1), whole: true}
	var lows, highs int
	row := make([]float64, columns)
	for i := range n {
		mat.Row(row, i, m)
		var sum float64
		for _, v := range row {
			if v < s.low {
				s.low, lows = v, 0
			}
			if v > s.high {
				s.high, highs = v, 0
			}
			if v == s.low {
				lows++
			}
			if v == s.high {
				highs++
			}
			sum += v
			s.whole = s.whole && v == math.Trunc(v)
		}
		s.mean += sum
	}
	count := float64(n) * float64(columns)
	s.mean, s.atLow, s.twoValued = s.mean/count, float64(lows)/count, float64(lows+highs) >= count
	return s
}

// white returns the grey level of full intensity, or 0 if the values cannot be grey levels.
func (s statistics) white() float64 {
	switch {
	case s.low >= 0 && s.high <= 1:
		return 1
	case s.low >= 0 && s.high <= 255 && s.high >= 128:
		return 255
	}
	return 0
}

// imageWidth returns the width of the pictures that the rows seem to be, or 0.
func imageWidth(t *dataset.Table) int {
	if len(t.Shape) == 2 {
		return t.Shape[1]
	}
	_, columns := t.Data.Dims()
	if side := int(math.Sqrt(float64(columns))); side*side == columns && side >= 4 {
		return side
	}
	return 0
}

// suitableKind goes by the values alone; -units overrules it.
func suitableKind(t *dataset.Table, s statistics) rbm.Kind {
	const mostStates, smallestImage, background = 10, 8, 0.1
	greyLevels := (s.white() == 1 || s.white() == 255 && s.whole) &&
		(imageWidth(t) >= smallestImage || s.low == 0 && s.atLow > background)
	switch {
	case s.twoValued && s.low == -1 && math.Abs(s.high) == 1:
		return rbm.Spin
	case s.twoValued && s.low < s.high, s.whole && s.white() == 1, greyLevels:
		return rbm.Binary
	case s.whole && s.low >= 0 && s.high < mostStates:
		return rbm.Categorical
	}
	return rbm.Gaussian
}

func chooseLayer(t *dataset.Table, s statistics, seed uint64) (layer, error) {
	if *binarize != "threshold" && *binarize != "stochastic" && *binarize != "redrawn" {
		return layer{}, fmt.Errorf("-binarize is %q, and must be threshold, stochastic or redrawn", *binarize)
	}
	l := layer{kind: suitableKind(t, s), data: t.Data}
	if *units != "" {
		if err := l.kind.UnmarshalText([]byte(*units)); err != nil {
			return l, fmt.Errorf("-units: %w", err)
		}
	}
	switch l.kind {
	case rbm.Binary:
		return binaryLayer(t.Data, s, seed)
	case rbm.Spin:
		l.reason = "the values are ±1"
	case rbm.Categorical:
		if !s.whole || s.low < 0 || s.high > 255 {
			return l, fmt.Errorf("categories are whole numbers from 0 to at most 255, and these values run from %g to %g; try -units gaussian", s.low, s.high)
		}
		l.states = max(2, int(s.high)+1)
		l.reason = fmt.Sprintf("the values are read as %d unordered states; for quantities, use -units gaussian", l.states)
	case rbm.Gaussian:
		l.reason = "the values are read as real numbers, and each column's scale is learned"
	}
	return l, nil
}

func binaryLayer(data mat.Matrix, s statistics, seed uint64) (l layer, err error) {
	white := s.white()
	const otherwise = "; for real numbers, use -units gaussian"
	switch {
	case s.whole && white == 1:
		l.data, l.reason = data, "the values are 0 and 1"
	case s.twoValued:
		l.data, err = dataset.Threshold(data, s.low)
		l.reason = fmt.Sprintf("%g becomes 0, and %g becomes 1", s.low, s.high)
	case white == 0:
		err = fmt.Errorf("values from %g to %g are neither binary nor grey levels out of 1 or 255; try -units gaussian", s.low, s.high)
	case *binarize == "threshold":
		l.data, err = dataset.Threshold(data, white/2)
		l.reason = fmt.Sprintf("grey levels above %g become 1 (see -binarize)%s", white/2, otherwise)
	case *binarize == "stochastic":
		l.data, err = dataset.Stochastic(data, white, seed)
		l.reason = fmt.Sprintf("a grey level g becomes 1 with probability g/%g%s", white, otherwise)
	default:
		l.data, err = dataset.Redrawn(data, white, seed)
		l.reason = fmt.Sprintf("in every epoch, a grey level g becomes 1 with probability g/%g%s", white, otherwise)
	}
	l.kind = rbm.Binary
	return l, err
}
