package mnist_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/mnist"
)

func ExampleSample() {
	train, test := mnist.Sample()
	fmt.Println(train.Len(), test.Len(), train.Labels[:5])

	rows, columns := train.Threshold().Dims()
	fmt.Println(rows, columns)
	// Output:
	// 10000 2000 [5 0 4 1 9]
	// 10000 784
}

func ExampleSet_Redrawn() {
	_, test := mnist.Sample()
	data := test.Redrawn(1) // pass this to a trainer, which calls Redraw

	fmt.Println(mat.Equal(data.Redraw(0), test.Stochastic(1)))
	fmt.Println(mat.Equal(data.Redraw(0), data.Redraw(1)))
	// Output:
	// true
	// false
}

func ExampleDownload() {
	dir, err := mnist.Download(context.Background(), mnist.DownloadSettings{})
	if err != nil {
		log.Fatal(err)
	}
	train, test, err := mnist.Load(dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(train.Len(), test.Len())
}
