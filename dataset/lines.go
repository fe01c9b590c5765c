package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLineBytes = 64 << 20

// asText turns UTF-16 with a byte-order mark into UTF-8, and passes other bytes through.
func asText(r io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), bufferSize)
}

// lineReader reads lines that end in LF, CRLF or CR.
type lineReader struct {
	scanner  *bufio.Scanner
	number   int  // of the last line returned, from 1
	ended    bool // the last line returned had a line end
	searched int  // bytes of the next line that are known to hold no line end
}

func newLineReader(text io.Reader) *lineReader {
	l := &lineReader{scanner: bufio.NewScanner(text)}
	l.scanner.Buffer(make([]byte, bufferSize), maxLineBytes)
	l.scanner.Split(l.split)
	return l
}

func (l *lineReader) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := l.searched + bytes.IndexAny(data[l.searched:], "\r\n")
	if l.ended = end >= l.searched && (atEOF || data[end] == '\n' || end+1 < len(data)); l.ended {
		l.searched = 0
		return end + 1 + int(bit(bytes.HasPrefix(data[end:], []byte("\r\n")))), data[:end], nil
	}
	if atEOF && len(data) > 0 {
		l.searched = 0
		return len(data), bytes.TrimSuffix(data, []byte{0x1a}), nil // DOS ends a file with Ctrl-Z.
	}
	l.searched = max(0, len(data)-1)
	return 0, nil, nil
}

// next returns the next line, which is valid until the next call, or io.EOF.
func (l *lineReader) next() ([]byte, error) {
	l.number++
	switch more, err := l.scanner.Scan(), l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than the limit of %d bytes", l.number, maxLineBytes)
	case err != nil:
		return nil, fmt.Errorf("line %d: %w", l.number, err)
	case !more:
		return nil, io.EOF
	}
	// Files that were joined have byte-order marks within.
	return bytes.TrimPrefix(l.scanner.Bytes(), []byte("\ufeff")), nil
}

// excerpt quotes text for a message.
func excerpt[T string | []byte](text T) string {
	const most = 40
	if len(text) > most {
		return fmt.Sprintf("%.*q…", most, text)
	}
	return fmt.Sprintf("%q", text)
}
