package dbm_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/ebm/optim"
)

// A layered machine learns three patterns and their classes, and then
// completes and classifies a row of which it sees one half.
func ExampleTrainLayered() {
	ctx := context.Background()
	data := mat.NewDense(3, 6, []float64{
		1, 1, 0, 0, 0, 0,
		0, 0, 1, 1, 0, 0,
		0, 0, 0, 0, 1, 1,
	})
	sizes := []int{6, 8, 6, 3} // visible, two hidden layers, classes
	model, err := dbm.TrainLayered(ctx, sizes, data, []int{0, 1, 2}, dbm.LayeredTrainSettings{
		Updates: 500, Chains: 32, Rate: optim.Linear(0.03, 0),
	})
	if err != nil {
		log.Fatal(err)
	}

	row := mat.NewDense(1, 6, []float64{0, 0, 1, 0, 0, 0})
	missing := mat.NewDense(1, 6, []float64{0, 1, 0, 1, 0, 1})
	completion, err := model.Complete(ctx, row, missing, dbm.InferSettings{})
	if err != nil {
		log.Fatal(err)
	}
	class, err := model.Classify(ctx, row, missing, dbm.InferSettings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(completion.Filled.RawRowView(0), "is of class", class.Labels[0])
	// Output: [0 0 1 1 0 0] is of class 1
}

// With strong weights, mean field has a fixed point for each start. The default
// settings give the model's own probabilities, which weigh both.
func ExampleLayered_Infer() {
	model, err := dbm.NewLayered(dbm.LayeredParameters{
		Weights: []mat.Matrix{mat.NewDense(1, 1, []float64{8})},
		Bias:    []float64{-4, -4},
	})
	if err != nil {
		log.Fatal(err)
	}
	data, missing := mat.NewDense(1, 1, nil), mat.NewDense(1, 1, []float64{1})
	for _, start := range []float64{0.4, 0.6} {
		field, err := model.Infer(context.Background(), data, missing, dbm.InferSettings{
			Start: mat.NewDense(1, 2, []float64{start, start}),
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("from %.1f to %.2f\n", start, field.Marginals.RawRowView(0))
	}
	own, err := model.Infer(context.Background(), data, missing, dbm.InferSettings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("in truth %.2f\n", own.Marginals.RawRowView(0))
	// Output:
	// from 0.4 to [0.02 0.02]
	// from 0.6 to [0.98 0.98]
	// in truth [0.50 0.50]
}
