package mnist

import (
	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
)

const white = 255

// Set is a collection of labelled images.
type Set struct {
	// Images has one image a row, line after line from the top, as grey levels
	// from 0 (background) to 255 (ink).
	Images *dataset.Bytes
	// Labels has the class of each image. It is nil if no labels were read.
	Labels []int
	// Height and Width are the size of an image in pixels.
	Height, Width int
}

// Len returns the number of images.
func (s *Set) Len() int {
	n, _ := s.Images.Dims()
	return n
}

// Select returns the listed images and their labels. It shares the pixels with
// s, and panics if an image does not exist.
func (s *Set) Select(index []int) *Set {
	picked := &Set{Images: dataset.Select(s.Images, index).(*dataset.Bytes), Height: s.Height, Width: s.Width}
	if s.Labels != nil {
		picked.Labels = make([]int, len(index))
		for k, i := range index {
			picked.Labels[k] = s.Labels[i]
		}
	}
	return picked
}

// Threshold returns the images with 1 for the grey levels from 128 up.
func (s *Set) Threshold() *dataset.Bits {
	return must(dataset.Threshold(s.Images, white/2.0))
}

// Stochastic returns the images with each pixel 1 with probability exactly
// grey/255, drawn once. Give each set a seed of its own.
func (s *Set) Stochastic(seed uint64) *dataset.Bits {
	return must(dataset.Stochastic(s.Images, white, seed))
}

// Redrawn is like [Set.Stochastic], but a trainer sees a fresh draw in every
// epoch, which lessens overfitting. It takes no memory of its own.
func (s *Set) Redrawn(seed uint64) ebm.Redrawer {
	return must(dataset.Redrawn(s.Images, white, seed))
}

// Transpose mirrors every image in its diagonal, in place. EMNIST stores its
// images that way; [Read] corrects them unless the files have been renamed.
func (s *Set) Transpose() {
	old := make([]uint8, s.Height*s.Width)
	for i := range s.Len() {
		image := s.Images.RawRow(i)
		copy(old, image)
		for y := range s.Height {
			for x := range s.Width {
				image[x*s.Height+y] = old[y*s.Width+x]
			}
		}
	}
	s.Height, s.Width = s.Width, s.Height
}

// must is for calls that no input can make fail: every byte is a grey level,
// and the sample is part of the program.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
