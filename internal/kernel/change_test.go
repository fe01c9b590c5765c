package kernel

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/boltzmann/boltzmann/internal/isa"
)

func TestCorrectedProductEqualsAFreshOne(t *testing.T) {
	const hidden, visible, lanes = 19, 70, 75
	for _, level := range isa.Available() {
		for _, transposed := range []bool{false, true} {
			rng, m, w := rand.New(rand.NewPCG(1, 2)), New(level, 1), NewMatrix(level, hidden, visible)
			for j := range hidden {
				row := make([]float64, visible)
				for i := range row {
					row[i] = rng.NormFloat64()
				}
				w.SetRow(j, row, 1)
			}
			inputs, outputs := visible, hidden
			if transposed {
				inputs, outputs = hidden, visible
			}
			p := Product{W: w, Transposed: transposed, In: NewBits(inputs, lanes), Bias: make([]float32, outputs)}
			got, want, mask := NewFloats(outputs, lanes), NewFloats(outputs, lanes), NewBits(outputs, lanes)
			weights, changes := make([]float32, 2*outputs), make([]float32, 2*lanes)
			for k, input := range []int{3, inputs - 1} {
				for lane := range lanes {
					if rng.IntN(2) == 0 {
						Add(p.In, input, lane, 1)
						Add(mask, k, lane, 1)
					}
				}
				p.Input(weights[k*outputs:][:outputs], input)
				Unit(changes[k*lanes:][:lanes], p.In, input)
			}
			m.AddChanges(got, weights, changes)
			m.Mul(want, p)
			Clear(got, mask)
			Select(want, NewFloats(outputs, lanes), mask)
			gotRow, wantRow := make([]float32, lanes), make([]float32, lanes)
			for unit := range outputs {
				Unit(gotRow, got, unit)
				Unit(wantRow, want, unit)
				assert.InDeltaSlice(t, wantRow, gotRow, 1e-5, "%v, unit %d", level, unit)
			}
		}
	}
}
