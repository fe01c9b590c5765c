package rbm

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/tempering"
)

// baseRate returns the biases of independent visible units with the means of
// data, or if data is nil, biases that suit the model.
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

// findBaseRate tries some guesses in short annealing runs, and then the means that
// the best of them reaches. Any base rate is valid, but from a bad one the chains
// can miss the main mode, as they do from uniform noise on some models of digits.
// A lopsided one tips the chains into one of two equal modes, so a guess displaces
// an earlier one only if it finds clearly more of Z.
func (m *Model) findBaseRate() ([]float64, error) {
	const chains, steps, clearly = 32, 300, 1.5
	var (
		best []float64
		path *ladder
		most float64
	)
	try := func(guess []float64) error {
		l, err := m.newLadder(guess, evenPath(steps))
		if err != nil {
			return err
		}
		result, err := tempering.AIS(context.Background(), l, tempering.AISSettings{Chains: chains, Workers: 1})
		if err == nil && (best == nil || result.LogZ.Value > most+clearly) {
			best, path, most = guess, l, result.LogZ.Value
		}
		return err
	}
	for _, guess := range m.guessBaseRates() {
		if err := try(guess); err != nil {
			return nil, err
		}
	}
	refined, err := path.finalRates()
	if err == nil {
		err = try(refined)
	}
	return best, err
}

func (m *Model) guessBaseRates() [][]float64 {
	if !m.visible.discrete() {
		return [][]float64{m.visible.Bias}
	}
	guesses := [][]float64{make([]float64, m.visible.units()), m.visible.Bias}
	if m.visible.width == 1 {
		gain, _ := m.visible.coding()
		for _, logit := range []float64{-2, 2} { // sparse data, in either coding
			guesses = append(guesses, slices.Repeat([]float64{logit / gain}, m.visible.units()))
		}
	}
	return guesses
}

// finalRates returns the base rate that matches chains annealed along l.
func (l *ladder) finalRates() ([]float64, error) {
	const chains = 128
	p, err := l.model.newPopulation(l.path, ebm.Streams{N: chains, Workers: 1}, "base rate")
	if err != nil {
		return nil, err
	}
	for _, beta := range l.betas {
		p.setBeta(beta)
		p.sweep(nil, 1)
	}
	mean := make([]float64, p.visible.units())
	p.machine.Sum(mean, p.means(&p.visible), slices.Repeat([]float32{1.0 / chains}, chains))
	p.visible.decode(mean)
	return p.visible.baseRates(mean, chains), nil
}
