package singular

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// ReducedRank is the posterior of reduced-rank regression,
//
//	y = BAx + σε
//
// with M inputs, N outputs, A of size H × M and B of size N × H. The parameters
// are A by rows, then B by rows. Only the product matters, so (GA, BG⁻¹) predicts
// the same for every invertible G, and observables use the singular values of BA.
//
// The model is an ebm.Kernel, with a blocked Gibbs sampler of its own.
type ReducedRank struct {
	regression
	rank int
}

// NewReducedRank returns the posterior of the model with H = rank, given inputs x
// and outputs y.
func NewReducedRank(x, y mat.Matrix, rank int, s Settings) (*ReducedRank, error) {
	if err := checkSize("rank", rank); err != nil {
		return nil, err
	}
	r, err := newRegression(x, y, func(inputs, outputs int) int { return rank * (inputs + outputs) }, s)
	if err != nil {
		return nil, err
	}
	return &ReducedRank{r, rank}, nil
}

// factors returns views of theta.
func (m *ReducedRank) factors(theta []float64) (a, b *mat.Dense) {
	split := m.rank * m.inputs
	return mat.NewDense(m.rank, m.inputs, theta[:split]), mat.NewDense(m.outputs, m.rank, theta[split:])
}

// product returns BA by rows.
func (m *ReducedRank) product(theta []float64) []float64 {
	c := make([]float64, m.outputs*m.inputs)
	for entry, b := range theta[m.rank*m.inputs : m.dim] {
		k, h := entry/m.rank, entry%m.rank
		floats.AddScaled(c[k*m.inputs:][:m.inputs], b, theta[h*m.inputs:][:m.inputs])
	}
	return c
}

// Coefficients returns BA, which has a row for each output.
func (m *ReducedRank) Coefficients(theta []float64) *mat.Dense {
	return mat.NewDense(m.outputs, m.inputs, m.product(theta))
}

// LogLikelihoods stores the log-likelihood of all the outputs of datum i in dst[i].
func (m *ReducedRank) LogLikelihoods(dst, theta []float64) { m.logLikelihoods(dst, m.product(theta)) }

// Energy returns minus the log-likelihood, at a cost that does not grow with the data.
func (m *ReducedRank) Energy(theta []float64) float64 { return m.energy(nil, m.product(theta)) }

// Grad overwrites energy and logBase with the gradients of the energy and of the
// log prior.
func (m *ReducedRank) Grad(energy, logBase, theta []float64) error {
	gradC := mat.NewDense(m.outputs, m.inputs, nil)
	m.energy(gradC.RawMatrix().Data, m.product(theta))
	a, b := m.factors(theta)
	gradA, gradB := m.factors(energy)
	gradA.Mul(b.T(), gradC)
	gradB.Mul(gradC, a.T())
	m.priorGrad(logBase, theta)
	return nil
}

// EffectiveRank is the order parameter (Σsⱼ²)²/Σsⱼ⁴, over the singular values of
// BA. It is k if k of them are equal and the rest are 0.
func (m *ReducedRank) EffectiveRank(theta []float64) float64 {
	// The sums are the trace and the squared norm of (BA)(BA)ᵀ.
	c := m.Coefficients(theta)
	var gram mat.Dense
	gram.Mul(c, c.T())
	entries := gram.RawMatrix().Data
	return participation(gram.Trace(), floats.Dot(entries, entries))
}

// ReducedRankRLCT returns the learning coefficient λ of reduced-rank regression
// and its multiplicity, when the true coefficients have rank trueRank. The result
// is that of Aoyagi and Watanabe (Neural Networks 18, 2005). A model of too low a
// rank is regular on the matrices that it can reach, and has half their dimension.
func ReducedRankRLCT(inputs, outputs, rank, trueRank int) (lambda float64, multiplicity int, err error) {
	if min(inputs, outputs, rank) < 1 || trueRank < 0 || trueRank > min(inputs, outputs) {
		return 0, 0, fmt.Errorf("singular: no model has %d inputs, %d outputs, rank %d and true rank %d: "+
			"the first three must be positive, and the true rank from 0 to the lesser of the first two", inputs, outputs, rank, trueRank)
	}
	r := min(trueRank, rank)
	// Each j is one family of parameters that fit the truth: those whose A has rank
	// r + j. The family of least codimension decides.
	least := math.MaxInt
	for j := 0; j <= min(inputs, rank)-r; j++ {
		switch codimension := r*(inputs+outputs-r) + j*(outputs-r) + (inputs-r-j)*(rank-r-j); {
		case codimension < least:
			least, multiplicity = codimension, 1
		case codimension == least:
			multiplicity++
		}
	}
	return float64(least) / 2, multiplicity, nil
}
