package protein

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/rbm"
)

// Motif is the pattern to which one hidden unit responds.
type Motif struct {
	// Unit is the number of the hidden unit in its model.
	Unit int
	// Weights has a row for each site and a column for each letter of the alphabet. Each
	// row sums to 0. A sequence excites the unit by the sum of its letters' weights.
	Weights *mat.Dense
	// Norm is the Frobenius norm of the weights.
	Norm float64
}

// Motifs returns that of each hidden unit of a model, largest Norm first. They are
// easiest to read in a model with sparse units, such as the first that [Train] returns.
func Motifs(m *rbm.Model) ([]Motif, error) {
	sites, alphabet, err := Ensemble{m}.shape()
	if err != nil {
		return nil, wrap(err)
	}
	w := m.ZeroSum().Weights()
	motifs := make([]Motif, w.RawMatrix().Cols)
	for j := range motifs {
		weights := mat.NewDense(sites, len(alphabet), mat.Col(nil, j, w))
		motifs[j] = Motif{j, weights, weights.Norm(2)}
	}
	slices.SortStableFunc(motifs, func(a, b Motif) int { return cmp.Compare(b.Norm, a.Norm) })
	return motifs, nil
}
