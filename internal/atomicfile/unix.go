//go:build linux || darwin || freebsd

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
)

// tryLock takes an advisory lock, which the system releases if the process dies.
func tryLock(path string) (unlock func(), ok bool) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, false
	}
	unlock = func() { _ = file.Close() }
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		unlock()
		return nil, false
	}
	return unlock, true
}

// copyOwner gives file the old one's group and owner, as far as the process may.
func copyOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(-1, int(stat.Gid))
		_ = file.Chown(int(stat.Uid), -1)
	}
}
