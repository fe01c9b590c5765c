package cascade

import (
	"fmt"
	"slices"
)

// History is what a [Monitor] has recorded.
type History struct {
	// Variances are the leading eigenvalues of the data's covariance, one a mode.
	Variances []float64
	// Records and Transitions are in the order of their updates.
	Records     []Record
	Transitions []Transition
}

// Record is the result of one check. Each slice has an element for each mode,
// the strongest first. Modes go by rank, so two that cross change places.
type Record struct {
	// Update is the number of updates made.
	Update int
	// SingularValues and Rho are as in [Spectrum]. The hidden means behind Rho are
	// those of 256 rows of the data.
	SingularValues, Rho []float64
	// Overlaps holds |u·e|, between each mode's direction and the principal
	// component of the same rank.
	Overlaps []float64
	// SubspaceOverlap is ‖UᵀE‖²/K, over all K modes. It stays near 1 when modes
	// of similar strength rotate into each other, which Overlaps do not.
	SubspaceOverlap float64
	// Modes is nil for a monitor without chains. Each direction has the sign that
	// points along its principal component.
	Modes []Fluctuation
	// Sweeps is the number that AdaptSweeps sets, or would set.
	Sweeps int
	// Residual is the largest ‖AᵀAx − σ²x‖/σ² over the singular pairs behind
	// SingularValues and Rho. Converged says whether it is within the tolerance.
	Residual  float64
	Converged bool
}

func (r Record) clone() Record {
	r.SingularValues, r.Rho = slices.Clone(r.SingularValues), slices.Clone(r.Rho)
	r.Overlaps, r.Modes = slices.Clone(r.Overlaps), slices.Clone(r.Modes)
	return r
}

// TransitionKind is the sign by which a transition is known.
type TransitionKind int

const (
	// Critical is a mode's ρ reaching 1. For the first mode that is the
	// transition. For the others it is an early warning, as the modes that have
	// ordered saturate the units.
	Critical TransitionKind = iota
	// Ordered is a mode's χ passing half the variance of its principal component.
	// A weak component can pass with no help from its mode, so ρ must also be above
	// 1/√2, where the mode doubles χ.
	Ordered
)

// String returns "critical" or "ordered".
func (k TransitionKind) String() string {
	switch k {
	case Critical:
		return "critical"
	case Ordered:
		return "ordered"
	}
	return fmt.Sprintf("TransitionKind(%d)", int(k))
}

// Transition is the first check at which a mode showed a sign.
type Transition struct {
	Kind TransitionKind
	// Mode counts from 0.
	Mode   int
	Update int
}

// First returns the update of a mode's transition, if it has had one of the kind.
func (h *History) First(kind TransitionKind, mode int) (update int, found bool) {
	for _, t := range h.Transitions {
		if t.Kind == kind && t.Mode == mode {
			return t.Update, true
		}
	}
	return 0, false
}
