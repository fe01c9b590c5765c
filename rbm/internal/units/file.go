package units

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

// FindKind returns the index in [Families] of the kind with the given name.
func FindKind(name string) (int, error) {
	var names []string
	for _, family := range Families {
		names = append(names, family.Name)
	}
	if kind := slices.Index(names, name); kind >= 0 {
		return kind, nil
	}
	return 0, fmt.Errorf("unknown kind of layer %q; choose one of %v", name, names)
}

// SegmentSuffix ends the names, in files, of what belongs to segment k.
func SegmentSuffix(k int) string {
	if k == 0 {
		return ""
	}
	return "." + strconv.Itoa(k)
}

// parameter is a field of a description with a value for each unit, and its name in files.
type parameter struct {
	name   string
	values *[]float64
	used   bool
}

// potential lists the parameters that the potential of some kind has.
func (d *Description) potential() []parameter {
	family := Families[d.Kind]
	return []parameter{
		{"scale", &d.Scale, family.HasScale},
		{"negative_scale", &d.NegativeScale, family.HasSides},
		{"threshold", &d.Threshold, family.HasSides},
	}
}

// Put adds the layer to f. Its name is [Visible] or [Hidden], and every name in
// the file starts with prefix.
func (l *Layer) Put(f *tensorfile.File, prefix, name string) {
	f.Meta[prefix+name] = l.Kinds()
	for k, d := range l.Describe() {
		entry, tensor, suffix := prefix+name, prefix+name[:1], SegmentSuffix(k)
		f.PutFloats(tensor+"bias"+suffix, d.Bias)
		for _, p := range d.potential() {
			if p.used {
				f.PutFloats(tensor+p.name+suffix, *p.values)
			}
		}
		if d.States != 0 {
			f.Meta[entry+".states"+suffix] = strconv.Itoa(d.States)
		}
		if d.Alphabet != "" {
			f.Meta[entry+".alphabet"+suffix] = d.Alphabet
		}
	}
}

// GetLayer reverses [Layer.Put]. A layer whose kind the file does not name is of
// the first kind.
func GetLayer(f *tensorfile.File, prefix, name string) (*Layer, error) {
	entry, tensor := prefix+name, prefix+name[:1]
	kinds, named := f.Meta[entry]
	if !named {
		kinds = Families[0].Name
	}
	var segments []Description
	for k, kindName := range strings.Split(kinds, ",") {
		suffix := SegmentSuffix(k)
		kind, err := FindKind(kindName)
		if err != nil {
			return nil, err
		}
		d := Description{Kind: kind, Alphabet: f.Meta[entry+".alphabet"+suffix]}
		if states, ok := f.Meta[entry+".states"+suffix]; ok {
			if d.States, err = strconv.Atoi(states); err != nil {
				return nil, fmt.Errorf("the number of states, %q, is not an integer", states)
			}
		}
		if d.Bias, err = f.Floats(tensor+"bias"+suffix, tensorfile.Any); err != nil {
			return nil, err
		}
		if len(d.Bias) == 0 {
			return nil, fmt.Errorf("the model has 0 %s units", name)
		}
		for _, p := range d.potential() {
			if name := tensor + p.name + suffix; p.used || f.Has(name) {
				if *p.values, err = f.Floats(name, len(d.Bias)); err != nil {
					return nil, err
				}
			}
		}
		segments = append(segments, d)
	}
	return NewLayer(name, segments...)
}
