package tempering

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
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
	whole := m.without(m.blocks)
	_, heights := whole.trace(grid, height)
	top := floats.MaxIdx(heights)
	if top == 0 || top == len(grid)-1 {
		return Peak{}, false
	}
	rises := whole.jackknife(1, func(view *MBAR) []float64 {
		_, h := view.trace([]section{grid[top], grid[0], grid[len(grid)-1]}, height)
		return []float64{h[0] - h[1], h[0] - h[2]}
	})
	for _, rise := range rises {
		if rounding := 1e-12 * math.Abs(heights[top]); !(rise.Value > peakSigmas*rise.StdErr+rounding) {
			return Peak{}, false
		}
	}

	near := []float64{grid[top-1].whole.Beta, grid[top].whole.Beta, grid[top+1].whole.Beta}
	grid = slices.Concat(grid[:top-1], m.sectionsAt(subdivide(near, peakSubdivisions)), grid[top+2:])
	found := m.jackknife(1, func(view *MBAR) []float64 {
		beta, value := vertex(view.trace(grid, height))
		return []float64{beta, value}
	})
	peak := Peak{Beta: found[0], Height: found[1]}
	peak.Beta.ESS = m.section(peak.Beta.Value).whole.MeanEnergy.ESS
	peak.Height.ESS = peak.Beta.ESS
	return peak, true
}

// trace returns β and a function of the response at each section.
func (m *MBAR) trace(grid []section, height func(Point) float64) (betas, heights []float64) {
	betas, heights = make([]float64, len(grid)), make([]float64, len(grid))
	for i, s := range grid {
		betas[i], heights[i] = s.whole.Beta, height(m.view(s))
	}
	return betas, heights
}

// vertex returns the vertex of the parabola through the highest point and its
// neighbours.
func vertex(betas, heights []float64) (beta, height float64) {
	top := floats.MaxIdx(heights)
	beta, height = betas[top], heights[top]
	if top == 0 || top == len(betas)-1 {
		return beta, height
	}
	rise := (height - heights[top-1]) / (beta - betas[top-1])
	fall := (heights[top+1] - height) / (betas[top+1] - beta)
	curvature := (fall - rise) / (betas[top+1] - betas[top-1])
	if !valid.Finite(curvature) || curvature >= 0 {
		return beta, height
	}
	slope := rise + curvature*(beta-betas[top-1])
	return beta - slope/(2*curvature), height - slope*slope/(4*curvature)
}
