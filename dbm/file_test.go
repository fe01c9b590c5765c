package dbm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

const (
	releasedModel      = "testdata/monotone-v1.safetensors"
	releasedCheckpoint = "testdata/monotone-checkpoint-v1.safetensors"
)

func TestSavedModelComesBack(t *testing.T) {
	want, path := randomModel(t, seeded(1), awkwardStructure(), 1), filepath.Join(t.TempDir(), "model")
	require.NoError(t, want.Save(path))
	got, err := Load(path)
	require.NoError(t, err)
	assert.Equal(t, want.Structure(), got.Structure())
	assert.Equal(t, want.Parameters(), got.Parameters())
}

func stripesTrainer(t *testing.T, s TrainSettings) *Trainer {
	data, labels := stripes(1, 100)
	s.Updates, s.BatchSize = 8, 40
	trainer, err := NewTrainer(stripesStructure(), data, labels, s)
	require.NoError(t, err)
	return trainer
}

func TestEveryReleaseOpensTheFirstFiles(t *testing.T) {
	m, err := Load(releasedModel)
	require.NoError(t, err)
	type energy struct {
		State  []float64
		Energy float64
	}
	want := reference.Read[struct{ Conv []struct{ Energies []energy } }](t, "testdata/monotone.json").Conv[1].Energies
	require.NotEmpty(t, want)
	for _, e := range want {
		assert.InDelta(t, e.Energy, m.Energy(e.State), 1e-12)
	}
	trainer := stripesTrainer(t, TrainSettings{})
	require.NoError(t, trainer.Restore(releasedCheckpoint))
	assert.Equal(t, 4, trainer.Progress().Done)
	m, err = Load(releasedCheckpoint)
	require.NoError(t, err)
	assert.Equal(t, trainer.Model().Parameters(), m.Parameters())
	assert.NoError(t, trainer.Run(t.Context()))
}

// The model has a grey tier and an untied link, and the run was stopped in its second cycle.
func TestEveryReleaseOpensTheSecondFormat(t *testing.T) {
	const model, checkpoint = "testdata/monotone-v2.safetensors", "testdata/monotone-checkpoint-v2.safetensors"
	data, _ := stripes(1, 100)
	structure := Structure{
		Tiers:  []Tier{{Width: 12, Grey: true}},
		Blocks: []Block{{Channels: 1, Links: []Link{{Width: 4, Stride: 4, Untied: true}}}},
	}
	trainer, err := NewTrainer(structure, data, nil, TrainSettings{})
	require.NoError(t, err)
	require.NoError(t, trainer.Restore(checkpoint))
	assert.Equal(t, ebm.Progress{Done: 110, Total: 1500}, trainer.Progress())
	m, err := Load(model)
	require.NoError(t, err)
	assert.Equal(t, trainer.Model().Structure(), m.Structure())
	assert.Equal(t, trainer.Model().Parameters(), m.Parameters())
	assert.NoError(t, trainer.Run(t.Context()))
}

func TestResumedRunIsBitIdenticalAtAnyWorkers(t *testing.T) {
	whole := stripesTrainer(t, TrainSettings{Workers: 1})
	require.NoError(t, whole.Run(t.Context()))

	first, path := stripesTrainer(t, TrainSettings{Workers: 2}), filepath.Join(t.TempDir(), "checkpoint")
	for range 4 {
		require.NoError(t, first.Step())
	}
	require.NoError(t, first.Save(path))
	loaded, err := Load(path)
	require.NoError(t, err)
	assert.Equal(t, first.Model().Parameters(), loaded.Parameters())
	second := stripesTrainer(t, TrainSettings{Workers: 5})
	handedOut := second.Model()
	before := handedOut.Parameters()
	require.NoError(t, second.Restore(path))
	require.NoError(t, second.Run(t.Context()))
	assert.Equal(t, whole.Model().Parameters(), second.Model().Parameters())
	assert.Equal(t, before, handedOut.Parameters())

	reseeded := stripesTrainer(t, TrainSettings{Seed: 1})
	require.NoError(t, reseeded.Run(t.Context()))
	assert.NotEqual(t, whole.Model().Parameters(), reseeded.Model().Parameters())
}

func TestRestoreRefusesAnotherRun(t *testing.T) {
	for want, s := range map[string]TrainSettings{"HideRate = 0.6": {HideRate: 0.5}, "Seed = 0": {Seed: 1}, "Focus = 0": {Focus: 2}} {
		refused, untouched := stripesTrainer(t, s), stripesTrainer(t, s)
		assert.ErrorContains(t, refused.Restore(releasedCheckpoint), want)
		require.NoError(t, refused.Step())
		require.NoError(t, untouched.Step())
		assert.Equal(t, untouched.Model().Parameters(), refused.Model().Parameters())
	}
	data, labels := stripes(1, 100)
	restore := func(structure Structure, labels []int) error {
		trainer, err := NewTrainer(structure, data, labels, TrainSettings{BatchSize: 40})
		require.NoError(t, err)
		return trainer.Restore(releasedCheckpoint)
	}
	wider := stripesStructure()
	wider.Margin = -0.5
	assert.ErrorContains(t, restore(wider, labels), "the checkpoint has the structure")
	assert.ErrorContains(t, restore(stripesStructure(), slices.Repeat([]int{0}, 100)), "labels")
	assert.ErrorContains(t, stripesTrainer(t, TrainSettings{}).Restore(releasedModel), checkpointKind)
}

func TestBadModelFiles(t *testing.T) {
	_, err := Load("testdata/absent")
	assert.ErrorIs(t, err, os.ErrNotExist)
	for want, change := range map[string][2]string{
		"the margin is 7":               {`"margin":0.1`, `"margin":7`},
		"kernel.0.0":                    {`"states":2`, `"states":3`},
		"the structure in the metadata": {`{`, `[`},
	} {
		f, err := tensorfile.Read(releasedModel)
		require.NoError(t, err)
		f.Meta["structure"] = strings.Replace(f.Meta["structure"], change[0], change[1], 1)
		_, err = decodeModel(f)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzLoad(f *testing.F) {
	seed, err := os.ReadFile(releasedModel)
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := tensorfile.Parse(data)
		if err != nil {
			return
		}
		if m, err := decodeModel(file); err == nil {
			again, err := New(m.Structure(), m.Parameters())
			require.NoError(t, err)
			assert.Equal(t, m.Parameters(), again.Parameters())
		}
	})
}
