// Package meanfield holds what the two engines of package dbm share: a model's
// categorical variables, the reading of data as observations of them, and the
// contract of a mean-field solver. The caller adds "dbm" to an error, here and
// in the engines.
package meanfield

import (
	"fmt"

	"github.com/boltzmann/boltzmann/ebm"
)

// None stands for a category or variable that is absent.
const None = -1

// Indicator returns 1 if b is true, and otherwise 0.
func Indicator(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Normalize scales p to a sum of 1.
func Normalize(p []float64) {
	var sum float64
	for _, v := range p {
		sum += v
	}
	for k := range p {
		p[k] /= sum
	}
}

// Role says where the values of a variable come from.
type Role int

// The roles have the values of those in package dbm.
const (
	Visible Role = iota
	Latent
	Label
)

// Variables lists the variables of a model. Each takes a category 0, 1, 2, ….
type Variables struct {
	States     []int     // the number of categories of each variable
	Visible    []int     // the variables that are columns of the data
	Label      int       // the label variable, or None
	Categories []float64 // those of the variable that has the most
	// Grey is nil, or marks the variables that have a level from 0 to 1 in the data.
	Grey []bool
}

// NewVariables returns an empty list.
func NewVariables() *Variables { return &Variables{Label: None} }

// Add appends count variables that are alike.
func (v *Variables) Add(role Role, count, states int) {
	for range count {
		switch role {
		case Visible:
			v.Visible = append(v.Visible, v.Dim())
		case Label:
			v.Label = v.Dim()
		}
		v.States = append(v.States, states)
	}
	for len(v.Categories) < states {
		v.Categories = append(v.Categories, float64(len(v.Categories)))
	}
}

// IsGrey reports whether the data has a level for variable i, and not a category.
func (v *Variables) IsGrey(i int) bool { return v.Grey != nil && v.Grey[i] }

// Dim returns the number of variables.
func (v *Variables) Dim() int { return len(v.States) }

// Values returns the categories of variable i.
func (v *Variables) Values(i int) []float64 { return v.Categories[:v.States[i]:v.States[i]] }

// Allows reports whether x is a category of variable i.
func (v *Variables) Allows(i int, x float64) bool {
	return x >= 0 && x < float64(v.States[i]) && float64(int(x)) == x
}

// MustFit panics unless x has a value for each variable.
func (v *Variables) MustFit(x []float64) {
	if len(x) != v.Dim() {
		panic(fmt.Sprintf("dbm: a state has length %d, not %d", v.Dim(), len(x)))
	}
}

// CheckState returns an error unless x, which is meant for the given chain, has a
// category for each variable.
func (v *Variables) CheckState(chain int, x []float64) error {
	if len(x) != v.Dim() {
		return fmt.Errorf("the state has %d values; the model has %d variables", len(x), v.Dim())
	}
	for i, value := range x {
		if !v.Allows(i, value) {
			return &ebm.DataError{Row: chain, Column: i, Value: value, Remedy: v.remedy(i)}
		}
	}
	return nil
}

func (v *Variables) remedy(i int) string {
	return fmt.Sprintf("the categories are the whole numbers from 0 to %d", v.States[i]-1)
}
