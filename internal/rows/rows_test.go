package rows

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"
)

// copier can be read only through RowTo.
type copier struct{ mat.Matrix }

func (copier) RowTo(dst []float64, _ int) { copy(dst, []float64{3, 4}) }

func TestCopy(t *testing.T) {
	for name, m := range map[string]mat.Matrix{
		"dense":      mat.NewDense(2, 2, []float64{1, 2, 3, 4}),
		"view":       mat.NewDense(2, 3, []float64{0, 1, 2, 0, 3, 4}).Slice(0, 2, 1, 3),
		"transposed": mat.NewDense(2, 2, []float64{1, 3, 2, 4}).T(),
		"copier":     copier{},
	} {
		row := make([]float64, 2)
		Copy(row, m, 1)
		assert.Equal(t, []float64{3, 4}, row, name)
	}
}

func TestWords(t *testing.T) {
	assert.Equal(t, []int{0, 1, 1, 2}, []int{Words(0), Words(1), Words(64), Words(65)})
}
