// This program uses package mnist, but not the built-in sample.
package main

import "github.com/boltzmann/boltzmann/mnist"

func main() { println(mnist.Load(".")) }
