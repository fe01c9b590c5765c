package dbm

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/mnist"
)

// BenchmarkTrainPatch times whole runs from a random start, as the solvers take
// longer once the couplings have grown.
func BenchmarkTrainPatch(b *testing.B) {
	set, _ := mnist.Sample()
	images := set.Threshold()
	for _, margin := range []float64{0.1, -0.9} {
		b.Run(fmt.Sprintf("margin=%g", margin), func(b *testing.B) {
			for b.Loop() {
				_, err := Train(b.Context(), patchStructure(margin), images, set.Labels, TrainSettings{Epochs: 1})
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.N*set.Len())/b.Elapsed().Seconds(), "images/s")
		})
	}
}

func BenchmarkClassifyPatch(b *testing.B) {
	set, test := mnist.Sample()
	m, err := Train(b.Context(), patchStructure(0.1), set.Threshold(), set.Labels, TrainSettings{Epochs: 1})
	require.NoError(b, err)
	images, missing := test.Threshold(), randomMask(seeded(1), test.Len(), 784, 0.6)
	for b.Loop() {
		_, err := m.Classify(b.Context(), images, missing, InferSettings{})
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.N*test.Len())/b.Elapsed().Seconds(), "images/s")
}
