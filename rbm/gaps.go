package rbm

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// A row of the trainer's data keeps the draws of its missing cells from one epoch to
// the next, and so needs fewer sweeps than a row that is seen once.
const (
	gapSweeps      = 3
	freshGapSweeps = 30
	gapsTensor     = "missing_cells"
)

// gaps is a view of data in which each NaN is replaced with a value.
type gaps struct {
	mat.Matrix
	// The gaps of row i have the places first[i] to first[i+1]−1 in columns and values.
	first, columns []int
	values         []float64
}

// findGaps returns nil if data has no NaN. Otherwise each gap gets a random known
// value from its column of donors.
func findGaps(data, donors mat.Matrix, rng *rand.Rand) (*gaps, error) {
	n, columns := data.Dims()
	g, x := &gaps{Matrix: data, first: []int{0}}, make([]float64, columns)
	inColumn := make([][]int, columns)
	for row := range n {
		rows.Copy(x, data, row)
		for i, value := range x {
			if math.IsNaN(value) {
				inColumn[i], g.columns = append(inColumn[i], len(g.columns)), append(g.columns, i)
			}
		}
		g.first = append(g.first, len(g.columns))
	}
	if g.columns == nil {
		return nil, nil
	}
	g.values = make([]float64, len(g.columns))
	for i, places := range inColumn {
		if places == nil {
			continue
		}
		var known []float64
		for _, value := range mat.Col(nil, i, donors) {
			if math.Abs(value) < math.Inf(1) {
				known = append(known, value)
			}
		}
		if known == nil {
			return nil, fmt.Errorf("column %d has no known value; leave it out", i)
		}
		for _, place := range places {
			g.values[place] = known[rng.IntN(len(known))]
		}
	}
	return g, nil
}

// check returns an error for a known value that the layer refuses, before any copy of
// that value in a gap can be blamed.
func (g *gaps) check(l *units.Layer) error {
	_, _, err := knownValues(l, g.Matrix)
	return err
}

func (g *gaps) At(row, column int) float64 {
	for place := g.first[row]; place < g.first[row+1]; place++ {
		if g.columns[place] == column {
			return g.values[place]
		}
	}
	return g.Matrix.At(row, column)
}

func (g *gaps) T() mat.Matrix { return mat.Transpose{Matrix: g} }

func (g *gaps) RowTo(dst []float64, row int) {
	rows.Copy(dst, g.Matrix, row)
	for place := g.first[row]; place < g.first[row+1]; place++ {
		dst[g.columns[place]] = g.values[place]
	}
}

// checkSaved refuses a checkpoint whose draws are no values of their variables.
func (g *gaps) checkSaved(f *tensorfile.File, l *units.Layer) error {
	if g == nil {
		return nil
	}
	values, err := f.Floats(gapsTensor, len(g.values))
	for place, value := range values {
		if s, _ := l.Locate(g.columns[place]); s.Refuse(value) != "" {
			return fmt.Errorf("tensor %q has %g for column %d: %s", gapsTensor, value, g.columns[place], s.Refuse(value))
		}
	}
	return err
}

// withGaps returns data as it is or, if the settings allow NaN and it has some, as
// checked gaps filled from donors.
func (t *Trainer) withGaps(data, donors mat.Matrix, l *units.Layer) (mat.Matrix, error) {
	if !t.settings.AllowMissing {
		return data, nil
	}
	if err := l.CheckShape(data); err != nil {
		return nil, err
	}
	g, err := findGaps(data, donors, stream.New(t.settings.Seed, "gaps").At(t.Progress().Done).Rand())
	if g == nil {
		return data, err
	}
	return g, g.check(l)
}

// drawGaps gives the batch, which holds the given rows, new draws of their missing
// cells. Averaged over those, the gradient is that of the known cells' likelihood.
func (t *Trainer) drawGaps(g *gaps, which []int, sweeps int) {
	v := t.batch.Visible
	clamp, x, missing := v.NewClamp(), make([]float64, v.Variables), make([]float64, v.Variables)
	framed := t.frame.Data(g)
	for lane, row := range which {
		rows.Copy(x, framed, row)
		clear(missing)
		for _, i := range g.columns[g.first[row]:g.first[row+1]] {
			missing[i] = 1
		}
		clamp.Hold(lane, x, missing)
	}
	t.batch.Seed(t.loop.Key("gap draws"), 0)
	for range sweeps {
		t.batch.Sweep(nil, 1)
		clamp.Apply()
	}
	states := t.frame.LeaveStates(v.Matrix())
	for lane, row := range which {
		for place := g.first[row]; place < g.first[row+1]; place++ {
			g.values[place] = states.At(lane, g.columns[place])
		}
	}
}
