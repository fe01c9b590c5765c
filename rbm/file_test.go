package rbm

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

func assertSameModel(t *testing.T, want, got *Model) {
	t.Helper()
	assert.Equal(t, []any{want.Visible(), want.Hidden(), want.Weights()}, []any{got.Visible(), got.Hidden(), got.Weights()})
}

func TestSaveAndLoad(t *testing.T) {
	forPairs(t, func(t *testing.T, visible, hidden Kind) {
		m, path := randomModel(visible, hidden, 4, 3, 1, 1), filepath.Join(t.TempDir(), "model")
		require.NoError(t, m.Save(path))
		assertSameModel(t, m, must(Load(path)))
	})
}

// releasedModels are the contents of files that every release must open.
var releasedModels = map[string]*Model{
	"binary-binary": must(New(Layer{Bias: []float64{0.1, -0.2}}, Layer{Bias: []float64{0.3}}, mat.NewDense(2, 1, []float64{1, -2}))),
	"gaussian-spin": must(New(Layer{Kind: Gaussian, Bias: []float64{0.1}, Scale: []float64{0.5}},
		Layer{Kind: Spin, Bias: []float64{0.3, 0.4}}, mat.NewDense(1, 2, []float64{1, -2}))),
	"categorical-gaussian": must(New(Layer{Kind: Categorical, Alphabet: "ACG", Bias: []float64{0.1, 0.2, 0.3}},
		Layer{Kind: Gaussian, Bias: []float64{0.3, 0.4}, Scale: []float64{2, 3}}, mat.NewDense(3, 2, []float64{1, 2, 3, 4, 5, 6}))),
}

func TestReleasedFilesOpen(t *testing.T) {
	for name, want := range releasedModels {
		assertSameModel(t, want, must(Load("testdata/model-v1-"+name+".safetensors")))
	}
	for name := range resumable {
		path, trainer := "testdata/checkpoint-v1-"+name+".safetensors", newResumable(name)
		require.NoError(t, trainer.Restore(path))
		assert.Equal(t, 7, trainer.Progress().Done)
		near(t, parametersOf(must(Load(path))), parametersOf(trainer.Model()), 1e-12, name)

		// Nothing of the file is lost on the way in.
		old, again := must(tensorfile.Read(path)), must(tensorfile.Parse(saved(t, trainer)))
		for _, tensor := range old.Names() {
			if values, err := old.Floats(tensor); err == nil {
				near(t, values, must(again.Floats(tensor)), 1e-12, tensor)
			} else if values, err := old.Ints(tensor); err == nil {
				assert.Equal(t, values, must(again.Ints(tensor)), tensor)
			} else if inner, err := tensorfile.Parse(must(old.Bytes(tensor))); err == nil { // A hook's file gains a checksum.
				assert.Equal(t, inner, must(tensorfile.Parse(must(again.Bytes(tensor)))), tensor)
			} else {
				assert.Equal(t, must(old.Bytes(tensor)), must(again.Bytes(tensor)), tensor)
			}
		}
		require.NoError(t, trainer.Run(t.Context()))
	}
}

// Python's safetensors wrote these from PyTorch tensors, with no metadata.
func TestLoadForeignFiles(t *testing.T) {
	want := must(New(Layer{Bias: []float64{0.5, -0.25}}, Layer{Bias: []float64{0, 1.5, -3}}, mat.NewDense(2, 3, []float64{1, -2, 0.125, 4, 0x1p-20, -6})))
	for _, dtype := range []string{"float32", "float16", "bfloat16"} {
		assertSameModel(t, want, must(Load("testdata/python-"+dtype+".safetensors")))
	}
}

func TestLoadRefuses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	for want, damage := range map[string]func(*tensorfile.File){
		"upgrade Boltzmann":       func(f *tensorfile.File) { f.Meta["boltzmann.version"] = "2" },
		`of kind "dbm"`:           func(f *tensorfile.File) { f.Meta["boltzmann.kind"] = "dbm" },
		`unknown kind of layer`:   func(f *tensorfile.File) { f.Meta["hidden"] = "softsign" },
		`no tensor "hscale"`:      func(f *tensorfile.File) { f.Meta["hidden"] = "gaussian" },
		"cannot have scales":      func(f *tensorfile.File) { f.PutFloats("hscale", []float64{1}) },
		"save its transpose":      func(f *tensorfile.File) { f.PutFloats("weight_matrix", []float64{1, 2}, 1, 2) },
		`tensor "hbias" is NaN`:   func(f *tensorfile.File) { f.PutFloats("hbias", []float64{math.NaN()}) },
		"0 hidden units":          func(f *tensorfile.File) { f.PutFloats("hbias", nil) },
		`"sigma" is no part of a`: func(f *tensorfile.File) { clear(f.Meta); f.PutFloats("sigma", []float64{1}) },
	} {
		f := tensorfile.New(modelKind, modelVersion)
		releasedModels["binary-binary"].core.Put(f, "")
		damage(f)
		require.NoError(t, f.Write(path))
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
	_, err := Load(path + "-absent")
	assert.True(t, errors.Is(err, os.ErrNotExist))
}

func TestNewRefuses(t *testing.T) {
	two := []float64{0, 0}
	for want, c := range map[string]struct {
		visible Layer
		weights mat.Matrix
	}{
		"has no units":           {},
		"bias NaN at unit 1":     {visible: Layer{Bias: []float64{0, math.NaN()}}},
		"scale 0 at unit 0":      {visible: Layer{Kind: Gaussian, Bias: two, Scale: two}},
		"1 scales for 2 units":   {visible: Layer{Kind: Gaussian, Bias: two, Scale: []float64{1}}},
		"no multiple of its 3":   {visible: Layer{Kind: Categorical, Bias: two, States: 3}},
		"3 letters":              {visible: Layer{Kind: Categorical, Bias: two, States: 2, Alphabet: "abc"}},
		"weights are 1 × 2":      {Layer{Bias: two}, mat.NewDense(1, 2, nil)},
		"hidden unit 1 is +Inf":  {Layer{Bias: two}, mat.NewDense(2, 2, []float64{0, 0, 0, math.Inf(1)})},
		"weight matrix is empty": {Layer{Bias: two}, &mat.Dense{}},
	} {
		_, err := New(c.visible, Layer{Bias: two}, c.weights)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzLoad(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.safetensors")) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := tensorfile.Parse(data)
		if err != nil {
			return
		}
		path := filepath.Join(t.TempDir(), "checkpoint")
		require.NoError(t, os.WriteFile(path, data, 0o600))
		for name := range resumable {
			if trainer := newResumable(name); file.Kind() == checkpointKind && trainer.Restore(path) == nil {
				_ = trainer.Step() // may diverge, but must not panic
				trainer.Model()
			}
		}
		m, err := loadModel(file)
		if err != nil {
			return
		}
		again := tensorfile.New(modelKind, modelVersion)
		m.core.Put(again, "")
		assertSameModel(t, m, must(loadModel(must(tensorfile.Parse(must(again.MarshalBinary()))))))
	})
}
