package dbm

import (
	"context"
	"math"
	"slices"
)

// layeredSolver runs mean field on a block of rows. A row leaves the block as
// soon as it has converged, so it costs nothing more, and its result does not
// depend on the other rows.
type layeredSolver[T layeredFloat] struct {
	*layeredBlock[T]
	slots   []layeredSlot[T]
	scratch []T
	// known is the row that add will take: each variable's value, or none.
	known []int
}

// layeredSlot describes one row of the block.
type layeredSlot[T layeredFloat] struct {
	id         int   // the caller's number for it
	free       []T   // 1 for each unknown unit, else 0
	unknown    []int // units in each layer
	residual   float64
	iterations int
}

func newLayeredSolver[T layeredFloat](net *layeredNet[T], capacity int) *layeredSolver[T] {
	s := &layeredSolver[T]{
		layeredBlock: newLayeredBlock(net, capacity),
		slots:        make([]layeredSlot[T], capacity),
		scratch:      make([]T, slices.Max(net.sizes)),
		known:        make([]int, net.dim()),
	}
	for r := range s.slots {
		s.slots[r].free, s.slots[r].unknown = make([]T, net.units()), make([]int, len(net.sizes))
	}
	s.rows = 0
	return s
}

// add appends the row in s.known, with its unknown units at start.
func (s *layeredSolver[T]) add(id int, start []float64) {
	r, slot := s.rows, &s.slots[s.rows]
	s.rows++
	slot.id = id
	s.forget()
	for l, first := range s.first[:len(s.sizes)] {
		x := s.row(l, r)
		slot.unknown[l] = 0
		for i := range x {
			value := s.known[min(first+i, s.binary())] // the units of a label share one variable
			if s.isLabel(l) && value != none {
				value = indicator(value == i)
			}
			// A table, not a branch: random masks defeat prediction.
			free := indicator(value == none)
			x[i], slot.free[first+i] = [2]T{T(value), T(start[first+i])}[free], T(free)
			slot.unknown[l] += free
		}
	}
}

// layeredSettleSweeps is the length of settle. On MNIST most of the gain comes
// from the first three.
const layeredSettleSweeps = 8

// settle improves the default start of rows that lack both the label and some
// visible units, by updating everything but the label. Left free, the label
// commits to a class before the gaps are filled, and then keeps itself there.
func (s *layeredSolver[T]) settle() {
	if !s.label {
		return
	}
	for range layeredSettleSweeps {
		for l := 1; l <= s.top(); l++ {
			for r, slot := range s.slots[:s.rows] {
				if slot.unknown[0] > 0 && slot.unknown[s.top()] > 0 {
					s.update(l%s.top(), r)
				}
			}
		}
	}
}

// solve empties the block. It calls done with the place of each row when that
// has converged or had its last sweep.
func (s *layeredSolver[T]) solve(ctx context.Context, tolerance float64, maxIterations int, done func(r int)) error {
	for iteration := 1; s.rows > 0; iteration++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		// The visible layer comes last, so that it is first guessed from
		// hidden units that have seen the data.
		for l := 1; l <= len(s.sizes); l++ {
			for r := range s.rows {
				s.update(l%len(s.sizes), r)
			}
		}
		for r := s.rows - 1; r >= 0; r-- {
			limit := tolerance
			if iteration == maxIterations {
				limit = math.Inf(1)
			}
			if residual := s.residual(r, limit); !(residual > limit) {
				s.slots[r].residual, s.slots[r].iterations = residual, iteration
				done(r)
				s.remove(r)
			}
		}
	}
	return nil
}

// target returns the best means of layer l in row r given its neighbours, or
// nil if the whole layer is known.
func (s *layeredSolver[T]) target(l, r int) []T {
	slot := &s.slots[r]
	if slot.unknown[l] == 0 {
		return nil
	}
	means := s.field(s.scratch, l, r)
	s.activate(l, means)
	if slot.unknown[l] < len(means) {
		x := s.row(l, r)
		for i, free := range layeredPart(&s.layeredShape, slot.free, l) {
			means[i] = free*means[i] + (1-free)*x[i]
		}
	}
	return means
}

func (s *layeredSolver[T]) update(l, r int) {
	if means := s.target(l, r); means != nil {
		copy(s.row(l, r), means)
		s.changed(l)
	}
}

// residual returns the largest distance of a mean from its target, or the
// first distance that exceeds limit. The products that it needs serve the next
// sweep too.
func (s *layeredSolver[T]) residual(r int, limit float64) float64 {
	var largest float64
	for l := 1; l < len(s.sizes); l++ { // the visible layer has just been updated
		x := s.row(l, r)
		for i, target := range s.target(l, r) {
			if distance := math.Abs(float64(target - x[i])); distance > largest {
				if largest = distance; largest > limit {
					return largest
				}
			}
		}
	}
	return largest
}

// remove moves the last row into place r.
func (s *layeredSolver[T]) remove(r int) {
	s.rows--
	s.slots[r], s.slots[s.rows] = s.slots[s.rows], s.slots[r]
	for l, size := range s.sizes {
		layer := &s.layers[l]
		for _, matrix := range [...][]T{layer.x, layer.below, layer.above} {
			copy(matrix[r*size:][:size], matrix[s.rows*size:])
		}
	}
}

// freeEnergy returns the mean energy of row r minus its entropy.
func (s *layeredSolver[T]) freeEnergy(r int) float64 {
	sum := s.energy(r)
	for l := range s.sizes {
		for _, mean := range s.row(l, r) {
			if p := float64(mean); p > 0 && p < 1 {
				sum += p * math.Log(p)
				if !s.isLabel(l) {
					sum += (1 - p) * math.Log(1-p)
				}
			}
		}
	}
	return sum
}
