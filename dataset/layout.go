package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// probe is one of the first lines of a text table, from which its layout is judged.
type probe struct {
	record
	separator byte
	cells     [][]byte
	kinds     []cellKind
	values    []float64
	count     [cellKinds]int
	filled    int // cells up to the last that is not empty
}

func newProbe(r record, separator byte) probe {
	p := probe{record: r, separator: separator, cells: splitCells(nil, r.text, separator)}
	p.kinds, p.values = make([]cellKind, len(p.cells)), make([]float64, len(p.cells))
	for j, cell := range p.cells {
		p.values[j], _, p.kinds[j] = parseCell(cell)
		p.count[p.kinds[j]]++
	}
	p.filled = len(trimEmptyCells(p.cells))
	return p
}

// numeric counts the cells that hold a value or stand for one.
func (p *probe) numeric() int {
	return p.count[numberCell] + p.count[missingCell] + p.count[malformedCell]
}

// detectSeparator returns the separator that makes the most lines into rows of numbers.
func detectSeparator(records []record, s ReadSettings) byte {
	if s.Separator != 0 {
		return byte(s.Separator)
	}
	best, bestScore := byte(' '), 0.0
	for _, separator := range []byte("\t;|, ") {
		if separator == ',' && s.DecimalComma {
			continue
		}
		var score float64
		for _, r := range records {
			if separator != ' ' && bytes.IndexByte(r.text, separator) < 0 {
				continue
			}
			p := newProbe(r, separator)
			if good := p.count[numberCell] + p.count[missingCell]; len(p.cells) > 1 && good > 0 {
				score += float64(good+p.count[emptyCell]) / float64(len(p.cells))
			}
		}
		// Spaces also occur in titles and names, so they must win clearly.
		if separator == ' ' && best != ' ' {
			score -= min(0.5, score/4)
		}
		if score > bestScore {
			best, bestScore = separator, score
		}
	}
	return best
}

// layout is the arrangement of a text table.
type layout struct {
	width  int
	isText []bool   // by column
	header []string // by column, or nil
	first  int      // the probe where the data starts
	notes  []string
}

func detectLayout(probes []probe, comment *probe, s ReadSettings) (*layout, error) {
	l := &layout{width: commonWidth(probes, s.AllowMissing)}
	if l.width == 0 {
		return nil, noNumbers(probes)
	}
	if l.width > maxColumns {
		return nil, fmt.Errorf("line %d: a row has more than the limit of %d columns", probes[0].number, maxColumns)
	}
	l.findTextColumns(probes)
	header, err := l.findHeader(probes, s)
	if err != nil {
		return nil, err
	}
	l.first = header + 1
	for l.first < len(probes) && l.isTitle(&probes[l.first], s) {
		l.first++
	}
	if l.first == len(probes) {
		return nil, noNumbers(probes)
	}
	for i, p := range probes[:l.first] {
		if i != header {
			l.notes = append(l.notes, fmt.Sprintf("line %d is a title: %s", p.number, excerpt(p.text)))
		}
	}
	switch {
	case header >= 0:
		err = l.setHeader(&probes[header], probes[l.first:])
	case l.first > 0 && l.isMisfitHeader(&probes[l.first-1]):
		err = l.misfit(&probes[l.first-1], &probes[l.first])
	case s.Header == Detect && comment.filled == l.width && comment.numeric() == 0 && l.width > 1:
		err = l.setHeader(comment, probes[l.first:]) // as numpy.savetxt writes it
	}
	if row := probes[l.first]; len(row.cells) > l.width {
		l.notes = append(l.notes, fmt.Sprintf("the rows have empty cells after column %d, which are left out", l.width))
	}
	l.findTextColumns(probes[l.first:])
	return l, err
}

func noNumbers(probes []probe) error {
	if len(probes) == 0 {
		return errors.New("the file has no rows of data")
	}
	p := probes[0]
	if p.text[0] == '>' {
		return fmt.Errorf("line %d: the file is FASTA, which ReadFASTA reads", p.number)
	}
	return fmt.Errorf("line %d: no rows of numbers follow %s; if the cells have an unusual separator, set ReadSettings.Separator, "+
		"and if a long text comes first, ReadSettings.SkipLines", p.number, excerpt(p.text))
}

// commonWidth returns the number of cells that most rows of numbers have. Empty
// cells at the end count only if they may be missing values or some row fills them.
func commonWidth(probes []probe, allowMissing bool) int {
	votes, width := map[int]float64{}, 0
	for _, p := range probes {
		if p.numeric() == 0 {
			continue
		}
		n := p.filled
		if allowMissing {
			n = len(p.cells)
		}
		if votes[n] += float64(p.numeric()) / float64(p.filled); votes[n] > votes[width] {
			width = n
		}
	}
	room := math.MaxInt
	for _, p := range probes {
		if p.numeric() > 0 && p.filled == width {
			room = min(room, len(p.cells))
		}
	}
	for _, p := range probes {
		if p.numeric() > 0 && p.filled <= room && !allowMissing {
			width = max(width, p.filled)
		}
	}
	return width
}

func (l *layout) findTextColumns(probes []probe) {
	lead := make([]int, l.width) // of text over numbers
	for _, p := range probes {
		if p.numeric() == 0 || len(p.cells) < l.width || p.filled > l.width {
			continue
		}
		for j, kind := range p.kinds[:l.width] {
			switch kind {
			case textCell:
				lead[j]++
			case numberCell, malformedCell:
				lead[j]--
			}
		}
	}
	l.isText = make([]bool, l.width)
	for j, n := range lead {
		l.isText[j] = n > 0
	}
}

// tally counts the numbers and the words that a line has in columns of numbers.
func (l *layout) tally(p *probe) (numbers []float64, words int) {
	for j, kind := range p.kinds {
		switch {
		case j < l.width && l.isText[j]:
		case kind == textCell:
			words++
		case kind != emptyCell:
			numbers = append(numbers, p.values[j])
		}
	}
	return numbers, words
}

// isTitle tells prose from a damaged row, which must be reported and not skipped.
func (l *layout) isTitle(p *probe, s ReadSettings) bool {
	numbers, words := l.tally(p)
	if p.filled == l.width {
		// A row of units has words, and dashes where there are none.
		dashes := !s.AllowMissing && len(bytes.Trim(p.text, "-,;|\t \"")) == 0
		return (len(numbers) == 0 || dashes || words > 0 && p.count[numberCell] == 0) && s.Header != Absent
	}
	return p.numeric() == 0 || words > 0 && p.count[textCell] >= p.numeric()
}

// findHeader returns the probe that names the columns, or −1.
func (l *layout) findHeader(probes []probe, s ReadSettings) (int, error) {
	if s.Header == Absent {
		return -1, nil
	}
	header := -1
	for i := range probes {
		p := &probes[i]
		numbers, words := l.tally(p)
		// R leaves out the name of the column of row names.
		wide := p.filled == l.width || p.filled == l.width-1 && len(p.cells) == p.filled && p.filled > 1 ||
			p.filled > l.width && p.filled <= len(probes[len(probes)-1].cells)
		switch {
		case !wide:
			if len(numbers) > 1 && words == 0 && p.count[textCell] < p.numeric() {
				return header, nil
			}
		case s.Header == Present:
			return i, nil
		case words > len(numbers) || words > 0 && countsUp(numbers) && len(numbers) > 1:
			if header < 0 || p.count[textCell] > probes[header].count[textCell] || p.filled > probes[header].filled ||
				slices.ContainsFunc(p.cells, func(cell []byte) bool { return isLabelName(string(cell)) }) {
				header = i
			}
		case words > 0:
			if p.filled == l.width {
				return header, nil
			}
		case header >= 0:
			return header, nil
		default:
			if numbered, err := l.isNumberedHeader(p, probes[i+1:]); !numbered {
				return -1, err
			}
			return i, nil
		}
	}
	if s.Header == Present {
		return 0, fmt.Errorf("line %d: ReadSettings.Header asks for a header, but no line before the data has %d cells", probes[0].number, l.width)
	}
	return header, nil
}

// countsUp reports whether values are 0, 1, 2, … or 1, 2, 3, ….
func countsUp(values []float64) bool {
	for k, v := range values {
		if v != values[0]+float64(k) {
			return false
		}
	}
	return len(values) > 0 && (values[0] == 0 || values[0] == 1)
}

func firstColumn(probes []probe) []float64 {
	column := make([]float64, len(probes))
	for i, p := range probes {
		column[i] = p.values[0]
	}
	return column
}

// longCount is the length from which a count cannot be data by chance.
const longCount = 10

// isNumberedHeader recognises the header 0, 1, 2, … that pandas writes for
// columns without names.
func (l *layout) isNumberedHeader(p *probe, rest []probe) (bool, error) {
	numbers, _ := l.tally(p)
	if p.filled < l.width {
		numbers = p.values
	}
	if !countsUp(numbers) || len(rest) == 0 {
		return false, nil
	}
	next, _ := l.tally(&rest[0])
	if p.kinds[0] == emptyCell && rest[0].kinds[0] != emptyCell && (len(numbers) > 2 || len(rest) > 1 && countsUp(firstColumn(rest))) {
		return true, nil
	}
	if bytes.ContainsAny(p.text, ".") && p.count[textCell] == 0 {
		return false, nil // written as measurements
	}
	if len(next) > 1 && next[len(next)-1]-next[0] == float64(len(next)-1) && slices.IsSorted(next) {
		return false, nil // the data itself counts
	}
	var others summary
	for i := range rest {
		values, _ := l.tally(&rest[i])
		others.add(values)
	}
	switch {
	case len(numbers) >= longCount, len(numbers) > 2 && (others.binary() || others.fractions > 0) && len(rest) > 2:
		return true, nil
	case len(numbers) < 2, len(numbers) == 2 && others.fractions == 0:
		return false, nil
	}
	return false, fmt.Errorf("line %d: %s could be data or the numbers of the columns; say which with ReadSettings.Header", p.number, excerpt(p.text))
}

// isMisfitHeader reports whether a line lists too many names to pass for a title.
func (l *layout) isMisfitHeader(p *probe) bool {
	return p.separator != ' ' && p.count[textCell] > max(2, l.width/2)
}

func (l *layout) misfit(header, row *probe) error {
	return fmt.Errorf("line %d names %d columns, but line %d has %d; the file may be cut short, "+
		"and if the first is only a title, set ReadSettings.SkipLines", header.number, header.filled, row.number, l.width)
}

func (l *layout) setHeader(p *probe, data []probe) error {
	if p.filled < l.width {
		counted := len(data) > 2 && countsUp(firstColumn(data))
		if !l.isText[0] && !counted && !bytes.HasPrefix(data[0].text, []byte{'"'}) {
			return l.misfit(p, &data[0])
		}
		l.header = []string{""}
	}
	for _, cell := range p.cells[:p.filled] {
		l.header = append(l.header, cellText(cell))
	}
	l.width = len(l.header)
	l.notes = append(l.notes, fmt.Sprintf("line %d is the header", p.number))
	return nil
}

func isLabelName(name string) bool {
	return slices.Contains([]string{"label", "labels", "class", "target", "digit", "category"}, strings.ToLower(name))
}

func isIndexName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "unnamed: ") || slices.Contains([]string{"", "index", "id", "idx", "row", "imageid"}, name)
}
