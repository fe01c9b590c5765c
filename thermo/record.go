package thermo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/boltzmann/boltzmann/internal/valid"
)

const (
	formatVersion = "1"
	unbounded     = math.MaxFloat64
)

// record lists the numbers of a thermostat, for checking and saving them. The
// saved form is "thermo:VERSION:KIND:", then the settings and the state as
// little-endian float64s.
type record struct {
	kind     string
	settings []setting
	state    []variable
}

// setting is a constant that must lie in [0, limit].
type setting struct {
	name         string
	value, limit float64
}

// variable is a piece of state that must lie in [low, high].
type variable struct {
	name      string
	value     *float64
	low, high float64
}

func (r record) checkSettings() error {
	for _, s := range r.settings {
		if err := valid.NotNegative(s.name, s.value); err != nil {
			return fmt.Errorf("thermo: %w", err)
		}
		if s.value > s.limit {
			return fmt.Errorf("thermo: %s is %g; it must be at most %g", s.name, s.value, s.limit)
		}
	}
	return nil
}

func checkBounds(low, high float64) error {
	if low > high {
		return fmt.Errorf("thermo: Min is %g, above Max, which is %g; set both", low, high)
	}
	return nil
}

func (r record) marshal() []byte {
	data := fmt.Appendf(nil, "thermo:%s:%s:", formatVersion, r.kind)
	for _, s := range r.settings {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(s.value))
	}
	for _, v := range r.state {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(*v.value))
	}
	return data
}

func (r record) unmarshal(data []byte) error {
	parts := bytes.SplitN(data, []byte(":"), 4)
	if len(parts) != 4 || string(parts[0]) != "thermo" {
		return errors.New("thermo: the data is not the saved state of a thermostat of this package")
	}
	if version := string(parts[1]); version != formatVersion {
		return fmt.Errorf("thermo: the saved state has format version %.20q, and this release reads %s; upgrade", version, formatVersion)
	}
	if kind := string(parts[2]); kind != r.kind {
		return fmt.Errorf("thermo: the state was saved by a %.20q thermostat, not a %q one; build the same kind", kind, r.kind)
	}
	numbers := make([]float64, len(r.settings)+len(r.state))
	if n, err := binary.Decode(parts[3], binary.LittleEndian, numbers); err != nil || n != len(parts[3]) {
		return fmt.Errorf("thermo: the saved state is damaged: it has %d bytes of numbers, not %d", len(parts[3]), 8*len(numbers))
	}
	for i, s := range r.settings {
		if numbers[i] != s.value {
			return fmt.Errorf("thermo: the state was saved with %s = %g, not %g; use the same settings", s.name, numbers[i], s.value)
		}
	}
	state := numbers[len(r.settings):]
	for i, v := range r.state {
		if !(state[i] >= v.low && state[i] <= v.high) {
			return fmt.Errorf("thermo: the saved state is damaged: its %s is %g", v.name, state[i])
		}
	}
	for i, v := range r.state {
		*v.value = state[i]
	}
	return nil
}
