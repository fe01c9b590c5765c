// Package progress tells the optional observer of long work how far it has come.
package progress

import "github.com/boltzmann/boltzmann/ebm"

// Report calls observer, unless it is nil.
func Report(observer func(ebm.Progress), done, total int) {
	if observer != nil {
		observer(ebm.Progress{Done: done, Total: total})
	}
}
