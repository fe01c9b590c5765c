package dataset

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/rows"
)

// store is a matrix that grows a row at a time.
type store interface {
	mat.Matrix
	rows.Copier
	// push adds a row. If the matrix cannot hold it exactly, push returns
	// false and leaves a last row that means nothing.
	push(row []float64) bool
	// release gives up row i, which must not be read again.
	release(i int)
}

// storeKinds lists the forms of storage, smallest first. The last holds anything.
var storeKinds = [...]struct {
	bits int64 // a value
	make func(columns int) store
}{
	{1, func(c int) store { return &Bits{grid[uint64]{columns: c}} }},
	{1, func(c int) store { return &spins{grid[uint64]{columns: c}} }},
	{8, func(c int) store { return &Bytes{grid[uint8]{columns: c}} }},
	{8, func(c int) store { return &coded{grid: grid[uint8]{columns: c}} }},
	{32, func(c int) store { return &floats[float32]{grid[float32]{columns: c}} }},
	{64, func(c int) store { return &floats[float64]{grid[float64]{columns: c}} }},
}

// rowOverhead is the memory of a row apart from its values: a slice header and padding.
const rowOverhead = 32

// builder collects rows in the smallest form that holds them all exactly. Its
// memory follows the rows that arrive, never a size that a header claims.
type builder struct {
	store store
	kind  int
	rows  int
	limit int64 // bytes
}

func (b *builder) add(row []float64) error {
	if b.store == nil {
		b.store = storeKinds[0].make(len(row))
	}
	next := b.store
	for {
		if size := storeKinds[b.kind].bits*int64(len(row))/8 + rowOverhead; size*int64(b.rows+1) > b.limit {
			return fmt.Errorf("the matrix needs more than %d bytes of memory; raise MaxBytes to read it", b.limit)
		}
		if (next == b.store || b.refill(next)) && next.push(row) {
			b.store = next
			b.rows++
			return nil
		}
		b.kind++
		next = storeKinds[b.kind].make(len(row))
	}
}

// refill pushes the rows so far to next, and reports whether it holds them.
func (b *builder) refill(next store) bool {
	_, columns := next.Dims()
	row := make([]float64, columns)
	for i := range b.rows {
		if b.store.RowTo(row, i); !next.push(row) {
			return false
		}
	}
	return true
}

// Compact returns a copy of m in the smallest form that holds its values
// exactly, as the readers do. See the package's section on storage.
func Compact(m mat.Matrix) mat.Matrix {
	r, c := m.Dims()
	if r == 0 || c == 0 {
		return NewBits(r, c)
	}
	b := builder{limit: math.MaxInt64}
	row := make([]float64, c)
	for i := range r {
		rows.Copy(row, m, i)
		_ = b.add(row) // only the limit makes it fail
	}
	return b.store
}

// packTwo packs a row of the values low and 1, and reports whether it had no others.
func packTwo(dst []uint64, row []float64, low float64) bool {
	for w := range dst {
		var word, other uint64
		for k, v := range row[64*w : min(64*w+64, len(row))] {
			one := bit(v == 1)
			word |= one << (k & 63)
			other |= bit(v != low) ^ one
		}
		if other != 0 {
			return false
		}
		dst[w] = word
	}
	return true
}

func (m *Bits) push(row []float64) bool  { return packTwo(m.grow(rows.Words(len(row))), row, 0) }
func (m *spins) push(row []float64) bool { return packTwo(m.grow(rows.Words(len(row))), row, -1) }

func (m *Bytes) push(row []float64) bool {
	dst := m.grow(len(row))
	for j, v := range row {
		if dst[j] = uint8(int32(v)); float64(dst[j]) != v {
			return false
		}
	}
	return true
}

func (m *coded) push(row []float64) bool {
	dst := m.grow(len(row))
	for j, v := range row {
		code, ok := m.code(v)
		if !ok {
			return false
		}
		dst[j] = code
	}
	return true
}

func (m *floats[T]) push(row []float64) bool {
	dst := m.grow(len(row))
	for j, v := range row {
		if dst[j] = T(v); float64(dst[j]) != v && !math.IsNaN(v) {
			return false
		}
	}
	return true
}
