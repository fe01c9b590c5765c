package dbm

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/rows"
)

// evidence is data and its mask, matched to the variables of a model.
type evidence struct {
	layout   *layout
	data     mat.Matrix
	missing  rows.Mask
	count    int
	variable []int // of each column
}

// newEvidence checks the shapes. The values are checked as they are read.
func newEvidence(l *layout, data, missing mat.Matrix) (*evidence, error) {
	if data == nil {
		return nil, errors.New("dbm: the data is nil")
	}
	count, columns := data.Dims()
	e := &evidence{layout: l, data: data, count: count, variable: l.visible}
	switch {
	case count == 0:
		return nil, errors.New("dbm: the data has no rows")
	case columns == len(l.variables):
		e.variable = make([]int, columns)
		for i := range e.variable {
			e.variable[i] = i
		}
	case columns != len(l.visible):
		return nil, fmt.Errorf("dbm: the data has %d columns; the model has %d visible variables, and %d in all",
			columns, len(l.visible), len(l.variables))
	}
	var err error
	if e.missing, err = rows.NewMask(missing, data); err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	return e, nil
}

// rowReader reads evidence on one goroutine.
type rowReader struct {
	*evidence
	values, mask []float64
}

func (e *evidence) reader() *rowReader {
	return &rowReader{evidence: e, values: make([]float64, len(e.variable)), mask: make([]float64, len(e.variable))}
}

// read stores the category of each variable in a row, or none where it is unknown.
func (r *rowReader) read(known []int, row int) error {
	rows.Copy(r.values, r.data, row)
	if err := r.missing.Copy(r.mask, row); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	for i := range known {
		known[i] = none
	}
	for column, i := range r.variable {
		if r.mask[column] == 1 {
			continue
		}
		v := &r.layout.variables[i]
		var ok bool
		if known[i], ok = v.category(r.values[column]); !ok {
			return v.categoryError(row, column, r.values[column])
		}
	}
	return nil
}

func (v *variable) categoryError(row, column int, value float64) error {
	return fmt.Errorf("dbm: %w", &ebm.DataError{Row: row, Column: column, Value: value,
		Remedy: fmt.Sprintf("the categories are the whole numbers from 0 to %d; bin other values, and mark unknown ones in the mask", v.states-1)})
}

// readStart stores one row of starting marginals in dst.
func readStart(dst []float64, start mat.Matrix, row int) error {
	rows.Copy(dst, start, row)
	for e, q := range dst {
		if !(q >= 0) || math.IsInf(q, 1) {
			return fmt.Errorf("dbm: Start: %w", &ebm.DataError{Row: row, Column: e, Value: q,
				Remedy: "starting marginals must be finite and not negative"})
		}
	}
	return nil
}
