package figure

import (
	"image/color"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

// shape is a stroked or filled path, as x₀, y₀, x₁, y₁, … in the units of the data.
type shape struct {
	color          color.Color
	filled, dashed bool
	points         []float64
}

// drawing is what a plot with linear axes puts on a canvas.
type drawing struct {
	shapes []shape // those within the axes
	texts  map[string]vg.Point
	data   vg.Rectangle
}

func record(t *testing.T) func(*plot.Plot, error) drawing {
	return func(p *plot.Plot, err error) drawing {
		t.Helper()
		require.NoError(t, err)
		var tape recorder.Canvas
		canvas := draw.NewCanvas(&tape, 500, 300)
		p.Draw(canvas)
		d := drawing{texts: map[string]vg.Point{}, data: p.DataCanvas(canvas).Rectangle}
		var pen shape
		add := func(path vg.Path, filled bool) {
			s := shape{color: pen.color, filled: filled, dashed: pen.dashed && !filled}
			for _, step := range path {
				at := step.Pos.Sub(d.data.Min)
				if step.Pos.X > d.data.Max.X+1 {
					return
				}
				if step.Type == vg.ArcComp { // A dot is known by its centre.
					s.points = nil
				}
				if step.Type != vg.CloseComp {
					s.points = append(s.points,
						p.X.Min+float64(at.X/d.data.Size().X)*(p.X.Max-p.X.Min), p.Y.Min+float64(at.Y/d.data.Size().Y)*(p.Y.Max-p.Y.Min))
				}
			}
			d.shapes = append(d.shapes, s)
		}
		for _, action := range tape.Actions {
			switch a := action.(type) {
			case *recorder.SetColor:
				pen.color = a.Color
			case *recorder.SetLineDash:
				pen.dashed = len(a.Dashes) > 0
			case *recorder.Stroke:
				add(a.Path, false)
			case *recorder.Fill:
				add(a.Path, true)
			case *recorder.FillString:
				d.texts[a.String] = a.Point
			}
		}
		return d
	}
}

// has asserts that the shapes of one colour are exactly those given, in order.
func (d drawing) has(t *testing.T, c color.Color, want ...shape) {
	t.Helper()
	var got []shape
	for _, s := range d.shapes {
		if s.color == c {
			got = append(got, s)
		}
	}
	require.Len(t, got, len(want))
	for i, s := range got {
		assert.Equal(t, [2]bool{want[i].filled, want[i].dashed}, [2]bool{s.filled, s.dashed}, "shape %d", i)
		require.Len(t, s.points, len(want[i].points), "shape %d", i)
		assert.InDeltaSlice(t, want[i].points, s.points, 1e-9, "shape %d", i)
	}
}

func (d drawing) says(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assert.Contains(t, d.texts, text)
	}
}

func solid(points ...float64) shape  { return shape{points: points} }
func dashed(points ...float64) shape { return shape{points: points, dashed: true} }
func filled(points ...float64) shape { return shape{points: points, filled: true} }
