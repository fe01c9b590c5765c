package cascade_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/boltzmann/boltzmann/rbm/cascade"
)

func binomial(n int, p float64) []float64 {
	law, probabilities := distuv.Binomial{N: float64(n), P: p}, make([]float64, n+1)
	for k := range probabilities {
		probabilities[k] = law.Prob(float64(k))
	}
	return probabilities
}

// master follows infinitely many chains of the binary-Gaussian model, as the
// distribution p of their magnetisation m.
type master struct {
	n int
	m []float64
	p *mat.VecDense
}

func newMaster(n int) *master {
	return &master{n: n, m: floats.Span(make([]float64, n+1), -1, 1), p: mat.NewVecDense(n+1, binomial(n, 0.5))}
}

// sweep draws τ on a grid, and then the spins.
func (c *master) sweep(x float64, sweeps int) {
	n := float64(c.n)
	reach, step := x+7/math.Sqrt(n), 0.9/math.Sqrt(n*(1+x*x))
	grid := floats.Span(make([]float64, int(2*reach/step)+2), -reach, reach)
	logCount := make([]float64, c.n+1)
	for k := 1; k <= c.n; k++ {
		logCount[k] = logCount[k-1] + math.Log(float64(c.n-k+1)/float64(k))
	}
	up, down := mat.NewDense(len(grid), c.n+1, nil), mat.NewDense(len(grid), c.n+1, nil)
	exp := func(x float64) float64 {
		if x < -60 {
			return 0
		}
		return math.Exp(x)
	}
	for j, tau := range grid {
		logNorm := n * math.Log(2*math.Cosh(x*tau))
		for k, m := range c.m {
			up.RawRowView(j)[k] = exp(-n * (tau - x*m) * (tau - x*m) / 2)
			down.RawRowView(j)[k] = exp(logCount[k] + n*x*tau*m - logNorm)
		}
	}
	var hidden mat.VecDense
	for range sweeps {
		hidden.MulVec(up, c.p)
		c.p.MulVec(down.T(), &hidden)
		c.p.ScaleVec(1/mat.Sum(c.p), c.p)
	}
}

func (c *master) meanSquare() float64 {
	var sum float64
	for k, m := range c.m {
		sum += c.p.AtVec(k) * m * m
	}
	return sum
}

// The rule keeps the chains within 10% of equilibrium, where a constant number
// of sweeps at the same cost is off by 62%.
func TestReferenceAdaptingTheSweepsPays(t *testing.T) {
	long(t)
	lags, costs := map[int]float64{}, map[int]int{}
	for _, c := range cases[struct {
		N, Updates, Sweeps int
		Beta, X0           float64
		Rate               float64 `json:"learning_rate"`
		TotalSweeps        int     `json:"total_sweeps"`
		MaxLag             float64 `json:"max_lag"`
		MaxX2              float64 `json:"max_x2"`
		FinalX2            float64 `json:"final_x2"`
	}](t, "pcd_lag") {
		meanSquare := func(beta float64) float64 {
			return must(cascade.CurieWeiss{N: c.N, Beta: beta}.Exact()).Chi / float64(c.N)
		}
		chains, x, largest := newMaster(c.N), c.X0, 0.0
		for range c.Updates {
			sweeps := c.Sweeps
			if sweeps == 0 {
				sweeps = cascade.SweepsNear([]float64{x}, float64(c.N))
			}
			chains.sweep(x, sweeps)
			costs[c.Sweeps] += sweeps
			lags[c.Sweeps] = max(lags[c.Sweeps], math.Abs(chains.meanSquare()/meanSquare(x*x)-1))
			x += c.Rate * x * (meanSquare(c.Beta) - chains.meanSquare())
			largest = max(largest, x*x)
		}
		assert.Equal(t, c.TotalSweeps, costs[c.Sweeps])
		assert.InDelta(t, c.MaxLag, lags[c.Sweeps], 1e-8)
		assert.InEpsilon(t, c.MaxX2, largest, 1e-7)
		assert.InEpsilon(t, c.FinalX2, x*x, 1e-7)
	}
	assert.Less(t, costs[0], costs[4])
	assert.Less(t, 3*lags[0], min(lags[4], lags[10]))
	t.Logf("by sweeps (0 adapts): lags %v, costs %v", lags, costs)
}
