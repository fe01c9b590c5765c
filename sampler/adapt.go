package sampler

import (
	"context"
	"math"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// dualAverage finds the step size with a given mean acceptance rate, by the
// dual averaging of Hoffman and Gelman (2014) with the constants of Stan.
type dualAverage struct {
	target, center           float64
	count, shortfall, logAvg float64
}

func newDualAverage(step, target float64) dualAverage {
	return dualAverage{target: target, center: math.Log(10 * step), logAvg: math.Log(step)}
}

// update returns the step size to try next.
func (d *dualAverage) update(accept float64) float64 {
	d.count++
	d.shortfall += (d.target - accept - d.shortfall) / (d.count + 10)
	logStep := d.center - d.shortfall*math.Sqrt(d.count)/0.05
	d.logAvg += (logStep - d.logAvg) * math.Pow(d.count, -0.75)
	return clampScale(math.Exp(logStep))
}

func (d *dualAverage) final() float64 { return clampScale(math.Exp(d.logAvg)) }

// metricWindows returns the edges of the windows, each twice as long as the
// last, in which a warm-up measures variances. Before and after them it adapts
// only the step size.
func metricWindows(sweeps int) []int {
	switch {
	case sweeps < 20:
		return nil
	case sweeps < 150:
		// Dual averaging starts high, and needs ten sweeps to come back.
		return []int{sweeps * 15 / 100, sweeps - max(sweeps/10, 10)}
	}
	edges, stop := []int{75}, sweeps-50
	for end, size := 100, 25; end+2*size <= stop; end += size {
		edges = append(edges, end)
		size *= 2
	}
	return append(edges, stop)
}

// moments accumulates variances by Welford's method.
type moments struct {
	count         float64
	mean, squares []float64
}

func newMoments(dim int) moments { return moments{mean: padded(dim), squares: padded(dim)} }

func (m *moments) add(x []float64) {
	m.count++
	for i, v := range x {
		d := v - m.mean[i]
		m.mean[i] += d / m.count
		m.squares[i] += d * (v - m.mean[i])
	}
}

func (m *moments) variance(i int) float64 { return m.squares[i] / (m.count - 1) }

// window is what a stretch of warm-up saw of each coordinate.
type window struct {
	x, grad moments
	// jumps sums the squared changes from one sweep to the next.
	previous, jumps []float64
}

func newWindow(dim int) window {
	return window{newMoments(dim), newMoments(dim), padded(dim), padded(dim)}
}

func (w *window) add(c *chain) {
	for i := 0; w.x.count > 0 && i < len(c.x); i++ {
		w.jumps[i] += (c.x[i] - w.previous[i]) * (c.x[i] - w.previous[i])
	}
	copy(w.previous, c.x)
	w.x.add(c.x)
	w.grad.add(c.grad)
}

// scale returns the next scale of coordinate i.
func (w *window) scale(i int, old float64, last bool) float64 {
	if w.x.count < 2 {
		return old
	}
	variance := w.x.variance(i)
	// A coordinate that moved only by diffusion shows little of its spread. The gradient
	// gives the curvature there, which for a normal is the whole answer.
	if diffusive := w.jumps[i] < w.x.squares[i]; diffusive && !last {
		if fromCurvature := math.Sqrt(variance / w.grad.variance(i)); valid.Finite(fromCurvature) {
			variance = max(variance, fromCurvature)
		}
	}
	// Stan shrinks towards 0.001, which would swamp a coordinate in small units.
	return clampScale(math.Sqrt((w.x.count*variance + 0.005*min(1, old*old)) / (w.x.count + 5)))
}

// adaptMetric is the warm-up of HMC and NUTS.
func (w *worker) adaptMetric(ctx context.Context, m method, target float64, c *chain, beta float64, sweeps int) error {
	var (
		edges   = metricWindows(sweeps)
		seen    = newWindow(w.dim())
		average = newDualAverage(c.step, target)
		restart = true
	)
	for t := range sweeps {
		if err := ctx.Err(); err != nil {
			return err
		}
		possible := valid.Finite(c.logDensity(beta))
		if restart && possible {
			if err := w.findStep(c, beta); err != nil {
				return err
			}
			average, restart = newDualAverage(c.step, target), false
		}
		accept, err := w.advance(m, c, beta)
		if err != nil {
			return err
		}
		if possible {
			c.step = average.update(accept)
		}
		if len(edges) < 2 || t < edges[0] {
			continue
		}
		if valid.Finite(c.logDensity(beta)) {
			if err := w.cacheGradient(c, beta); err != nil {
				return err
			}
			seen.add(c)
		}
		if t+1 == edges[1] {
			for _, i := range w.continuous {
				c.scale[i] = seen.scale(i, c.scale[i], len(edges) == 2)
			}
			edges, seen, restart = edges[1:], newWindow(w.dim()), true
		}
	}
	c.step = average.final()
	return nil
}

// findStep doubles or halves the step size until the acceptance of one
// leapfrog step crosses 0.8.
func (w *worker) findStep(c *chain, beta float64) error {
	if err := w.cacheGradient(c, beta); err != nil {
		return err
	}
	c.key.At(-1 - c.sweeps).Seed(&w.src)
	var growing bool
	for try := range 100 {
		w.startTrajectory(&w.ends[0], c, beta)
		chance, err := w.integrate(&w.ends[0], c.step, 1)
		if err != nil {
			return err
		}
		if try == 0 {
			growing = chance > defaultAccept
		}
		switch {
		case growing != (chance > defaultAccept):
			return nil
		case growing:
			c.step *= 2
		default:
			c.step /= 2
		}
	}
	return nil
}
