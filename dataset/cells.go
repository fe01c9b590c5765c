package dataset

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// splitCells appends the cells of a line to dst, without quotes or padding. It
// stops early once there are more than any table may have.
func splitCells(dst [][]byte, line []byte, separator byte) [][]byte {
	spaced := separator == ' '
	padding := func(b byte) bool { return b == ' ' || b == '\t' && separator != '\t' }
	for i := 0; len(dst) <= maxColumns; i++ {
		for i < len(line) && padding(line[i]) {
			i++
		}
		if i >= len(line) {
			if !spaced {
				dst = append(dst, nil)
			}
			break
		}
		start, quoted := i, line[i] == '"'
		if quoted {
			i += closingQuote(line[i:])
		}
		for i < len(line) && line[i] != separator && (!spaced || line[i] != '\t') {
			i++
		}
		end := i
		for end > start && padding(line[end-1]) {
			end--
		}
		cell := line[start:end]
		if quoted && len(cell) > 1 && cell[len(cell)-1] == '"' {
			cell = bytes.TrimSpace(cell[1 : len(cell)-1])
		}
		if dst = append(dst, cell); i == len(line) {
			break
		}
	}
	return dst
}

// closingQuote returns the offset of the quote that closes text[0], or 0.
func closingQuote(text []byte) int {
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			if i+1 == len(text) || text[i+1] != '"' {
				return i
			}
			i++
		}
	}
	return 0
}

// endsInQuotes reports whether a quoted cell runs on into the next line.
func endsInQuotes(line []byte) bool {
	if bytes.IndexByte(line, '"') < 0 {
		return false
	}
	for i := 0; i < len(line); i++ {
		if line[i] == '"' && (i == 0 || strings.IndexByte(",;|\t", line[i-1]) >= 0) {
			n := closingQuote(line[i:])
			if n == 0 {
				return true
			}
			i += n
		}
	}
	return false
}

func trimEmptyCells(cells [][]byte) [][]byte {
	for len(cells) > 0 && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// cellKind is what a cell holds.
type cellKind int

const (
	numberCell    cellKind = iota
	emptyCell              // nothing at all
	missingCell            // NA and its like
	malformedCell          // meant as a number, such as 5% or inf
	textCell
	cellKinds
)

// parseCell returns a cell's value and the decimal mark that it uses, if any.
func parseCell(cell []byte) (value float64, mark byte, kind cellKind) {
	if v, ok := parseSmallInteger(cell); ok {
		return v, 0, numberCell
	}
	if v, ok := parseFloat(cell); ok {
		if bytes.IndexByte(cell, '.') >= 0 {
			mark = '.'
		}
		return v, mark, numberCell
	}
	return parseUnusual(cell)
}

func parseSmallInteger(cell []byte) (float64, bool) {
	sign, n := 1, 0
	if len(cell) > 1 && cell[0] == '-' {
		sign, cell = -1, cell[1:]
	}
	if len(cell) == 0 || len(cell) > 9 {
		return 0, false
	}
	for _, b := range cell {
		if b-'0' > 9 {
			return 0, false
		}
		n = 10*n + int(b-'0')
	}
	return float64(sign * n), true
}

// parseFloat takes finite decimal numbers only, where strconv takes more.
func parseFloat(cell []byte) (float64, bool) {
	for _, b := range cell {
		if b-'0' > 9 && b != '.' && b != '-' && b != '+' && b != 'e' && b != 'E' {
			return 0, false
		}
	}
	v, err := strconv.ParseFloat(string(cell), 64)
	return v, err == nil
}

// groupedNumber matches numbers whose thousands separators cannot be decimal
// marks, because a different mark follows.
var groupedNumber = regexp.MustCompile(`^[-+]?\d{1,3}(([,' \x{a0}\x{202f}]\d{3})+\.|([.' \x{a0}\x{202f}]\d{3})+,)\d+$`)

func ungroup(text string) string {
	if !groupedNumber.MatchString(text) {
		return text
	}
	mark := strings.LastIndexAny(text, ".,")
	pieces := strings.FieldsFunc(text[:mark], func(r rune) bool { return r != '-' && !unicode.IsDigit(r) })
	return strings.Join(pieces, "") + text[mark:]
}

// parseUnusual deals with words, and numbers as spreadsheets and Fortran write them.
func parseUnusual(cell []byte) (value float64, mark byte, kind cellKind) {
	text := strings.ToLower(strings.TrimFunc(toString(cell), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("'\"=\u200b\ufeff", r)
	}))
	switch text {
	case "":
		return math.NaN(), 0, emptyCell
	case "true", "yes", "wahr", "vrai":
		return 1, 0, numberCell
	case "false", "no", "falsch", "faux":
		return 0, 0, numberCell
	case "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "?", ".", "-", "\u2013", "\u2014":
		return math.NaN(), 0, missingCell
	case "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity":
		return 0, 0, malformedCell
	}
	if strings.ContainsAny(text, "' \u00a0\u202f") || strings.Contains(text, ".") && strings.Contains(text, ",") {
		text = ungroup(text)
	}
	plain := strings.Map(func(r rune) rune {
		switch r {
		case '\u2212', '\u2013':
			return '-'
		case ',':
			mark = ','
			return '.'
		case '.':
			mark = '.'
		}
		return r
	}, text)
	if i := strings.IndexByte(plain, 'd'); i > 0 && strings.Contains(plain[:i], ".") {
		plain = plain[:i] + "e" + plain[i+1:]
	}
	if v, ok := parseFloat([]byte(plain)); ok && text[0] != ',' && text[len(text)-1] != ',' {
		return v, mark, numberCell
	}
	if meantAsNumber(text) {
		return 0, 0, malformedCell
	}
	return 0, 0, textCell
}

// meantAsNumber tells 5%, [0 and 12 kg, whose column must not pass for one of
// names, from identifiers and dates such as 7b, 1:2045 and 2024-03-01.
func meantAsNumber(text string) bool {
	if isSpreadsheetError(text) {
		return true
	}
	const longestUnit = 3
	if i := strings.IndexAny(text, " ,;\t"); i > 0 && (text[i] != ' ' || len(text)-i-1 <= longestUnit) {
		if _, ok := parseFloat([]byte(text[:i])); ok {
			return true
		}
	}
	if _, err := strconv.ParseFloat(text, 64); errors.Is(err, strconv.ErrRange) {
		return true
	}
	if !strings.ContainsFunc(text, unicode.IsDigit) || strings.ContainsFunc(text, unicode.IsLetter) {
		return false
	}
	isDate := len(text) <= 10 && strings.Count(text, ".") == 2 && !strings.Contains(text, "..")
	return !isDate && !strings.ContainsAny(strings.Trim(text, "-"), "-/:_")
}

// isSpreadsheetError reports whether text starts with a failed formula's value,
// which would otherwise look like a comment.
func isSpreadsheetError(text string) bool {
	text = strings.ToLower(text)
	for _, code := range [...]string{"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"} {
		if strings.HasPrefix(text, code) {
			return true
		}
	}
	return false
}

// couldBeGrouped reports whether a number's comma could separate thousands.
func couldBeGrouped(cell []byte) bool {
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(cell, "+-"), []byte{','})
	_, digits := parseSmallInteger(fraction)
	return len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' && len(fraction) == 3 && digits
}

// cellText returns a cell as a name or label.
func cellText(cell []byte) string {
	return strings.TrimSpace(strings.ReplaceAll(toString(cell), `""`, `"`))
}

func formatNumber(v float64) string {
	if v == math.Trunc(v) && math.Abs(v) < 1e15 {
		return strconv.FormatInt(int64(v), 10)
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}
