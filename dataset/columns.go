package dataset

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/rows"
)

// role is what becomes of a column.
type role uint8

const (
	dataColumn role = iota
	labelColumn
	nameColumn
	droppedColumn
	marginColumn // empty, to the left of the table
)

// columns assigns roles to the columns of a file.
type columns struct {
	roles  []role
	header []string // or nil
}

func (c *columns) describe(j int) string {
	if c.header == nil || c.header[j] == "" {
		return fmt.Sprintf("column %d", j+1)
	}
	return fmt.Sprintf("column %d (%s)", j+1, excerpt([]byte(c.header[j])))
}

// with lists the columns that have a role.
func (c *columns) with(r role) []int {
	var list []int
	for j, have := range c.roles {
		if have == r {
			list = append(list, j)
		}
	}
	return list
}

// find resolves a column given in a setting.
func (c *columns) find(setting, column string) (int, error) {
	if j := slices.Index(c.header, column); j >= 0 && strings.Trim(column, "0123456789") != "" {
		return j, nil
	}
	if n, err := strconv.Atoi(column); err == nil && n >= 1 && n <= len(c.roles) {
		return n - 1, nil
	}
	switch column {
	case "first":
		return max(0, slices.Index(c.roles, dataColumn)), nil
	case "last":
		return len(c.roles) - 1, nil
	}
	return 0, fmt.Errorf("ReadSettings.%s has %q, which is not first, last, a name in the header or a number from 1 to %d",
		setting, column, len(c.roles))
}

// apply gives the columns that the settings name their roles.
func (c *columns) apply(s ReadSettings) error {
	var dropped []int
	for _, column := range s.Drop {
		j, err := c.find("Drop", column)
		if err != nil {
			return err
		}
		dropped = append(dropped, j)
	}
	for _, j := range dropped {
		c.roles[j] = droppedColumn
	}
	if s.Label != "" && s.Label != "none" {
		j, err := c.find("Label", s.Label)
		if err != nil {
			return err
		}
		c.roles[j] = labelColumn
	}
	return nil
}

// extract leaves in t only the data columns, and moves a label column to t.Labels.
// It frees the old matrix as it goes.
func (c *columns) extract(t *Table, limit int64) error {
	keep, label := c.with(dataColumn), slices.Index(c.roles, labelColumn)
	if len(keep) == 0 {
		return errNoColumns
	}
	if len(keep) == len(c.roles) {
		return nil
	}
	old, b := t.Data.(store), builder{limit: limit}
	n, _ := old.Dims()
	row := make([]float64, len(c.roles))
	for i := range n {
		old.RowTo(row, i)
		old.release(i)
		if label >= 0 {
			t.Labels = append(t.Labels, formatNumber(row[label]))
		}
		for k, j := range keep {
			row[k] = row[j]
		}
		if err := b.add(row[:len(keep)]); err != nil {
			return err
		}
	}
	if t.Columns != nil {
		t.Columns = pick(t.Columns, keep)
	}
	t.Data, t.Shape = b.store, []int{len(keep)}
	return nil
}

func pick[T any](list []T, index []int) []T {
	picked := make([]T, len(index))
	for k, i := range index {
		picked[k] = list[i]
	}
	return picked
}

// summary describes a collection of values, ignoring NaN.
type summary struct {
	count, fractions, zeros int
	low, high               float64
}

func (s *summary) add(values []float64) {
	for _, v := range values {
		if math.IsNaN(v) {
			continue
		}
		if s.count++; s.count == 1 {
			s.low, s.high = v, v
		}
		s.low, s.high = min(s.low, v), max(s.high, v)
		s.fractions += int(bit(v != math.Trunc(v)))
		s.zeros += int(bit(v == 0))
	}
}

// binary reports whether the values are all 0 or 1, or all ±1.
func (s *summary) binary() bool {
	return s.fractions == 0 && s.high <= 1 && (s.low >= 0 || s.low == -1 && s.zeros == 0)
}

// unlike reports whether a column looks like labels beside the other values.
func unlike(column []float64, others summary) bool {
	var own summary
	own.add(column)
	if own.fractions > 0 || own.count == 0 || others.count == 0 {
		return false
	}
	busy := 10*own.zeros < 9*own.count // which the corner of an image is not
	switch {
	case others.binary() && others.low < others.high:
		return own.high > 1 || own.low < others.low || others.low == -1 && own.zeros > 0
	case others.low >= 0 && others.high <= 1 && own.high > 1:
		return others.fractions > 0 || others.count >= longCount
	case others.fractions > 0:
		repeats := own.high-own.low < float64(own.count)/2
		return busy && own.low < own.high && repeats || len(column) > 2 && countsUp(column)
	}
	const mostClasses, brightGrey = 62, 200 // as in EMNIST
	return busy && own.low >= 0 && own.high <= mostClasses && others.high >= brightGrey && others.high <= 255 && own.count > 2
}

// inner summarises all but the end columns, from up to 1000 rows spread over m.
func inner(m mat.Matrix, first, last int) summary {
	n, width := m.Dims()
	var s summary
	row := make([]float64, width)
	for i := 0; i < n; i += (n + 999) / 1000 {
		rows.Copy(row, m, i)
		s.add(row[first+1 : last])
	}
	return s
}

// settleEnds looks for an index or labels that no header announced, in the first
// and last columns of t. It judges the whole table, since files are often sorted
// by label. describe names a column of t as the file has it.
func settleEnds(t *Table, describe func(j int) string, limit int64) error {
	n, width := t.Data.Dims()
	c := columns{roles: make([]role, width)}
	first, last := 0, width-1
	if width > 1 && n >= longCount && countsUp(mat.Col(nil, 0, t.Data)) {
		c.roles[0] = droppedColumn
		t.Notes = append(t.Notes, describe(0)+" counts the rows, and is left out")
		first++
	}
	if t.Labels != nil || last-first < 2 {
		return c.extract(t, limit)
	}
	others := inner(t.Data, first, last)
	var odd []int
	for _, j := range []int{first, last} {
		if unlike(mat.Col(nil, j, t.Data), others) {
			odd = append(odd, j)
		}
	}
	const smallestImage, mnistSide = 8, 28
	side := int(math.Sqrt(float64(last - first)))
	image := side*side == last-first && side >= smallestImage
	switch {
	case len(odd) == 1 && image:
		c.roles[odd[0]] = labelColumn
		t.Notes = append(t.Notes, fmt.Sprintf("%s holds the labels of %d × %d images", describe(odd[0]), side, side))
	case len(odd) > 0:
		end := map[int]string{first: "first", last: "last"}[odd[0]]
		return fmt.Errorf("%s holds whole numbers unlike the other columns, and may be labels or an index; "+
			"set ReadSettings.Label to %s to leave it out of the data, or to none to keep it", describe(odd[0]), end)
	case image && side == mnistSide:
		return fmt.Errorf("the rows have %d numbers, one more than a %d × %d image, so %s or %s may be labels; "+
			"set ReadSettings.Label to first, last or none", side*side+1, side, side, describe(first), describe(last))
	}
	return c.extract(t, limit)
}
