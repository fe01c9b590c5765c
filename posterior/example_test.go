package posterior_test

import (
	"context"
	"fmt"
	"log"

	"github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/posterior"
	"github.com/boltzmann/boltzmann/sampler"
)

// A logistic regression of deaths on the log of a dose.
func Example() {
	dose, animals, deaths := []float64{-1, -0.5, 0, 0.5, 1}, 40, []int{3, 9, 16, 30, 36}
	p, err := posterior.New(func(m *posterior.Model) {
		intercept := m.Real("intercept", autodiff.Normal(0, 5))
		slope := m.Positive("slope", autodiff.Normal(0, 5))
		m.Observe(deaths, autodiff.BinomialLogit(animals, slope.Mul(dose).Add(intercept)))
		m.Report("ld50", intercept.Neg().Div(slope))
	})
	if err != nil {
		log.Fatal(err)
	}
	fit, err := p.Sample(context.Background(), sampler.SampleSettings{})
	if err != nil {
		log.Fatal(err)
	}
	ld50 := fit.Summary["ld50"] // fmt.Print(fit) shows the whole table
	fmt.Printf("half die at %.1f ± %.1f\n", ld50.Mean.Value, ld50.SD.Value)
	// Output: half die at 0.1 ± 0.1
}
