package bayes_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering/bayes"
)

// The mean of normal data has one parameter and is regular, so its WAIC complexity
// is near 1 and its learning coefficient near ½.
func Example() {
	ctx := context.Background()
	data := make([]float64, 50)
	for i := range data {
		data[i] = distuv.Normal{Mu: 1, Sigma: 1}.Quantile((float64(i) + 0.5) / 50)
	}
	posterior, err := bayes.NewPosterior(bayes.Model{
		Dim: 1, Len: len(data),
		LogPrior:      func(mu []float64) float64 { return distuv.Normal{Sigma: 10}.LogProb(mu[0]) },
		LogLikelihood: func(mu []float64, i int) float64 { return distuv.UnitNormal.LogProb(data[i] - mu[0]) },
	})
	if err != nil {
		log.Fatal(err)
	}

	run, err := sampler.Sample(ctx, posterior, sampler.SampleSettings{Chains: 1, Sweeps: 20_000})
	if err != nil {
		log.Fatal(err)
	}
	ll, err := bayes.LogLikelihoods(posterior, run.Draws[0])
	if err != nil {
		log.Fatal(err)
	}
	waic, err := bayes.WAIC(ll)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("WAIC %.0f, complexity %.0f\n", waic.ELPD.Value, waic.Complexity.Value)

	beta := bayes.WBICBeta(len(data))
	if run, err = sampler.Sample(ctx, posterior, sampler.SampleSettings{Beta: beta, Sweeps: 10_000}); err != nil {
		log.Fatal(err)
	}
	lambda, err := bayes.LambdaTwoTemperature(run.Energies, beta)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("λ %.1f\n", lambda.Value)
	// Output:
	// WAIC -71, complexity 1
	// λ 0.5
}

// The log-likelihoods may come from any program. Here the last datum is an outlier.
func ExampleLOO() {
	const draws = 1000
	data := []float64{-0.4, 0.1, 0.3, 12}
	ll := mat.NewDense(draws, len(data), nil)
	ll.Apply(func(s, i int, _ float64) float64 {
		mu := distuv.Normal{Sigma: 0.4}.Quantile((float64(s) + 0.5) / draws)
		return distuv.UnitNormal.LogProb(data[i] - mu)
	}, ll)
	loo, err := bayes.LOO(context.Background(), ll, bayes.LOOSettings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("refit without:", loo.Unreliable)
	// Output:
	// refit without: [3]
}

// This gradient of the likelihood has the wrong sign.
func ExampleCheckGradient() {
	posterior, err := bayes.NewPosterior(bayes.Model{
		Dim: 1, Len: 1,
		LogPrior:       func(mu []float64) float64 { return distuv.UnitNormal.LogProb(mu[0]) },
		PriorGrad:      func(grad, mu []float64) { grad[0] = -mu[0] },
		LogLikelihood:  func(mu []float64, _ int) float64 { return distuv.UnitNormal.LogProb(2 - mu[0]) },
		LikelihoodGrad: func(grad, mu []float64, _ int) { grad[0] = mu[0] - 2 },
	})
	if err != nil {
		log.Fatal(err)
	}
	err = bayes.CheckGradient(posterior, mat.NewDense(1, 1, []float64{0.5}))
	fmt.Println("caught:", err != nil)
	// Output: caught: true
}
