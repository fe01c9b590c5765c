package ebm_test

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/boltzmann/boltzmann/ebm"
)

// scriptedTrainer records its calls and fails as told. It plans four updates of
// 40 seconds each, and its checkpoint is at the third.
type scriptedTrainer struct {
	step, save, restore error
	afterStep           func()
	done                int
	calls               []string
}

func (s *scriptedTrainer) Progress() ebm.Progress { return ebm.Progress{Done: s.done, Total: 4} }

func (s *scriptedTrainer) Step() error {
	time.Sleep(40 * time.Second)
	s.calls, s.done = append(s.calls, "step"), s.done+1
	if s.afterStep != nil {
		s.afterStep()
	}
	return s.step
}

func (s *scriptedTrainer) Save(string) error {
	s.calls = append(s.calls, "save")
	return s.save
}

func (s *scriptedTrainer) Restore(string) error {
	s.calls, s.done = append(s.calls, "restore"), 3
	return s.restore
}

func TestRunWithCheckpoints(t *testing.T) {
	type settings = ebm.CheckpointSettings
	for name, c := range map[string]struct {
		settings       settings
		trainer        scriptedTrainer
		interrupt      bool
		calls, message string
	}{
		"every minute": {calls: "step step save step step save"},
		"every hour":   {settings: settings{Every: time.Hour}, calls: "step step step step save"},
		"every update": {settings: settings{Every: 1}, calls: "step save step save step save step save"},
		"negative":     {settings: settings{Every: -time.Second}, message: "is -1s"},
		"resume":       {settings: settings{Resume: true}, calls: "restore step save"},
		"no checkpoint": {settings: settings{Resume: true}, trainer: scriptedTrainer{restore: fs.ErrNotExist},
			calls: "restore", message: "nothing to resume"},
		"bad checkpoint": {settings: settings{Resume: true}, trainer: scriptedTrainer{restore: errors.New("another seed")},
			calls: "restore", message: "cannot resume: another seed"},
		"failure":     {trainer: scriptedTrainer{step: errors.New("diverged")}, calls: "step", message: "diverged"},
		"interrupted": {interrupt: true, calls: "step save", message: "context canceled"},
		"interrupted and unsaved": {interrupt: true, trainer: scriptedTrainer{save: fs.ErrPermission},
			calls: "step save", message: "cannot save"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.interrupt {
				c.trainer.afterStep = cancel
			}
			err := ebm.RunWithCheckpoints(ctx, &c.trainer, "checkpoint", c.settings)
			assert.Equal(t, c.calls, strings.Join(c.trainer.calls, " "), name)
			assert.Equal(t, name == "interrupted", errors.Is(err, context.Canceled), name)
			if c.message == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, c.message, name)
			}
		})
	}
}
