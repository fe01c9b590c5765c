package rbm

import (
	"errors"
	"fmt"
	"math/bits"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
)

func (l *layer) checkShape(data mat.Matrix) error {
	if valid.IsNil(data) {
		return errors.New("the data are nil")
	}
	n, columns := data.Dims()
	if n == 0 {
		return errors.New("the data have no rows")
	}
	if columns != l.variables {
		return fmt.Errorf("the data have %d columns, and the layer has %d variables; a sample is a row", columns, l.variables)
	}
	return nil
}

func (l *layer) checkRow(x []float64, row int) error {
	for column, value := range x {
		if remedy := l.refuse(value); remedy != "" {
			return &ebm.DataError{Row: row, Column: column, Value: value, Remedy: remedy}
		}
	}
	return nil
}

// packer returns data's fast path if its bits are the layer's states.
func (l *layer) packer(data mat.Matrix) (rows.Packer, bool) {
	p, ok := data.(rows.Packer)
	return p, ok && l.Kind == Binary
}

// checkData returns an error unless every row of data is a state of the layer.
func (l *layer) checkData(data mat.Matrix) error {
	if _, ok := l.packer(data); ok {
		return l.checkShape(data)
	}
	return l.eachRow(data, 1, 0, func(int, []float64, []float64) {})
}

// checkRedrawn checks some rows of one epoch's draw of the original data.
func (l *layer) checkRedrawn(original, data mat.Matrix, which []int) error {
	if err := l.checkShape(data); err != nil {
		return err
	}
	want, _ := original.Dims()
	if n, _ := data.Dims(); n != want {
		return fmt.Errorf("there are %d rows in place of %d", n, want)
	}
	if _, ok := l.packer(data); ok {
		return nil
	}
	x := make([]float64, l.variables)
	for _, row := range which {
		rows.Copy(x, data, row)
		if err := l.checkRow(x, row); err != nil {
			return err
		}
	}
	return nil
}

// eachRow checks every row of data and passes it to visit, with scratch space
// of the given length.
func (l *layer) eachRow(data mat.Matrix, workers, scratch int, visit func(row int, x, scratch []float64)) error {
	if err := l.checkShape(data); err != nil {
		return err
	}
	const rowsPerTask = 32
	n, _ := data.Dims()
	return parallel.For(workers, (n+rowsPerTask-1)/rowsPerTask, func(_, task int) error {
		x, space := make([]float64, l.variables), make([]float64, scratch)
		for row := task * rowsPerTask; row < min((task+1)*rowsPerTask, n); row++ {
			rows.Copy(x, data, row)
			if err := l.checkRow(x, row); err != nil {
				return err
			}
			visit(row, x, space)
		}
		return nil
	})
}

// dataMeans checks data and returns the mean activity of each unit. The rows'
// weights, if any, have mean 1.
func (l *layer) dataMeans(data mat.Matrix, weights []float64) ([]float64, error) {
	if err := l.checkShape(data); err != nil {
		return nil, err
	}
	n, _ := data.Dims()
	mean := make([]float64, l.units())
	weight := func(row int) float64 {
		if weights == nil {
			return 1
		}
		return weights[row]
	}
	if p, ok := l.packer(data); ok {
		words := make([]uint64, rows.Words(l.units()))
		for row := range n {
			p.RowBits(words, row)
			for k, word := range words {
				for ; word != 0; word &= word - 1 {
					mean[64*k+bits.TrailingZeros64(word)] += weight(row)
				}
			}
		}
	} else if err := l.eachRow(data, 1, 0, func(row int, x, _ []float64) {
		for i, value := range x {
			unit, activity := l.encode(i, value)
			mean[unit] += weight(row) * activity
		}
	}); err != nil {
		return nil, err
	}
	floats.Scale(1/float64(n), mean)
	return mean, nil
}

// baseRates returns the biases with which independent variables have the given
// means, seen in n rows.
func (l *layer) baseRates(mean []float64, n int) []float64 {
	bias := make([]float64, l.units())
	for i := range l.variables {
		l.baseRate(l.of(bias, i), i, l.of(mean, i), float64(n))
	}
	return bias
}
