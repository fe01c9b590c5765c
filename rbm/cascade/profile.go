package cascade

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/simd"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// layerOf returns the formulas of one of a model's layers.
func layerOf(l rbm.Layer) *units.Layer {
	d := units.Description{Kind: int(l.Kind), Bias: l.Bias, Scale: l.Scale, States: l.States, NegativeScale: l.NegativeScale, Threshold: l.Threshold}
	// The model has checked the layer.
	var layer *units.Layer
	switch {
	case l.Kind == rbm.Mixed:
		layer, _ = units.NewMixedLayer(units.Visible, d, len(l.Columns), func(i int) (int, int) { return int(l.Columns[i].Kind), l.Columns[i].States })
	case units.Families[l.Kind].HiddenOnly:
		layer, _ = units.NewLayer(units.Hidden, d)
	default:
		layer, _ = units.NewLayer(units.Visible, d)
	}
	return layer
}

// activities returns those of a layer's units in state x, in scratch if they are
// not x itself.
func activities(l *units.Layer, scratch, x []float64) []float64 {
	if l.Units() == l.Variables {
		return x
	}
	l.Activities(scratch, x)
	return scratch
}

// independent is the covariance D of a layer's variables were they independent.
type independent struct {
	diagonal []float64
	// segments says which variables are categorical. Each of those has the block
	// diag(p) − ppᵀ, with p its part of the diagonal.
	segments []*units.Segment
}

// independentUnits returns D for the given means.
func independentUnits(l *units.Layer, mean []float64) independent {
	d := independent{l.Variances(mean), l.Segments}
	for _, s := range l.Segments {
		if s.Width > 1 {
			copy(s.Units(d.diagonal), s.Units(mean))
		}
	}
	return d
}

// times stores D·x in dst, which may be x.
func (d independent) times(dst, x []float64) {
	for _, s := range d.segments {
		if s.Width == 1 {
			floats.MulTo(s.Units(dst), s.Units(d.diagonal), s.Units(x))
			continue
		}
		for first := s.FirstUnit; first < s.EndUnit(); first += s.Width {
			p := d.diagonal[first : first+s.Width]
			mean := floats.Dot(p, x[first:first+s.Width])
			for k := range p {
				dst[first+k] = p[k] * (x[first+k] - mean)
			}
		}
	}
}

// variance returns uᵀDu.
func (d independent) variance(u []float64) float64 {
	image := make([]float64, len(u))
	d.times(image, u)
	return floats.Dot(u, image)
}

// profile is data that suit a visible layer, with their units' means.
type profile struct {
	visible     *units.Layer
	data        mat.Matrix
	rows, units int
	mean        []float64
	// size is the root mean square of a row's norm, by which products are kept
	// within the range of a float32.
	size float64
}

func newProfile(visible *units.Layer, data mat.Matrix) (*profile, error) {
	if err := visible.CheckData(data); err != nil {
		return nil, err
	}
	p := &profile{visible: visible, data: data, units: visible.Units(), mean: make([]float64, visible.Units())}
	p.rows, _ = data.Dims()
	read := p.reader()
	for row := range p.rows {
		x := read(row)
		simd.AddScaled(p.mean, p.mean, 1, x)
		p.size += floats.Dot(x, x)
	}
	floats.Scale(1/float64(p.rows), p.mean)
	p.size = cmp.Or(math.Sqrt(p.size/float64(p.rows)), 1)
	return p, nil
}

// reader returns a function that gives a row's activities, in storage that its
// next call reuses.
func (p *profile) reader() func(row int) []float64 {
	x, scratch := make([]float64, p.visible.Variables), make([]float64, p.units)
	return func(row int) []float64 {
		rows.Copy(x, p.data, row)
		return activities(p.visible, scratch, x)
	}
}

// covariance is the operator of the data's covariance, which it never forms.
func (p *profile) covariance(dst, src *mat.Dense) {
	const rowsAtOnce = 128
	var vectors, chunk, projections, product matrix32
	vectors.set(1, src)
	dst.Zero()
	read := p.reader()
	for first := 0; first < p.rows; first += rowsAtOnce {
		chunk.resize(min(rowsAtOnce, p.rows-first), p.units)
		for i := range chunk.rows {
			x := read(first + i)
			simd.AddScaled(x, x, -1, p.mean)
			narrow(chunk.data[i*p.units:(i+1)*p.units], 1/p.size, x)
		}
		projections.mul(&vectors, &chunk, true)
		product.mul(&projections, &chunk, false)
		product.addTo(dst, p.size*p.size/float64(p.rows))
	}
}

// The data's eigenvalues are then good to about 10⁻⁵, unless they lie in a flat bulk.
const (
	dataTolerance  = 2e-3
	dataIterations = 100
)

// components returns the leading principal components.
func (p *profile) components(modes int) (eigenpairs, error) {
	pairs, err := leading(p.covariance, randomBasis(modes, p.units), modes, dataTolerance, dataIterations)
	if err == nil {
		fixSigns(pairs.basis)
	}
	return pairs, err
}

// fixSigns makes the largest element of each row positive.
func fixSigns(vectors *mat.Dense) {
	for k := range vectors.RawMatrix().Rows {
		if u := vectors.RawRowView(k); -floats.Min(u) > floats.Max(u) {
			floats.Scale(-1, u)
		}
	}
}

// GrowthRates returns the rates at which the leading singular values of a model
// with small weights grow on data: each as exp(rate·t), where t is the learning
// rate times the number of updates of plain SGD. It takes the number of modes as
// [Analyze] does.
//
// With C the data's covariance, and D those of independent units, the centred
// gradient gives dW/dt = (C − D_v)·W·D_h. So the rates are the eigenvalues of
// C − D_v times the hidden units' variance, which is taken to be the same for
// all. Keep the learning rate well below the inverse of the first. Once one mode
// has ordered, the later ones grow more slowly.
func GrowthRates(start *rbm.Model, data mat.Matrix, modes int) ([]float64, error) {
	p, modes, err := profileFor(start, data, modes)
	if err != nil {
		return nil, wrap(err)
	}
	rates, err := p.growthRates(start, modes, false)
	return rates, wrap(err)
}

// growthRates can measure Gaussian units in their scales, as the centred trainer does.
func (p *profile) growthRates(start *rbm.Model, modes int, standardized bool) ([]float64, error) {
	hidden, err := hiddenVariances(start, p.data)
	if err != nil {
		return nil, err
	}
	visible, factors := independentUnits(p.visible, p.mean), slices.Repeat([]float64{1}, p.units)
	for segment := range p.visible.Affine() {
		for u := segment.FirstUnit; u < segment.EndUnit() && standardized; u++ {
			factors[u], visible.diagonal[u] = 1/math.Sqrt(visible.diagonal[u]), 1
		}
	}
	// The shift makes C − D_v positive semi-definite.
	shift, image := floats.Max(visible.diagonal), make([]float64, p.units)
	pairs, err := leading(func(dst, src *mat.Dense) {
		var scaled mat.Dense
		scaled.Apply(func(_, u int, x float64) float64 { return x * factors[u] }, src)
		p.covariance(dst, &scaled)
		for k := range dst.RawMatrix().Rows {
			floats.Mul(dst.RawRowView(k), factors)
			visible.times(image, src.RawRowView(k))
			floats.Sub(dst.RawRowView(k), image)
			floats.AddScaled(dst.RawRowView(k), shift, src.RawRowView(k))
		}
	}, randomBasis(modes, p.units), modes, dataTolerance, dataIterations)
	if err != nil {
		return nil, err
	}
	floats.AddConst(-shift, pairs.values)
	floats.Scale(floats.Sum(hidden)/float64(len(hidden)), pairs.values)
	return pairs.values, nil
}

// profileFor checks data against a model, and settles the number of modes.
func profileFor(m *rbm.Model, data mat.Matrix, modes int) (*profile, int, error) {
	if m == nil {
		return nil, 0, errNilModel
	}
	if modes < 0 {
		return nil, 0, fmt.Errorf("the number of modes is %d; it must not be negative", modes)
	}
	p, err := newProfile(layerOf(m.Visible()), data)
	if err != nil {
		return nil, 0, err
	}
	_, hidden := m.Dims()
	return p, min(cmp.Or(modes, defaultModes), p.units, hidden), nil
}

const defaultModes = 5
