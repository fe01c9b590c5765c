//go:build linux

package entrypoints

import (
	"context"
	"fmt"
	"math"
	"os"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering"
	"github.com/boltzmann/boltzmann/tempering/bayes"
	"github.com/boltzmann/boltzmann/thermo"
)

// nilPointers stand in for every interface that they implement.
var nilPointers = []any{
	(*mat.Dense)(nil), (*os.File)(nil), (*optim.SGD)(nil), (*thermo.FlipRate)(nil), (*sampler.NUTS)(nil), (*tempering.Temperatures)(nil),
	(*bayes.Posterior)(nil), (*rbm.Model)(nil), (*rbm.PCD)(nil), (*rbm.Recorder)(nil), (*rbm.Trainer)(nil),
}

// mutation is a copy of a value with one part of it replaced.
type mutation struct {
	change string
	value  reflect.Value
}

// mutations replaces v itself, and then each exported field and first element within it.
func mutations(v reflect.Value) (all []mutation) {
	t := v.Type()
	replace := func(values ...any) {
		for _, value := range values {
			if x := reflect.ValueOf(value); x.CanConvert(t) {
				all = append(all, mutation{fmt.Sprintf(" = %.40s", fmt.Sprintf("%#v", value)), x.Convert(t)})
			}
		}
	}
	// within mutates a part, which set puts into a new value of type t.
	within := func(name string, part reflect.Value, set func(whole, part reflect.Value)) {
		for _, m := range mutations(part) {
			whole := reflect.New(t).Elem()
			whole.Set(v)
			set(whole, m.value)
			all = append(all, mutation{name + m.change, whole})
		}
	}
	switch t.Kind() {
	case reflect.Interface, reflect.Pointer, reflect.Func, reflect.Slice, reflect.Map:
		if t == reflect.TypeFor[context.Context]() {
			return nil
		} else if !v.IsNil() {
			all = append(all, mutation{" = nil", reflect.Zero(t)})
		}
	}
	switch t.Kind() {
	case reflect.Int, reflect.Int64:
		replace(-1, int(1e9), int(1e12), math.MaxInt)
	case reflect.Float64:
		replace(math.NaN(), 1e300)
	case reflect.Interface:
		replace(nilPointers...)
		replace(new(mat.Dense))
		if !v.IsNil() && v.Elem().Kind() == reflect.Struct {
			within("", v.Elem(), reflect.Value.Set)
		}
	case reflect.Struct:
		for i := range t.NumField() {
			if t.Field(i).IsExported() {
				within("."+t.Field(i).Name, v.Field(i), func(whole, part reflect.Value) { whole.Field(i).Set(part) })
			}
		}
	case reflect.Slice:
		first := reflect.Zero(t.Elem())
		if v.Len() > 0 {
			first = v.Index(0)
		} else if kind := first.Kind(); kind != reflect.Interface && kind != reflect.Func {
			break
		}
		within("[0]", first, func(whole, part reflect.Value) {
			whole.Set(reflect.AppendSlice(reflect.Append(reflect.Zero(t), part), v.Slice(min(1, v.Len()), v.Len())))
		})
		if v.Len() == 0 {
			all = append(all, mutation{"[0] = nil", reflect.Append(v, first)})
		}
	}
	return all
}
