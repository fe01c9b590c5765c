package ebm

import (
	"fmt"
	"math"
)

// Estimate is a number with its Monte Carlo error. An exact result has a
// standard error of 0 and an ESS of 0, as no sample lies behind it.
type Estimate struct {
	Value float64
	// StdErr is the standard error of Value. It does not cover a mode that
	// both the chains and the search for modes have missed.
	StdErr float64
	// ESS is the effective number of independent samples behind Value.
	ESS float64
}

// String formats the estimate as "value ± error", to two digits of the error.
func (e Estimate) String() string {
	if e.StdErr == 0 {
		return fmt.Sprintf("%.6g", e.Value)
	}
	if digits := 1 - math.Floor(math.Log10(e.StdErr)); digits <= 12 && !math.IsInf(digits, 0) {
		return fmt.Sprintf("%.*f ± %.*f", int(max(digits, 0)), e.Value, int(max(digits, 0)), e.StdErr)
	}
	return fmt.Sprintf("%.6g ± %.2g", e.Value, e.StdErr)
}
