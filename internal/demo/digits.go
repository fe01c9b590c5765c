package demo

import "github.com/boltzmann/boltzmann/mnist"

// Digits returns the images in dir, an example's -data flag, or the built-in
// sample of MNIST if that is empty.
func Digits(dir string) (train, test *mnist.Set, err error) {
	if dir != "" {
		return mnist.Load(dir)
	}
	train, test = mnist.Sample()
	return train, test, nil
}
