package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/posterior"
	"github.com/boltzmann/boltzmann/sampler"
)

func TestAgainstPosteriorDB(t *testing.T) {
	shared := os.Getenv("BOLTZMANN_DATA")
	if shared == "" || testing.Short() {
		t.Skip("is slow, and needs BOLTZMANN_DATA to name a folder that holds posteriordb")
	}
	*folder = filepath.Join(shared, "posteriordb")
	sets := readData()
	require.Len(t, sets, len(models))
	for name, d := range sets {
		t.Run(name, func(t *testing.T) {
			var reference struct {
				Parameters map[string]struct{ Mean, SD float64 }
			}
			text, err := os.ReadFile(filepath.Join(*folder, name, "reference.json"))
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(text, &reference))
			require.NotEmpty(t, reference.Parameters)
			p, err := posterior.New(func(m *posterior.Model) { models[name](m, d) })
			require.NoError(t, err)
			fit, err := p.Sample(t.Context(), sampler.SampleSettings{})
			require.NoError(t, err)
			for parameter, want := range reference.Parameters {
				assert.InDelta(t, want.Mean, fit.Summary[parameter].Mean.Value, 0.12*want.SD, parameter)
				assert.InDelta(t, want.SD, fit.Summary[parameter].SD.Value, 0.12*want.SD, parameter)
			}
			assert.Greater(t, summarize(fit, 0)["ess_per_gradient"], 0.04)
		})
	}
}
