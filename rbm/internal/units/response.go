package units

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
)

// Quadratic reports whether every kind of the layer is [Family.Quadratic].
func (l *Layer) Quadratic() bool { return !l.any(func(s *Segment) bool { return !s.Quadratic }) }

// Symmetric reports whether every kind of the layer is [Family.Symmetric].
func (l *Layer) Symmetric() bool { return !l.any(func(s *Segment) bool { return !s.Symmetric }) }

// Variances returns [Kind.Variance] of every unit, given their means.
func (l *Layer) Variances(mean []float64) []float64 {
	variances := make([]float64, l.Units())
	for _, s := range l.Segments {
		for unit, m := range s.Units(mean) {
			variances[s.FirstUnit+unit] = s.Variance(unit/s.Width, m)
		}
	}
	return variances
}

// AverageMeans returns each unit's mean, averaged over the rows of fields. A row
// has the field of every unit. It may overwrite them.
func (l *Layer) AverageMeans(fields []float32) []float64 {
	sum, mean := make([]float64, l.Units()), make([]float64, l.Units())
	gain, offset := l.Coding()
	for field := range slices.Chunk(fields, l.Units()) {
		if l.twoState() { // the vector routine is many times faster
			for unit := range field {
				field[unit] *= float32(gain)
			}
			simd.Sigmoid(isa.Best(), field, field)
			for unit, on := range field {
				sum[unit] += gain*float64(on) + offset
			}
			continue
		}
		for unit, x := range field {
			mean[unit] = float64(x)
		}
		l.Means(mean, mean)
		floats.Add(sum, mean)
	}
	return floats.ScaleTo(sum, float64(l.Units())/float64(len(fields)), sum)
}
