package tempering

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/valid"
)

const (
	curvePoints = 96
	// peakSubdivisions refines the two intervals beside the highest point.
	peakSubdivisions = 8
	// peakSigmas is by how many standard errors a peak must exceed both ends.
	// It is generous because the highest of many points is tested.
	peakSigmas = 4
)

// Curve returns the response functions at a hundred or so values of β, in
// increasing order: the rungs, and points spread between them.
func (m *MBAR) Curve() []Point {
	grid := m.sections()
	points := make([]Point, len(grid))
	for i, s := range grid {
		points[i] = m.view(s)
	}
	return points
}

func (p *pool) sections() []section {
	p.gridOnce.Do(func() {
		intervals := len(p.betas) - 1
		p.grid = p.sectionsAt(subdivide(p.betas, max((curvePoints+intervals-1)/intervals, 2)))
	})
	return p.grid
}

func (p *pool) sectionsAt(betas []float64) []section {
	sections := make([]section, len(betas))
	_ = parallel.For(p.workers, len(betas), func(_, i int) error {
		sections[i] = p.section(betas[i])
		return nil
	})
	return sections
}

// subdivide cuts each interval of betas into parts: geometrically, or evenly
// if it starts at 0.
func subdivide(betas []float64, parts int) []float64 {
	fine, span := []float64{betas[0]}, make([]float64, parts+1)
	for k, hi := range betas[1:] {
		if lo := betas[k]; lo > 0 {
			floats.LogSpan(span, lo, hi)
		} else {
			floats.Span(span, lo, hi)
		}
		fine = append(append(fine, span[1:parts]...), hi)
	}
	return fine
}

// Peak is the maximum of a response function.
type Peak struct {
	Beta, Height ebm.Estimate
}

// Peak finds the highest point over the ladder of a function of the response,
// such as the heat capacity's Value. It reports one only if it lies inside the
// ladder and exceeds both ends by four standard errors of the difference.
//
// A peak alone is no evidence of a phase transition: χ peaks in the posterior
// of a normal mean, too. A transition's peak sharpens as the system grows.
func (m *MBAR) Peak(height func(Point) float64) (Peak, bool) {
	grid := m.sections()
	top := m.trace(grid, wholePool, height).highest()
	if top == 0 || top == len(grid)-1 {
		return Peak{}, false
	}
	for _, end := range []section{grid[0], grid[len(grid)-1]} {
		if !m.exceeds(grid[top], end, height) {
			return Peak{}, false
		}
	}

	near := []float64{grid[top-1].whole.Beta, grid[top].whole.Beta, grid[top+1].whole.Beta}
	grid = slices.Concat(grid[:top-1], m.sectionsAt(subdivide(near, peakSubdivisions)), grid[top+2:])
	betas, heights := make([]float64, m.blocks), make([]float64, m.blocks)
	for b := range m.blocks {
		betas[b], heights[b] = m.trace(grid, b, height).vertex()
	}
	beta, value := m.trace(grid, m.deleted, height).vertex()
	ess := m.section(beta).whole.MeanEnergy.ESS
	return Peak{
		Beta:   ebm.Estimate{Value: beta, StdErr: logspace.JackknifeError(betas), ESS: ess},
		Height: ebm.Estimate{Value: value, StdErr: logspace.JackknifeError(heights), ESS: ess},
	}, true
}

func (m *MBAR) exceeds(top, end section, height func(Point) float64) bool {
	rise := func(block int) float64 {
		t := m.trace([]section{top, end}, block, height)
		return t[0].height - t[1].height
	}
	deleted := make([]float64, m.blocks)
	for b := range deleted {
		deleted[b] = rise(b)
	}
	rounding := 1e-12 * math.Abs(height(m.view(top)))
	return rise(wholePool) > peakSigmas*logspace.JackknifeError(deleted)+rounding
}

// trace is a function of β at increasing values.
type trace []tracePoint

type tracePoint struct{ beta, height float64 }

func (m *MBAR) trace(grid []section, block int, height func(Point) float64) trace {
	view := *m
	view.deleted = block
	t := make(trace, len(grid))
	for i, s := range grid {
		t[i] = tracePoint{s.whole.Beta, height(view.view(s))}
	}
	return t
}

func (t trace) highest() (top int) {
	for i := range t {
		if cmp.Less(t[top].height, t[i].height) {
			top = i
		}
	}
	return top
}

// vertex returns the vertex of the parabola through the highest point and its
// neighbours.
func (t trace) vertex() (beta, height float64) {
	top := t.highest()
	mid := t[top]
	if top == 0 || top == len(t)-1 {
		return mid.beta, mid.height
	}
	left, right := t[top-1], t[top+1]
	rise := (mid.height - left.height) / (mid.beta - left.beta)
	fall := (right.height - mid.height) / (right.beta - mid.beta)
	curvature := (fall - rise) / (right.beta - left.beta)
	if !valid.Finite(curvature) || curvature >= 0 {
		return mid.beta, mid.height
	}
	slope := rise + curvature*(mid.beta-left.beta)
	return mid.beta - slope/(2*curvature), mid.height - slope*slope/(4*curvature)
}
