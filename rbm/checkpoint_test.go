package rbm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/thermo"
)

// pacer is a hook with state, which steers the run.
type pacer struct{ calls byte }

func (p *pacer) AfterUpdate(t *Trainer) error {
	if p.calls++; p.calls%3 != 0 {
		return nil
	}
	return t.SetSweeps(1 + int(p.calls)%4)
}

func (p *pacer) MarshalBinary() ([]byte, error) { return []byte{p.calls}, nil }

func (p *pacer) UnmarshalBinary(data []byte) error {
	if len(data) != 1 {
		return errors.New("not a pacer")
	}
	p.calls = data[0]
	return nil
}

const resumableUpdates = 14

// patterned returns 11 × 5 data whose values cycle through the given ones.
func patterned(values ...float64) *mat.Dense {
	data := mat.NewDense(11, 5, nil)
	data.Apply(func(i, j int, _ float64) float64 { return values[(i*i+3*i*j+j)%7%len(values)] }, data)
	return data
}

// resumable lists runs that between them use every kind of state. The files in
// testdata were saved from them, so they must not change.
var resumable = map[string]func() (mat.Matrix, TrainSettings){
	"pcd": func() (mat.Matrix, TrainSettings) {
		return must(dataset.Redrawn(patterned(0, 0.3, 0.9, 1), 1, 5)), TrainSettings{
			Method: PCD{Sweeps: 2, Chains: 6}, Optimizer: optim.Adam{}, L2: 0.01,
			Thermostat: must(thermo.NewHybrid(thermo.HybridSettings{GapGain: 0.1})), Hooks: []Hook{new(pacer)},
		}
	},
	"cd": func() (mat.Matrix, TrainSettings) {
		return patterned(0, 1, 2), TrainSettings{
			VisibleKind: Categorical, Alphabet: "xyz", HiddenKind: Gaussian, Method: CD{}, Optimizer: optim.SGD{Momentum: 0.5},
			RowWeights: []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1}, Thermostat: thermo.Fixed(1.5),
		}
	},
	"ptt": func() (mat.Matrix, TrainSettings) {
		return patterned(10, 12.5, 17), TrainSettings{
			VisibleKind: Gaussian, Method: PTT{Chains: 4, SwapRate: 0.9}, Optimizer: optim.SGD{Momentum: 0.5},
			Thermostat: must(thermo.NewSetPoint(thermo.SetPointSettings{Target: 0.9})),
		}
	},
	"recorder": func() (mat.Matrix, TrainSettings) {
		data := patterned(0, 1, 2)
		return data, TrainSettings{
			VisibleKind: Categorical, States: 3, HiddenKind: Gaussian, Method: CD{}, Optimizer: optim.SGD{},
			Hooks: []Hook{&Recorder{SwapRate: 0.97, Chains: 5}, &LikelihoodCurve{Data: []mat.Matrix{data}, Every: 3, Chains: 4}},
		}
	},
	"exchange": func() (mat.Matrix, TrainSettings) {
		return patterned(10, 12.5, 17), TrainSettings{
			VisibleKind: Gaussian, HiddenKind: Spin, Method: Exchange{Betas: []float64{0, 0.5, 1}, Chains: 3}, Optimizer: optim.SGD{},
			Thermostat: must(thermo.NewSetPoint(thermo.SetPointSettings{Target: 0.9})),
		}
	},
}

func newResumable(name string, change ...func(*TrainSettings)) *Trainer {
	data, s := resumable[name]()
	s.Hidden, s.BatchSize, s.Updates, s.ThermostatEvery, s.Seed = 3, 4, resumableUpdates, 5, 9
	s.Rate, s.CenterRate = optim.Linear(0.1, 0), 0.01
	for _, f := range change {
		f(&s)
	}
	return must(NewTrainer(data, s))
}

// saved returns the bytes of t's checkpoint, which hold all of its state.
func saved(t *testing.T, trainer *Trainer) []byte {
	path := filepath.Join(t.TempDir(), "checkpoint")
	require.NoError(t, trainer.Save(path))
	return must(os.ReadFile(path))
}

func TestResumeAtEveryUpdate(t *testing.T) {
	for name := range resumable {
		t.Run(name, func(t *testing.T) {
			unbroken, dir := newResumable(name), t.TempDir()
			path := func(update int) string { return filepath.Join(dir, fmt.Sprint(update)) }
			for update := range resumableUpdates {
				require.NoError(t, errors.Join(unbroken.Save(path(update)), unbroken.Step()))
			}
			want := saved(t, unbroken)
			for update := range resumableUpdates {
				resumed := newResumable(name, func(s *TrainSettings) { s.Workers = 3 })
				require.NoError(t, errors.Join(resumed.Restore(path(update)), resumed.Run(t.Context())))
				assert.Equal(t, want, saved(t, resumed), "from update %d", update)
			}
			require.NoError(t, errors.Join(unbroken.Restore(path(2)), unbroken.Run(t.Context())))
			assert.Equal(t, want, saved(t, unbroken), "rewound")
		})
	}
}

func TestRestoreBringsBackFixedScales(t *testing.T) {
	path, fixed := filepath.Join(t.TempDir(), "checkpoint"), func(s *TrainSettings) { s.FixedScales = true }
	source := newResumable("exchange", fixed)
	require.NoError(t, errors.Join(source.Run(t.Context()), source.Save(path)))
	// This trainer starts from the thermostat as the run left it.
	resumed := newResumable("exchange", fixed, func(s *TrainSettings) { s.Thermostat = source.settings.Thermostat })
	require.NotEqual(t, 1.0, source.settings.Thermostat.Temperature())
	require.NoError(t, resumed.Restore(path))
	assertSameModel(t, source.Model(), resumed.Model())
}

// TestChildProcess is the other process of the next two tests.
func TestChildProcess(t *testing.T) {
	path := os.Getenv("RBM_TEST_CHECKPOINT")
	if path == "" {
		t.Skip("runs only as a child")
	}
	trainer := newResumable("pcd")
	require.NoError(t, errors.Join(trainer.Restore(path), trainer.Run(t.Context()), trainer.Save(path)))
	trainer = newResumable("pcd", func(s *TrainSettings) { s.Rate = optim.Constant(0.01) })
	require.NoError(t, trainer.Restore(path))
	for end := time.Now().Add(time.Minute); os.Getenv("RBM_TEST_KEEP_SAVING") != "" && time.Now().Before(end); {
		require.NoError(t, errors.Join(trainer.Step(), trainer.Save(path)))
	}
}

func child(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChildProcess$")
	cmd.Env = append(os.Environ(), env...)
	return cmd
}

func TestResumeInANewProcess(t *testing.T) {
	skipIfShort(t)
	path, trainer := filepath.Join(t.TempDir(), "checkpoint"), newResumable("pcd")
	for range 7 {
		require.NoError(t, trainer.Step())
	}
	require.NoError(t, errors.Join(trainer.Save(path), trainer.Run(t.Context())))
	output, err := child(t, "RBM_TEST_CHECKPOINT="+path).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, saved(t, trainer), must(os.ReadFile(path)))
}

func TestKillDuringSave(t *testing.T) {
	skipIfShort(t)
	path, trainer := filepath.Join(t.TempDir(), "checkpoint"), newResumable("pcd")
	require.NoError(t, trainer.Save(path))
	for range 5 {
		// The child does little but save, and every look at the file must succeed.
		cmd, goal := child(t, "RBM_TEST_CHECKPOINT="+path, "RBM_TEST_KEEP_SAVING=1"), trainer.Progress().Done+resumableUpdates+3
		require.NoError(t, cmd.Start())
		for end := time.Now().Add(time.Minute); trainer.Progress().Done < goal; {
			require.NoError(t, trainer.Restore(path))
			require.True(t, time.Now().Before(end), "the child saves nothing")
		}
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait())
		require.NoError(t, trainer.Restore(path))
	}
}

func TestRestoreRefusesAndChangesNothing(t *testing.T) {
	dir, source := t.TempDir(), newResumable("pcd")
	good, model := filepath.Join(dir, "good"), filepath.Join(dir, "model")
	require.NoError(t, errors.Join(source.Run(t.Context()), source.Save(good), source.Model().Save(model)))
	refused := func(trainer *Trainer, path, want string) {
		before := saved(t, trainer)
		assert.ErrorContains(t, trainer.Restore(path), want)
		assert.Equal(t, before, saved(t, trainer), want)
	}
	for want, change := range map[string]func(*TrainSettings){
		"layers":     func(s *TrainSettings) { s.Hidden++ },
		"Seed":       func(s *TrainSettings) { s.Seed++ },
		"BatchSize":  func(s *TrainSettings) { s.BatchSize++ },
		"L2":         func(s *TrainSettings) { s.L2 = 0 },
		"Method":     func(s *TrainSettings) { s.Method = CD{} },
		"Sweeps":     func(s *TrainSettings) { s.Method = PCD{Sweeps: 50, Chains: 6} },
		"SGD(0.9)":   func(s *TrainSettings) { s.Optimizer = &optim.SGD{Momentum: 0.9} },
		"Optimizer":  func(s *TrainSettings) { s.Optimizer = nil },
		"Thermostat": func(s *TrainSettings) { s.Thermostat = nil },
		"Hooks":      func(s *TrainSettings) { s.Hooks = nil },
		"FlipRate":   func(s *TrainSettings) { s.Thermostat = must(thermo.NewFlipRate(thermo.FlipRateSettings{})) },
	} {
		refused(newResumable("pcd", change), good, want)
	}
	refused(must(NewTrainer(patterned(0, 1), source.settings)), good, "data")
	refused(newResumable("pcd"), model, `of kind "rbm"`)

	for want, damage := range map[string]func(*tensorfile.File){
		"not a pacer":       func(f *tensorfile.File) { f.PutBytes("hook.0", []byte{1, 2}) },
		"upgrade Boltzmann": func(f *tensorfile.File) { f.Meta["boltzmann.version"] = "99" },
		"too large":         func(f *tensorfile.File) { f.PutFloats("param.hbias", []float64{1e300, 0, 0}) },
		"0 sweeps":          func(f *tensorfile.File) { f.PutInts("sweeps", []int{0}) },
		`"chains"`:          func(f *tensorfile.File) { f.PutFloats("chains", []float64{0}) },
	} {
		f, damaged := must(tensorfile.Read(good)), filepath.Join(dir, "damaged")
		damage(f)
		require.NoError(t, f.Write(damaged))
		refused(newResumable("pcd"), damaged, want)
	}
}
