package tempering

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// binsPerRung sets how finely the jackknife resolves the energy axis.
const binsPerRung = 24

// MBARSettings configures [NewMBAR]. The zero value works.
type MBARSettings struct {
	// Tolerance bounds the residual; 0 means 10⁻¹⁰.
	Tolerance float64
	// MaxIterations bounds the passes over the draws; 0 means 100.
	MaxIterations int
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
}

// MBAR reweights the draws of all rungs to any β, by the multistate Bennett
// acceptance ratio of Shirts and Chodera (2008). With N_k draws on rung k, it
// solves
//
//	D_s = Σ_k N_k exp(F_k − β_k E_s)      exp(−F_k) = Σ_s exp(−β_k E_s) / D_s
//
// for the free energies F_k, and gives draw s the weight exp(−β E_s) / D_s.
//
// Errors come from a jackknife that deletes one of up to 20 blocks of draws
// from all rungs at once and solves again. Those solutions hold the change of
// D_s constant within narrow bins of energy, so they take no pass over the
// draws. That changes no value, and in tests it changes an error bar by less
// than 2 %.
//
// An MBAR is safe for concurrent use.
type MBAR struct {
	// Residual measures how far the equations are from holding.
	Residual float64
	// Converged reports that Residual met the tolerance, and that the energies
	// of neighbouring rungs overlap, without which the equations fix nothing.
	Converged bool

	*pool
	deleted int // the block that this view leaves out, or wholePool
}

const wholePool = -1

// pool is the solved draws, rung after rung, that all views share.
type pool struct {
	betas      []float64
	shift      float64 // taken off every energy, for precision
	energy     []float64
	values     [][]float64
	logD       []float64
	impossible bool // some energy is +Inf
	ess        float64
	workers    int

	blocks, bins int
	cell         []int32     // block·bins + bin of each draw
	factor       [][]float64 // by deleted block and bin: the change of 1/D
	origin       []float64   // by deleted block: log Σ weights at the first rung

	gridOnce sync.Once
	grid     []section
}

// NewMBAR solves the MBAR equations for d. It copies what it needs of d.
func NewMBAR(ctx context.Context, d Draws, s MBARSettings) (*MBAR, error) {
	if err := valid.NotNegativeFields(s); err != nil {
		return nil, wrap(err)
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	s.Tolerance, s.MaxIterations = cmp.Or(s.Tolerance, 1e-10), cmp.Or(s.MaxIterations, 100)

	p := newPool(d, s.Workers)
	equations := &mixture{points: len(p.energy), logQ: p.logQ, workers: s.Workers}
	for _, energy := range d.Energies {
		equations.count = append(equations.count, float64(len(energy)))
	}
	start := make([]float64, len(d.Betas))
	for k := 1; k < len(start); k++ {
		forward, backward := d.ratios(k - 1)
		step := bennett(forward, backward, math.NaN())
		if !valid.Finite(step) {
			return nil, fmt.Errorf("tempering: every draw of rung %d is impossible on rung %d; draw more, or start the ladder above 0", k-1, k)
		}
		start[k] = start[k-1] - step - (d.Betas[k]-d.Betas[k-1])*p.shift
	}
	solution, err := equations.solve(ctx, start, s.Tolerance, s.MaxIterations)
	if err != nil {
		return nil, err
	}
	if err := p.resolveBlocks(ctx, d, p.weigh(equations, solution.f), s); err != nil {
		return nil, err
	}
	return &MBAR{
		Residual:  solution.residual,
		Converged: solution.residual <= s.Tolerance && solution.connected(),
		pool:      p,
		deleted:   wholePool,
	}, nil
}

func newPool(d Draws, workers int) *pool {
	p := &pool{
		betas:   slices.Clone(d.Betas),
		shift:   stat.Mean(d.Energies[len(d.Betas)-1], nil),
		energy:  slices.Concat(d.Energies...),
		workers: workers,
	}
	floats.AddConst(-p.shift, p.energy)
	p.impossible = math.IsInf(floats.Max(p.energy), 1)
	for _, values := range d.Values {
		p.values = append(p.values, slices.Concat(values...))
	}
	fewest := len(p.energy)
	for _, energy := range d.Energies {
		fewest = min(fewest, len(energy))
	}
	p.blocks = blockCount(d.Chains, fewest)

	edges := binEdges(p.energy, binsPerRung*len(d.Betas))
	p.bins = len(edges)
	p.cell = make([]int32, 0, len(p.energy))
	for _, energy := range d.Energies {
		p.ess += blockESS(energy, p.blocks)
		for b := range p.blocks {
			lo, hi := blockRange(b, p.blocks, len(energy))
			for range hi - lo {
				bin, _ := slices.BinarySearch(edges, p.energy[len(p.cell)])
				p.cell = append(p.cell, int32(b*p.bins+min(bin, p.bins-1)))
			}
		}
	}
	return p
}

// binEdges returns the upper edges of at most n bins of about equal counts.
// Each edge is one of the energies, so no bin is empty.
func binEdges(energy []float64, n int) []float64 {
	const drawsPerEdge = 16
	var sample, edges []float64
	for some := range slices.Chunk(energy, max(len(energy)/(n*drawsPerEdge), 1)) {
		sample = append(sample, some[0])
	}
	slices.Sort(sample)
	for bin := range slices.Chunk(sample, (len(sample)+n-1)/n) {
		edges = append(edges, bin[len(bin)-1])
	}
	return slices.Compact(edges)
}

func (p *pool) logQ(dst []float64, s int) {
	floats.ScaleTo(dst, -p.energy[s], p.betas)
	dst[0] = tilt(p.betas[0], p.energy[s])
}

// weigh finds log D of every draw, and returns the sum in each bin of every
// rung's share.
func (p *pool) weigh(equations *mixture, f []float64) [][]float64 {
	offset, share := equations.offsets(f), make([]float64, len(f))
	sums := newTable(p.bins, len(f))
	p.logD = make([]float64, len(p.energy))
	for s := range p.logD {
		lo, hi, peak, sum := equations.shares(share, offset, s)
		p.logD[s] = peak + math.Log(sum)
		floats.Add(sums[int(p.cell[s])%p.bins][lo:hi], share[lo:hi])
	}
	return sums
}

// resolveBlocks solves the binned equations once without each block. A bin's
// q_k is its mean share over N_k, so f = 0 solves them for the whole pool.
func (p *pool) resolveBlocks(ctx context.Context, d Draws, shares [][]float64, s MBARSettings) error {
	rungs := len(p.betas)
	inCell, inBin := make([]float64, p.blocks*p.bins), make([]float64, p.bins)
	for _, cell := range p.cell {
		inCell[cell]++
		inBin[int(cell)%p.bins]++
	}
	logQ := newTable(p.bins, rungs)
	for bin := range logQ {
		for k, sum := range shares[bin] {
			logQ[bin][k] = math.Log(sum / inBin[bin] / float64(len(d.Energies[k])))
		}
	}
	p.factor, p.origin = newTable(p.blocks, p.bins), make([]float64, p.blocks)
	err := parallel.For(p.workers, p.blocks, func(_, b int) error {
		equations := &mixture{
			points:  p.bins,
			logQ:    func(dst []float64, bin int) { copy(dst, logQ[bin]) },
			times:   floats.SubTo(make([]float64, p.bins), inBin, inCell[b*p.bins:][:p.bins]),
			count:   make([]float64, rungs),
			workers: 1,
		}
		for k, energy := range d.Energies {
			lo, hi := blockRange(b, p.blocks, len(energy))
			equations.count[k] = float64(len(energy) - (hi - lo))
		}
		solution, err := equations.solve(ctx, make([]float64, rungs), s.Tolerance, s.MaxIterations)
		if err != nil {
			return err
		}
		offset, share := equations.offsets(solution.f), make([]float64, rungs)
		for bin := range p.bins {
			_, _, peak, sum := equations.shares(share, offset, bin)
			p.factor[b][bin] = math.Exp(-peak) / sum
		}
		return nil
	})
	if err != nil {
		return err
	}
	for b, point := range p.section(p.betas[0]).deleted {
		p.origin[b] = -point.FreeEnergy.Value
	}
	return nil
}

// logWeight returns the log of the unnormalised weight of draw s at beta.
func (p *pool) logWeight(beta float64, s int) float64 {
	return tilt(beta, p.energy[s]) - p.logD[s]
}

// largestWeight returns the draw of greatest weight at beta, and its log weight.
func (p *pool) largestWeight(beta float64) (draw int, logWeight float64) {
	logWeight = math.Inf(-1)
	for s := range p.energy {
		if l := p.logWeight(beta, s); l > logWeight {
			draw, logWeight = s, l
		}
	}
	return draw, logWeight
}

func mustBeBeta(beta float64) {
	if err := valid.NotNegative("β", beta); err != nil {
		panic(wrap(err).Error())
	}
}

// Weights returns the weight at beta of every draw, rung after rung in the
// order of [Draws]. They sum to 1, so Σ w_s g(x_s) estimates the mean of any g.
// It panics if beta is negative or not finite.
func (m *MBAR) Weights(beta float64) []float64 {
	mustBeBeta(beta)
	w := make([]float64, len(m.energy))
	for s := range w {
		w[s] = m.logWeight(beta, s)
		if int(m.cell[s])/m.bins == m.deleted {
			w[s] = math.Inf(-1)
		}
	}
	logspace.Weights(w, w)
	if m.deleted != wholePool {
		for s := range w {
			w[s] *= m.factor[m.deleted][int(m.cell[s])%m.bins]
		}
	}
	floats.Scale(1/floats.Sum(w), w)
	return w
}

// Jackknife gives error bars to statistics of the caller's own. It calls
// statistics with m, for the values, and then once for each block with a view
// of m in which that block's draws have weight 0. Every call must return as
// many values; calls may be concurrent.
//
// Each ESS is that of the energy, summed over the rungs.
func (m *MBAR) Jackknife(statistics func(*MBAR) []float64) []ebm.Estimate {
	return m.jackknife(m.workers, statistics)
}

// without returns the view that leaves out a block.
func (m *MBAR) without(block int) *MBAR {
	view := *m
	view.deleted = block
	return &view
}

func (m *MBAR) jackknife(workers int, statistics func(*MBAR) []float64) []ebm.Estimate {
	values := slices.Clone(statistics(m))
	deleted := newTable(len(values), m.blocks)
	_ = parallel.For(workers, m.blocks, func(_, b int) error {
		again := statistics(m.without(b))
		if len(again) != len(values) {
			panic(fmt.Sprintf("tempering: Jackknife's function returned %d values and then %d", len(values), len(again)))
		}
		for j, v := range again {
			deleted[j][b] = v
		}
		return nil
	})
	estimates := make([]ebm.Estimate, len(values))
	for j, v := range values {
		estimates[j] = ebm.Estimate{Value: v, StdErr: logspace.JackknifeError(deleted[j]), ESS: m.ess}
	}
	return estimates
}
