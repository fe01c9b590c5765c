package simd

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/boltzmann/boltzmann/internal/isa"
)

func TestEveryLevelHasEveryRoutine(t *testing.T) {
	for _, level := range isa.Available()[1:] {
		for field, value := range reflect.ValueOf(*kernels[level]).Fields() {
			if field.Type == reflect.TypeFor[isa.Routine[panelArgs]]() {
				value = reflect.ValueOf(*panelKernels(level)).FieldByIndex(field.Index)
			}
			assert.False(t, value.IsZero(), "%v lacks %s", level, field.Name)
		}
	}
}

// Every number of lanes gives a partial vector of another length.
func TestEveryLevelMatchesThePortableCode(t *testing.T) {
	const states, guard = 3, 16
	results := func(level isa.Level, lanes int) []float32 {
		rng := rand.New(rand.NewPCG(7, uint64(lanes)))
		src, all := normals(rng, 2*states*lanes), []float32(nil)
		softmax, logNorm, sigmoid := normals(rng, len(src)+guard), normals(rng, 2*lanes+guard), normals(rng, lanes+guard)
		Softmax(level, softmax, src, logNorm, states, lanes)
		Sigmoid(level, sigmoid, src[:lanes])
		for flags := range 8 {
			all = append(all, newProduct(rng, 15, lanes, 5, flags).run(level)...)
		}
		return slices.Concat(all, softmax, logNorm, sigmoid)
	}
	for _, level := range isa.Available()[1:] {
		for lanes := 1; lanes <= 33; lanes++ {
			assert.InDeltaSlice(t, results(isa.Portable, lanes), results(level, lanes), 5e-6, "%v, %d lanes", level, lanes)
		}
	}
}

func TestExp(t *testing.T) {
	for z := float32(-80); z <= 80; z += 1.0 / 64 {
		assert.InEpsilon(t, math.Exp(float64(z)), Exp(z, lowest), 2e-7, "at %g", z)
	}
	assert.Zero(t, Exp(-80.1, lowest))
	assert.Zero(t, Exp(-61, -87))
}
