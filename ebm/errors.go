package ebm

import "fmt"

// DataError reports a value that a model cannot take. Rows and columns count
// from 0.
type DataError struct {
	Row, Column int
	Value       float64
	// Remedy says what is allowed there and how to get it.
	Remedy string
}

func (e *DataError) Error() string {
	return fmt.Sprintf("row %d, column %d holds %g: %s", e.Row, e.Column, e.Value, e.Remedy)
}

// DivergenceError reports that training left the range of floating-point
// numbers. The trainer keeps the model from before the failed update.
type DivergenceError struct {
	// Update is the failed update, counted from 1.
	Update int
	// Quantity names what overflowed or became NaN.
	Quantity string
}

func (e *DivergenceError) Error() string {
	return fmt.Sprintf("training diverged at update %d, in the %s: lower the learning rate, or standardise continuous data",
		e.Update, e.Quantity)
}
