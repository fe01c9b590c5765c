package singular

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/tempering/bayes"
)

// LatentClass is the posterior of a mixture with free weights. A datum is a row of
// binary items, which are independent within each of K classes:
//
//	p(x) = Σₖ πₖ Πⱼ pₖⱼ^xⱼ (1 − pₖⱼ)^(1−xⱼ)
//
// The parameters are K logits whose softmax is π, and then the logits of pₖⱼ, class by
// class. With more classes than the truth needs it is singular: a spare class may have
// no weight, or copy another.
//
// Equal rows are evaluated once.
type LatentClass struct {
	*bayes.Posterior
	classes, items int
	patterns       [][]float64
	// patternOf has the place in patterns of each row of the data.
	patternOf []int
}

// NewLatentClass returns the posterior of the model with K = classes, given rows x of
// 0 and 1. The Noise of the settings plays no part.
func NewLatentClass(x mat.Matrix, classes int, s Settings) (*LatentClass, error) {
	data, err := copyData("x", x)
	if err != nil {
		return nil, err
	}
	n, items := data.Dims()
	if err := checkSize("number of classes", classes); err != nil {
		return nil, err
	}
	prior, err := newNormal(classes*(1+items), n, s)
	if err != nil {
		return nil, err
	}
	rows := slices.Collect(slices.Chunk(data.RawMatrix().Data, items))
	for i, row := range rows {
		if j := slices.IndexFunc(row, func(v float64) bool { return v != 0 && v != 1 }); j >= 0 {
			return nil, fmt.Errorf("singular: x: %w", &ebm.DataError{Row: i, Column: j, Value: row[j], Remedy: "an item must be 0 or 1"})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	m := &LatentClass{classes: classes, items: items}
	var counts []int
	for i, row := range rows {
		if i == 0 || !slices.Equal(row, rows[i-1]) {
			m.patterns, counts = append(m.patterns, row), append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	for i := range n {
		k, _ := slices.BinarySearchFunc(m.patterns, data.RawRowView(i), slices.Compare)
		m.patternOf = append(m.patternOf, k)
	}
	m.Posterior, err = bayes.NewPosterior(bayes.Model{
		Dim: prior.dim, Len: len(counts), Counts: counts,
		LogPrior: prior.LogBase, PriorGrad: prior.priorGrad,
		DrawPrior:      func(theta []float64, rng *rand.Rand) { _, _ = prior.DrawBase(theta, rng) },
		LogLikelihoods: m.logLikelihoods, LikelihoodsGrad: m.likelihoodsGrad,
	})
	return m, err
}

// LogLikelihoods implements [bayes.Pointwise], in the order of the rows. So the model can
// be paired with any other of the same rows in [bayes.Compare].
func (m *LatentClass) LogLikelihoods(dst, theta []float64) {
	distinct := make([]float64, len(m.patterns))
	m.logLikelihoods(distinct, theta)
	for row, k := range m.patternOf {
		dst[row] = distinct[k]
	}
}

// logits returns those of the items in class k.
func (m *LatentClass) logits(theta []float64, k int) []float64 {
	return theta[m.classes+k*m.items:][:m.items]
}

// eachPattern visits every distinct row with the probabilities of its classes, in
// proportion. Its log-likelihood is peak + log(sum).
func (m *LatentClass) eachPattern(theta []float64, visit func(i int, shares []float64, peak, sum float64)) {
	allZero, shares := slices.Clone(theta[:m.classes]), make([]float64, m.classes)
	floats.AddConst(-floats.LogSumExp(allZero), allZero)
	for k := range allZero {
		for _, logit := range m.logits(theta, k) {
			allZero[k] -= logspace.Softplus(logit)
		}
	}
	for i, x := range m.patterns {
		for k := range shares {
			shares[k] = allZero[k] + floats.Dot(x, m.logits(theta, k))
		}
		peak, sum := logspace.Weights(shares, shares)
		visit(i, shares, peak, sum)
	}
}

func (m *LatentClass) logLikelihoods(dst, theta []float64) {
	m.eachPattern(theta, func(i int, _ []float64, peak, sum float64) { dst[i] = peak + math.Log(sum) })
}

// likelihoodsGrad gives the counts that the data assign to each class and item, less those that the model expects.
func (m *LatentClass) likelihoodsGrad(grad, theta, weights []float64) {
	var total float64
	m.eachPattern(theta, func(i int, shares []float64, _, sum float64) {
		total += weights[i]
		for k, share := range shares {
			grad[k] += weights[i] * share / sum
			floats.AddScaled(m.logits(grad, k), weights[i]*share/sum, m.patterns[i])
		}
	})
	for k, weight := range m.classWeights(theta) {
		for j, logit := range m.logits(theta, k) {
			m.logits(grad, k)[j] -= grad[k] * logspace.Sigmoid(logit)
		}
		grad[k] -= total * weight
	}
}

func (m *LatentClass) classWeights(theta []float64) []float64 {
	return logspace.Normalize(make([]float64, m.classes), theta[:m.classes])
}

// Dependence is the order parameter: the root mean square of the correlations that
// the model predicts between pairs of items. It is 0 where the classes act as one,
// and depends on the predictive distribution alone.
func (m *LatentClass) Dependence(theta []float64) float64 {
	weights := m.classWeights(theta)
	// deviations[j][k] is how far class k moves item j, in the item's standard deviations.
	deviations, squares := make([][]float64, m.items), 0.0
	for j := range deviations {
		p := make([]float64, m.classes)
		for k := range p {
			p[k] = logspace.Sigmoid(m.logits(theta, k)[j])
		}
		mean := floats.Dot(weights, p)
		for k := range p {
			p[k] = (p[k] - mean) * math.Sqrt(weights[k]/max(mean*(1-mean), 1e-16))
		}
		deviations[j] = p
		for _, other := range deviations[:j] {
			squares += math.Pow(floats.Dot(p, other), 2)
		}
	}
	return math.Sqrt(squares / float64(max(m.items*(m.items-1)/2, 1)))
}
