// Package atomicfile replaces a file only once its new content is complete.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
)

// Write saves at path what encode writes. Whatever stops it, path holds either
// what it held before or the whole new content.
func Write(path string, encode func(io.Writer) error) error {
	// os.CreateTemp would ignore the umask and hide the file from colleagues.
	temporary := path + "." + rand.Text()[:8] + ".tmp"
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	if err = errors.Join(encode(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		os.Remove(temporary)
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}
