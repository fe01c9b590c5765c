package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"gonum.org/v1/gonum/mat"
)

// Table is the content of a data file.
type Table struct {
	// Data has one sample a row, in the smallest form that holds it exactly.
	Data mat.Matrix
	// Shape is the shape of one sample, such as [28 28].
	Shape []int
	// Format is "text", "npy", "npz" or "idx".
	Format string
}

// ReadSettings settles what a file leaves open. The zero value reads any file
// that is not ambiguous.
type ReadSettings struct {
	// AllowMissing reads missing values as NaN. Otherwise they are errors.
	AllowMissing bool
	// MaxBytes limits both the length of the content, after decompression, and
	// the memory of the matrix. The default is 4 GiB.
	MaxBytes int64
}

// Read reads a data file.
func Read(path string, s ReadSettings) (*Table, error) {
	return readFile(path, func(r io.Reader) (*Table, error) { return decode(r, s) })
}

// Decode is like [Read] for a stream.
func Decode(r io.Reader, s ReadSettings) (*Table, error) {
	t, err := decode(r, s)
	if err != nil {
		return nil, fmt.Errorf("dataset: %w", err)
	}
	return t, nil
}

func decode(r io.Reader, s ReadSettings) (*Table, error) {
	in, err := newInput(r, s.MaxBytes)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(in.head(), []byte{0, 0}) {
		return decodeIDX(in, s)
	}
	if err := refuseForeign(in.head()); err != nil {
		return nil, err
	}
	return nil, errors.New("the format is unknown")
}
