package units

import "fmt"

// NewMixedLayer returns a layer of so many variables, each of the kind and with the
// states that column gives. The biases and scales of all of them are in whole, whose
// Kind is ignored. Neighbours that are alike share a segment.
func NewMixedLayer(name string, whole Description, variables int, column func(i int) (kind, states int)) (*Layer, error) {
	if variables == 0 {
		return nil, fmt.Errorf("the %s layer is mixed, but has no Columns", name)
	}
	if whole.States != 0 || whole.Alphabet != "" || whole.NegativeScale != nil || whole.Threshold != nil {
		return nil, fmt.Errorf("the %s layer is mixed, so it can have only Columns, Bias and Scale; each column has its own States", name)
	}
	var segments []Description
	var units, scales int
	for i := range variables {
		kind, states := column(i)
		if kind < 0 || kind >= len(Families) {
			return nil, fmt.Errorf("column %d of the %s layer is of the unknown kind %d", i, name, kind)
		}
		family := Families[kind]
		if family.HasStates && states < 2 || !family.HasStates && states != 0 {
			return nil, fmt.Errorf("column %d of the %s layer is %s with %d States; a categorical one needs at least 2, and others have none",
				i, name, family.Name, states)
		}
		if last := len(segments) - 1; last < 0 || segments[last].Kind != kind || segments[last].States != states {
			segments = append(segments, Description{Kind: kind, States: states})
		}
		d, width := &segments[len(segments)-1], max(states, 1)
		if width > len(whole.Bias)-units {
			return nil, fmt.Errorf("the %s layer has %d biases, too few for its column %d; each state of a categorical one needs a bias", name, len(whole.Bias), i)
		}
		d.Bias, units = append(d.Bias, whole.Bias[units:units+width]...), units+width
		if family.HasScale && whole.Scale != nil {
			if scales < len(whole.Scale) {
				d.Scale = append(d.Scale, whole.Scale[scales])
			}
			scales++
		}
	}
	if units != len(whole.Bias) || scales != len(whole.Scale) {
		return nil, fmt.Errorf("the %s layer has %d biases and %d scales, and its Columns ask for %d and %d", name, len(whole.Bias), len(whole.Scale), units, scales)
	}
	return NewLayer(name, segments...)
}
