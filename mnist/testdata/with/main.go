// This program uses the built-in sample.
package main

import "github.com/boltzmann/boltzmann/mnist"

func main() { println(mnist.Sample()) }
