package demo

import (
	"fmt"

	"github.com/boltzmann/boltzmann/thermo"
)

// Thermostats are the names that Thermostat knows.
var Thermostats = []string{"fixed", "flip-rate", "hybrid", "set-point"}

// Thermostat returns T = 1, a published rule with its published constants, or a
// set-point at the target flip rate.
func Thermostat(name string, target float64) (thermo.Thermostat, error) {
	switch name {
	case "fixed":
		return thermo.Fixed(1), nil
	case "flip-rate":
		return thermo.NewFlipRate(thermo.FlipRateSettings{})
	case "hybrid":
		return thermo.NewHybrid(thermo.HybridSettings{})
	case "set-point":
		return thermo.NewSetPoint(thermo.SetPointSettings{Target: target})
	}
	return nil, fmt.Errorf("unknown thermostat %q; choose one of %v", name, Thermostats)
}
