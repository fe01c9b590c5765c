package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The standard alphabets. A letter's category is its place in the string, and
// '-' is the gap.
const (
	Protein = "ACDEFGHIKLMNPQRSTVWY-"
	DNA     = "ACGT-"
	RNA     = "ACGU-"
)

// Alignment is a family of sequences of one length.
type Alignment struct {
	// Data has one sequence a row and one site a column. A value is the place
	// of the site's letter in Alphabet.
	Data *Bytes
	// Alphabet has one letter for each category.
	Alphabet string
	// Names has each sequence's header line, without the leading '>'.
	Names []string
}

// FASTASettings configures [ReadFASTA]. The zero value works.
type FASTASettings struct {
	// Alphabet lists the letters, which are distinct printable ASCII characters.
	// By default it is [DNA] or [RNA] if nearly all the letters are A, C, G,
	// T, U or N, and otherwise [Protein]. Give a model's alphabet to read more
	// sequences for it.
	Alphabet string
	// UnknownAsGap reads letters outside the alphabet, such as X or N, as gaps.
	// Otherwise they are errors.
	UnknownAsGap bool
	// DropInsertions leaves out lower-case letters and '.', which mark insertions
	// in the A2M and A3M files of HMMER and HH-suite. Otherwise case is ignored
	// and '.' is a gap.
	DropInsertions bool
	// MaxBytes limits the length of the content, after decompression. The
	// default is 4 GiB.
	MaxBytes int64
}

// ReadFASTA reads aligned sequences from a FASTA file, gzipped or not. Sequences
// may be wrapped over lines, and may all end in the stop sign '*'. An error names
// the sequence and the position, both counted from 1.
func ReadFASTA(path string, s FASTASettings) (*Alignment, error) {
	return readFile(path, func(r io.Reader) (*Alignment, error) { return decodeFASTA(r, s) })
}

// DecodeFASTA is like [ReadFASTA] for a stream.
func DecodeFASTA(r io.Reader, s FASTASettings) (*Alignment, error) {
	a, err := decodeFASTA(r, s)
	if err != nil {
		return nil, fmt.Errorf("dataset: %w", err)
	}
	return a, nil
}

func checkAlphabet(alphabet string) error {
	for i := range len(alphabet) {
		if b := alphabet[i]; b <= ' ' || b > '~' || strings.IndexByte(">;#"+alphabet[:i], b) >= 0 {
			return fmt.Errorf("letter %d of the alphabet %q is a repeat, one of >;# or not printable ASCII", i+1, alphabet)
		}
	}
	return nil
}

// fastaReader collects sequences as letters, since the alphabet may depend on them all.
type fastaReader struct {
	FASTASettings
	letters grid[uint8]
	names   []string
	lines   []int // of each header
	current []byte
	lower   bool // some letter is lower-case
}

func decodeFASTA(r io.Reader, s FASTASettings) (*Alignment, error) {
	if err := checkAlphabet(s.Alphabet); err != nil {
		return nil, err
	}
	if s.UnknownAsGap && s.Alphabet != "" && !strings.Contains(s.Alphabet, "-") {
		return nil, fmt.Errorf("FASTASettings.UnknownAsGap is set, but the alphabet %q has no gap '-'", s.Alphabet)
	}
	in, err := newInput(r, &budget{maxBytes: s.MaxBytes})
	if err != nil {
		return nil, err
	}
	lines, err := newLineReader(asText(in))
	if err != nil {
		return nil, err
	}
	f := fastaReader{FASTASettings: s}
	for {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			return f.finish()
		} else if err != nil {
			return nil, err
		}
		if err := f.addLine(bytes.TrimSpace(line), lines.number); err != nil {
			return nil, err
		}
	}
}

func (f *fastaReader) addLine(line []byte, number int) error {
	switch {
	case len(line) == 0 || line[0] == ';' || line[0] == '#':
		return nil
	case line[0] == '>':
		if err := f.endSequence(); err != nil {
			return err
		}
		f.names = append(f.names, strings.TrimSpace(string(bytes.TrimLeft(line, ">"))))
		f.lines = append(f.lines, number)
		return nil
	case f.names == nil:
		return fmt.Errorf("line %d: %s comes before any header line with '>', so the file is not FASTA", number, excerpt(line))
	}
	for len(line) > 0 {
		letter, size := utf8.DecodeRune(line)
		line = line[size:]
		lower := 'a' <= letter && letter <= 'z'
		f.lower = f.lower || lower
		switch {
		case unicode.IsSpace(letter), f.DropInsertions && (lower || letter == '.'):
		case letter > unicode.MaxASCII:
			return fmt.Errorf("%s, position %d: %q is not an ASCII character", f.describe(len(f.names)-1), len(f.current)+1, letter)
		case len(f.current) == maxColumns:
			return fmt.Errorf("%s is longer than the limit of %d sites", f.describe(len(f.names)-1), maxColumns)
		default:
			f.current = append(f.current, byte(letter))
		}
	}
	return nil
}

func (f *fastaReader) describe(i int) string {
	return fmt.Sprintf("sequence %d (%s, line %d)", i+1, excerpt([]byte(f.names[i])), f.lines[i])
}

func (f *fastaReader) endSequence() error {
	if f.names == nil {
		return nil
	}
	i, n := len(f.names)-1, len(f.current)
	if n == 0 {
		return fmt.Errorf("%s has no letters; the file may be cut short", f.describe(i))
	}
	if i == 0 {
		f.letters.columns = n
	}
	if want := f.letters.columns; n != want {
		remedy := "the sequences must be aligned, and the file whole"
		if f.lower && !f.DropInsertions {
			remedy += "; if lower case marks insertions, set FASTASettings.DropInsertions"
		}
		return fmt.Errorf("%s ends at position %d, but %s at %d: %s", f.describe(i), n, f.describe(0), want, remedy)
	}
	copy(f.letters.grow(n), f.current)
	f.current = f.current[:0]
	return nil
}

func (f *fastaReader) finish() (*Alignment, error) {
	if f.names == nil {
		return nil, errors.New("the file has no header line with '>', so it holds no sequences")
	}
	if err := f.endSequence(); err != nil {
		return nil, err
	}
	f.trimStops()
	if f.Alphabet == "" {
		f.Alphabet = detectAlphabet(f.letters.rows)
	}
	categories := f.categories()
	for i, row := range f.letters.rows {
		for j, letter := range row {
			if categories[letter] < 0 {
				return nil, fmt.Errorf("%s, position %d: %q is not in the alphabet %s; "+
					"set FASTASettings.UnknownAsGap to read such letters as gaps, or FASTASettings.Alphabet", f.describe(i), j+1, letter, f.Alphabet)
			}
			row[j] = uint8(categories[letter])
		}
	}
	return &Alignment{Data: &Bytes{plain[uint8]{f.letters}}, Alphabet: f.Alphabet, Names: f.names}, nil
}

// trimStops drops a last site that is '*' in every sequence.
func (f *fastaReader) trimStops() {
	last := f.letters.columns - 1
	if last == 0 || strings.Contains(f.Alphabet, "*") {
		return
	}
	for _, row := range f.letters.rows {
		if row[last] != '*' {
			return
		}
	}
	for i, row := range f.letters.rows {
		f.letters.rows[i] = row[:last]
	}
	f.letters.columns = last
}

// categories maps each ASCII character to its category, or to −1.
func (f *fastaReader) categories() (table [unicode.MaxASCII + 1]int) {
	for letter := range rune(len(table)) {
		candidates := []rune{letter, unicode.ToUpper(letter), unicode.ToLower(letter)}
		if letter == '.' || letter == '~' || f.UnknownAsGap && (unicode.IsLetter(letter) || letter == '*' || letter == '?') {
			candidates = append(candidates, '-')
		}
		for _, candidate := range candidates {
			if table[letter] = strings.IndexRune(f.Alphabet, candidate); table[letter] >= 0 {
				break
			}
		}
	}
	return table
}

func detectAlphabet(sequences [][]uint8) string {
	var count [256]int
	for _, row := range sequences {
		for _, letter := range row {
			count[letter]++
		}
	}
	total := func(letters string) (n int) {
		for _, letter := range letters {
			n += count[letter] + count[unicode.ToLower(letter)]
		}
		return n
	}
	// Ambiguity codes must not make a short DNA file pass for protein in silence.
	bases, all := total("ACGTUN"), total("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	switch {
	case 10*bases < 9*all && (total("EFILPQ") > 0 || 4*bases < 3*all):
		return Protein
	case total("U") > total("T"):
		return RNA
	}
	return DNA
}
