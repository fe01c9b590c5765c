package figure_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/figure"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering"
)

// The result is gonum's plot, to change and to save.
func ExampleImages() {
	digits, _ := mnist.Sample()
	p, err := figure.Images(digits.Images, figure.ImageSettings{Count: 25})
	if err != nil {
		log.Fatal(err)
	}
	p.Title.Text = "The first digits"

	dir, err := os.MkdirTemp("", "figure")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := p.Save(4*vg.Inch, 4*vg.Inch, filepath.Join(dir, "digits.png")); err != nil {
		log.Fatal(err)
	}
	// Output:
}

// One training run in three plots.
func ExamplePage() {
	digits, _ := mnist.Sample()
	data := digits.Threshold()
	monitor, err := cascade.NewMonitor(data, cascade.MonitorSettings{Modes: 2, Every: 20, NoChains: true})
	if err != nil {
		log.Fatal(err)
	}
	var reports []ebm.Report
	model, err := rbm.Train(context.Background(), data, rbm.TrainSettings{
		Hidden: 9, Updates: 100, Hooks: []rbm.Hook{monitor},
		ObserveEvery: 5, Observer: func(r ebm.Report) { reports = append(reports, r) },
	})
	if err != nil {
		log.Fatal(err)
	}

	page := figure.Page{Title: "Training on digits"}
	page.Add(figure.Training(reports, nil, figure.Settings{}))
	page.Add(figure.Cascade(monitor.History(), figure.SingularValues, figure.Settings{}))
	page.Add(figure.Images(model.Weights().T(), figure.ImageSettings{Signed: true}))

	dir, err := os.MkdirTemp("", "figure")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := page.Save(filepath.Join(dir, "training.png")); err != nil {
		log.Fatal(err)
	}
	// Output:
}

func ExampleResponse() {
	model, err := rbm.New(rbm.Layer{Bias: []float64{-1, -1}}, rbm.Layer{Bias: []float64{-2}}, mat.NewDense(2, 1, []float64{3, 3}))
	if err != nil {
		log.Fatal(err)
	}
	curves, err := tempering.Response(context.Background(), model, nil, tempering.ResponseSettings{Betas: []float64{0, 1, 2}, Scans: 200})
	if err != nil {
		log.Fatal(err)
	}
	meanEnergy := func(p tempering.Point) ebm.Estimate { return p.MeanEnergy }
	p, err := figure.Response(curves.Points, meanEnergy, figure.Settings{Y: figure.Axis{Label: "mean energy"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Y.Label.Text, "against", p.X.Label.Text)
	// Output: mean energy against β
}

func ExampleTrace() {
	model, err := rbm.New(rbm.Layer{Bias: []float64{-1, -1}}, rbm.Layer{Bias: []float64{-2}}, mat.NewDense(2, 1, []float64{3, 3}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := sampler.Sample(context.Background(), model, sampler.SampleSettings{Sweeps: 200})
	if err != nil {
		log.Fatal(err)
	}
	p, err := figure.Trace(result, nil, figure.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Y.Label.Text, "against", p.X.Label.Text)
	// Output: energy against draw
}

func ExamplePhases() {
	model, err := cayley.New(cayley.Additive, 2, cayley.ModelSettings{Nodes: 8})
	if err != nil {
		log.Fatal(err)
	}
	diagram, err := model.Continue(context.Background(), 1, cayley.ContinueSettings{Points: 30})
	if err != nil {
		log.Fatal(err)
	}
	p, err := figure.Phases(diagram, nil, figure.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Y.Label.Text, "against", p.X.Label.Text)
	// Output: magnetisation against β
}
