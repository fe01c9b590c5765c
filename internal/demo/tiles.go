package demo

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/boltzmann/boltzmann/internal/rows"
)

// Tiles is a grid of small pictures, one for each row of a matrix.
type Tiles struct {
	// Title is written above the grid.
	Title string
	Data  mat.Matrix
	// Count limits the grid to the first rows of Data; 0 means all of them.
	Count int
	// Width is that of a picture, in pixels. The default makes it square.
	Width int
	// Columns is the number of pictures across. The default makes the grid square.
	Columns int
	// Signed draws negative values blue, 0 white and positive values red, each
	// picture on its own scale. Otherwise 0 is black and 1 is white.
	Signed bool
	// Missing, if given, tints the pixels where it is not 0. It has one row,
	// or one for each row of Data.
	Missing mat.Matrix
}

// tileSide is the rough size of an enlarged picture and tileGap the space
// around it, in pixels.
const tileSide, tileGap = 56, 3

// Image draws the grids, one below another, into the named PNG file of the
// output folder.
func (e Env) Image(name string, grids ...Tiles) error {
	if len(grids) == 0 {
		return fmt.Errorf("%s: there is no grid to draw", name)
	}
	const padding, titleLine, titleSize = 10, 26, 15
	title := textStyle(titleSize)
	title.YAlign = draw.YCenter
	corners := make([]image.Point, len(grids))
	width, height := 0, padding
	for i := range grids {
		if err := grids[i].resolve(); err != nil {
			return fmt.Errorf("%s: grid %d: %w", name, i, err)
		}
		if grids[i].Title != "" {
			height += titleLine
		}
		corners[i] = image.Pt(padding, height)
		size := grids[i].size()
		width = max(width, size.X, int(title.Width(grids[i].Title)))
		height += size.Y + padding
	}
	// At 72 dots an inch a point is a pixel.
	canvas := vgimg.NewWith(vgimg.UseWH(vg.Length(width+2*padding), vg.Length(height)), vgimg.UseDPI(72))
	page := draw.New(canvas)
	for i, t := range grids {
		page.FillText(title, vg.Point{X: padding, Y: vg.Length(height - corners[i].Y + titleLine/2)}, t.Title)
		t.paint(canvas.Image().Set, corners[i])
	}
	return writePNG(e.Path(name), canvas.Image())
}

// resolve fills in the defaults and checks the shapes.
func (t *Tiles) resolve() error {
	if t.Data == nil {
		return errors.New("it has no data")
	}
	n, pixels := t.Data.Dims()
	if t.Count < 1 || t.Count > n {
		t.Count = n
	}
	if t.Width < 1 {
		t.Width = int(math.Ceil(math.Sqrt(float64(pixels))))
	}
	if t.Columns < 1 {
		t.Columns = int(math.Ceil(math.Sqrt(float64(t.Count))))
	}
	if n == 0 || pixels == 0 {
		return errors.New("it has no data")
	}
	if t.Missing != nil {
		if r, c := t.Missing.Dims(); c != pixels || r != 1 && r < t.Count {
			return fmt.Errorf("the mask is %d×%d and the data %d×%d", r, c, n, pixels)
		}
	}
	return nil
}

// cell returns the size of a picture with its gap, and its enlargement.
func (t Tiles) cell() (size image.Point, zoom int) {
	_, pixels := t.Data.Dims()
	shape := image.Pt(t.Width, (pixels+t.Width-1)/t.Width)
	zoom = max(tileSide/max(shape.X, shape.Y), 2)
	return shape.Mul(zoom).Add(image.Pt(tileGap, tileGap)), zoom
}

func (t Tiles) size() image.Point {
	cell, _ := t.cell()
	return image.Pt(cell.X*t.Columns-tileGap, cell.Y*((t.Count+t.Columns-1)/t.Columns)-tileGap)
}

func (t Tiles) paint(set func(x, y int, c color.Color), corner image.Point) {
	cell, zoom := t.cell()
	_, pixels := t.Data.Dims()
	values, missing := make([]float64, pixels), make([]float64, pixels)
	for i := range t.Count {
		rows.Copy(values, t.Data, i)
		if t.Missing != nil {
			masks, _ := t.Missing.Dims()
			rows.Copy(missing, t.Missing, i%masks)
		}
		peak := floats.Norm(values, math.Inf(1))
		origin := corner.Add(image.Pt(i%t.Columns*cell.X, i/t.Columns*cell.Y))
		for j, v := range values {
			c := t.shade(v, peak)
			if missing[j] != 0 {
				c = blend(c, Orange, 0.45)
			}
			at := origin.Add(image.Pt(j%t.Width, j/t.Width).Mul(zoom))
			for k := range zoom * zoom {
				set(at.X+k%zoom, at.Y+k/zoom, c)
			}
		}
	}
}

func (t Tiles) shade(v, peak float64) color.NRGBA {
	black, white := color.NRGBA{A: 0xff}, color.NRGBA{0xff, 0xff, 0xff, 0xff}
	paper := color.NRGBA{0xf3, 0xf3, 0xf3, 0xff}
	switch {
	case !t.Signed:
		return blend(black, white, v)
	case v < 0:
		return blend(paper, color.NRGBA{0x05, 0x40, 0x90, 0xff}, -v/peak)
	default:
		return blend(paper, color.NRGBA{0xb0, 0x18, 0x18, 0xff}, v/peak)
	}
}

// blend moves from a to b by the share, which is clamped to [0, 1]; NaN is 0.
func blend(a, b color.NRGBA, share float64) color.NRGBA {
	if !(share > 0) {
		return a
	}
	mix := func(a, b uint8) uint8 {
		return uint8(math.Round(float64(a) + min(share, 1)*(float64(b)-float64(a))))
	}
	return color.NRGBA{mix(a.R, b.R), mix(a.G, b.G), mix(a.B, b.B), 0xff}
}
