package demo

import (
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// legend flows its entries into lines below a panel, where it cannot cover
// the data as gonum's own can.
type legend struct {
	entries []legendEntry
	next    vg.Point // where the next entry starts, from the top left corner
}

type legendEntry struct {
	label string
	thumb plot.Thumbnailer
	at    vg.Point
}

const (
	legendWidth = panelWidth - 55
	legendLine  = 14
	legendText  = 10
	legendGap   = 4
	thumbWidth  = 20
)

// add leaves out empty labels and repeated ones.
func (l *legend) add(label string, thumb plot.Thumbnailer) {
	if label == "" || slices.ContainsFunc(l.entries, func(e legendEntry) bool { return e.label == label }) {
		return
	}
	width := thumbWidth + legendGap + textStyle(legendText).Width(label)
	if len(l.entries) == 0 || l.next.X+width > legendWidth {
		l.next = vg.Point{Y: l.next.Y - legendLine}
	}
	l.entries = append(l.entries, legendEntry{label, thumb, l.next})
	l.next.X += width + 3*legendGap
}

func (l *legend) height() vg.Length { return -l.next.Y }

func (l *legend) draw(c draw.Canvas, topLeft vg.Point) {
	style := textStyle(legendText)
	style.YAlign = draw.YCenter
	for _, e := range l.entries {
		c.Min = topLeft.Add(e.at).Sub(vg.Point{Y: legendGap})
		c.Max = c.Min.Add(vg.Point{X: thumbWidth, Y: legendLine})
		e.thumb.Thumbnail(&c)
		c.FillText(style, vg.Point{X: c.Max.X + legendGap, Y: c.Center().Y}, e.label)
	}
}
