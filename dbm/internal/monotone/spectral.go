package monotone

import (
	"math"
	"slices"

	"github.com/boltzmann/boltzmann/internal/simd"
)

const (
	firstSpectralStep = 0.25
	// A step must not raise F above the largest of this many earlier values.
	spectralMemory = 5
)

// spectral is logit damping with a Barzilai–Borwein step for each row, and a
// non-monotone line search. Every step up to 2/(1+L) lowers F, so halving ends,
// and L itself is never needed.
type spectral[T simd.Float] struct {
	*solver[T]
	eta        simd.Vector[T]
	negentropy simd.Vector[T]
	// recent holds the last accepted values of F, newest first, less the first F.
	recent [simd.Lanes][spectralMemory]float64
}

func newSpectral[T simd.Float](s *solver[T], negentropy simd.Vector[T]) *spectral[T] {
	return &spectral[T]{solver: s, eta: simd.Fill[T](firstSpectralStep), negentropy: negentropy}
}

func (s *spectral[T]) step(moving *laneSet) {
	negentropy := s.mix(only(moving, s.eta))

	// The products of Δq with the earlier θ and z, and with the new z.
	var oldTheta, oldZ, newZ simd.Vector[T]
	for _, sp := range s.spans {
		change := s.scratch[:sp.to-sp.from]
		simd.Combine(s.level, change, &s.plus, s.now.q.in(sp), &s.minus, s.before.q.in(sp))
		simd.Dot(s.level, &oldTheta, change, s.before.theta.in(sp))
		simd.Dot(s.level, &oldZ, change, s.before.z.in(sp))
		simd.Dot(s.level, &newZ, change, s.now.z.in(sp))
	}

	shortest := T(2 / (1 + s.lipschitzBound()))
	rejected := false
	for lane := range moving {
		if !moving[lane] {
			continue
		}
		// The trapezoid rule is exact for the quadratic part of F.
		recent := s.recent[lane][:]
		f := recent[0] + float64(negentropy[lane]-s.negentropy[lane]) - float64(oldZ[lane]+newZ[lane])/2
		slack := 16 * epsilon[T]() * (float64(len(s.variables)) + math.Abs(float64(negentropy[lane])))
		if s.eta[lane] > shortest && f > slices.Max(recent)+slack {
			s.eta[lane] = max(s.eta[lane]/2, shortest)
			s.undo(lane)
			rejected = true
			continue
		}
		copy(recent[1:], recent)
		recent[0], s.negentropy[lane] = f, negentropy[lane]

		along := s.eta[lane] * (oldZ[lane] - oldTheta[lane]) // ΔqᵀΔθ
		if curvature := along - (newZ[lane] - oldZ[lane]); along > 0 && curvature > 0 {
			s.eta[lane] = min(max(along/curvature, shortest), 1)
		}
	}
	if rejected {
		s.evaluate()
	}
}

// undo takes one row back to its earlier point.
func (s *spectral[T]) undo(lane int) {
	for e := range s.entries {
		s.now.theta[e][lane] = s.before.theta[e][lane]
		s.now.q[e][lane] = s.before.q[e][lane]
	}
}

// epsilon returns the spacing of T at 1.
func epsilon[T simd.Float]() float64 {
	if _, single := any(T(0)).(float32); single {
		return 0x1p-23
	}
	return 0x1p-52
}
