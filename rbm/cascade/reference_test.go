package cascade_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

type wantMoments struct {
	M2, Chi, Binder float64
	LogZ            float64 `json:"log_z"`
	AbsM            float64 `json:"abs_m"`
	ChiAbs          float64 `json:"chi_abs"`
}

func (want wantMoments) check(t *testing.T, n int, got cascade.Exact) {
	t.Helper()
	reference.Near(t, want.LogZ, got.LogZ, want)
	reference.Near(t, want.M2, got.Chi/float64(n), want)
	reference.Near(t, want.AbsM, got.AbsMagnetization, want)
	reference.Near(t, want.Chi, got.Chi, want)
	reference.Near(t, want.ChiAbs, got.ChiAbs, want)
	reference.Near(t, want.Binder, got.Binder, want)
}

type wantRelaxation struct{ Lambda2, Tau float64 }

func (want wantRelaxation) check(t *testing.T, time float64) {
	t.Helper()
	reference.Near(t, want.Lambda2, math.Exp(-1/time))
	assert.InEpsilon(t, want.Tau, time, 1e-6)
}

func TestReferenceCurieWeiss(t *testing.T) {
	for _, c := range cases[struct {
		wantMoments
		N    int
		Beta float64
		MInf float64 `json:"m_inf"`
	}](t, "mattis") {
		c.check(t, c.N, must(cascade.CurieWeiss{N: c.N, Beta: c.Beta}.Exact()))
		m, _ := cascade.MeanField(c.Beta)
		reference.Near(t, c.MInf, m)
	}
	for _, c := range cases[struct {
		wantRelaxation
		N  int
		X2 float64
	}](t, "bg_relaxation") {
		if c.N <= 100 || !testing.Short() {
			c.check(t, must(cascade.CurieWeiss{N: c.N, Beta: c.X2}.RelaxationTime()))
		}
	}
}

func TestReferenceScaling(t *testing.T) {
	for _, c := range cases[struct{ Y, Phi, Binder float64 }](t, "scaling") {
		phi, binder := cascade.Scaling(c.Y)
		reference.Near(t, c.Phi, phi, c)
		reference.Near(t, c.Binder, binder, c)
	}
}

func TestReferenceRankOne(t *testing.T) {
	for _, c := range cases[struct {
		wantMoments
		wantRelaxation
		NV, NH int
		Sigma  float64
	}](t, "bb_rank_one") {
		model := cascade.RankOne{Visible: c.NV, Hidden: c.NH, W: c.Sigma}
		c.wantMoments.check(t, c.NV, must(model.Exact()))
		if c.NV <= 100 || !testing.Short() {
			c.wantRelaxation.check(t, must(model.RelaxationTime()))
		}
	}
}

type wantFlow struct {
	X       []float64
	Rate    float64
	TC      *float64 `json:"t_c"`
	RateInf *float64 `json:"rate_inf"`
	XFinal  *float64 `json:"x_final"`
}

func (want wantFlow) check(t *testing.T, law *cascade.Mattis, got *cascade.Flow) {
	t.Helper()
	assert.InEpsilonSlice(t, want.X, got.X, 1e-5)
	reference.Near(t, want.Rate, got.Rate)
	if want.TC == nil {
		assert.Equal(t, math.Inf(1), got.CriticalTime)
	} else {
		assert.InEpsilon(t, *want.TC, got.CriticalTime, 1e-5)
	}
	if want.XFinal != nil {
		reference.Near(t, *want.XFinal, got.Final)
		m, _ := cascade.MeanField(law.CurieWeiss().Beta)
		reference.Near(t, *want.RateInf, m*m*float64(law.CurieWeiss().N)/float64(len(law.Pattern())))
	}
}

func TestReferenceFlows(t *testing.T) {
	for group, gradient := range map[string]cascade.LearningRule{"mattis_ode": cascade.Likelihood, "cd1_ode": cascade.CD1} {
		for _, c := range cases[struct {
			wantFlow
			N        int
			Beta, X0 float64
			T        []float64
		}](t, group) {
			law := must(cascade.NewMattis(pattern(c.N), c.Beta))
			c.check(t, law, must(law.Learn(c.X0, c.T, gradient)))
		}
	}
	type wantMode struct {
		wantFlow
		Size     int
		Variance float64 `json:"pca_eigenvalue"`
	}
	for _, c := range cases[struct {
		N               int
		Kappa, Beta, X0 float64
		T               []float64
		Plus, Minus     wantMode
	}](t, "hopfield_ode") {
		sum, difference := hopfield(c.N, c.Kappa, c.Beta).Modes()
		for law, want := range map[*cascade.Mattis]wantMode{sum: c.Plus, difference: c.Minus} {
			want.check(t, law, must(law.Learn(c.X0, c.T, cascade.Likelihood)))
			assert.Equal(t, want.Size, law.CurieWeiss().N)
			reference.Near(t, want.Variance, must(law.CurieWeiss().Exact()).Chi)
		}
	}
}

// allSpins returns every state of n spins.
func allSpins(n int) *mat.Dense {
	states := mat.NewDense(1<<n, n, nil)
	states.Apply(func(index, i int, _ float64) float64 { return float64(2*(index>>i&1) - 1) }, states)
	return states
}

// lawOf returns the probabilities ∝ exp(β·Σ(ξ·s)²/2n) of the given states.
func lawOf(states *mat.Dense, beta float64, patterns ...[]float64) []float64 {
	p := make([]float64, states.RawMatrix().Rows)
	for i := range p {
		p[i] = 1
		for _, xi := range patterns {
			p[i] *= math.Exp(beta * math.Pow(floats.Dot(xi, states.RawRowView(i)), 2) / (2 * floats.Dot(xi, xi)))
		}
	}
	return times(1/floats.Sum(p), p)
}

func TestReferenceBinaryGaussian(t *testing.T) {
	for _, c := range cases[struct {
		Xi, W, Gradient []float64
		Beta, Chi       float64
		LogZ            float64 `json:"log_z"`
		LogLikelihood   float64 `json:"log_likelihood"`
	}](t, "bg_gradient") {
		n, model := float64(len(c.Xi)), must(cascade.BinaryGaussian(column(c.W)))
		logZ := must(model.ExactLogZ(t.Context())).Value
		reference.Near(t, c.LogZ+math.Log(2*math.Pi/n)/2, logZ)

		states := allSpins(len(c.Xi))
		data, energies := lawOf(states, c.Beta, c.Xi), must(model.FreeEnergies(states))
		reference.Near(t, c.LogLikelihood, -stat.Mean(energies, data)-logZ)

		hidden, gradient, chi := must(model.HiddenMeans(states)), make([]float64, len(c.W)), 0.0
		for i, f := range energies {
			p := math.Exp(-f - logZ)
			floats.AddScaled(gradient, (data[i]-p)*hidden.At(i, 0), states.RawRowView(i))
			chi += p * math.Pow(floats.Dot(c.Xi, states.RawRowView(i)), 2) / n
		}
		assert.InDeltaSlice(t, c.Gradient, gradient, 1e-9)
		reference.Near(t, c.Chi, chi)
		within(t, c.Chi, measure(t, model, c.Xi, cascade.MeasureSettings{Warmup: 100, Sweeps: 100}).Chi)
	}
}

func TestReferenceSpectrum(t *testing.T) {
	for _, c := range cases[struct {
		W              [][]float64
		P, Q, Rho      []float64
		SingularValues []float64 `json:"singular_values"`
	}](t, "spectrum") {
		w := mat.NewDense(len(c.P), len(c.Q), nil)
		w.Apply(func(i, j int, _ float64) float64 { return c.W[i][j] }, w)
		data, bias := withMeans(c.P), make([]float64, len(c.Q))
		// Move the hidden biases until the hidden means are q.
		var model *rbm.Model
		for range 300 {
			model = must(rbm.New(rbm.Layer{Bias: make([]float64, len(c.P))}, rbm.Layer{Bias: bias}, w))
			means := must(model.HiddenMeans(data))
			for j, q := range c.Q {
				bias[j] += 4 * (q - stat.Mean(mat.Col(nil, j, means), nil))
			}
		}
		spectrum := must(cascade.Analyze(model, data, 0))
		assert.InEpsilonSlice(t, c.SingularValues, spectrum.SingularValues, 1e-8)
		assert.InEpsilonSlice(t, c.Rho, spectrum.Rho, 1e-8)

		record := must(must(cascade.NewMonitor(data, cascade.MonitorSettings{NoChains: true})).Check(t.Context(), 0, model))
		assert.InEpsilonSlice(t, c.SingularValues, record.SingularValues, 1e-5)
		assert.InEpsilonSlice(t, c.Rho, record.Rho, 1e-5)
	}
}

// biased is a rank-one model of bits, with alternating signs, whose layers have
// the means P and Q while W is small.
type biased struct {
	NV, NH  int
	P, Q, W float64
}

func (b biased) model() *rbm.Model {
	w := mat.NewDense(b.NV, b.NH, nil)
	w.Apply(func(i, j int, _ float64) float64 { return b.W * float64(1-2*((i+j)%2)) / math.Sqrt(float64(b.NV*b.NH)) }, w)
	return must(rbm.New(rbm.Layer{Bias: constant(b.NV, logit(b.P))}, rbm.Layer{Bias: constant(b.NH, logit(b.Q))}, w))
}

// chi sums over how many even and how many odd visible units are on.
func (b biased) chi() float64 {
	model, half := b.model(), b.NV/2
	// The hidden layer's share of the free energy depends on the difference alone.
	hiddenPart, v := make([]float64, half+1), make([]float64, b.NV)
	for d := range hiddenPart {
		if d > 0 {
			v[2*(d-1)] = 1
		}
		hiddenPart[d] = -model.FreeEnergy(v) - float64(d)*logit(b.P)
	}
	count := binomial(half, b.P)
	var total, squares float64
	for even, p := range count {
		for odd, q := range count {
			d := max(even-odd, odd-even)
			weight := p * q * math.Exp(hiddenPart[d]-hiddenPart[0])
			total += weight
			squares += weight * float64(d*d)
		}
	}
	return squares / total / float64(b.NV)
}

func TestReferenceBiasedRankOne(t *testing.T) {
	for _, c := range cases[struct {
		biased
		Rho, Chi  float64
		WC        float64  `json:"w_c"`
		MeanField *float64 `json:"chi_mean_field"`
	}](t, "biased_rank_one") {
		spectrum := must(cascade.Analyze(c.model(), withMeans(constant(c.NV, c.P)), 1))
		reference.Near(t, c.Rho, spectrum.Rho[0])
		reference.Near(t, c.WC, spectrum.SingularValues[0]/spectrum.Rho[0])
		if c.MeanField == nil {
			assert.Equal(t, math.Inf(1), spectrum.LinearChi[0])
		} else {
			reference.Near(t, *c.MeanField, spectrum.LinearChi[0])
		}
		reference.Near(t, c.Chi, c.chi())
		if !testing.Short() {
			s := cascade.MeasureSettings{Chains: 256, Warmup: 200}
			within(t, c.Chi, measure(t, c.model(), spectrum.Directions.RawRowView(0), s).Chi, c.biased)
		}
	}
}

func TestReferenceHysteresis(t *testing.T) {
	for _, c := range cases[struct {
		N, Steps, Sweeps int
		X2, Area         float64
		HMax             float64   `json:"h_max"`
		Down             []float64 `json:"m_down"`
		Spinodal         float64   `json:"h_spinodal"`
	}](t, "hysteresis") {
		xi := pattern(c.N)
		loop, err := cascade.Hysteresis(t.Context(), planted(xi, c.X2), xi,
			cascade.HysteresisSettings{MaxField: c.HMax, Steps: c.Steps, Sweeps: c.Sweeps, Chains: 256})
		require.NoError(t, err)
		require.Len(t, loop.Down, len(c.Down))
		within(t, c.Area, loop.Area)
		for i, want := range c.Down {
			// At the ends of a jump the spread comes from a rare chain, which 256 may lack.
			assert.InDelta(t, want, loop.Down[i].Value, 4.5*loop.Down[i].StdErr+2.0/256, "x² %g, step %d", c.X2, i)
			up := loop.Up[c.Steps-i]
			assert.InDelta(t, -want, up.Value, 4.5*up.StdErr+2.0/256, "x² %g, step %d back", c.X2, i)
		}
		_, spinodal := cascade.MeanField(c.X2)
		reference.Near(t, c.Spinodal, spinodal)
	}
}
