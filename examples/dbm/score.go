package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/mnist"
)

// machine is what the monotone and the layered model have in common.
type machine interface {
	Infer(ctx context.Context, data, missing mat.Matrix, s dbm.InferSettings) (*dbm.MeanField, error)
	Complete(ctx context.Context, data, missing mat.Matrix, s dbm.InferSettings) (*dbm.Completion, error)
	Classify(ctx context.Context, data, missing mat.Matrix, s dbm.InferSettings) (*dbm.Classification, error)
}

// entrant is a trained model with its results.
type entrant struct {
	name    string
	model   machine
	entries int // columns of its marginals
	card    scorecard
}

// scorecard has the marks for randomly hidden pixels at its top level.
type scorecard struct {
	marks
	Patch       marks    `json:"patch"`
	FixedPoints []census `json:"fixed_points"`
}

type marks struct {
	Accuracy float64 `json:"accuracy"`
	// PixelError is the fraction of the hidden pixels that are filled in wrongly.
	PixelError float64 `json:"pixel_error"`
	// Unconverged counts the images on which mean field missed its tolerance.
	Unconverged int `json:"unconverged"`

	completed mat.Matrix
}

// census holds, for each of some images, how many fixed points the starts reached.
type census struct {
	Hidden      float64   `json:"hidden"`
	Starts      int       `json:"starts"`
	Found       []float64 `json:"found"`
	Unconverged int       `json:"unconverged"`
}

// exam is the test set with its damage, which is the same for every model.
type exam struct {
	images, scattered, patch *dataset.Bits
	labels                   []int
	seed                     uint64
	censusImages             int
}

func newExam(test *mnist.Set, seed uint64, censusImages int) *exam {
	src := rand.NewPCG(seed, 1)
	return &exam{
		images: test.Threshold(), labels: test.Labels, seed: seed, censusImages: min(censusImages, test.Len()),
		scattered: scatter(hideRate).masks(test.Len(), src), patch: damage(hidePatch).masks(test.Len(), src),
	}
}

func (x *exam) score(ctx context.Context, e *entrant) (err error) {
	if e.card.marks, err = x.mark(ctx, e, "scattered pixels", x.scattered); err != nil {
		return err
	}
	if e.card.Patch, err = x.mark(ctx, e, "a patch", x.patch); err != nil {
		return err
	}
	for _, hidden := range []float64{hideRate, 0.9} {
		c, err := x.countFixedPoints(ctx, e, hidden)
		if err != nil {
			return err
		}
		e.card.FixedPoints = append(e.card.FixedPoints, c)
	}
	return nil
}

// fatal lets a missed tolerance pass, as the summary reports it.
func fatal(err error) bool { return err != nil && !errors.Is(err, dbm.ErrNotConverged) }

func (x *exam) mark(ctx context.Context, e *entrant, damage string, missing mat.Matrix) (marks, error) {
	const tolerance = 1e-3
	classes, err := e.model.Classify(ctx, x.images, missing,
		dbm.InferSettings{Tolerance: tolerance, Observer: demo.Bar(e.name + ": classifying without " + damage)})
	if fatal(err) {
		return marks{}, err
	}
	filled, err := e.model.Complete(ctx, x.images, missing,
		dbm.InferSettings{Tolerance: tolerance, Observer: demo.Bar(e.name + ": completing " + damage)})
	if fatal(err) {
		return marks{}, err
	}

	m := marks{completed: filled.Mean}
	var right, wrongPixels float64
	for i, label := range x.labels {
		if classes.Labels[i] == label {
			right++
		}
		if !(classes.Residuals[i] <= tolerance) {
			m.Unconverged++
		}
		for j, value := range filled.Filled.RawRowView(i) {
			wrongPixels += math.Abs(value - x.images.At(i, j))
		}
	}
	m.Accuracy, m.PixelError = right/float64(len(x.labels)), wrongPixels/mat.Sum(missing)
	return m, nil
}

// countFixedPoints starts mean field from random corners, on images with a
// fraction of their pixels hidden.
func (x *exam) countFixedPoints(ctx context.Context, e *entrant, hidden float64) (census, error) {
	const (
		starts    = 32
		tolerance = 1e-4
		distinct  = 0.1 // in the marginal that differs most
	)
	c, rng := census{Hidden: hidden, Starts: starts}, rand.New(rand.NewPCG(x.seed, 2))
	missing := scatter(hidden).masks(x.censusImages, rng)
	start := mat.NewDense(starts, e.entries, nil)
	for image := range x.censusImages {
		start.Apply(func(int, int, float64) float64 { return float64(rng.IntN(2)) }, start)
		copies := slices.Repeat([]int{image}, starts)
		field, err := e.model.Infer(ctx, dataset.Select(x.images, copies), dataset.Select(missing, copies),
			dbm.InferSettings{Start: start, Tolerance: tolerance})
		if fatal(err) {
			return c, err
		}
		var found [][]float64
		for row, residual := range field.Residuals {
			q := field.Marginals.RawRowView(row)
			if !(residual <= tolerance) {
				c.Unconverged++
			} else if !slices.ContainsFunc(found, func(p []float64) bool { return floats.Distance(p, q, math.Inf(1)) < distinct }) {
				found = append(found, q)
			}
		}
		c.Found = append(c.Found, float64(len(found)))
	}
	return c, nil
}

func (e *entrant) print() {
	fmt.Printf("\nThe %s model\n", e.name)
	e.card.print("60% of pixels hidden")
	e.card.Patch.print("a patch hidden")
	for _, c := range e.card.FixedPoints {
		fmt.Printf("  %.0f%% of pixels hidden:  %d starts find %.1f fixed points an image, and %.0f at most%s\n",
			100*c.Hidden, c.Starts, stat.Mean(c.Found, nil), floats.Max(c.Found), caveat(c.Unconverged))
	}
}

func (m marks) print(title string) {
	fmt.Printf("  %-22s accuracy %.2f%%, pixel error %.2f%%%s\n", title+":", 100*m.Accuracy, 100*m.PixelError, caveat(m.Unconverged))
}

func caveat(unconverged int) string {
	if unconverged == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d did not converge)", unconverged)
}

// pictures returns a row of digits for each damage and each completion of it.
func (x *exam) pictures(entrants []*entrant) []demo.Tiles {
	count := min(16, len(x.labels))
	row := func(title string, data, missing mat.Matrix) demo.Tiles {
		return demo.Tiles{Title: title, Data: data, Missing: missing, Count: count, Columns: count}
	}
	damaged := func(title string, missing mat.Matrix) demo.Tiles {
		shown := mat.NewDense(count, pixels, nil)
		shown.Apply(func(i, j int, _ float64) float64 { return x.images.At(i, j) * (1 - missing.At(i, j)) }, shown)
		return row(title, shown, dataset.Slice(missing, 0, count))
	}
	rows := []demo.Tiles{row("Original", x.images, nil), damaged("60% of the pixels hidden", x.scattered)}
	for _, e := range entrants {
		rows = append(rows, row("Completed by the "+e.name+" model", e.card.completed, nil))
	}
	rows = append(rows, damaged("A patch hidden", x.patch))
	for _, e := range entrants {
		rows = append(rows, row("Completed by the "+e.name+" model", e.card.Patch.completed, nil))
	}
	return rows
}
