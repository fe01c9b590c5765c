package tensorfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
)

// Read loads the file at path. Its errors name the path.
func Read(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// read looks at the first bytes before it takes in a file that may be huge and
// of another format.
func read(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	start := make([]byte, min(16, info.Size()))
	if _, err := file.ReadAt(start, 0); err != nil {
		return nil, err
	}
	if _, err := headerSize(start, info.Size()); err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, err
	}
	return Parse(data)
}

// Write saves the file at path. Whatever stops it, path holds either what it
// held before or the whole new file.
func (f *File) Write(path string) error {
	// os.CreateTemp would ignore the umask and hide the file from colleagues.
	temporary := path + "." + rand.Text()[:8] + ".tmp"
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	if err = errors.Join(f.encode(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		os.Remove(temporary)
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}
