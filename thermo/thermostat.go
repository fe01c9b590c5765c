package thermo

// Thermostat sets a temperature from what it observes of a sampler. It knows
// nothing of the model. To be saved in a checkpoint it must also implement
// encoding.BinaryMarshaler and encoding.BinaryUnmarshaler.
type Thermostat interface {
	// Temperature returns the current temperature, which is positive and finite.
	Temperature() float64
	// Update takes one observation. After an error the state is unchanged.
	Update(Observation) error
}

// Observation is the mean behaviour of a sampler since the last one.
type Observation struct {
	// Flip is the flip rate, in [0, 1]: see ebm.Move.
	Flip float64
	// Gap is the mean dimensionless free energy of the data minus that of the
	// chains. It exists only in training, and is 0 elsewhere.
	Gap float64
}
