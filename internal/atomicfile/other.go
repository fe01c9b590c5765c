//go:build !(linux || darwin || freebsd)

package atomicfile

import (
	"io/fs"
	"os"
)

// Without locks, a leftover is known by its age alone.
func tryLock(string) (unlock func(), ok bool) { return nil, false }

func copyOwner(*os.File, fs.FileInfo) {}
