package cascade

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
)

// Passage is the first mode of one model on its way through the transition.
type Passage struct {
	// Size is N, the model's number of units by any measure that all passages share, such
	// as √(N_v·N_h).
	Size float64
	// Records are checks of a [Monitor] with chains. They should rise from well below the
	// transition to about ρ = 1. Further on, χ levels off at the variance of the data.
	Records []Record
}

// CriticalFit is the result of [FitCritical]. With w the singular value, it says that
//
//	χ/√N = Height · φ(Width · √N · (w²/Value² − 1))
//
// where φ is the first result of [Scaling].
type CriticalFit struct {
	// Value is the singular value at the transition. Its error is the jackknife's over the
	// passages, and so includes their disagreement.
	Value         ebm.Estimate
	Height, Width float64
	// Scatter is the root mean square of the distance in ln χ from the curve.
	Scatter float64
}

// FitCritical collapses the susceptibilities of models of at least three sizes onto the
// mean-field scaling curve, by least squares in ln χ. As in the paper, the exponents are
// assumed and not fitted.
func FitCritical(passages []Passage) (*CriticalFit, error) {
	if len(passages) < 3 {
		return nil, fmt.Errorf("cascade: a collapse needs at least 3 passages, not %d", len(passages))
	}
	for k, p := range passages {
		unusable := func(r Record) bool {
			return len(r.Modes) == 0 || len(r.SingularValues) == 0 || !(r.Modes[0].Chi.Value > 0 && r.SingularValues[0] > 0)
		}
		if !(p.Size > 0) || len(p.Records) < 3 || slices.ContainsFunc(p.Records, unusable) {
			return nil, fmt.Errorf("cascade: passage %d needs a positive Size, and at least 3 records from a monitor with chains", k)
		}
	}
	fit, err := collapse(passages)
	values := make([]float64, len(passages))
	for k := 0; k < len(passages) && err == nil; k++ {
		var without CriticalFit
		without, err = collapse(slices.Delete(slices.Clone(passages), k, k+1))
		values[k] = without.Value.Value
	}
	if err != nil {
		return nil, wrap(err)
	}
	n := float64(len(passages))
	fit.Value.StdErr, fit.Value.ESS = stat.PopStdDev(values, nil)*math.Sqrt(n-1), n
	for k, p := range passages {
		if low, high := p.Records[0].SingularValues[0], p.Records[len(p.Records)-1].SingularValues[0]; !(low < fit.Value.Value && fit.Value.Value < 1.1*high) {
			return &fit, wrap(&ebm.UnreliableError{
				Quantity: "the critical value", Remedy: "give records from ρ = 0.6 to 1",
				Cause: fmt.Sprintf("passage %d runs from %.3g to %.3g, and the fit lies at %.3g", k, low, high, fit.Value.Value),
			})
		}
	}
	return &fit, nil
}

// collapse searches over the logarithms of the value and the width. The height follows from those.
func collapse(passages []Passage) (fit CriticalFit, err error) {
	scatter := func(x []float64) float64 {
		fit.Value.Value, fit.Width = math.Exp(x[0]), math.Exp(x[1])
		var gaps []float64
		for _, p := range passages {
			for _, r := range p.Records {
				root := math.Sqrt(p.Size)
				phi, _ := Scaling(fit.Width * root * (raise(r.SingularValues[0]/fit.Value.Value, 2) - 1))
				gaps = append(gaps, math.Log(r.Modes[0].Chi.Value/root/phi))
			}
		}
		mean, deviation := stat.PopMeanStdDev(gaps, nil)
		fit.Height, fit.Scatter = math.Exp(mean), deviation
		return deviation
	}
	records := passages[0].Records
	result, err := optimize.Minimize(optimize.Problem{Func: scatter}, []float64{math.Log(records[len(records)/2].SingularValues[0]), 0},
		&optimize.Settings{FuncEvaluations: 2000, Converger: &optimize.FunctionConverge{Absolute: 1e-10, Iterations: 30}}, &optimize.NelderMead{})
	if err != nil {
		return fit, err
	}
	scatter(result.X)
	return fit, nil
}
