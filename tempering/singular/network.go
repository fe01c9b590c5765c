package singular

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// Network is the posterior of a network with one input and H hidden units,
//
//	y = Σₕ aₕ tanh(wₕx + bₕ) + σε
//
// The parameters are a, then w, then b. With more units than the truth needs it is
// singular: a spare unit may have aₕ = 0, or wₕ = bₕ = 0, or copy another.
type Network struct {
	normal
	x, y  []float64
	units int
}

// NewNetwork returns the posterior of the network with H = units, given the inputs
// x and outputs y, each of one column.
func NewNetwork(x, y mat.Matrix, units int, s Settings) (*Network, error) {
	if units < 1 {
		return nil, fmt.Errorf("singular: the network has %d units; it needs at least 1", units)
	}
	inputs, outputs, err := copyPairs(x, y)
	if err != nil {
		return nil, err
	}
	m := &Network{units: units}
	if m.x, err = column("x", inputs); err != nil {
		return nil, err
	}
	if m.y, err = column("y", outputs); err != nil {
		return nil, err
	}
	if m.normal, err = newNormal(3*units, len(m.x), s); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Network) split(theta []float64) (a, w, b []float64) {
	return theta[:m.units], theta[m.units : 2*m.units], theta[2*m.units : 3*m.units]
}

// residual returns the output of datum i minus its prediction, and leaves the
// units' activations in hidden.
func (m *Network) residual(hidden, theta []float64, i int) float64 {
	a, w, b := m.split(theta)
	residual := m.y[i]
	for h := range hidden {
		hidden[h] = math.Tanh(w[h]*m.x[i] + b[h])
		residual -= a[h] * hidden[h]
	}
	return residual
}

// LogLikelihoods stores the log-likelihood of datum i in dst[i].
func (m *Network) LogLikelihoods(dst, theta []float64) {
	hidden := make([]float64, m.units)
	for i := range m.x {
		residual := m.residual(hidden, theta, i)
		dst[i] = m.logNoise(1, residual*residual)
	}
}

// Energy returns minus the log-likelihood.
func (m *Network) Energy(theta []float64) float64 {
	hidden, squares := make([]float64, m.units), 0.0
	for i := range m.x {
		residual := m.residual(hidden, theta, i)
		squares += residual * residual
	}
	return -m.logNoise(m.data, squares)
}

// Grad overwrites energy and logBase with the gradients of the energy and of the
// log prior.
func (m *Network) Grad(energy, logBase, theta []float64) error {
	clear(energy)
	a, _, _ := m.split(theta)
	gradA, gradW, gradB := m.split(energy)
	hidden := make([]float64, m.units)
	for i, x := range m.x {
		pull := m.residual(hidden, theta, i) * m.precision
		for h, activation := range hidden {
			inner := pull * a[h] * (1 - activation*activation)
			gradA[h] -= pull * activation
			gradW[h] -= inner * x
			gradB[h] -= inner
		}
	}
	m.priorGrad(logBase, theta)
	return nil
}

// EffectiveUnits is the order parameter (Σcₕ)²/Σcₕ², where cₕ is the variance of
// unit h's contribution over the training inputs. Permutations and sign flips leave
// it alone, but it is not strictly a function of the predictions: splitting a unit
// into two equal halves changes it.
func (m *Network) EffectiveUnits(theta []float64) float64 {
	a, w, b := m.split(theta)
	activations := make([]float64, m.data)
	var sum, squares float64
	for h := range m.units {
		for i, x := range m.x {
			activations[i] = math.Tanh(w[h]*x + b[h])
		}
		share := a[h] * a[h] * stat.PopVariance(activations, nil)
		sum, squares = sum+share, squares+share*share
	}
	return participation(sum, squares)
}
