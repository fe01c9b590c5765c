// Package progress tells the optional observer of long work how far it has come.
package progress

import "github.com/boltzmann/boltzmann/ebm"

// Report calls observer, unless it is nil.
func Report(observer func(ebm.Progress), done, total int) {
	if observer != nil {
		observer(ebm.Progress{Done: done, Total: total})
	}
}

// Stages returns a function that makes the observer of each stage of a job in turn, so
// that the job's own observer sees one count that never falls.
func Stages(observer func(ebm.Progress)) func() func(ebm.Progress) {
	var done int
	return func() func(ebm.Progress) {
		before := done
		return func(p ebm.Progress) {
			done = before + p.Done
			Report(observer, done, before+p.Total)
		}
	}
}
