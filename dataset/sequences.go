package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// sequence is a record of an alignment file, with its letters as they are written.
type sequence struct {
	name    string
	line    int // where it starts
	letters []byte
}

// sequenceOverhead is the memory of a sequence apart from its name and letters.
const sequenceOverhead = 160

// sequenceFile is the records of a FASTA file, a Stockholm file or a list of sequences.
type sequenceFile struct {
	interleaved bool // a name of a Stockholm file has come again
	sequences   []sequence
	nameless    bool

	stockholm, closed bool
	byName            map[string]int
	reference         []byte // the RF line, which marks the columns that are no insertions
}

func (f *sequenceFile) describe(i int) string {
	return fmt.Sprintf("sequence %d (%s, line %d)", i+1, excerpt(f.sequences[i].name), f.sequences[i].line)
}

func readSequences(in *input) (*sequenceFile, error) {
	text := asText(in)
	// MMseqs2 ends each entry with a NUL, which elsewhere is a sign of a binary file.
	start := bytes.ReplaceAll(head(text), []byte("\n\x00"), []byte("\n"))
	if err := refuseForeign(bytes.TrimSuffix(start, []byte{0})); err != nil {
		return nil, err
	}
	f, lines := &sequenceFile{byName: map[string]int{}}, newLineReader(text)
	for memory := int64(0); ; {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if line = bytes.TrimSpace(bytes.Trim(line, "\x00")); len(line) == 0 {
			continue
		}
		if f.stockholm = f.stockholm || f.sequences == nil && bytes.HasPrefix(line, []byte("# STOCKHOLM")); f.stockholm {
			err = f.addStockholm(line, lines.number)
		} else {
			err = f.addFASTA(line, lines.number)
		}
		if memory += int64(len(line)); err == nil {
			err = in.check(memory + sequenceOverhead*int64(len(f.sequences)))
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", lines.number, err)
		}
	}
	if f.stockholm && !f.closed {
		return nil, errors.New("the Stockholm file does not end with //, so it may be cut short")
	}
	return f, nil
}

func (f *sequenceFile) addFASTA(line []byte, number int) error {
	switch {
	case line[0] == ';' || line[0] == '#':
	case line[0] == '>' && f.nameless:
		return fmt.Errorf("%s follows text that has no header line with '>'; remove that text, or name it", excerpt(line))
	case line[0] == '>':
		f.sequences = append(f.sequences, sequence{name: strings.TrimSpace(string(bytes.TrimLeft(line, ">"))), line: number})
	case f.sequences != nil && !f.nameless:
		last := &f.sequences[len(f.sequences)-1]
		for piece := range bytes.FieldsSeq(line) {
			last.letters = append(last.letters, piece...)
		}
	case bytes.ContainsAny(line, " \t,"): // A name must not pass for the start of a sequence.
		return fmt.Errorf("%s is neither a header line with '>' nor a sequence alone; "+
			"convert Clustal, PHYLIP, NEXUS, MSF and other formats to aligned FASTA or Stockholm", excerpt(line))
	default:
		f.nameless = true
		f.sequences = append(f.sequences, sequence{fmt.Sprint("seq", len(f.sequences)+1), number, bytes.Clone(line)})
	}
	return nil
}

func (f *sequenceFile) addStockholm(line []byte, number int) error {
	var fields [][]byte
	for field := range bytes.FieldsSeq(line) {
		if fields = append(fields, field); len(fields) > 3 {
			break
		}
	}
	switch name := string(fields[0]); {
	case f.closed:
		return errors.New("the Stockholm file goes on after //; split it, so that a file has one alignment")
	case name == "//":
		f.closed = true
	case name == "#=GC" && len(fields) == 3 && string(fields[1]) == "RF":
		f.reference = append(f.reference, fields[2]...)
	case name[0] == '#':
	case len(fields) != 2:
		return fmt.Errorf("%s is not a name and a sequence, as the lines of a Stockholm file are", excerpt(line))
	default:
		i, seen := f.byName[name]
		if f.interleaved = f.interleaved || seen; f.interleaved && !seen {
			return fmt.Errorf("%s is new, and an earlier name has come twice; give each sequence a name of its own", excerpt(fields[0]))
		} else if !seen {
			i, f.byName[name] = len(f.sequences), len(f.sequences)
			f.sequences = append(f.sequences, sequence{name: name, line: number})
		}
		f.sequences[i].letters = append(f.sequences[i].letters, fields[1]...)
	}
	return nil
}

var (
	annotationName = regexp.MustCompile(`^(ss|sa|aa)_(dssp|pred|conf|cons|astr)(\s|$)`)
	consensusName  = regexp.MustCompile(`^\S*_consensus(\s|$)`)
)

// isAnnotation recognises HH-suite's records of secondary structure and solvent
// accessibility. It reserves all names that start with ss_ or sa_, but a real
// sequence may have one too, so an unusual name needs the letters to match.
func (q sequence) isAnnotation() bool {
	only := func(letters string) bool { return len(bytes.Trim(q.letters, letters+"-.~0123456789")) == 0 }
	return annotationName.MatchString(q.name) ||
		strings.HasPrefix(q.name, "ss_") && only("HECGIBTS") || strings.HasPrefix(q.name, "sa_") && only("ABCDEF")
}

// dropAnnotations removes the records that are no members of the family, and says which.
func (f *sequenceFile) dropAnnotations() (notes []string) {
	var dropped []sequence
	samples := map[string]bool{} // the first three letters of the names of real sequences
	for _, q := range f.sequences {
		if !q.isAnnotation() {
			samples[q.name[:min(len(q.name), 3)]] = true
		}
	}
	f.sequences = slices.DeleteFunc(f.sequences, func(q sequence) bool {
		annotation := annotationName.MatchString(q.name) || q.isAnnotation() && !samples[q.name[:3]]
		if annotation {
			dropped = append(dropped, q)
		}
		return annotation
	})
	// hhconsensus puts one first. Where others have such a name too, they are samples.
	isConsensus := func(q sequence) bool { return consensusName.MatchString(q.name) }
	if len(f.sequences) > 1 && isConsensus(f.sequences[0]) && !slices.ContainsFunc(f.sequences[1:], isConsensus) {
		dropped, f.sequences = append(dropped, f.sequences[0]), f.sequences[1:]
	}
	for _, q := range dropped {
		notes = append(notes, fmt.Sprintf("the record %s in line %d is an annotation, and is left out", excerpt(q.name), q.line))
	}
	return notes
}
