package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The layout of a table is judged from this much of its start.
const (
	probeLines    = 200
	probeBytes    = 256 << 10
	minProbeLines = 12
)

var errNoColumns = errors.New("no column of data is left, apart from labels, names and the index")

// record is a line of a text table that is neither blank nor a comment.
type record struct {
	text   []byte
	number int
	ended  bool
}

// textReader reads a text table.
type textReader struct {
	ReadSettings
	columns
	lines     *lineReader
	comment   record // the last one so far
	comments  int
	separator byte
	data      []int // the columns of data
	others    []int // the rest

	mark      byte   // the decimal mark, once one is seen
	markLine  int    // where
	unsettled string // the first number whose comma may group thousands, while all may
	settled   bool

	table   Table
	builder builder
	row     []float64
}

func decodeText(in *input, s ReadSettings) (*Table, error) {
	if s.Transpose {
		return nil, errors.New("ReadSettings.Transpose needs an array of images, and the file is a text table")
	}
	lines, err := newLineReader(in)
	if err != nil {
		return nil, err
	}
	r := &textReader{ReadSettings: s, lines: lines, table: Table{Format: "text"}, builder: builder{limit: in.limit}}
	probes, err := r.start()
	if err != nil {
		return nil, err
	}
	for _, p := range probes {
		if err := r.add(p.record, p.cells); err != nil {
			return nil, err
		}
	}
	var cells [][]byte
	for {
		rec, err := r.next()
		if errors.Is(err, io.EOF) {
			return r.finish()
		} else if err != nil {
			return nil, err
		}
		cells = splitCells(cells[:0], rec.text, r.separator)
		if err := r.add(rec, cells); err != nil {
			return nil, err
		}
	}
}

// next returns the next record, whose text is valid until the next call.
func (r *textReader) next() (record, error) {
	for {
		line, err := r.lines.next()
		if err != nil {
			return record{}, err
		}
		rec := record{line, r.lines.number, r.lines.ended}
		text := bytes.TrimSpace(line)
		if rec.number <= r.SkipLines || len(text) == 0 {
			continue
		}
		if isComment(text) {
			rec.text = append(r.comment.text[:0], bytes.TrimLeft(text, "#%/")...)
			r.comment = rec
			r.comments++
			continue
		}
		const mostLines = 10
		for joined := 1; endsInQuotes(rec.text); joined++ {
			rec.text = append(bytes.Clone(rec.text), ' ')
			more, err := r.lines.next()
			if errors.Is(err, io.EOF) || joined == mostLines {
				return record{}, fmt.Errorf("line %d: a quote is not closed; the file may be cut short", rec.number)
			} else if err != nil {
				return record{}, err
			}
			rec.text = append(rec.text, more...)
		}
		if i := bytes.IndexByte(rec.text, '#'); i > 0 && bytes.IndexByte(rec.text, '"') < 0 &&
			(rec.text[i-1] == ' ' || rec.text[i-1] == '\t') && bytes.HasPrefix(rec.text[i:], []byte("# ")) {
			rec.text = rec.text[:i-1]
		}
		return rec, nil
	}
}

func isComment(text []byte) bool {
	switch text[0] {
	case '#':
		return !isSpreadsheetError(string(text[:min(len(text), 8)]))
	case '%':
		return true
	}
	return bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("```"))
}

// start works out the layout, and returns the rows of data that it had to read.
func (r *textReader) start() ([]probe, error) {
	var records []record
	var comment record
	for size := 0; len(records) < probeLines && (size < probeBytes || len(records) < minProbeLines && size < maxLineBytes/8); {
		rec, err := r.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(bytes.Trim(rec.text, ",;\t \"")) == 0 {
			continue
		}
		if len(records) == 0 {
			comment, r.comment = r.comment, record{}
		}
		rec.text = bytes.Clone(rec.text)
		records, size = append(records, rec), size+len(rec.text)
	}
	r.separator = detectSeparator(records, r.ReadSettings)
	var probes []probe
	for _, rec := range records {
		if p := newProbe(rec, r.separator); p.filled > 0 {
			probes = append(probes, p)
		}
	}
	commented := newProbe(comment, r.separator)
	l, err := detectLayout(probes, &commented, r.ReadSettings)
	if err != nil {
		return nil, err
	}
	probes = probes[l.first:]
	r.table.Notes = l.notes
	if err := r.assignRoles(l, probes); err != nil {
		return nil, err
	}
	return probes, r.refuseDigitStrings(probes)
}

func (r *textReader) assignRoles(l *layout, probes []probe) error {
	r.columns = columns{roles: make([]role, l.width), header: l.header}
	indexed := false // by a column without a name, of which a table has one
	for j := range l.width - 1 {
		used := slices.ContainsFunc(probes, func(p probe) bool { return j < len(p.cells) && len(p.cells[j]) > 0 })
		switch {
		case !used && !r.AllowMissing && len(probes) > 1 && (l.header == nil || l.header[j] == ""):
			r.roles[j] = marginColumn
		case l.isText[j]:
			r.roles[j] = nameColumn
		case l.header != nil && !indexed && isIndexName(l.header[j]) && (r.Label != "none" || l.header[j] == ""):
			r.roles[j], indexed = droppedColumn, l.header[j] == ""
		}
		if r.roles[j] == dataColumn && (l.header == nil || !isLabelName(l.header[j]) || !l.isText[j+1]) {
			break
		}
	}
	if err := r.apply(r.ReadSettings); err != nil {
		return err
	}
	if r.Label == "" {
		r.findLabel(l)
	}
	for j := l.width - 1; j >= 0 && (l.isText[j] || r.roles[j] != dataColumn); j-- {
		if r.roles[j] == dataColumn {
			r.roles[j] = droppedColumn // remarks
		}
	}
	for j, role := range r.roles {
		if role == dataColumn && l.isText[j] {
			return fmt.Errorf("line %d, %s: the column holds text, not numbers; leave it out with ReadSettings.Drop or ReadSettings.Label",
				probes[0].number, r.describe(j))
		}
		if role == dataColumn {
			r.data = append(r.data, j)
			continue
		}
		r.others = append(r.others, j)
		fate := [...]string{labelColumn: "holds the labels", nameColumn: "holds text, and names the rows",
			droppedColumn: "is left out", marginColumn: "is empty, and is left out"}
		r.table.Notes = append(r.table.Notes, r.describe(j)+" "+fate[role])
	}
	if len(r.data) == 0 {
		return fmt.Errorf("line %d: %w", probes[0].number, errNoColumns)
	}
	r.row = make([]float64, len(r.data))
	return nil
}

// findLabel takes a column with a name such as "label", or else a last column of text.
func (r *textReader) findLabel(l *layout) {
	for j, name := range l.header {
		if isLabelName(name) && r.roles[j] != droppedColumn && l.width > 1 {
			r.roles[j] = labelColumn
			return
		}
	}
	if last := l.width - 1; l.isText[last] && r.roles[last] == dataColumn {
		r.roles[last] = labelColumn
	}
}

// refuseDigitStrings stops rows such as 010011 from being read as one number each.
func (r *textReader) refuseDigitStrings(probes []probe) error {
	if len(r.data) > 1 || r.Separator != 0 {
		return nil
	}
	j, length, padded := r.data[0], 0, false
	for _, p := range probes {
		if j >= len(p.cells) || len(bytes.Trim(p.cells[j], "012")) > 0 || length > 0 && len(p.cells[j]) != length {
			return nil
		}
		length = len(p.cells[j])
		padded = padded || length > 1 && p.cells[j][0] == '0'
	}
	if padded || length >= longCount {
		return fmt.Errorf("line %d: %s looks like values with nothing between them; put spaces or commas there, "+
			"or set ReadSettings.Separator if it is one number", probes[0].number, excerpt(probes[0].cells[j]))
	}
	return nil
}

// add takes in one row.
func (r *textReader) add(rec record, cells [][]byte) error {
	filled := len(trimEmptyCells(cells))
	if filled == 0 || r.repeatsHeader(cells[:filled]) {
		return nil
	}
	if width := len(r.roles); len(cells) < width || filled > width {
		return r.ragged(rec, filled)
	}
	for k, j := range r.data {
		cell := cells[j]
		if len(cell) == 1 && cell[0]-'0' <= 9 {
			r.row[k] = float64(cell[0] - '0')
			continue
		}
		v, mark, kind := parseCell(cell)
		if kind != numberCell || mark != 0 && (mark != r.mark || !r.settled) {
			if problem := r.examine(cell, mark, kind, rec.number, j); problem != "" {
				return fmt.Errorf("line %d, %s: %s%s", rec.number, r.describe(j), problem, r.hint(rec))
			}
		}
		r.row[k] = v
	}
	if err := r.addOthers(cells); err != nil {
		return fmt.Errorf("line %d: %w", rec.number, err)
	}
	if err := r.builder.add(r.row); err != nil {
		return fmt.Errorf("line %d: %w", rec.number, err)
	}
	return nil
}

// repeatsHeader recognises the header of a second file joined to the first.
func (r *textReader) repeatsHeader(cells [][]byte) bool {
	if len(cells) != len(r.header) {
		return false
	}
	for j, cell := range slices.Backward(cells) {
		if string(cell) != r.header[j] {
			return false
		}
	}
	return slices.ContainsFunc(r.data, func(j int) bool {
		_, _, kind := parseCell(cells[j])
		return kind == textCell
	}) || len(cells) >= longCount
}

func (r *textReader) ragged(rec record, cells int) error {
	return fmt.Errorf("line %d has %d cells where the table has %d columns: %s%s", rec.number, cells, len(r.roles), excerpt(rec.text), r.hint(rec))
}

// hint suggests why the first or last line is at fault.
func (r *textReader) hint(rec record) string {
	switch {
	case !rec.ended:
		return "; the file ends there, and may be cut short"
	case r.builder.rows == 0:
		return "; if the line is not data, set ReadSettings.Header or ReadSettings.SkipLines"
	}
	return ""
}

// examine says what is wrong with a cell, if anything, and keeps track of decimal marks.
func (r *textReader) examine(cell []byte, mark byte, kind cellKind, line, column int) (problem string) {
	switch {
	case (kind == emptyCell || kind == missingCell) && r.AllowMissing:
	case kind == emptyCell:
		return "the cell is empty; fill it in, or set ReadSettings.AllowMissing to read it as NaN"
	case kind == missingCell:
		return excerpt(cell) + " is a missing value; fill it in, or set ReadSettings.AllowMissing to read it as NaN"
	case kind != numberCell:
		return excerpt(cell) + " is not a plain, finite number; correct it, or leave the column out with ReadSettings.Drop"
	case mark == '.' && r.DecimalComma:
		return excerpt(cell) + " has a point, though ReadSettings.DecimalComma is set; remove any separators of thousands"
	case r.mark != 0 && mark != r.mark:
		return fmt.Sprintf("%s has %q where line %d has %q; use one decimal mark, and no separators of thousands", excerpt(cell), mark, r.markLine, r.mark)
	default:
		if r.mark == 0 {
			r.mark, r.markLine = mark, line
			r.unsettled = fmt.Sprintf("line %d, %s: the comma in %s", line, r.describe(column), excerpt(cell))
		}
		r.settled = mark == '.' || r.DecimalComma || r.separator == ';' || !couldBeGrouped(cell)
	}
	return ""
}

// addOthers takes in a row's label and names.
func (r *textReader) addOthers(cells [][]byte) error {
	var names []string
	for _, j := range r.others {
		switch cell := cells[j]; r.roles[j] {
		case labelColumn:
			label := cellText(cell)
			if v, _, kind := parseCell(cell); kind == numberCell && strings.ContainsAny(label, "0123456789") {
				label = formatNumber(v)
			}
			r.table.Labels = append(r.table.Labels, label)
		case nameColumn:
			names = append(names, cellText(cell))
		case marginColumn:
			if len(cell) > 0 {
				return fmt.Errorf("%s holds %s but is empty in the first rows; set ReadSettings.AllowMissing or ReadSettings.Drop", r.describe(j), excerpt(cell))
			}
		}
	}
	if names != nil {
		name := strings.Join(names, " ")
		if slices.ContainsFunc([]string{"total", "totals", "grand total", "sum", "mean", "average"},
			func(word string) bool { return strings.EqualFold(name, word) }) {
			return fmt.Errorf("the row %q looks like a summary, not a sample; remove it, or leave the names out with ReadSettings.Drop", name)
		}
		r.table.Names = append(r.table.Names, name)
	}
	return nil
}

func (r *textReader) finish() (*Table, error) {
	if r.builder.rows == 0 {
		return nil, noNumbers(nil)
	}
	if r.mark != 0 && !r.settled {
		return nil, fmt.Errorf("%s could mark decimals or thousands; set ReadSettings.DecimalComma, or remove the separators of thousands", r.unsettled)
	}
	t := r.table
	if r.comments > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("lines skipped as comments: %d", r.comments))
	}
	t.Data, t.Shape = r.builder.store, []int{len(r.data)}
	if r.header != nil {
		t.Columns = pick(r.header, r.data)
	}
	if r.Label == "" {
		if err := settleEnds(&t, func(k int) string { return r.describe(r.data[k]) }, r.builder.limit); err != nil {
			return nil, err
		}
	}
	return &t, nil
}
