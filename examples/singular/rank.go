package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering/bayes"
	"github.com/boltzmann/boltzmann/tempering/singular"
)

// The setting of Watanabe's demonstration of WBIC.
const (
	width, trueRank = 6, 3
	samples         = 500
	noise, priorSD  = 0.1, 10
)

// fit is one row of the rank-selection table.
type fit struct {
	rank                           int
	rlct                           float64
	wbic, twoTemperature, variance ebm.Estimate
}

// fitRanks fits every rank to one data set, at WBIC's temperature.
func fitRanks(ctx context.Context, env demo.Env, rng *rand.Rand) ([]fit, error) {
	var truth mat.Dense
	truth.Mul(normal(rng, width, trueRank, 0.2), normal(rng, trueRank, width, 0.2))
	x := normal(rng, samples, width, 3)
	y := respond(rng, x, &truth, noise)

	beta := bayes.WBICBeta(samples)
	fits := make([]fit, width)
	for i := range fits {
		f := &fits[i]
		f.rank = i + 1
		model, err := singular.NewReducedRank(x, y, f.rank, singular.Settings{Noise: noise, PriorSD: priorSD})
		if err != nil {
			return nil, err
		}
		draws, err := sampler.Sample(ctx, model, sampler.SampleSettings{
			Beta: beta, Sweeps: demo.Size(env, 10_000, 300), Seed: env.Seed, Observer: demo.Bar(fmt.Sprint("rank ", f.rank)),
		})
		if err != nil {
			return nil, err
		}
		var errs [4]error
		f.rlct, _, errs[0] = singular.ReducedRankRLCT(width, width, f.rank, trueRank)
		f.wbic, errs[1] = bayes.WBIC(draws.Energies)
		f.twoTemperature, errs[2] = bayes.LambdaTwoTemperature(draws.Energies, beta)
		f.variance, errs[3] = bayes.LambdaVariance(draws.Energies, beta)
		if err := errors.Join(errs[:]...); err != nil {
			return nil, err
		}
	}
	return fits, nil
}

func printRanks(fits []fit, best fit) {
	const row = "%2v  %12v  %5v  %17v  %14v  %19v\n"
	fmt.Printf("\nReduced-rank regression, %d × %d, true rank %d, %d data\n", width, width, trueRank, samples)
	fmt.Printf(row, "H", "parameters/2", "λ", "two-temperature λ", "variance λ", "WBIC")
	for _, f := range fits {
		fmt.Printf(row, f.rank, f.rank*width, f.rlct, f.twoTemperature, f.variance, f.wbic)
	}
	fmt.Println("WBIC selects rank", best.rank)
}
