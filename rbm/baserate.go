package rbm

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/tempering"
)

// baseRate returns the biases of independent visible units with the means of
// data, or of the model itself if data is nil.
func (m *Model) baseRate(data mat.Matrix) ([]float64, error) {
	if data == nil {
		return m.ownBaseRate()
	}
	mean, err := m.visible.dataMeans(data, nil)
	if err != nil {
		return nil, err
	}
	n, _ := data.Dims()
	return m.visible.baseRates(mean, n), nil
}

// findBaseRate matches the means that a short annealing run reaches.
func (m *Model) findBaseRate() ([]float64, error) {
	const chains = 128
	l, err := m.pilotLadder()
	if err != nil {
		return nil, err
	}
	p, err := m.newPopulation(l.path, ebm.Streams{N: chains}, "base rate")
	if err != nil {
		return nil, err
	}
	for _, beta := range l.betas {
		p.setBeta(beta)
		p.sweep(nil, 1)
	}
	mean := make([]float64, m.visible.units())
	p.machine.Sum(mean, p.means(&p.visible), slices.Repeat([]float32{1.0 / chains}, chains))
	p.visible.decode(mean)
	return m.visible.baseRates(mean, chains), nil
}

// pilotLadder returns a short path to the model. Any base rate is valid, but from
// a bad one the chains can miss the main mode altogether, as they do from uniform
// noise on some models of digits. So it takes the guess that finds most of Z.
func (m *Model) pilotLadder() (best *ladder, err error) {
	const chains, steps = 32, 300
	guesses := [][]float64{make([]float64, m.visible.units()), m.visible.Bias}
	if _, ok := m.visible.unitKind.(*twoState); ok {
		gain, _ := m.visible.coding()
		for _, logit := range []float64{-2, 2} { // sparse data, in either coding
			guesses = append(guesses, slices.Repeat([]float64{logit / gain}, m.visible.units()))
		}
	}
	var most float64
	for _, guess := range guesses {
		l, err := m.newLadder(guess, evenPath(steps))
		if err != nil {
			return nil, err
		}
		result, err := tempering.AIS(context.Background(), l, tempering.AISSettings{Chains: chains, Workers: 1})
		if err != nil {
			return nil, err
		}
		if best == nil || result.LogZ.Value > most {
			best, most = l, result.LogZ.Value
		}
	}
	return best, nil
}
