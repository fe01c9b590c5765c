package figure

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot/plotter"
)

var nan, inf = math.NaN(), math.Inf(1)

func TestLinesDrawsGapsBandsAndMarks(t *testing.T) {
	s := Settings{
		Title: `a <b> & $c$`,
		X:     Axis{Label: "x", Min: -1, Max: 7, Marks: []Mark{{At: 2.5, Label: "here"}, {At: nan, Label: "nowhere"}, {At: 9}}},
		Y:     Axis{Min: -1, Max: 9},
	}
	d := record(t)(Lines(s,
		Series{Label: "gaps", Y: []float64{1, 2, nan, 4, inf, 6, 7}},
		Series{X: []float64{1, 2, 3}, Y: []float64{3, 5, 6}, StdErr: []float64{0.5, 1, inf}, Style: Dashed},
		Series{X: []float64{4, 5}, Y: []float64{0, 1}, Style: Points}))
	d.has(t, palette[0], solid(0, 1, 1, 2), filled(3, 4), solid(5, 6, 6, 7))
	d.has(t, palette[1], dashed(1, 3, 2, 5, 3, 6))
	d.has(t, translucent(palette[1]), filled(1, 4, 2, 7, 2, 3, 1, 2))
	d.has(t, palette[2], filled(4, 0), filled(5, 1))
	d.has(t, grey, dashed(2.5, -1, 2.5, 9))
	d.says(t, s.Title, "x", "gaps", "here", "± 2 s.e.")
	assert.NotContains(t, d.texts, "nowhere")
}

func TestLegendStandsBesideTheData(t *testing.T) {
	p, err := Lines(Settings{}, Series{Label: "short", Y: []float64{0, 1}})
	require.NoError(t, err)
	const added = "a long entry that the user adds"
	p.Legend.Add(added, &plotter.Line{})
	d := record(t)(p, nil)
	assert.Greater(t, d.texts["short"].X, d.data.Max.X)
	assert.Greater(t, d.texts[added].X, d.data.Max.X)
}

func TestLinesSaysWhenNothingCanBeShown(t *testing.T) {
	record(t)(Lines(Settings{})).says(t, "no values to show")
	record(t)(Lines(Settings{Y: Axis{Log: true}}, Series{Y: []float64{0, -1, nan}})).says(t, "no values to show")
}

func TestTicksAreFewAndTrue(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 2000 {
		axis, lo := Axis{Log: i%2 == 0}, math.Pow(10, 20*rng.Float64()-10)
		hi := lo * (1 + math.Pow(10, 12*rng.Float64()-7))
		if i%4 == 1 {
			lo -= hi * rng.Float64()
		}
		labels := map[string]bool{}
		for _, tick := range axis.ticks(lo, hi) {
			require.True(t, lo <= tick.Value && tick.Value <= hi)
			if !tick.IsMinor() {
				value, err := strconv.ParseFloat(tick.Label, 64)
				require.NoError(t, err)
				require.InDelta(t, tick.Value, value, 1e-3*(hi-lo))
				require.LessOrEqual(t, len(tick.Label), 16, tick.Label)
				labels[tick.Label] = true
			}
		}
		require.True(t, len(labels) >= 2 && len(labels) <= 10, "%g to %g: %v", lo, hi, labels)
	}
}

func TestAnyValuesCanBeSaved(t *testing.T) {
	for _, values := range [][]float64{
		nil, {0}, {1, 1}, {0, 0}, {-3, -3}, {1e-20, 1e-20}, {1, 1 + 1e-15}, {1e90, 1e90 + 1e75}, {0, 5e-324}, {1e-99, 2e-99},
		{-1, 0, 1}, {nan, inf, -inf}, {-1e308, 1e308}, {-1e100, 1e100}, {1e-100, 1e100},
	} {
		for _, log := range []bool{false, true} {
			t.Run(fmt.Sprint(values, log), func(t *testing.T) {
				axis := Axis{Label: "β", Log: log, Marks: []Mark{{At: 0}, {At: inf}}}
				if len(values) > 1 {
					axis.Marks = nil
				}
				p, err := Lines(Settings{X: axis, Y: axis}, Series{Label: "χ", X: values, Y: values, StdErr: values, Style: LinePoints})
				require.NoError(t, err)
				for _, format := range []string{"png", "svg", "pdf"} {
					picture, err := p.WriterTo(200, 150, format)
					require.NoError(t, err)
					_, err = picture.WriteTo(io.Discard)
					require.NoError(t, err)
				}
			})
		}
	}
}
