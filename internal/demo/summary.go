package demo

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// Summary writes v to summary.json. NaN and ±Inf, which JSON lacks, become
// null. Keys are sorted, and a struct's fields take their json names.
func (e Env) Summary(v any) error {
	text, err := json.MarshalIndent(finite(reflect.ValueOf(v)), "", "  ")
	if err != nil {
		return fmt.Errorf("summary.json: %w", err)
	}
	return os.WriteFile(e.Path("summary.json"), append(text, '\n'), 0o666)
}

// finite copies v into maps and slices, with nil for each non-finite number.
func finite(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	if m, ok := v.Interface().(json.Marshaler); ok {
		return m
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		if !valid.Finite(v.Float()) {
			return nil
		}
	case reflect.Pointer, reflect.Interface:
		return finite(v.Elem())
	case reflect.Slice, reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = finite(v.Index(i))
		}
		return list
	case reflect.Map:
		object := map[string]any{}
		for key, value := range v.Seq2() {
			object[fmt.Sprint(key)] = finite(value)
		}
		return object
	case reflect.Struct:
		return finiteFields(v)
	}
	return v.Interface()
}

func finiteFields(v reflect.Value) map[string]any {
	object := map[string]any{}
	for _, field := range reflect.VisibleFields(v.Type()) {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		value, err := v.FieldByIndexErr(field.Index)
		if err != nil || !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		if strings.HasPrefix(option, "omit") && value.IsZero() {
			continue
		}
		if name == "" {
			name = field.Name
		}
		object[name] = finite(value)
	}
	return object
}
