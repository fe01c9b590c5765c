package demo

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

// scriptedTrainer records its calls and fails as told.
type scriptedTrainer struct {
	run, save, restore error
	calls              string
}

func (s *scriptedTrainer) Run(context.Context) error { s.calls += "run "; return s.run }
func (s *scriptedTrainer) Save(string) error         { s.calls += "save "; return s.save }
func (s *scriptedTrainer) Restore(string) error      { s.calls += "restore "; return s.restore }

func TestExitStatusAndMessage(t *testing.T) {
	for name, c := range map[string]struct {
		args           []string
		trainer        scriptedTrainer
		status         int
		calls, message string
	}{
		"success":        {calls: "run save ", message: "Results are in"},
		"stray argument": {args: []string{"data.csv"}, status: 2, message: `unexpected argument "data.csv"`},
		"unknown flag":   {args: []string{"-fast"}, status: 2, message: "-fast"},
		"resume":         {args: []string{"-resume"}, calls: "restore run save "},
		"no checkpoint": {args: []string{"-resume"}, trainer: scriptedTrainer{restore: fs.ErrNotExist},
			status: 1, calls: "restore ", message: "nothing to resume"},
		"failure":     {trainer: scriptedTrainer{run: errors.New("diverged")}, status: 1, calls: "run ", message: "toy: diverged\n"},
		"interrupted": {trainer: scriptedTrainer{run: context.Canceled}, calls: "run save ", message: "with -resume"},
		"interrupted and unsaved": {trainer: scriptedTrainer{run: context.Canceled, save: fs.ErrPermission},
			status: 1, calls: "run save ", message: "cannot save"},
	} {
		t.Run(name, func(t *testing.T) {
			var stderr strings.Builder
			flags := flag.NewFlagSet("toy", flag.ContinueOnError)
			flags.SetOutput(&stderr)
			resume := flags.Bool("resume", false, "")
			args := append([]string{"-out", t.TempDir() + "/a/b", "-seed", "7", "-quick"}, c.args...)
			status := execute(t.Context(), "toy", flags, args, func(ctx context.Context, env Env) error {
				assert.DirExists(t, env.Out)
				assert.EqualValues(t, 7, env.Seed)
				assert.Equal(t, "quick", Size(env, "full", "quick"))
				return Train(ctx, &c.trainer, env.Path("checkpoint"), *resume)
			})
			assert.Equal(t, c.status, status)
			assert.Equal(t, c.calls, c.trainer.calls)
			assert.Contains(t, stderr.String(), c.message)
		})
	}
}

func TestSummaryWritesNullForNonFiniteNumbers(t *testing.T) {
	type result struct {
		ebm.Progress
		Peak   float64 `json:"peak"`
		Unused float64 `json:"unused,omitempty"`
		Next   *result `json:"next"`
	}
	env := Env{Out: t.TempDir()}
	require.NoError(t, env.Summary(map[string]any{
		"list":   []float64{0.5, math.Inf(-1)},
		"result": &result{Peak: math.NaN()},
		"seed":   uint64(math.MaxUint64),
		"none":   nil,
	}))
	text, err := os.ReadFile(env.Path("summary.json"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"list": [0.5, null], "none": null, "seed": 18446744073709551615,
		"result": {"Done": 0, "Total": 0, "peak": null, "next": null}}`, string(text))
}

func TestProgress(t *testing.T) {
	var log, terminal strings.Builder
	for _, observe := range []func(ebm.Progress){logLines(&log, "work", time.Hour), terminalBar(&terminal, "work")} {
		for done := range 102 {
			observe(ebm.Progress{Done: min(done, 100), Total: 100})
		}
	}
	assert.Regexp(t, `^work: 100/100 after [\d.]+ s\n$`, log.String())
	assert.Contains(t, terminal.String(), "100/100")
	assert.Equal(t, 1, strings.Count(terminal.String(), "\n"))
}
