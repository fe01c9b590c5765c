package figure

import (
	"image/color"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

func TestImagesShadesPixelsInTheirPlaces(t *testing.T) {
	gray := func(level uint8) color.NRGBA { return color.NRGBA{level, level, level, 0xff} }
	black, white, ochre := gray(0), gray(0xff), missingColor
	red, blue := color.NRGBA{0xb0, 0x18, 0x18, 0xff}, color.NRGBA{0x05, 0x40, 0x90, 0xff}
	mask := mat.NewDense(2, 4, []float64{0, 1, 0, 0, 0, 0, 0, 0})
	for name, c := range map[string]struct {
		data     []float64
		settings ImageSettings
		want     [][]color.NRGBA // by lines of the whole grid
	}{
		"probabilities": {[]float64{0.2, 0.2, 0.2, 0.6, 0.6, 0.2, 0.2, 0.2}, ImageSettings{},
			[][]color.NRGBA{{gray(51), gray(51), gray(153), gray(51)}, {gray(51), gray(153), gray(51), gray(51)}}},
		"spins in a column": {[]float64{1, -1, -1, -1, 1, 1, 1, -1}, ImageSettings{Width: 4, Columns: 1},
			[][]color.NRGBA{{white, black, black, black}, {white, white, white, black}}},
		"a given scale": {[]float64{0, 51, 255, 999, 0, 0, 0, 0}, ImageSettings{White: 255, Count: 1},
			[][]color.NRGBA{{black, gray(51)}, {white, white}}},
		"constant": {[]float64{7, 7, 7, 7, 7, 7, 7, 7}, ImageSettings{Count: 1}, [][]color.NRGBA{{black, black}, {black, black}}},
		"missing": {[]float64{1, 1, 0, 0, nan, 0, inf, 1}, ImageSettings{Missing: mask},
			[][]color.NRGBA{{white, ochre, ochre, black}, {black, black, ochre, white}}},
		"signed": {[]float64{3, -3, 0, 0, 0, 0, 0, -0.1}, ImageSettings{Signed: true},
			[][]color.NRGBA{{red, blue, white, white}, {white, white, white, blue}}},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := Images(mat.NewDense(2, 4, c.data), c.settings)
			require.NoError(t, err)
			var tape recorder.Canvas
			p.Draw(draw.NewCanvas(&tape, 200, 700))
			drawn, ok := tape.Actions[len(tape.Actions)-1].(*recorder.DrawImage)
			require.True(t, ok)
			size, shown := drawn.Image.Bounds().Size(), drawn.Rectangle.Size()
			assert.InEpsilon(t, float64(size.X)/float64(size.Y), float64(shown.X/shown.Y), 1e-9, "pixels are square")
			for i, line := range c.want {
				for j, want := range line {
					got := drawn.Image.At((2*j+1)*size.X/(2*len(line)), (2*i+1)*size.Y/(2*len(c.want)))
					assert.Equal(t, want, color.NRGBAModel.Convert(got), "line %d, pixel %d", i, j)
				}
			}
		})
	}
}
