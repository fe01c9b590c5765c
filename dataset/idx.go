package dataset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// idxElement returns the element type that the third byte of an IDX file names.
func idxElement(code byte) (element, bool) {
	e, ok := map[byte]element{
		0x08: {kind: 'u', size: 1},
		0x09: {kind: 'i', size: 1},
		0x0b: {kind: 'i', size: 2},
		0x0c: {kind: 'i', size: 4},
		0x0d: {kind: 'f', size: 4},
		0x0e: {kind: 'f', size: 8},
	}[code]
	e.order = binary.BigEndian
	return e, ok
}

// decodeIDX reads the format of MNIST: two zero bytes, the element type, the
// number of axes, each axis's length in four bytes, and the values, all big-endian.
func decodeIDX(in *input, s ReadSettings) (*Table, error) {
	magic, err := readHeader(in, 4)
	if err != nil {
		return nil, err
	}
	e, ok := idxElement(magic[2])
	if !ok {
		return nil, fmt.Errorf("byte 2: the file starts as IDX does, but %#02x is not an IDX element type", magic[2])
	}
	lengths, err := readHeader(in, 4*int(magic[3]))
	if err != nil {
		return nil, err
	}
	a := array{format: "idx", element: e}
	for ; len(lengths) > 0; lengths = lengths[4:] {
		a.shape = append(a.shape, int64(binary.BigEndian.Uint32(lengths)))
	}
	return a.read(in, s)
}

func readHeader(r io.Reader, n int) ([]byte, error) {
	header := make([]byte, n)
	_, err := io.ReadFull(r, header)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("header: the file is cut short")
	} else if err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	return header, nil
}
