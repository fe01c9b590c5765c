package units

import (
	"math"

	"github.com/boltzmann/boltzmann/internal/kernel"
)

// Routines is a [Kind] on the vector kernels. Lane l has the density
// exp(field·activity − Precision[l]·potential).
type Routines interface {
	// Draw replaces the state. keys has a fresh random key for each lane.
	Draw(l Lanes, keys []uint64)
	// Mean stores the means of the stored values. Every precision is 1.
	Mean(dst *kernel.Floats, l Lanes)
	// LogNorm stores each lane's sum of log normalisers. Every precision is 1, and
	// the field has no base.
	LogNorm(dst []float64, l Lanes)
	// Potential stores each lane's sum of the potentials of its state.
	Potential(dst []float64, l Lanes)
}

// Fused is [Routines] that can find the field and draw from it in one pass.
type Fused interface {
	// MulDraw reports whether it has also left the field in l.
	MulDraw(l Lanes, p kernel.Product, keys []uint64) bool
}

// Lanes is one segment of many chains, as the kernels hold it.
type Lanes struct {
	Machine  *kernel.Machine
	Routines Routines
	// State is a *kernel.Bits if the kind is [Discrete], and otherwise a
	// *kernel.Floats, with Scratch of the same shape.
	State     kernel.Operand
	Scratch   *kernel.Floats
	Field     kernel.Field
	Precision []float32
}

// Narrow stores float32(scale·src) in dst, and reports whether all the values
// leave room for sums of them in a float32.
func Narrow(dst []float32, src []float64, scale float64) (ok bool) {
	ok = true
	for i, x := range src {
		dst[i], ok = float32(scale*x), ok && math.Abs(scale*x) <= 1e30
	}
	return ok
}

// flat is the part that the discrete kinds share. Their potential is 0, and the
// kernels have routines for their bits.
type flat struct {
	values []float64
	// states is 0 for two-state units, and otherwise the length of a one-hot run.
	states int
}

func (u *flat) Values() []float64 { return u.values }

func (*flat) Potential(int, float64) float64 { return 0 }

func (u *flat) Pack() (Routines, bool) { return flatRoutines{u}, true }

type flatRoutines struct{ *flat }

func (r flatRoutines) field(l Lanes) kernel.Field {
	l.Field.States = r.states
	return l.Field
}

func (r flatRoutines) Draw(l Lanes, keys []uint64) {
	l.Machine.Draw(l.State.(*kernel.Bits), r.field(l), keys)
}

func (r flatRoutines) MulDraw(l Lanes, p kernel.Product, keys []uint64) bool {
	return l.Machine.MulDraw(l.State.(*kernel.Bits), p, r.field(l), keys)
}

func (r flatRoutines) Mean(dst *kernel.Floats, l Lanes) { l.Machine.Mean(dst, r.field(l)) }

func (r flatRoutines) LogNorm(dst []float64, l Lanes) { l.Machine.LogNorm(dst, r.field(l)) }

func (flatRoutines) Potential(dst []float64, _ Lanes) { clear(dst) }
