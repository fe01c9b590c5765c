package train

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// Save adds the loop's state to f: the position, every Param with its
// optimiser's state, and the thermostat with its part-filled observation.
func (l *Loop) Save(f *tensorfile.File, own Settings) error {
	l.settings(own).Put(f)
	f.Meta["temperature"] = strconv.FormatFloat(l.Temperature(), 'g', -1, 64)
	f.PutInts("loop.position", []int{l.done, l.observed})
	f.PutFloats("loop.observation", []float64{l.sum.Flip, l.sum.Gap})
	for name, values := range l.arrays() {
		if i := valid.IndexNotFinite(values); i >= 0 {
			return fmt.Errorf("the run has diverged and cannot be saved: element %d of %s is %g", i, name, values[i])
		}
		f.PutFloats(name, values)
	}
	if l.Regulated() {
		return SaveValue(f, "loop.thermostat", l.config.Thermostat)
	}
	return nil
}

// Compare returns an error that names a setting in which f differs from this run.
// The planned length and the rate schedule may differ.
func (l *Loop) Compare(f *tensorfile.File, own Settings) error {
	return l.settings(own).Compare(f)
}

// Restore reverses Save. After an error the loop is unchanged, so a trainer
// decodes its own state first, then calls Restore, then installs that state.
func (l *Loop) Restore(f *tensorfile.File, own Settings) error {
	return l.RestoreWith(f, own, nil, func() error { return nil })
}

// RestoreWith is Restore that also restores values, by name, as RestoreValue
// does, and then asks accept. After any error, all are put back as they were.
func (l *Loop) RestoreWith(f *tensorfile.File, own Settings, values map[string]any, accept func() error) error {
	if err := l.Compare(f, own); err != nil {
		return err
	}
	position, err := f.Ints("loop.position", 2)
	if err != nil {
		return err
	}
	if done, observed := position[0], position[1]; observed < 0 || observed > done {
		return fmt.Errorf("the checkpoint's position %v is impossible", position)
	}
	sum, err := f.Floats("loop.observation", 2)
	if err != nil {
		return err
	}
	arrays, other := l.arrays(), map[string][]float64{}
	for name, array := range arrays {
		if other[name], err = f.Floats(name, len(array)); err != nil {
			return err
		}
	}
	exchangeArrays := func() {
		for name, array := range arrays {
			for i, v := range other[name] {
				array[i], other[name][i] = v, array[i]
			}
		}
	}
	all, before := map[string]any{}, tensorfile.New("", 1)
	if maps.Copy(all, values); l.Regulated() {
		all["loop.thermostat"] = l.config.Thermostat
	}
	names := slices.Sorted(maps.Keys(all))
	for _, name := range names {
		if err := SaveValue(before, name, all[name]); err != nil {
			return err
		}
	}
	restoreValues := func(from *tensorfile.File) (err error) {
		for _, name := range names {
			err = cmp.Or(err, RestoreValue(from, name, all[name]))
		}
		return err
	}

	exchangeArrays()
	if err = cmp.Or(restoreValues(f), l.checkTemperature()); err == nil {
		err = accept()
	}
	if err != nil {
		exchangeArrays()
		return errors.Join(err, restoreValues(before))
	}
	l.done, l.observed, l.sum = position[0], position[1], thermo.Observation{Flip: sum[0], Gap: sum[1]}
	return nil
}

// SaveValue stores run state that the caller built, such as a thermostat or a hook.
func SaveValue(f *tensorfile.File, name string, value any) error {
	m, saves := value.(encoding.BinaryMarshaler)
	if _, restores := value.(encoding.BinaryUnmarshaler); !saves || !restores {
		return fmt.Errorf("%T cannot be saved in a checkpoint: it must implement encoding.BinaryMarshaler and encoding.BinaryUnmarshaler", value)
	}
	data, err := m.MarshalBinary()
	if err != nil {
		return fmt.Errorf("saving %T: %w", value, err)
	}
	f.PutBytes(name, data)
	return nil
}

// RestoreValue reverses SaveValue.
func RestoreValue(f *tensorfile.File, name string, value any) error {
	u, ok := value.(encoding.BinaryUnmarshaler)
	if !ok {
		return fmt.Errorf("%T cannot be restored from a checkpoint: it must implement encoding.BinaryUnmarshaler", value)
	}
	data, err := f.Bytes(name)
	if err != nil {
		return err
	}
	if err := u.UnmarshalBinary(data); err != nil {
		return fmt.Errorf("restoring %T: %w", value, err)
	}
	return nil
}

func (l *Loop) arrays() map[string][]float64 {
	arrays := maps.Clone(l.kept)
	for _, p := range l.params {
		arrays["param."+p.name] = p.Values
		for i, moment := range p.moments {
			arrays[fmt.Sprintf("moment%d.%s", i+1, p.name)] = moment
		}
	}
	return arrays
}

func (l *Loop) settings(own Settings) Settings {
	s := Settings{
		"data":       l.dataChecksum(),
		"Seed":       strconv.FormatUint(l.config.Seed, 10),
		"BatchSize":  strconv.Itoa(l.config.BatchSize),
		"DropLast":   strconv.FormatBool(l.config.DropLast),
		"Optimizer":  fmt.Sprintf("%T", l.config.Optimizer),
		"Thermostat": fmt.Sprintf("fixed at %g", l.Temperature()),
	}
	switch o := l.config.Optimizer.(type) {
	case optim.SGD:
		s["Optimizer"] = fmt.Sprintf("SGD(%g)", o.Momentum)
	case optim.Adam:
		s["Optimizer"] = fmt.Sprintf("Adam(%g, %g, %g)", o.Beta1, o.Beta2, o.Epsilon)
	}
	if l.Regulated() {
		s["Thermostat"] = fmt.Sprintf("updated every %d", l.config.ThermostatEvery)
	}
	maps.Copy(s, own)
	prefixed := Settings{}
	for name, value := range s {
		prefixed[settingPrefix+name] = value
	}
	return prefixed
}

// dataChecksum describes the data well enough to notice other data.
func (l *Loop) dataChecksum() string {
	if l.checksum == "" {
		n, columns := l.data.Dims()
		row := make([]float64, columns)
		var sum uint32
		for i := range n {
			rows.Copy(row, l.data, i)
			sum = Checksum(sum, row)
		}
		l.checksum = fmt.Sprintf("%d × %d with checksum %08x", n, columns, sum)
	}
	return l.checksum
}
