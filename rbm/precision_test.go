package rbm

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/isa"
)

// Models of over 1,024 weights are multiplied in fixed point, unless a weight is
// above 256. Each has ordinary weights, weights of 1e-6, and a large one that two
// biases cancel, so that a small relative error in it would change the distribution.
func TestWideRangesOfWeightsAreSampledExactly(t *testing.T) {
	const visible, hidden, chains = 150, 8, 1501
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, kind := range []Kind{Binary, Categorical} {
			for _, large := range []float64{1, 200, 1e3} {
				t.Run(fmt.Sprint(kind, large), func(t *testing.T) {
					plain := randomModel(kind, Binary, visible, hidden, 0.1, 1)
					v, h, w := plain.Visible(), plain.Hidden(), mat.DenseCopyOf(plain.Weights())
					for i := 10; i < len(v.Bias); i += 2 {
						w.Set(i, i%hidden, 1e-6)
					}
					w.Set(0, 0, large)
					v.Bias[0] += 2 * large
					h.Bias[0] -= large
					m := must(New(v, h, w)).at(level)

					c := must(m.NewChains(m, ebm.Streams{N: chains}))
					require.NoError(t, c.Sweep(nil, slices.Repeat([]float64{1}, chains), 30))
					states, x := mat.NewDense(chains, hidden, nil), make([]float64, m.Dim())
					for i := range chains {
						c.State(x, i)
						states.SetRow(i, x[visible:])
					}
					consistentColumns(t, must(m.Exact(t.Context())).Hidden, states, "h")
				})
			}
		}
	})
}
