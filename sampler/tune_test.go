package sampler

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/reference"
)

func TestDualAveraging(t *testing.T) {
	ref := reference.Read[struct {
		Eps0, Delta  float64
		Accept, Step []float64
		Final        float64 `json:"final_step"`
	}](t, "testdata/dual_averaging.json")
	d := newDualAverage(ref.Eps0, ref.Delta)
	for i, accept := range ref.Accept {
		assert.InEpsilon(t, ref.Step[i], d.update(accept), 1e-9)
	}
	assert.InEpsilon(t, ref.Final, d.final(), 1e-9)
}

func TestMetricWindows(t *testing.T) {
	for sweeps, want := range map[int][]int{
		19: nil, 20: {10}, 100: {10, 20, 35, 90}, 500: {10, 20, 35, 57, 90, 139, 212, 450},
	} {
		assert.Equal(t, want, metricWindows(sweeps))
	}
}

// selfSampling has chains of its own, for itself alone.
type selfSampling struct{ lattice }

func (m *selfSampling) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if e != m {
		return nil, errors.ErrUnsupported
	}
	return Gibbs{}.NewChains(m.lattice, s)
}

func TestTunePicksTheBestKernel(t *testing.T) {
	own := &selfSampling{lattice{3}}
	for _, c := range []struct {
		model ebm.Energy
		want  ebm.Kernel
	}{
		{own, own},
		{struct{ *selfSampling }{own}, Gibbs{}},
		{lattice{3}, Gibbs{}},
		{normals{1}, NUTS{}},
		{solvables["mixed"].model, NUTS{}},
		{declinesGrad{normals{1}}, Metropolis{}},
		{continuous(1, normals{1}.Energy), Metropolis{}},
	} {
		assert.IsType(t, c.want, must(Tune(t.Context(), c.model, nil, nil, TuneSettings{Warmup: 5})))
		assert.IsType(t, c.want, must(Sample(t.Context(), c.model, SampleSettings{Warmup: 5, Sweeps: 5})).Kernel)
	}
}

func TestNothingToTune(t *testing.T) {
	tuned := must(Tune(t.Context(), normals{1}, nil, []float64{1, 2}, TuneSettings{}))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, k := range []ebm.Kernel{SGLD{Step: 1}, Metropolis{Step: 1}, HMC{Step: 1}, NUTS{Step: 1}, tuned} {
		assert.True(t, k == must(Tune(cancelled, normals{1}, k, []float64{2}, TuneSettings{})))
	}
	assert.Equal(t, Metropolis{}, must(Tune(cancelled, lattice{3}, Metropolis{}, nil, TuneSettings{})))
	assert.Equal(t, context.Canceled, errorOf(Tune(cancelled, normals{1}, tuned, []float64{3}, TuneSettings{})))
}

func TestTuningHoldsAtAndBetweenBetas(t *testing.T) {
	skipIfShort(t)
	model := normals{1e-6, 1, 1e4}
	betas := []float64{1e-4, 3e-3, 0.05, 1, 100}
	for k, accept := range map[ebm.Kernel][2]float64{Metropolis{}: {0.3, 0.6}, HMC{}: {0.75, 0.99}, NUTS{}: {0.75, 0.99}} {
		t.Run(fmt.Sprintf("%T", k), func(t *testing.T) {
			tune := func(workers int) ebm.Kernel {
				return must(Tune(t.Context(), model, k, []float64{1, 1e-4, 1}, TuneSettings{Warmup: 1000, Workers: workers}))
			}
			tuned := tune(1)
			assert.Equal(t, tuned, tune(3))
			chains, moves := must(tuned.NewChains(model, ebm.Streams{N: len(betas)})), make([]ebm.Move, len(betas))
			for i := range betas {
				require.NoError(t, chains.SetState(i, make([]float64, 3)))
			}
			require.NoError(t, chains.Sweep(moves, betas, 300))
			for i, c := range chains.(*population).chains {
				assert.InDelta(t, (accept[0]+accept[1])/2, moves[i].Accept, (accept[1]-accept[0])/2, "β = %g", betas[i])
				var relative []float64
				for j, sd := range model {
					relative = append(relative, c.step*c.scale[j]*math.Sqrt(betas[i])/sd)
				}
				assert.Greater(t, slices.Min(relative), 0.3, "β = %g", betas[i])
			}
		})
	}
}
