package ebm

import (
	"fmt"
	"reflect"
)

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

// UnreliableError reports that an estimate or a solver failed its own check, even
// after the most work that its default budget allows.
//
// The call that returns it also returns its best result so far, whose Warnings list
// the failed checks. A call whose budget you set never returns it: that call does
// exactly the work that you asked for, and reports failed checks in Warnings alone.
type UnreliableError struct {
	// Quantity names what was to be computed, such as "log Z".
	Quantity string
	// Cause says which check failed, and the likely reason.
	Cause string
	// Remedy says what to change.
	Remedy string
}

func (e *UnreliableError) Error() string {
	return fmt.Sprintf("cannot give %s reliably: %s; %s", e.Quantity, e.Cause, e.Remedy)
}

// isNil is valid.IsNil, whose package imports this one.
func isNil(x any) bool {
	v := reflect.ValueOf(x)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
