// Package examples_test runs the examples as a user would.
package examples_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// program is a built example with its output folder.
type program struct {
	*testing.T
	path, out string
}

func (p program) command(args ...string) *exec.Cmd {
	return exec.CommandContext(p.Context(), p.path, append([]string{"-quick", "-out", p.out}, args...)...)
}

// finish runs the program to its end, and reads its summary.
func (p program) finish(summary any, args ...string) (stderr string) {
	var log strings.Builder
	command := p.command(args...)
	command.Stderr = &log
	require.NoError(p, command.Run(), &log)
	require.NoError(p, json.Unmarshal(p.read("summary.json"), summary))
	return log.String()
}

// interrupt signals the program once its training has shown progress.
func (p program) interrupt(signal os.Signal, args ...string) {
	if runtime.GOOS == "windows" {
		p.Skip("has no signals")
	}
	command := p.command(args...)
	stderr, err := command.StderrPipe()
	require.NoError(p, err)
	require.NoError(p, command.Start())
	_, err = stderr.Read(make([]byte, 1))
	require.NoError(p, err)
	require.NoError(p, command.Process.Signal(signal))
	log, err := io.ReadAll(stderr)
	require.NoError(p, err)
	require.NoError(p, command.Wait(), "%s", log)
	assert.Contains(p, string(log), "with -resume")
	assert.NoFileExists(p, filepath.Join(p.out, "summary.json"))
}

func (p program) read(name string) []byte {
	content, err := os.ReadFile(filepath.Join(p.out, name))
	require.NoError(p, err)
	return content
}

func TestPrograms(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and runs the examples")
	}
	bin := t.TempDir()
	log, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, "./train", "./dbm", "./evaluate", "./cayley", "./protein").CombinedOutput()
	require.NoError(t, err, "%s", log)
	example := func(t *testing.T, name string) program {
		return program{t, filepath.Join(bin, name), filepath.Join(t.TempDir(), "a", "b")}
	}

	t.Run("mistakes", func(t *testing.T) {
		for arg, want := range map[string]string{"data.csv": `unexpected argument "data.csv"`, "-fast": "-fast", "-resume": "nothing to resume"} {
			log, err := example(t, "train").command(arg).CombinedOutput()
			assert.Error(t, err, arg)
			assert.Contains(t, string(log), want)
		}
	})

	t.Run("a log has plain lines of progress", func(t *testing.T) {
		log := example(t, "train").finish(new(any))
		assert.Regexp(t, `^(training: .*\n)*training: 500/500 .*\n(sampling: .*\n)+Results are in .*\n$`, log)
		assert.False(t, strings.ContainsAny(log, "\x1b\r"))
	})

	t.Run("a resumed run equals the unbroken one", func(t *testing.T) {
		whole, broken := example(t, "train"), example(t, "train")
		whole.finish(new(any), "-epochs", "20000")
		broken.interrupt(syscall.SIGTERM, "-epochs", "20000")
		broken.finish(new(any), "-epochs", "20000", "-resume")
		assert.True(t, bytes.Equal(whole.read("model.safetensors"), broken.read("model.safetensors")))
	})

	t.Run("a second run keeps the work of the first", func(t *testing.T) {
		train := example(t, "train")
		train.finish(new(any))
		for run, args := range [][]string{{"-epochs", "1"}, {"-data", filepath.Join(train.out, "samples.npy")}, {"-read-only"}} {
			before := map[string][]byte{}
			for _, name := range []string{"model.safetensors", "checkpoint.safetensors", "samples.npy", "statistics.png", "summary.json"} {
				before[name] = train.read(name)
			}
			folder := filepath.Join("earlier", strconv.Itoa(run+1))
			assert.Contains(t, train.finish(new(any), args...), folder)
			for name, content := range before {
				assert.True(t, bytes.Equal(content, train.read(filepath.Join(folder, name))), name)
			}
		}
	})

	t.Run("dbm resumes and learns", func(t *testing.T) {
		var got struct {
			Accuracy    float64
			PixelError  float64                     `json:"pixel_error"`
			FixedPoints []struct{ Found []float64 } `json:"fixed_points"`
			Layered     any
		}
		dbm := example(t, "dbm")
		dbm.interrupt(os.Interrupt, "-margin", "-0.9")
		dbm.finish(&got, "-margin", "-0.9", "-resume")
		assert.FileExists(t, filepath.Join(dbm.out, "completions.png"))
		assert.Greater(t, got.Accuracy, 0.3, "chance is 0.1")
		assert.Less(t, got.PixelError, 0.1, "a blank image scores 0.12")
		assert.Equal(t, []float64{1, 1}, got.FixedPoints[1].Found)
		assert.NotNil(t, got.Layered)
	})

	t.Run("a number that is not finite is null", func(t *testing.T) {
		oneSite := filepath.Join(t.TempDir(), "one.fasta")
		require.NoError(t, os.WriteFile(oneSite, []byte(">a\nW\n>b\nY\n"), 0o666))
		trained := example(t, "train")
		trained.finish(new(any), "-data", writeWideTable(t))
		for key, args := range map[string][]string{
			"log_z_se":    {"evaluate", "-model", filepath.Join(trained.out, "model.safetensors"), "-chains", "1"},
			"beta_c":      {"cayley", "-k", "1"},
			"correlation": {"protein", "-data", oneSite},
		} {
			var summary map[string]any
			example(t, args[0]).finish(&summary, args[1:]...)
			assert.Contains(t, summary, key)
			assert.Nil(t, summary[key], key)
		}
	})
}

// writeWideTable writes data whose model is too large to enumerate.
func writeWideTable(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "wide.txt")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("0 1 ", 30)+"\n"+strings.Repeat("1 0 ", 30)+"\n"), 0o666))
	return path
}
