package bayes

import "math"

// moments holds what WAIC needs to know of one datum's log-likelihoods.
type moments struct {
	count, mean float64
	// squares sums the squared deviations from the mean.
	squares float64
	// mass sums the likelihoods, in units of e^peak.
	peak, mass float64
}

func single(ll float64) moments { return moments{count: 1, mean: ll, peak: ll, mass: 1} }

// merge returns the moments of both sets of draws (Chan, Golub and LeVeque, 1979).
func (a moments) merge(b moments) moments {
	if a.count == 0 || (b.count > 0 && b.peak > a.peak) {
		a, b = b, a
	}
	if b.count == 0 {
		return a
	}
	count, gap := a.count+b.count, b.mean-a.mean
	return moments{
		count:   count,
		mean:    a.mean + gap*b.count/count,
		squares: a.squares + b.squares + gap*gap*a.count*b.count/count,
		peak:    a.peak,
		mass:    a.mass + b.mass*math.Exp(b.peak-a.peak),
	}
}

func (a moments) variance() float64 { return a.squares / (a.count - 1) }

func (a moments) logMeanExp() float64 { return a.peak + math.Log(a.mass/a.count) }
