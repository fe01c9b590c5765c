package main

import (
	"cmp"
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/rbm"
)

// writeSamples draws from fresh chains, and shows the samples beside the data.
func writeSamples(ctx context.Context, env demo.Env, model *rbm.Model, data mat.Matrix, width int) error {
	samples, err := model.Sample(ctx, rbm.SampleSettings{
		Chains: 256, Sweeps: demo.Size(env, 2000, 200), Seed: env.Seed, Observer: demo.Bar("sampling"),
	})
	if err != nil {
		return err
	}
	fmt.Printf("the samples' last sweep changed %.1f%% of the hidden units (near 0%% would mean frozen chains)\n", 100*samples.HiddenFlip)
	if err := dataset.WriteNPY(env.Path("samples.npy"), samples.Visible); err != nil {
		return err
	}

	shown := spreadRows(data, 2000)
	if width > 0 {
		low, high := mat.Min(shown), mat.Max(shown)
		shade := func(_, _ int, v float64) float64 {
			const lightest = 0.85 // which stands out from the page
			return lightest * min(max((v-low)/cmp.Or(high-low, 1), 0), 1)
		}
		tiles := func(title string, m mat.Matrix) demo.Tiles {
			var grey mat.Dense
			grey.Apply(shade, spreadRows(m, 48))
			return demo.Tiles{Title: title, Data: &grey, Width: width, Columns: 16}
		}
		if err := env.Image("samples.png", tiles("data", shown), tiles("samples", samples.Visible)); err != nil {
			return err
		}
	}
	dataMeans, dataCovariances := moments(shown)
	means, covariances := moments(samples.Visible)
	return env.Plot("statistics.png", demo.Figure{Title: "256 samples against the data", Panels: []demo.Panel{
		comparison("means of the columns", dataMeans, means),
		comparison("covariances of neighbouring columns", dataCovariances, covariances),
	}})
}

// spreadRows returns up to count rows from all over m, which may be sorted.
func spreadRows(m mat.Matrix, count int) mat.Matrix {
	n, _ := m.Dims()
	index := make([]int, min(n, count))
	for k := range index {
		index[k] = k * n / len(index)
	}
	return dataset.Select(m, index)
}

func moments(m mat.Matrix) (means, covariances []float64) {
	_, columns := m.Dims()
	previous := mat.Col(nil, columns-1, m)
	for j := range columns {
		column := mat.Col(nil, j, m)
		means = append(means, stat.Mean(column, nil))
		covariances = append(covariances, stat.Covariance(previous, column, nil))
		previous = column
	}
	return means, covariances
}

func comparison(title string, data, samples []float64) demo.Panel {
	return demo.Panel{
		Title: title, X: demo.Axis{Label: "data"}, Y: demo.Axis{Label: "samples"},
		Series: []demo.Series{
			{X: data, Y: data, Color: demo.Gray},
			{X: data, Y: samples, Style: demo.Points, Color: demo.Blue},
		},
	}
}
