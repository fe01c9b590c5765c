package diagnose

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// split returns the two halves of every chain, without an odd middle draw.
func split(chains [][]float64) [][]float64 {
	var halves [][]float64
	for _, chain := range chains {
		n := len(chain) / 2
		halves = append(halves, chain[:n], chain[len(chain)-n:])
	}
	return halves
}

func apply(chains [][]float64, f func(float64) float64) [][]float64 {
	mapped := make([][]float64, len(chains))
	for c, chain := range chains {
		mapped[c] = make([]float64, len(chain))
		for i, v := range chain {
			mapped[c][i] = f(v)
		}
	}
	return mapped
}

func constant(x []float64) bool { return slices.Equal(x[1:], x[:len(x)-1]) }

func allEqual(chains [][]float64) bool {
	return !slices.ContainsFunc(chains, func(chain []float64) bool { return chain[0] != chains[0][0] || !constant(chain) })
}

// frozen reports whether every chain has one value in both of its halves.
func frozen(halves [][]float64) bool {
	for pair := range slices.Chunk(halves, 2) {
		if !allEqual(pair) {
			return false
		}
	}
	return true
}

// magnitude returns a power of two near the largest draw. Dividing by it is
// exact, and keeps squares from overflowing or vanishing.
func magnitude(chains [][]float64) float64 {
	var largest float64
	for _, chain := range chains {
		for _, v := range chain {
			if math.Abs(v) > largest {
				largest = math.Abs(v)
			}
		}
	}
	_, exponent := math.Frexp(largest)
	return math.Ldexp(1, exponent-1)
}

func rescale(chains [][]float64) [][]float64 {
	unit := magnitude(chains)
	return apply(chains, func(v float64) float64 { return v / unit })
}

// quantile interpolates as R and NumPy do by default, which gonum does not offer.
func quantile(ordered []float64, level float64) float64 {
	whole, part := math.Modf(float64(len(ordered)-1) * level)
	i := int(whole)
	return ordered[i] + part*(ordered[i+1]-ordered[i])
}

// draw is a value with its place among the concatenated chains.
type draw struct {
	value float64
	place int
}

// ranking is draws in increasing order.
type ranking []draw

func rank(chains [][]float64) ranking {
	ordered := make(ranking, 0, len(chains)*len(chains[0]))
	for _, chain := range chains {
		for _, value := range chain {
			ordered = append(ordered, draw{value, len(ordered)})
		}
	}
	slices.SortFunc(ordered, func(a, b draw) int { return cmp.Compare(a.value, b.value) })
	return ordered
}

func (r ranking) values() []float64 {
	values := make([]float64, len(r))
	for i, d := range r {
		values[i] = d.value
	}
	return values
}

// folded returns the ranking of an even number of draws by their distance from
// the median. Ties among the distances depend on the median's last bit, so it is
// not left to quantile.
func (r ranking) folded() ranking {
	below, above := len(r)/2-1, len(r)/2
	median := (r[below].value + r[above].value) / 2
	folded := make(ranking, 0, len(r))
	for len(folded) < len(r) {
		if above == len(r) || below >= 0 && median-r[below].value < r[above].value-median {
			folded, below = append(folded, draw{median - r[below].value, r[below].place}), below-1
		} else {
			folded, above = append(folded, draw{r[above].value - median, r[above].place}), above+1
		}
	}
	return folded
}

// scores returns chains of the given length in which every draw is replaced by the
// normal quantile of its rank. Ties share their mean rank.
func (r ranking) scores(length int) [][]float64 {
	all := make([]float64, len(r))
	for below, upTo := 0, 0; below < len(r); below = upTo {
		for upTo < len(r) && r[upTo].value == r[below].value {
			upTo++
		}
		rank := float64(below+1+upTo) / 2
		score := distuv.UnitNormal.Quantile((rank - 3.0/8) / (float64(len(r)) + 1.0/4))
		for _, tied := range r[below:upTo] {
			all[tied.place] = score
		}
	}
	return slices.Collect(slices.Chunk(all, length))
}

func rHat(chains [][]float64) float64 {
	means, variances := make([]float64, len(chains)), make([]float64, len(chains))
	for c, chain := range rescale(chains) {
		means[c], variances[c] = stat.MeanVariance(chain, nil)
	}
	n := float64(len(chains[0]))
	return math.Sqrt((n-1)/n + stat.Variance(means, nil)/stat.Mean(variances, nil))
}

// directLags is the number of lags up to which sums of products are quicker than
// a Fourier transform. Chains that mix well need only a few.
const directLags = 64

// autocorrelation returns the chains' pooled autocorrelation as a function of the
// lag. A disagreement between their means counts as correlation that never decays.
func autocorrelation(chains [][]float64) func(lag int) float64 {
	centred, means, n := rescale(chains), make([]float64, len(chains)), float64(len(chains[0]))
	for c, chain := range centred {
		means[c] = stat.Mean(chain, nil)
		floats.AddConst(-means[c], chain)
	}
	var products []float64
	covariance := func(lag int) float64 {
		if lag >= max(len(products), directLags) {
			products = lagProducts(centred)
		}
		for len(products) <= lag {
			var sum float64
			for _, chain := range centred {
				sum += floats.Dot(chain[len(products):], chain[:len(chain)-len(products)])
			}
			products = append(products, sum)
		}
		return products[lag] / (n * float64(len(chains)))
	}
	within, total := covariance(0)*n/(n-1), covariance(0)+stat.Variance(means, nil)
	return func(lag int) float64 {
		if lag == 0 {
			return 1
		}
		return 1 - (within-covariance(lag))/total
	}
}

// lagProducts returns Σₜ xₜ·xₜ₊ₖ for every lag k, summed over the chains.
func lagProducts(chains [][]float64) []float64 {
	n := len(chains[0])
	// Padding to 2n or more keeps the transform from wrapping round.
	padded := make([]float64, 1<<bits.Len(uint(2*n-1)))
	fft := fourier.NewFFT(len(padded))
	spectrum, power := make([]complex128, len(padded)/2+1), make([]complex128, len(padded)/2+1)
	for _, chain := range chains {
		copy(padded, chain)
		for k, z := range fft.Coefficients(spectrum, padded) {
			power[k] += complex(real(z)*real(z)+imag(z)*imag(z), 0)
		}
	}
	products := fft.Sequence(padded, power)[:n]
	floats.Scale(1/float64(len(padded)), products)
	return products
}

// ess sums autocorrelations in pairs for as long as the pairs are positive,
// and lets no pair exceed the one before (Geyer, 1992). Constant draws have 0.
func ess(chains [][]float64) float64 {
	if allEqual(chains) {
		return 0
	}
	rho, n := autocorrelation(chains), len(chains[0])
	tau, bound, lag := -1.0, math.Inf(1), 0
	for ; lag < n-4 && rho(lag)+rho(lag+1) > 0; lag += 2 {
		bound = min(bound, rho(lag)+rho(lag+1))
		tau += 2 * bound
	}
	if rho(lag) > 0 || rho(lag)+rho(lag+1) >= 0 {
		tau += rho(lag)
	}
	draws := float64(len(chains) * n)
	return draws / max(tau, 1/math.Log10(draws))
}
