package ebmtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
)

const (
	maxStates  = 1 << 16
	sampleSize = 4096
	// falseAlarm bounds the chance that a correct sample fails one comparison.
	falseAlarm = 1e-8
)

func (m *subject) enumerable() bool {
	states := 1.0
	for _, values := range m.values {
		states *= float64(len(values))
	}
	return len(m.continuous) == 0 && states <= maxStates
}

// statistic is a function of the state, with its exact distribution in brief.
type statistic struct {
	name                      string
	of                        func(x []float64) float64
	mean, variance, low, high float64
}

// statistics returns the energy, the indicator of every value and the product
// of every pair of coordinates.
func (m *subject) statistics() []*statistic {
	all := []*statistic{{name: "the energy", of: m.model.Energy}}
	for i, values := range m.values {
		for _, v := range values[1:] {
			all = append(all, &statistic{name: fmt.Sprintf("[x[%d] = %g]", i, v), of: func(x []float64) float64 {
				if x[i] == v {
					return 1
				}
				return 0
			}})
		}
		for j := range i {
			all = append(all, &statistic{name: fmt.Sprintf("x[%d]·x[%d]", j, i), of: func(x []float64) float64 { return x[i] * x[j] }})
		}
	}
	return all
}

// distribution is p_β written out.
type distribution struct {
	beta, logZ float64
	states     [][]float64
	cumulative []float64
	statistics []*statistic
}

func (m *subject) enumerate(beta float64) (*distribution, error) {
	exact, err := ebm.Enumerate(m.model, beta)
	if err != nil {
		return nil, err
	}
	d := &distribution{beta: beta, logZ: exact.LogZ, statistics: m.statistics()}
	for _, s := range d.statistics {
		s.low, s.high = math.Inf(1), math.Inf(-1)
	}
	var total float64
	for x, p := range exact.States() {
		total += p
		d.states, d.cumulative = append(d.states, slices.Clone(x)), append(d.cumulative, total)
		share := p / total
		for _, s := range d.statistics {
			v := s.of(x)
			gap := v - s.mean
			s.mean += share * gap
			s.variance = (1 - share) * (s.variance + share*gap*gap)
			s.low, s.high = min(s.low, v), max(s.high, v)
		}
	}
	return d, nil
}

func (d *distribution) draw(rng *rand.Rand) []float64 {
	return d.states[sort.SearchFloat64s(d.cumulative, rng.Float64()*d.cumulative[len(d.cumulative)-1])]
}

// compare tests independent draws against the distribution, by Bernstein's
// inequality, which holds for rare values too.
func (d *distribution) compare(draws [][]float64) error {
	n := float64(len(draws))
	level := math.Log(2/falseAlarm) / n
	for _, s := range d.statistics {
		if !valid.Finite(s.mean) {
			continue // At β = 0 the energy may be infinite.
		}
		var sum float64
		for _, x := range draws {
			sum += s.of(x)
		}
		allowed := math.Sqrt(2*s.variance*level) + 2*(s.high-s.low)*level/3 + deltaTolerance*(1+math.Abs(s.mean))
		if !near(sum/n, s.mean, allowed) {
			return fmt.Errorf("at β = %g the mean of %s over %d draws is %.4g, but enumeration finds %.4g ± %.2g",
				d.beta, s.name, len(draws), sum/n, s.mean, math.Sqrt(s.variance/n))
		}
	}
	return nil
}
