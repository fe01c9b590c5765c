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

func constant(x []float64) bool { return slices.Min(x) == slices.Max(x) }

// frozen reports whether every chain has one value in both of its halves.
func frozen(halves [][]float64) bool {
	for pair := range slices.Chunk(halves, 2) {
		if !constant(slices.Concat(pair...)) {
			return false
		}
	}
	return true
}

// magnitude returns a power of two near the largest of x. Dividing by it is
// exact, and keeps squares from overflowing or vanishing.
func magnitude(x []float64) float64 {
	_, exponent := math.Frexp(floats.Norm(x, math.Inf(1)))
	return math.Ldexp(1, exponent-1)
}

func rescale(chains [][]float64) [][]float64 {
	unit := magnitude(slices.Concat(chains...))
	return apply(chains, func(v float64) float64 { return v / unit })
}

func sorted(chains [][]float64) []float64 {
	all := slices.Concat(chains...)
	slices.Sort(all)
	return all
}

// median takes an even number of ordered values. Ties among the folded draws
// depend on its last bit, so it is not left to quantile.
func median(ordered []float64) float64 {
	return (ordered[len(ordered)/2-1] + ordered[len(ordered)/2]) / 2
}

// quantile interpolates as R and NumPy do by default, which gonum does not offer.
func quantile(ordered []float64, level float64) float64 {
	whole, part := math.Modf(float64(len(ordered)-1) * level)
	i := int(whole)
	return ordered[i] + part*(ordered[i+1]-ordered[i])
}

// scores replaces every draw by the normal quantile of its rank among all.
// Ties share their mean rank.
func scores(chains [][]float64) [][]float64 {
	type draw struct {
		value float64
		place int
	}
	all := slices.Concat(chains...)
	ordered := make([]draw, len(all))
	for place, value := range all {
		ordered[place] = draw{value, place}
	}
	slices.SortFunc(ordered, func(a, b draw) int { return cmp.Compare(a.value, b.value) })
	for below, upTo := 0, 0; below < len(ordered); below = upTo {
		for upTo < len(ordered) && ordered[upTo].value == ordered[below].value {
			upTo++
		}
		rank := float64(below+1+upTo) / 2
		score := distuv.UnitNormal.Quantile((rank - 3.0/8) / (float64(len(ordered)) + 1.0/4))
		for _, tied := range ordered[below:upTo] {
			all[tied.place] = score
		}
	}
	return slices.Collect(slices.Chunk(all, len(chains[0])))
}

func rHat(chains [][]float64) float64 {
	means, variances := make([]float64, len(chains)), make([]float64, len(chains))
	for c, chain := range rescale(chains) {
		means[c], variances[c] = stat.MeanVariance(chain, nil)
	}
	n := float64(len(chains[0]))
	return math.Sqrt((n-1)/n + stat.Variance(means, nil)/stat.Mean(variances, nil))
}

// autocorrelation returns the chains' pooled autocorrelation at every lag. A
// disagreement between their means counts as correlation that never decays.
func autocorrelation(chains [][]float64) []float64 {
	n := len(chains[0])
	// Padding to 2n or more keeps the transform from wrapping round.
	padded := make([]float64, 1<<bits.Len(uint(2*n-1)))
	fft := fourier.NewFFT(len(padded))
	spectrum, power := make([]complex128, len(padded)/2+1), make([]complex128, len(padded)/2+1)
	means := make([]float64, len(chains))
	for c, chain := range rescale(chains) {
		means[c] = stat.Mean(chain, nil)
		floats.AddConst(-means[c], padded[:copy(padded, chain)])
		for k, z := range fft.Coefficients(spectrum, padded) {
			power[k] += complex(real(z)*real(z)+imag(z)*imag(z), 0)
		}
	}
	covariance := fft.Sequence(padded, power)[:n]
	floats.Scale(1/(float64(len(padded))*float64(n)*float64(len(chains))), covariance)
	within := covariance[0] * float64(n) / float64(n-1)
	total := covariance[0] + stat.Variance(means, nil)
	rho := make([]float64, n)
	for lag := range rho {
		rho[lag] = 1 - (within-covariance[lag])/total
	}
	rho[0] = 1
	return rho
}

// ess sums autocorrelations in pairs for as long as the pairs are positive,
// and lets no pair exceed the one before (Geyer, 1992). Constant draws have 0.
func ess(chains [][]float64) float64 {
	if constant(slices.Concat(chains...)) {
		return 0
	}
	rho := autocorrelation(chains)
	tau, bound, lag := -1.0, math.Inf(1), 0
	for ; lag < len(rho)-4 && rho[lag]+rho[lag+1] > 0; lag += 2 {
		bound = min(bound, rho[lag]+rho[lag+1])
		tau += 2 * bound
	}
	if rho[lag] > 0 || rho[lag]+rho[lag+1] >= 0 {
		tau += rho[lag]
	}
	draws := float64(len(chains) * len(rho))
	return draws / max(tau, 1/math.Log10(draws))
}
