package singular

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Mixture is the posterior of the one parameter μ of the symmetric mixture
//
//	p(x | μ) = ½ N(x; μ, σ²) + ½ N(x; −μ, σ²)
//
// It is singular at μ = 0, where the components merge: the learning coefficient
// is ¼ if that is the truth, and ½ otherwise.
type Mixture struct {
	normal
	x       []float64
	squares float64
}

// NewMixture returns the posterior given the data x, which has one column.
func NewMixture(x mat.Matrix, s Settings) (*Mixture, error) {
	data, err := copyData("x", x)
	if err != nil {
		return nil, err
	}
	m := new(Mixture)
	if m.x, err = column("x", data); err != nil {
		return nil, err
	}
	if m.normal, err = newNormal(1, len(m.x), s); err != nil {
		return nil, err
	}
	m.squares = floats.Dot(m.x, m.x)
	return m, nil
}

func (m *Mixture) logLikelihood(mu float64, i int) float64 {
	x, z := m.x[i], mu*m.x[i]*m.precision
	logCosh := logspace.Add(z, -z) - math.Ln2
	return m.logNoise(1, x*x+mu*mu) + logCosh
}

// LogLikelihoods stores the log-likelihood of datum i in dst[i].
func (m *Mixture) LogLikelihoods(dst, theta []float64) {
	for i := range m.x {
		dst[i] = m.logLikelihood(theta[0], i)
	}
}

// Energy returns minus the log-likelihood.
func (m *Mixture) Energy(theta []float64) float64 {
	// Each factor lies in [½, 1], so one logarithm serves hundreds of data.
	const smallest = 0x1p-900
	mu, logCosh, product := theta[0], 0.0, 1.0
	for _, x := range m.x {
		z := math.Abs(mu * x * m.precision)
		logCosh += z
		if product *= (1 + math.Exp(-2*z)) / 2; product < smallest {
			logCosh, product = logCosh+math.Log(product), 1
		}
	}
	return -m.logNoise(m.data, m.squares+float64(m.data)*mu*mu) - logCosh - math.Log(product)
}

// Grad overwrites energy and logBase with the gradients of the energy and of the
// log prior.
func (m *Mixture) Grad(energy, logBase, theta []float64) error {
	mu, slope := theta[0], 0.0
	for _, x := range m.x {
		slope += mu - x*math.Tanh(mu*x*m.precision)
	}
	energy[0] = slope * m.precision
	m.priorGrad(logBase, theta)
	return nil
}

// Separation is the order parameter |μ|.
func (*Mixture) Separation(theta []float64) float64 { return math.Abs(theta[0]) }

// EffectiveComponents is the number of components' worth of the line that the
// predictive density p covers,
//
//	∫ N(x; 0, σ²)² dx / ∫ p(x)² dx = 2 / (1 + exp(−μ²/σ²))
//
// which is 1 where the components coincide and 2 where they do not overlap. It
// depends on p alone, however that is parameterised.
func (m *Mixture) EffectiveComponents(theta []float64) float64 {
	return 2 * logspace.Sigmoid(theta[0]*theta[0]*m.precision)
}

// Exact integrates the tempered posterior by quadrature, to about ten digits, with
// f as the order parameter. Like every function of the predictive distribution, f
// must be even in μ; it is called for μ > 0 only, and should be smooth there.
func (m *Mixture) Exact(beta float64, f func(theta []float64) float64) (*Exact, error) {
	const nodesPerPanel, maxPanels = 24, 1 << 16
	if err := valid.NotNegative("β", beta); err != nil {
		return nil, wrap(err)
	}
	if f == nil {
		return nil, errors.New("singular: the order parameter is nil; give Separation, for one")
	}
	// Beyond the largest datum the likelihood only falls. A panel must resolve both
	// the narrowest possible posterior and the bend of log cosh.
	largest := floats.Norm(m.x, math.Inf(1))
	narrowest := 1 / math.Sqrt(1/(m.priorSD*m.priorSD)+(beta*float64(m.data)+1)*m.precision)
	width := 6 * min(narrowest, 1/(largest*m.precision))
	panels := math.Ceil((largest + 10*m.priorSD) / width)
	if panels > maxPanels {
		return nil, fmt.Errorf("singular: at β = %g the posterior is too narrow beside the prior for quadrature; sample it instead", beta)
	}
	nodes, weights := make([]float64, nodesPerPanel), make([]float64, nodesPerPanel)
	quad.Legendre{}.FixedLocations(nodes, weights, 0, width)
	l := line{data: m.data, logLikelihood: m.logLikelihood}
	for panel := range int(panels) {
		for k, node := range nodes {
			mu := float64(panel)*width + node
			l.nodes = append(l.nodes, mu)
			l.logMass = append(l.logMass, math.Log(2*weights[k])+m.LogBase([]float64{mu}))
		}
	}
	return l.exact(beta, func(mu float64) float64 { return f([]float64{mu}) }), nil
}
