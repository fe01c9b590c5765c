package cascade

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/rbm"
)

// Spectrum describes the leading modes of a model. Each slice has an element
// for each mode, the strongest first.
type Spectrum struct {
	// SingularValues are those of the weights.
	SingularValues []float64
	// Directions has the visible singular vector u of each mode as a row, with
	// its largest element positive.
	Directions *mat.Dense
	// Rho holds the criticalities: the singular values of D_v^½·W·D_h^½. The
	// first transition is at Rho[0] = 1.
	Rho []float64
	// BareChi is the variance of u·v for independent units. LinearChi is its
	// linear response to the weights, which is +Inf from Rho[0] = 1 on.
	BareChi, LinearChi []float64
	// Size is the N that sets the width of a transition: N_v·N_h/(N_v + N_h), or
	// the size of the discrete layer if the other is Gaussian.
	Size float64
}

// Analyze returns the leading modes of a model, by a full decomposition in
// float64. Asking for 0 modes gives 5, and there are never more than the smaller
// layer has units. The data give the means of the units of both layers.
//
// A categorical model is taken in the gauge of [rbm.Model.ZeroSum].
func Analyze(m *rbm.Model, data mat.Matrix, modes int) (*Spectrum, error) {
	s, err := analyze(m, data, modes)
	return s, wrap(err)
}

func analyze(m *rbm.Model, data mat.Matrix, modes int) (*Spectrum, error) {
	p, modes, err := profileFor(m, data, modes)
	if err != nil {
		return nil, err
	}
	hidden, err := hiddenVariances(m, data)
	if err != nil {
		return nil, err
	}
	w := m.ZeroSum().Weights()
	var svd mat.SVD
	if !svd.Factorize(w, mat.SVDThinU) {
		return nil, errors.New("the singular value decomposition did not converge")
	}
	var u mat.Dense
	svd.UTo(&u)
	s := &Spectrum{
		SingularValues: svd.Values(nil)[:modes], Directions: mat.DenseCopyOf(u.Slice(0, p.units, 0, modes).T()),
		Size: effectiveSize(m),
	}
	fixSigns(s.Directions)
	if err := s.linearResponse(w, independentUnits(p.visible, p.mean), hidden); err != nil {
		return nil, err
	}
	return s, nil
}

// linearResponse fills in the linear response. With G = D_h^½·Wᵀ and B = G·D_v·Gᵀ, the
// eigenvalues of B are ρ², and Cov(v) = D_v + D_v·Gᵀ(I − B)⁻¹G·D_v.
func (s *Spectrum) linearResponse(w *mat.Dense, visible independent, hidden []float64) error {
	g := mat.DenseCopyOf(w.T())
	gd := mat.DenseCopyOf(g)
	for j, variance := range hidden {
		floats.Scale(math.Sqrt(variance), g.RawRowView(j))
		visible.times(gd.RawRowView(j), g.RawRowView(j))
	}
	var b mat.Dense
	b.Mul(gd, g.T())
	squares, vectors, err := eigen(mat.NewSymDense(len(hidden), b.RawMatrix().Data))
	if err != nil {
		return err
	}
	var couplings mat.Dense
	couplings.Product(s.Directions, gd.T(), vectors.T())
	for k := range s.SingularValues {
		bare := visible.variance(s.Directions.RawRowView(k))
		linear := bare
		for j, coupling := range couplings.RawRowView(k) {
			linear += coupling * coupling / (1 - squares[j])
		}
		if squares[0] > 1-1e-12 {
			linear = math.Inf(1)
		}
		s.Rho, s.BareChi, s.LinearChi = append(s.Rho, math.Sqrt(squares[k])), append(s.BareChi, bare), append(s.LinearChi, linear)
	}
	return nil
}

// Collapse returns the coordinates on which a susceptibility chi of the first
// mode, from models of any size, should fall on the one curve of [Scaling]:
// y = √N(ρ² − 1) and phi = chi/(√N·BareChi). The curve is that of a symmetric
// split, along a direction spread evenly over the units.
func (s *Spectrum) Collapse(chi float64) (y, phi float64) {
	root := math.Sqrt(s.Size)
	return root * (s.Rho[0]*s.Rho[0] - 1), chi / (root * s.BareChi[0])
}

// hiddenVariances returns the diagonal of D_h for the mean activities on data.
func hiddenVariances(m *rbm.Model, data mat.Matrix) ([]float64, error) {
	const rowsAtOnce = 1024
	n, _ := data.Dims()
	hidden := layerOf(m.Hidden())
	mean := make([]float64, len(hidden.Bias))
	for first := 0; first < n; first += rowsAtOnce {
		means, err := m.HiddenMeans(dataset.Slice(data, first, min(first+rowsAtOnce, n)))
		if err != nil {
			return nil, err
		}
		for row := range means.RawMatrix().Rows {
			floats.AddScaled(mean, 1/float64(n), means.RawRowView(row))
		}
	}
	return hidden.Variances(mean), nil
}

// effectiveSize is [Spectrum.Size]. Only units that saturate limit a mode's growth.
func effectiveSize(m *rbm.Model) float64 {
	visible, hidden := m.Dims()
	switch {
	case layerOf(m.Hidden()).Quadratic():
		return float64(visible)
	case layerOf(m.Visible()).Quadratic():
		return float64(hidden)
	}
	return float64(visible) * float64(hidden) / float64(visible+hidden)
}
