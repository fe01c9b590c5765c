package demo

import (
	"image/color"
	"image/png"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// pixelCounts reads a PNG file and counts the pixels of each colour.
func pixelCounts(t *testing.T, path string) map[color.Color]int {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	img, err := png.Decode(file)
	require.NoError(t, err)
	counts := map[color.Color]int{}
	size := img.Bounds().Size()
	for i := range size.X * size.Y {
		counts[color.NRGBAModel.Convert(img.At(i%size.X, i/size.X))]++
	}
	return counts
}

func TestPlotDrawsEverySeriesWhateverItsValues(t *testing.T) {
	x := floats.Span(make([]float64, 30), 0, 6)
	wave, spread := make([]float64, len(x)), make([]float64, len(x))
	for i := range x {
		wave[i], spread[i] = math.Sin(x[i]), 0.15
	}
	wave[10], wave[20] = math.NaN(), math.Inf(1)
	series := []Series{
		{Label: "a wave with gaps and a band", X: x, Y: wave, Err: spread},
		{Label: "dashed", X: x, Y: spread, Style: Dashed},
		{Label: "points with bars", X: x[:8], Y: x[:8], Err: spread[:8], Style: Points},
		{Label: "indexed", Y: []float64{1.2, 0.9, 0.5}, Style: LinePoints},
	}
	markers := []Marker{{At: 0.8, Label: "βc"}, {At: 0}, {At: math.NaN()}}
	env := Env{Out: t.ArtifactDir()}
	require.NoError(t, env.Plot("figure.png", Figure{Title: "A figure", Panels: []Panel{
		{Title: "Linear", X: Axis{Label: "β"}, Y: Axis{Label: "χ"}, Series: series, VLines: markers, HLines: markers},
		{Title: "Logarithmic", X: Axis{Log: true}, Y: Axis{Log: true}, Series: series, VLines: markers},
		{Title: "Clipped", X: Axis{Min: 1, Max: 4}, Y: Axis{Min: 0, Max: 0.7}, Series: series, VLines: markers},
		{Title: "Constant", Series: series[1:2]},
		{Title: "Empty", Y: Axis{Log: true}},
	}}))
	counts := pixelCounts(t, env.Path("figure.png"))
	for i := range series {
		assert.Greater(t, counts[Color(i)], 500, "series %d", i)
	}

	ragged := Figure{Panels: []Panel{{Series: []Series{{X: x, Y: x[1:]}}}}}
	assert.ErrorContains(t, env.Plot("ragged.png", ragged), "30, 29 and 0 values")
}

func TestImageShadesAndTintsPixels(t *testing.T) {
	data := mat.NewDense(3, 4, []float64{1, 0, 0, 0, 1, 1, 0, 0, -1, 0, 0, 0})
	gray := Tiles{Title: "Masked", Data: data, Count: 2, Missing: mat.NewDense(1, 4, []float64{0, 0, 0, 1})}
	signed := Tiles{Title: "Signed", Data: data, Columns: 3, Signed: true}
	env := Env{Out: t.ArtifactDir()}
	require.NoError(t, env.Image("tiles.png", gray, signed))

	counts := pixelCounts(t, env.Path("tiles.png"))
	pixel, black := tileSide*tileSide/4, color.NRGBA{A: 0xff}
	assert.Equal(t, 3*pixel, counts[black])
	assert.Equal(t, 2*pixel, counts[blend(black, Orange, 0.45)])
	assert.Equal(t, 3*pixel, counts[signed.shade(1, 1)])
	assert.Equal(t, pixel, counts[signed.shade(-1, 1)])

	gray.Missing = mat.NewDense(1, 3, nil)
	assert.ErrorContains(t, env.Image("bad.png", gray), "the mask is 1×3")
}
