package singular

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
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
	// dictionary returns a unit in each row, at the training inputs.
	dictionary func() *mat.Dense
}

// NewNetwork returns the posterior of the network with H = units, given the inputs
// x and outputs y, each of one column.
func NewNetwork(x, y mat.Matrix, units int, s Settings) (*Network, error) {
	if err := checkSize("number of units", units); err != nil {
		return nil, err
	}
	inputs, outputs, err := copyPairs(x, y)
	if err != nil {
		return nil, err
	}
	m := &Network{units: units}
	m.dictionary = sync.OnceValue(m.newDictionary)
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

// PredictiveUnits is the order parameter: the effective number of tanh units that the
// network's predictions call for, whichever of its own units produce them. It fits the
// predictions at the training inputs by matching pursuit. H times over, it takes the unit
// of a fixed set that explains most of what is left, and notes the variance cₕ that this
// explains. The result is (Σcₕ)²/Σcₕ², which is 1 for a single tanh.
func (m *Network) PredictiveUnits(theta []float64) float64 {
	left, hidden := make([]float64, m.data), make([]float64, m.units)
	for i, y := range m.y {
		left[i] = y - m.residual(hidden, theta, i)
	}
	dictionary := m.dictionary()
	var sum, squares float64
	for range m.units {
		var best []float64
		var fit float64
		for unit := range slices.Chunk(dictionary.RawMatrix().Data, m.data) {
			if c := floats.Dot(unit, left); math.Abs(c) >= math.Abs(fit) {
				best, fit = unit, c
			}
		}
		if best == nil {
			return math.NaN()
		}
		floats.AddScaled(left, -fit, best)
		sum, squares = sum+fit*fit, squares+fit*fit*fit*fit
	}
	return participation(sum, squares)
}

// newDictionary returns tanh units of 7 slopes at 17 places across the inputs, each
// with a mean of 0 and a norm of 1.
func (m *Network) newDictionary() *mat.Dense {
	lo, hi := slices.Min(m.x), slices.Max(m.x)
	slopes, places := floats.LogSpan(make([]float64, 7), 1, 64), floats.Span(make([]float64, 17), lo, hi)
	dictionary := mat.NewDense(len(slopes)*len(places), m.data, nil)
	for k := 0; k < len(slopes)*len(places) && lo < hi; k++ {
		unit := dictionary.RawRowView(k)
		for i, x := range m.x {
			unit[i] = math.Tanh(slopes[k/len(places)] * (x - places[k%len(places)]) / (hi - lo))
		}
		floats.AddConst(-stat.Mean(unit, nil), unit)
		floats.Scale(1/floats.Norm(unit, 2), unit)
	}
	return dictionary
}

// EffectiveUnits is (Σcₕ)²/Σcₕ², where cₕ is the variance of unit h's contribution over
// the training inputs. It counts the units that are in use, and is not a function of the
// predictions: splitting a unit into two equal halves changes it. [Network.PredictiveUnits]
// is the count that depends on the predictions alone.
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
