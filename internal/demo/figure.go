package demo

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// Figure is a grid of panels, filled row by row.
type Figure struct {
	Title string
	// Columns defaults to one row for up to three panels, two columns for
	// four, and three for more.
	Columns int
	Panels  []Panel
}

// Panel is one pair of axes. Its legend goes below it.
type Panel struct {
	Title  string
	X, Y   Axis
	Series []Series
	// VLines and HLines mark values of x and of y.
	VLines, HLines []Marker
}

// Marker is a dotted line across a panel, left out if At is NaN.
type Marker struct {
	At    float64
	Label string
	// Color defaults to Gray.
	Color color.Color
}

// The palette of Okabe and Ito, which stays distinct under colour blindness.
var (
	Blue   = color.NRGBA{0x00, 0x72, 0xb2, 0xff}
	Red    = color.NRGBA{0xd5, 0x5e, 0x00, 0xff}
	Green  = color.NRGBA{0x00, 0x9e, 0x73, 0xff}
	Purple = color.NRGBA{0xcc, 0x79, 0xa7, 0xff}
	Orange = color.NRGBA{0xe6, 0x9f, 0x00, 0xff}
	Sky    = color.NRGBA{0x56, 0xb4, 0xe9, 0xff}
	Black  = color.NRGBA{0x22, 0x22, 0x22, 0xff}
	Gray   = color.NRGBA{0x88, 0x88, 0x88, 0xff}
)

// Color returns the i-th colour of the palette, which repeats after eight.
func Color(i int) color.Color {
	palette := [...]color.Color{Blue, Red, Green, Purple, Orange, Sky, Black, Gray}
	return palette[i%len(palette)]
}

// Lengths are in points.
const (
	panelWidth, panelHeight    = 350, 235
	margin                     = 14
	titleHeight, headingHeight = 26, 20
	dotsPerInch                = 144
)

// Plot draws f into the named PNG file of the output folder.
func (e Env) Plot(name string, f Figure) error {
	img, err := f.render()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return writePNG(e.Path(name), img)
}

func (f Figure) columns() int {
	switch {
	case f.Columns > 0:
		return f.Columns
	case len(f.Panels) == 4:
		return 2
	}
	return min(len(f.Panels), 3)
}

func (f Figure) render() (image.Image, error) {
	if len(f.Panels) == 0 {
		return nil, errors.New("the figure has no panels")
	}
	columns := f.columns()
	rows := (len(f.Panels) + columns - 1) / columns
	plots := make([][]*plot.Plot, rows)
	for i := range plots {
		plots[i] = make([]*plot.Plot, columns)
	}
	legends := make([]legend, len(f.Panels))
	var legendHeight vg.Length
	for i, panel := range f.Panels {
		var err error
		if plots[i/columns][i%columns], legends[i], err = panel.build(); err != nil {
			return nil, fmt.Errorf("panel %d: %w", i, err)
		}
		legendHeight = max(legendHeight, legends[i].height())
	}

	tiles := draw.Tiles{
		Rows: rows, Cols: columns,
		PadLeft: margin, PadRight: margin, PadX: margin,
		PadTop: margin + headingHeight, PadBottom: margin + legendHeight, PadY: margin + headingHeight + legendHeight,
	}
	if f.Title != "" {
		tiles.PadTop += titleHeight
	}
	width := margin + vg.Length(columns)*(panelWidth+margin)
	height := tiles.PadTop + vg.Length(rows)*(panelHeight+tiles.PadY) - headingHeight
	canvas := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dotsPerInch))
	page := draw.New(canvas)
	title := textStyle(14)
	title.XAlign, title.YAlign = draw.XCenter, draw.YTop
	page.FillText(title, vg.Point{X: width / 2, Y: height - margin}, f.Title)

	cells := plot.Align(plots, tiles, page)
	heading := textStyle(12)
	heading.XAlign = draw.XCenter
	for i, panel := range f.Panels {
		p, cell := plots[i/columns][i%columns], cells[i/columns][i%columns]
		p.Draw(cell)
		data := p.DataCanvas(cell)
		page.FillText(heading, vg.Point{X: data.Center().X, Y: data.Max.Y + legendGap}, panel.Title)
		legends[i].draw(cell, vg.Point{X: data.Min.X, Y: cell.Min.Y})
	}
	return canvas.Image(), nil
}

func (panel Panel) build() (*plot.Plot, legend, error) {
	p := plot.New()
	p.BackgroundColor = nil
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe4}, color.Gray{0xe4}
	p.Add(grid)

	var key legend
	var xs, ys []float64
	var curves []plot.Plotter
	for i, s := range panel.Series {
		c, err := newCurve(s, Color(i), panel.X, panel.Y)
		if err != nil {
			return nil, key, fmt.Errorf("series %d %q: %w", i, s.Label, err)
		}
		xs, ys = c.appendExtent(xs, ys)
		p.Add(band{c}) // Every band lies below every curve.
		curves = append(curves, c)
		key.add(s.Label, c)
	}
	for _, m := range panel.VLines {
		xs = append(xs, m.At)
		p.Add(rule{m, panel.X, true})
	}
	for _, m := range panel.HLines {
		ys = append(ys, m.At)
		p.Add(rule{m, panel.Y, false})
	}
	p.Add(curves...)
	panel.X.configure(&p.X, xs)
	panel.Y.configure(&p.Y, ys)
	return p, key, nil
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func textStyle(size vg.Length) text.Style {
	return text.Style{Color: Black, Font: sans(size), Handler: plot.DefaultTextHandler}
}

func writePNG(path string, img image.Image) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, img), file.Close())
}
