package demo

import (
	"fmt"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Style is the way a series is drawn.
type Style int

// The styles of a series.
const (
	Line Style = iota
	Dashed
	Points
	LinePoints
)

// Series is a sequence of points. A NaN or an infinity leaves a gap.
type Series struct {
	// Label names the series in the legend, which lists a label once and
	// leaves out an empty one.
	Label string
	// X defaults to 0, 1, 2, ….
	X, Y []float64
	// Err, if given, shows Y ± Err: as bars on Points and as a band otherwise.
	Err   []float64
	Style Style
	// Color defaults to Color(i) for the panel's i-th series.
	Color color.Color
}

// curve draws a series.
type curve struct {
	Series
	xAxis, yAxis Axis
}

func newCurve(s Series, fallback color.Color, x, y Axis) (curve, error) {
	if s.X == nil {
		for i := range s.Y {
			s.X = append(s.X, float64(i))
		}
	}
	if len(s.X) != len(s.Y) || s.Err != nil && len(s.Err) != len(s.Y) {
		return curve{}, fmt.Errorf("its X, Y and Err have %d, %d and %d values", len(s.X), len(s.Y), len(s.Err))
	}
	if s.Color == nil {
		s.Color = fallback
	}
	return curve{s, x, y}, nil
}

func (c curve) shows(i int) bool { return c.xAxis.shows(c.X[i]) && c.yAxis.shows(c.Y[i]) }

func (c curve) showsError(i int) bool {
	return c.Err != nil && c.shows(i) && c.yAxis.shows(c.Y[i]+c.Err[i])
}

// runs returns the unbroken stretches of indices that pass keep.
func (c curve) runs(keep func(int) bool) [][]int {
	var runs [][]int
	for i := range c.Y {
		if !keep(i) {
			continue
		}
		if i == 0 || !keep(i-1) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], i)
	}
	return runs
}

// appendExtent appends the coordinates that the axes should reach.
func (c curve) appendExtent(xs, ys []float64) ([]float64, []float64) {
	for i, y := range c.Y {
		if c.shows(i) {
			xs, ys = append(xs, c.X[i]), append(ys, y)
		}
		if c.showsError(i) {
			ys = append(ys, y-c.Err[i], y+c.Err[i])
		}
	}
	return xs, ys
}

// place returns the position of point i, moved by the given number of errors.
// An error that reaches below zero on a log axis runs to the panel's edge.
func (c curve) place(canvas draw.Canvas, p *plot.Plot, i int, errs float64) vg.Point {
	y := c.Y[i]
	if errs != 0 {
		if y += errs * c.Err[i]; !c.yAxis.shows(y) {
			y = p.Y.Min
		}
	}
	return vg.Point{X: canvas.X(p.X.Norm(c.X[i])), Y: canvas.Y(p.Y.Norm(y))}
}

func (c curve) lineStyle() draw.LineStyle {
	style := draw.LineStyle{Color: c.Color, Width: 1.5}
	if c.Style == Dashed {
		style.Dashes = []vg.Length{5, 3.5}
	}
	return style
}

func (c curve) glyphStyle() draw.GlyphStyle {
	style := draw.GlyphStyle{Color: c.Color, Radius: 2.4, Shape: draw.CircleGlyph{}}
	if len(c.Y) > 100 {
		style.Radius = 1.4
	}
	return style
}

func (c curve) hasPoints() bool { return c.Style == Points || c.Style == LinePoints }

// Plot implements plot.Plotter.
func (c curve) Plot(canvas draw.Canvas, p *plot.Plot) {
	for _, run := range c.runs(c.shows) {
		line := make([]vg.Point, len(run))
		for j, i := range run {
			line[j] = c.place(canvas, p, i, 0)
			if c.hasPoints() || len(run) == 1 {
				canvas.DrawGlyph(c.glyphStyle(), line[j])
			}
		}
		if c.Style != Points {
			canvas.StrokeLines(c.lineStyle(), canvas.ClipLinesXY(line)...)
		}
	}
}

// Thumbnail implements plot.Thumbnailer.
func (c curve) Thumbnail(canvas *draw.Canvas) {
	middle := canvas.Center()
	if c.Style != Points {
		canvas.StrokeLine2(c.lineStyle(), canvas.Min.X, middle.Y, canvas.Max.X, middle.Y)
	}
	if c.hasPoints() {
		canvas.DrawGlyph(c.glyphStyle(), middle)
	}
}

// band draws the errors of a series.
type band struct{ curve }

// Plot implements plot.Plotter.
func (b band) Plot(canvas draw.Canvas, p *plot.Plot) {
	shade := color.NRGBAModel.Convert(b.Color).(color.NRGBA)
	shade.A /= 5
	for _, run := range b.runs(b.showsError) {
		outline := make([]vg.Point, 2*len(run))
		for j, i := range run {
			top, bottom := b.place(canvas, p, i, 1), b.place(canvas, p, i, -1)
			outline[j], outline[len(outline)-1-j] = top, bottom
			if b.Style == Points {
				canvas.StrokeLines(draw.LineStyle{Color: b.Color, Width: 0.9}, canvas.ClipLinesXY([]vg.Point{top, bottom})...)
			}
		}
		if b.Style != Points {
			canvas.FillPolygon(shade, canvas.ClipPolygonXY(outline))
		}
	}
}

// rule draws a marker, with its label along the line.
type rule struct {
	Marker
	axis     Axis
	vertical bool
}

// Plot implements plot.Plotter.
func (r rule) Plot(canvas draw.Canvas, p *plot.Plot) {
	if !r.axis.shows(r.At) {
		return
	}
	if r.Color == nil {
		r.Color = Gray
	}
	label := textStyle(9.5)
	label.XAlign = draw.XRight
	from, to := canvas.Min, canvas.Max
	offset := vg.Point{X: -2, Y: 2}
	if r.vertical {
		from.X = canvas.X(p.X.Norm(r.At))
		to.X, offset.Y, label.Rotation = from.X, -2, math.Pi/2
	} else {
		from.Y = canvas.Y(p.Y.Norm(r.At))
		to.Y = from.Y
	}
	if canvas.Contains(from) {
		canvas.StrokeLines(draw.LineStyle{Color: r.Color, Width: 1, Dashes: []vg.Length{1.5, 2.5}}, []vg.Point{from, to})
		canvas.FillText(label, to.Add(offset), r.Label)
	}
}
