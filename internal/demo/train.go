package demo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// Trainer is what [Train] needs of a model's trainer.
type Trainer interface {
	Run(ctx context.Context) error
	Save(path string) error
	Restore(path string) error
}

// checkpointed is the outcome of training that was interrupted and saved.
type checkpointed struct{ path string }

func (c *checkpointed) Error() string {
	return fmt.Sprintf("interrupted; saved %s. To go on, run the same command with -resume", c.path)
}

// Train runs t, from the checkpoint if resume, the example's -resume flag, is
// set. It saves the checkpoint every minute, and when training ends or is
// interrupted. After an interruption it returns an error that the example should
// pass on to [Main], which says how to resume and exits with status 0.
func Train(ctx context.Context, t Trainer, checkpoint string, resume bool) error {
	if resume {
		if err := t.Restore(checkpoint); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("nothing to resume: %s does not exist; check -out, or leave out -resume", checkpoint)
		} else if err != nil {
			return fmt.Errorf("cannot resume: %w", err)
		}
	}
	for {
		spell, cancel := context.WithTimeout(ctx, time.Minute)
		runErr := t.Run(spell)
		due := errors.Is(runErr, context.DeadlineExceeded) && spell.Err() != nil && ctx.Err() == nil
		cancel()
		if runErr != nil && !due && !errors.Is(runErr, context.Canceled) {
			return runErr
		}
		if err := t.Save(checkpoint); err != nil {
			return fmt.Errorf("cannot save the checkpoint: %w", err)
		}
		if runErr == nil {
			return nil
		}
		if !due {
			return &checkpointed{checkpoint}
		}
	}
}
