package figure

import (
	"image/color"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

func TestLogoStacksLettersByTheirWeights(t *testing.T) {
	d := record(t)(Logo(mat.NewDense(2, 3, []float64{2, 1, -3, math.NaN(), 0, 0}), "EKF", Settings{}))
	for letter, want := range map[int][2]float64{1: {1, 3}, 0: {0, 1}, 4: {-3, 0}} {
		low, high := math.Inf(1), math.Inf(-1)
		for _, s := range d.shapes {
			for k := 1; s.color == palette[letter] && k < len(s.points); k += 2 {
				low, high = min(low, s.points[k]), max(high, s.points[k])
			}
		}
		assert.InDeltaSlice(t, want[:], []float64{low, high}, 1e-6)
	}
}

func TestHeatMapsPutEachValueInItsPlace(t *testing.T) {
	shade := func(p *plot.Plot, x, y float64) color.NRGBA {
		picture := vgimg.NewWith(vgimg.UseWH(400, 300), vgimg.UseDPI(72))
		p.Draw(draw.New(picture))
		toX, toY := p.Transforms(new(p.DataCanvas(draw.New(picture))))
		return color.NRGBAModel.Convert(picture.Image().At(int(toX(x)), 300-int(toY(y)))).(color.NRGBA)
	}
	red, blue := ImageSettings{Signed: true}.shade(1, 1), ImageSettings{Signed: true}.shade(-1, 1)

	p, err := Mutations(mat.NewDense(2, 3, []float64{-1, 9, 0, 0, 9, 1}), "C-D", "", Settings{})
	require.NoError(t, err)
	assert.Equal(t, []color.NRGBA{blue, red}, []color.NRGBA{shade(p, 0, 1), shade(p, 1, 0)}, "D comes before C, and the gap is left out")

	p, err = Contacts(mat.NewSymDense(3, []float64{0, 0, 1, 0, 0, -1, 1, -1, 0}), Settings{})
	require.NoError(t, err)
	assert.Equal(t, []color.NRGBA{red, red, blue}, []color.NRGBA{shade(p, 0, 2), shade(p, 2, 0), shade(p, 1, 2)})

	_, err = Mutations(mat.NewDense(2, 3, nil), "ACGT", "", Settings{})
	assert.ErrorContains(t, err, `a column for each letter of "ACGT"`)
}
