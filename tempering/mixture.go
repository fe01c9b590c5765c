package tempering

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/parallel"
)

const (
	// negligible is the log of a term too small to change a sum of order 1.
	negligible = -40
	// Sums over draws are cut into at most this many pieces, of at least this
	// length, whatever the number of workers.
	maxPieces, shortestPiece = 16, 4096
)

// mixture is the MBAR equations. Pooled draws come from the mixture of the
// rungs; with offsets f, the share of rung k in point s is
//
//	P_sk ∝ count_k · exp(f_k) · q_k(s)
//
// and the solution makes Σ_s times_s · P_sk = count_k for every rung.
type mixture struct {
	points  int
	logQ    func(dst []float64, s int) // stores log q_k(s) in dst[k]
	times   []float64                  // how often each point was drawn; nil means once
	count   []float64
	workers int
}

// offsets returns log count_k + f_k.
func (m *mixture) offsets(f []float64) []float64 {
	offset := make([]float64, len(f))
	for k := range f {
		offset[k] = math.Log(m.count[k]) + f[k]
	}
	return offset
}

// shares stores P_sk in p. Only p[lo:hi] can be above 0, and the normaliser is
// sum·exp(peak).
func (m *mixture) shares(p, offset []float64, s int) (lo, hi int, peak, sum float64) {
	m.logQ(p, s)
	floats.Add(p, offset)
	peak = floats.Max(p)
	lo = len(p)
	for k, l := range p {
		if l-peak < negligible {
			p[k] = 0
			continue
		}
		p[k] = math.Exp(l - peak)
		sum += p[k]
		lo, hi = min(lo, k), k+1
	}
	floats.Scale(1/sum, p[lo:hi])
	return lo, hi, peak, sum
}

// iterate is a guess at the solution.
type iterate struct {
	f []float64
	// excess[k] is Σ_s P_sk − count_k, the gradient of a convex function of f.
	excess []float64
	// overlap holds Σ_s P_sj P_sk for j < k, row by row.
	overlap []float64
	// residual is the norm of the excesses, each relative to its count.
	residual float64
}

func (m *mixture) evaluate(f []float64) *iterate {
	rungs, offset := len(f), m.offsets(f)
	pieces := min(1+m.points/shortestPiece, maxPieces)
	sums := newTable(pieces, rungs+rungs*rungs)
	_ = parallel.For(m.workers, pieces, func(_, piece int) error {
		p := make([]float64, rungs)
		total, overlap := sums[piece][:rungs], sums[piece][rungs:]
		first, end := blockRange(piece, pieces, m.points)
		for s := first; s < end; s++ {
			times := 1.0
			if m.times != nil {
				times = m.times[s]
			}
			lo, hi, _, _ := m.shares(p, offset, s)
			for j := lo; j < hi; j++ {
				total[j] += times * p[j]
				floats.AddScaled(overlap[j*rungs+j+1:j*rungs+hi], times*p[j], p[j+1:hi])
			}
		}
		return nil
	})
	for _, sum := range sums[1:] {
		floats.Add(sums[0], sum)
	}
	it := &iterate{f: f, excess: sums[0][:rungs], overlap: sums[0][rungs:]}
	floats.Sub(it.excess, m.count)
	it.residual = floats.Norm(floats.DivTo(make([]float64, rungs), it.excess, m.count), 2)
	return it
}

// newtonStep returns the change of f that zeroes the excess to first order,
// with f_0 held fixed. The Hessian is the graph Laplacian of the overlaps.
func (it *iterate) newtonStep() []float64 {
	const ridge = 1e-9 // keeps rungs that overlap nothing where they are
	rungs := len(it.f)
	hessian := mat.NewSymDense(rungs, nil)
	for j := range rungs {
		hessian.SetSym(j, j, hessian.At(j, j)+ridge)
		for k := j + 1; k < rungs; k++ {
			o := it.overlap[j*rungs+k]
			hessian.SetSym(j, k, -o)
			hessian.SetSym(j, j, hessian.At(j, j)+o)
			hessian.SetSym(k, k, hessian.At(k, k)+o)
		}
	}
	step := make([]float64, rungs)
	var chol mat.Cholesky
	if chol.Factorize(hessian.SliceSym(1, rungs)) {
		// A poor condition number is no failure here: solve judges the step.
		_ = chol.SolveVecTo(mat.NewVecDense(rungs-1, step[1:]), mat.NewVecDense(rungs-1, it.excess[1:]))
	}
	floats.Scale(-1, step)
	return step
}

// solve runs Newton's method from f, halving any step that does not lower the
// residual.
func (m *mixture) solve(ctx context.Context, f []float64, tolerance float64, maxIterations int) (*iterate, error) {
	best := m.evaluate(f)
	var step []float64
	for range maxIterations {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if best.residual <= tolerance {
			break
		}
		if step == nil {
			step = best.newtonStep()
		}
		f = slices.Clone(best.f)
		floats.Add(f, step)
		if next := m.evaluate(f); next.residual < best.residual {
			best, step = next, nil
		} else {
			floats.Scale(0.5, step)
		}
	}
	return best, nil
}

// connected reports whether the rungs below and above every cut of the ladder
// have about one draw or more in common.
func (it *iterate) connected() bool {
	rungs := len(it.f)
	for cut := 1; cut < rungs; cut++ {
		var shared float64
		for j := range cut {
			shared += floats.Sum(it.overlap[j*rungs+cut : (j+1)*rungs])
		}
		if shared < 0.25 { // the most that one draw can add
			return false
		}
	}
	return true
}
