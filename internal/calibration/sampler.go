package main

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"github.com/boltzmann/boltzmann/ebm"
	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/sampler"
)

func init() { studies["sampler"] = studySampler }

// expectation is a model with the exact mean of a function, whose spread is about 1.
type expectation struct {
	model ebm.Energy
	f     func(x []float64) float64
	want  float64
}

// studySampler judges the mean of the draws of sampler.Sample, with each kernel.
func studySampler(ctx context.Context, t *table, small bool) error {
	kernels := map[string]ebm.Kernel{
		"Gibbs": sampler.Gibbs{}, "Metropolis": sampler.Metropolis{}, "HMC": sampler.HMC{}, "NUTS": sampler.NUTS{}, "SGLD": sampler.SGLD{},
	}
	discrete, continuous := []string{"Gibbs", "Metropolis"}, []string{"Metropolis", "HMC", "NUTS", "SGLD"}
	seeds := uint64(20)
	if small {
		seeds, discrete, continuous = 1, []string{"Gibbs"}, []string{"NUTS"}
	}
	for _, family := range []struct {
		name    string
		draw    func(*rand.Rand) (expectation, error)
		kernels []string
	}{
		{"cold spin glasses", coldSpinGlass, discrete},
		{"correlated normals", correlatedNormal, continuous},
		{"skewed densities", logGammas, continuous},
		{"separated modes", separatedModes, continuous},
	} {
		for seed := range seeds {
			problem, err := family.draw(rand.New(rand.NewPCG(seed, 0)))
			if err != nil {
				return err
			}
			for _, kernel := range family.kernels {
				var got ebm.Estimate
				draws, err := sampler.Sample(ctx, problem.model, sampler.SampleSettings{Kernel: kernels[kernel], Seed: seed})
				if err == nil {
					got, err = draws.Mean(problem.f)
				}
				if err := t.record("`sampler.Sample`, "+kernel, family.name, got, problem.want, err); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// coldSpinGlass has 14 spins in weak fields, with couplings 3 times the critical size.
func coldSpinGlass(rng *rand.Rand) (expectation, error) {
	const n = 14
	x := ad.Discrete(n, -1, 1)
	fields := ad.Const(normalMatrix(n, n, 3/math.Sqrt(2*n), rng)).MatMul(x).Add(normalMatrix(n, 1, 0.1, rng))
	model, err := ad.NewEnergy(fields.Dot(x), x)
	if err != nil {
		return expectation{}, err
	}
	direction := normalMatrix(n, 1, 1/math.Sqrt(n), rng).RawMatrix().Data
	e := expectation{model: model, f: func(x []float64) float64 { return floats.Dot(direction, x) }}
	exact, err := ebm.Enumerate(model, 1)
	if err != nil {
		return e, err
	}
	e.want = exact.Mean(e.f)
	return e, nil
}

// correlatedNormal has 2 to 6 coordinates, with scales from 0.01 to 100 and means far from 0.
func correlatedNormal(rng *rand.Rand) (expectation, error) {
	n := 2 + rng.IntN(5)
	root, mean := mat.NewTriDense(n, mat.Lower, nil), make([]float64, n)
	for i := range n {
		scale := math.Pow(10, 4*rng.Float64()-2)
		for j := range i {
			root.SetTri(i, j, scale*rng.NormFloat64())
		}
		root.SetTri(i, i, scale)
		mean[i] = 20 * scale * rng.NormFloat64()
	}
	x, sd := ad.Variable(n), floats.Norm(mat.Row(nil, n-1, root), 2)
	model, err := ad.NewEnergy(ad.Const(root).SolveLower(x.Sub(mean)).Square().Sum().Div(2), x)
	return expectation{model, func(x []float64) float64 {
		z := (x[n-1] - mean[n-1]) / sd
		return (z + z*z) / 2
	}, 0.5}, err
}

// logGammas has the logarithms of 3 gamma variables, with shapes from 0.3 to 3.
func logGammas(rng *rand.Rand) (expectation, error) {
	shapes := make([]float64, 3)
	for i := range shapes {
		shapes[i] = 0.3 * math.Pow(10, rng.Float64())
	}
	x := ad.Variable(len(shapes))
	model, err := ad.NewEnergy(x.Exp().Sum().Sub(x.Dot(shapes)), x)
	return expectation{model, func(x []float64) float64 { return shapes[0] * x[0] }, shapes[0] * mathext.Digamma(shapes[0])}, err
}

// separatedModes mixes 2 to 4 round normals in 1 to 3 dimensions. Their widths are from
// 0.5 to 2, and their centres are spread 10 wide in each coordinate.
func separatedModes(rng *rand.Rand) (expectation, error) {
	const spread = 10
	modes, n := 2+rng.IntN(3), 1+rng.IntN(3)
	centres, weights, widths, heights := normalMatrix(modes, n, spread, rng), make([]float64, modes), make([]float64, modes), make([]float64, modes)
	for k := range modes {
		weights[k], widths[k] = 0.1+rng.Float64(), 0.5*math.Pow(4, rng.Float64())
		heights[k] = math.Log(weights[k]) - float64(n)*math.Log(widths[k])
	}
	x := ad.Variable(n)
	squares := ad.Const(centres).Sub(x.T()).Div(widths).Square().RowSums()
	model, err := ad.NewEnergy(squares.Mul(-0.5).Add(heights).LogSumExp().Neg(), x)
	want := floats.Dot(weights, mat.Col(nil, 0, centres)) / floats.Sum(weights) / spread
	return expectation{model, func(x []float64) float64 { return x[0] / spread }, want}, err
}
