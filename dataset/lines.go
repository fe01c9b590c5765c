package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLineBytes = 64 << 20

// lineReader reads UTF-8, UTF-16 or 8-bit text with any kind of line end.
type lineReader struct {
	r       *bufio.Reader
	line    []byte
	number  int  // of the last line returned, from 1
	afterCR bool // so a line feed is the rest of a line end
	ended   bool // the last line returned had a line end
}

func newLineReader(in *input) (*lineReader, error) {
	l := &lineReader{r: in.Reader}
	head := in.head()
	var zeros [2]int // at even and odd offsets
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	// Without a byte-order mark, UTF-16 shows in the zero half of each ASCII character.
	little := bytes.HasPrefix(head, []byte{0xff, 0xfe}) || zeros[0] == 0 && zeros[1] > len(head)/4
	big := bytes.HasPrefix(head, []byte{0xfe, 0xff}) || zeros[1] == 0 && zeros[0] > len(head)/4
	if little || big {
		decoder := unicode.UTF16(unicode.Endianness(little), unicode.UseBOM).NewDecoder()
		l.r = bufio.NewReaderSize(transform.NewReader(in.Reader, decoder), bufferSize)
		head, _ = l.r.Peek(len(head))
		if err := refuseForeign(head); err != nil {
			return nil, err
		}
	}
	for i, b := range head {
		if b < '\t' {
			return nil, fmt.Errorf("byte %d is %#02x: the file is not UTF-8 or UTF-16 text, nor a NumPy or IDX file", i, b)
		}
	}
	return l, nil
}

// next returns the next line, which is valid until the next call, or io.EOF.
func (l *lineReader) next() ([]byte, error) {
	l.line, l.ended = l.line[:0], false
	for !l.ended {
		if _, err := l.r.Peek(1); err != nil {
			if !errors.Is(err, io.EOF) {
				return nil, fmt.Errorf("line %d: %w", l.number+1, err)
			}
			// DOS ends a file with Ctrl-Z.
			if l.line = bytes.TrimSuffix(l.line, []byte{0x1a}); len(l.line) == 0 {
				return nil, io.EOF
			}
			break
		}
		chunk, _ := l.r.Peek(min(l.r.Buffered(), 4096))
		if l.afterCR {
			if l.afterCR = false; chunk[0] == '\n' {
				_, _ = l.r.Discard(1)
				continue
			}
		}
		used := len(chunk)
		for _, end := range [...]byte{'\n', '\r'} {
			if i := bytes.IndexByte(chunk, end); i >= 0 {
				chunk, used, l.ended, l.afterCR = chunk[:i], i+1, true, end == '\r'
			}
		}
		if len(l.line)+len(chunk) > maxLineBytes {
			return nil, fmt.Errorf("line %d is longer than the limit of %d bytes", l.number+1, maxLineBytes)
		}
		l.line = append(l.line, chunk...)
		_, _ = l.r.Discard(used)
	}
	l.number++
	// Files that were joined have byte-order marks within.
	return bytes.TrimPrefix(l.line, []byte("\ufeff")), nil
}

// toString converts text that is either UTF-8 or Windows-1252.
func toString(text []byte) string {
	if utf8.Valid(text) {
		return string(text)
	}
	var s strings.Builder
	for _, b := range text {
		s.WriteRune(charmap.Windows1252.DecodeByte(b))
	}
	return s.String()
}

// excerpt quotes text for a message.
func excerpt(text []byte) string {
	const most = 40
	if len(text) > most {
		return fmt.Sprintf("%q…", strings.ToValidUTF8(string(text[:most]), ""))
	}
	return fmt.Sprintf("%q", toString(text))
}
