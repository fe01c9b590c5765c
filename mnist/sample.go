package mnist

import (
	_ "embed"
	"strings"

	"github.com/boltzmann/boltzmann/dataset"
)

// The linker drops these strings from a program that does not call Sample.
var (
	//go:embed sample/train-images-idx3-ubyte.gz
	trainImages string
	//go:embed sample/train-labels-idx1-ubyte.gz
	trainLabels string
	//go:embed sample/t10k-images-idx3-ubyte.gz
	testImages string
	//go:embed sample/t10k-labels-idx1-ubyte.gz
	testLabels string
)

// Sample returns the first 10,000 training and 2,000 test images of MNIST, with
// their grey levels and labels. It needs no files and no network, and adds 2 MB
// to a program that calls it. Each call returns a new copy.
func Sample() (train, test *Set) {
	return embedded(trainImages, trainLabels), embedded(testImages, testLabels)
}

func embedded(images, labels string) *Set {
	s := must(newSet(must(dataset.Decode(strings.NewReader(images), dataset.ReadSettings{}))))
	s.Labels = must(newLabels(must(dataset.Decode(strings.NewReader(labels), dataset.ReadSettings{}))))
	return s
}
