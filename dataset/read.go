package dataset

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"gonum.org/v1/gonum/mat"
)

// Table is the content of a data file.
type Table struct {
	// Data has one sample a row, in the smallest form that holds it exactly.
	Data mat.Matrix
	// Shape is the shape of one sample: [28 28] for an array of such images,
	// which a row holds line after line, and otherwise the number of columns.
	Shape []int
	// Format is "text", "npy", "npz" or "idx".
	Format string
	// Columns has the header's name for each column of Data, or is nil.
	Columns []string
	// Labels has each row's cell of the label column, or is nil. Numbers are
	// in their shortest form, so "5.0e+00" becomes "5".
	Labels []string
	// Names has each row's leading text cells, joined by spaces, or is nil.
	Names []string
	// Notes says, in words for the user, what was taken not to be data: titles,
	// comments, a header, and index, text and label columns.
	Notes []string
}

// Presence says whether a file has some part.
type Presence int

// The zero Presence leaves it to the reader, which fails if it cannot tell.
const (
	Detect Presence = iota
	Present
	Absent
)

// ReadSettings settles what a file leaves open. The zero value reads any file
// that is not ambiguous, and the error for one that is names the field to set.
//
// A column is given as "first", "last", its name in the header, or its number,
// counted from 1 as a spreadsheet would. "first" and "last" pass over index and
// text columns at the start of a row.
type ReadSettings struct {
	// Label is the column that goes to [Table.Labels] instead of the data, or
	// "none" if every column of numbers is data. By default it is the column of a
	// text table that has a name such as "label", or else a last column of text.
	Label string
	// Drop lists further columns to leave out.
	Drop []string
	// AllowMissing reads empty cells, NA, NaN and the like as NaN, and keeps a
	// row that has nothing else. Otherwise such cells are errors.
	AllowMissing bool

	// Header says whether a row of column names comes before the data of a text
	// table. If Present, it is the first row as wide as the data.
	Header Presence
	// Index says whether the first column of a text table numbers the rows, and
	// is to be left out. By default it does if the header leaves it unnamed, or
	// calls it "id" or the like and it holds distinct whole numbers.
	Index Presence
	// Comments says whether the lines of a text table that start with #, % or //
	// are comments. By default they are, unless such a line could be a row whose
	// name starts that way.
	Comments Presence
	// Summary says whether the rows of a text table that are named Total, Mean or
	// the like are summaries, and are to be left out.
	Summary Presence
	// SkipLines is the number of lines to ignore at the start of a text table.
	SkipLines int
	// Separator is the ASCII character between cells, where a space stands for
	// any run of spaces and tabs. By default it is detected.
	Separator rune
	// DecimalComma says that 1,234 is a number between 1 and 2.
	DecimalComma bool

	// Array names the array to read from an .npz file, or the file to read from
	// any other zip archive. It is needed if there are several candidates.
	Array string
	// Transpose mirrors every image of an N × height × width array in its
	// diagonal, which turns those of EMNIST upright.
	Transpose bool

	// MaxBytes limits both the length of the content, after decompression, and
	// the memory of the result. By default both may reach 4 GiB, but the memory
	// not more than 64 MiB plus 256 times the size of a compressed file.
	MaxBytes int64
}

func (s ReadSettings) check() error {
	for i, p := range []Presence{s.Header, s.Index, s.Comments, s.Summary} {
		if p < Detect || p > Absent {
			return fmt.Errorf("ReadSettings.%s is %d, and must be Detect, Present or Absent", [...]string{"Header", "Index", "Comments", "Summary"}[i], p)
		}
	}
	switch {
	case s.SkipLines < 0:
		return fmt.Errorf("ReadSettings.SkipLines is %d, and must not be negative", s.SkipLines)
	case s.Separator < 0 || s.Separator > '~' || strings.ContainsRune("\r\n\".+-0123456789", s.Separator):
		return fmt.Errorf("ReadSettings.Separator is %q, and must be an ASCII character that is no part of a number, a quote or a line end", s.Separator)
	}
	return nil
}

// Read reads a text table, a NumPy .npy or .npz file or an IDX file, gzipped or
// not. It goes by the content and ignores the name. An error names the file, the
// place and the cause; lines and the columns of text count from 1.
func Read(path string, s ReadSettings) (*Table, error) {
	return readFile(path, func(r io.Reader) (*Table, error) { return decode(r, s) })
}

// Decode is like [Read] for a stream. It stops at the first error of r, so a
// caller can end a long read by closing the stream.
func Decode(r io.Reader, s ReadSettings) (*Table, error) {
	t, err := decode(r, s)
	return t, wrap(err)
}

func decode(r io.Reader, s ReadSettings) (*Table, error) {
	return decodeContent(r, s, func(in *input) (t *Table, err error) {
		switch start := head(in.Reader); {
		case bytes.HasPrefix(start, []byte(npyMagic[:2])):
			t, err = decodeNPY(in, s)
		case bytes.HasPrefix(start, []byte{0, 0}):
			t, err = decodeIDX(in, s)
		default:
			t, err = decodeText(in, s)
		}
		if err != nil {
			return nil, err
		}
		if t.Notes = append(in.notes, t.Notes...); in.archived && t.Format == "npy" {
			t.Format = "npz"
		}
		return t, nil
	})
}
