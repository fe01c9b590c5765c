package demo

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/boltzmann/boltzmann/ebm"
)

// logInterval is the least time between two lines of progress in a log.
const logInterval = 10 * time.Second

// Bar returns an observer that shows progress on standard error: a bar on a
// terminal, and elsewhere a line every ten seconds and one at the end. A
// trainer's observer passes it the Progress of each [ebm.Report].
func Bar(label string) func(ebm.Progress) {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return terminalBar(os.Stderr, label)
	}
	return logLines(os.Stderr, label, logInterval)
}

func terminalBar(w io.Writer, label string) func(ebm.Progress) {
	var bar *progressbar.ProgressBar
	var last ebm.Progress
	return func(p ebm.Progress) {
		if p.Total < 1 || p == last {
			return
		}
		if p.Total != last.Total || p.Done < last.Done {
			bar = progressbar.NewOptions(p.Total,
				progressbar.OptionSetWriter(w),
				progressbar.OptionSetDescription(label),
				progressbar.OptionSetWidth(30),
				progressbar.OptionShowCount(),
				progressbar.OptionShowElapsedTimeOnFinish(),
				progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionOnCompletion(func() { fmt.Fprintln(w) }))
		}
		last = p
		_ = bar.Set(min(p.Done, p.Total)) // A bar that cannot be drawn must not stop the work.
	}
}

func logLines(w io.Writer, label string, interval time.Duration) func(ebm.Progress) {
	start := time.Now()
	printed := start
	var last ebm.Progress
	return func(p ebm.Progress) {
		if p == last || p.Done != p.Total && time.Since(printed) < interval {
			return
		}
		printed, last = time.Now(), p
		fmt.Fprintf(w, "%s: %d/%d after %.1f s\n", label, p.Done, p.Total, printed.Sub(start).Seconds())
	}
}
