package figure

import (
	"image/color"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering"
)

func TestTraining(t *testing.T) {
	reports := []ebm.Report{
		{Progress: ebm.Progress{Done: 10}, Flip: 0.5, HiddenFlip: 0.4, Gap: -1},
		{Progress: ebm.Progress{Done: 20}, Flip: 0.3, HiddenFlip: 0.1, Gap: 2},
	}
	d := record(t)(Training(reports, nil, Settings{}))
	d.has(t, palette[0], solid(10, 0.5, 20, 0.3))
	d.has(t, palette[1], solid(10, 0.4, 20, 0.1))
	d.says(t, "update", "flip rate", "visible", "hidden")

	d = record(t)(Training(reports, func(r ebm.Report) float64 { return r.Gap }, Settings{Y: Axis{Label: "gap"}}))
	d.has(t, palette[0], solid(10, -1, 20, 2))
	d.says(t, "gap")

	reports[0].Loss, reports[1].Loss = 7, 5
	d = record(t)(Training(reports, nil, Settings{}))
	d.has(t, palette[0], solid(10, 7, 20, 5))
	d.says(t, "loss")
}

func TestResponse(t *testing.T) {
	points := []tempering.Point{{Beta: 1, HeatCapacity: ebm.Estimate{Value: 3, StdErr: 0.5}}, {Beta: 2, HeatCapacity: ebm.Estimate{Value: 5, StdErr: 1}}}
	d := record(t)(Response(points, nil, Settings{Overlay: []Series{{Label: "exact", X: []float64{1.5}, Y: []float64{4}}}}))
	d.has(t, palette[0], solid(1, 3, 2, 5))
	d.has(t, translucent(palette[0]), filled(1, 4, 2, 7, 2, 3, 1, 2))
	d.has(t, palette[1], filled(1.5, 4))
	d.says(t, "β", "heat capacity β² Var E", "sampled", "exact")
}

func TestTrace(t *testing.T) {
	r := &sampler.Result{
		Energies: [][]float64{{1, 2}, {4, 3}},
		Draws:    []*mat.Dense{mat.NewDense(2, 1, []float64{5, 6}), mat.NewDense(2, 1, []float64{8, 7})},
	}
	d := record(t)(Trace(r, nil, Settings{}))
	d.has(t, palette[0], solid(0, 1, 1, 2))
	d.has(t, palette[1], solid(0, 4, 1, 3))
	d.says(t, "draw", "energy", "chain 0", "chain 1")
	record(t)(Trace(r, func(x []float64) float64 { return -x[0] }, Settings{})).has(t, palette[1], solid(0, -8, 1, -7))
}

func TestPhases(t *testing.T) {
	fork := &cayley.Phase{Beta: 1, Symmetric: true}
	d := record(t)(Phases(&cayley.Diagram{Branches: [][]*cayley.Phase{
		{{Beta: 0, Symmetric: true}, fork, {Beta: 2, Symmetric: true, UnstableModes: 1}},
		{{Beta: 2, Magnetization: -1}, fork, {Beta: 2, Magnetization: 1}},
		{},
	}}, nil, Settings{}))
	d.has(t, palette[0], solid(0, 0, 1, 0), dashed(1, 0, 2, 0))
	d.has(t, palette[1], solid(2, -1, 1, 0, 2, 1))
	d.says(t, "magnetisation", "symmetric", "symmetric, unstable", "ordered")
}

func history() *cascade.History {
	h := &cascade.History{Variances: []float64{2, 1}, Transitions: []cascade.Transition{{Kind: cascade.Ordered, Mode: 1, Update: 20}}}
	for _, k := range []float64{1, 2} {
		second := cascade.Fluctuation{Chi: ebm.Estimate{Value: 4 * k}, ChiAbs: ebm.Estimate{Value: 5 * k}, RelaxationTime: ebm.Estimate{Value: 6 * k}}
		h.Records = append(h.Records, cascade.Record{
			Update: int(10 * k), SingularValues: []float64{9, k}, Rho: []float64{9, 2 * k}, Overlaps: []float64{9, 3 * k},
			Modes: []cascade.Fluctuation{{}, second},
		})
	}
	return h
}

func TestCascade(t *testing.T) {
	for q, first := range map[ModeQuantity]float64{SingularValues: 1, Rho: 2, Overlaps: 3, Chi: 4, ChiAbs: 5, RelaxationTime: 6} {
		d := record(t)(Cascade(history(), q, Settings{Y: Axis{Min: -1, Max: 13}}))
		d.has(t, palette[1], solid(10, first, 20, 2*first), dashed(20, -1, 20, 13))
		d.says(t, "mode 1", "mode 2", "ordered", modeLabels[q])
		_, marked := d.texts["critical"]
		assert.Equal(t, q == Rho, marked)
	}
}

func TestAgreementDrawsCoveredPointsOnce(t *testing.T) {
	d := record(t)(Agreement([]float64{0, 1, 1.0001, nan, 2}, []float64{-1, 3, 3, 1, 2}, Settings{}))
	d.has(t, palette[0], filled(0, -1), filled(1, 3), filled(2, 2))
	d.has(t, grey, dashed(-1, -1, 3, 3))
	record(t)(Agreement([]float64{2, 2}, []float64{2, 2}, Settings{})).has(t, palette[0], filled(2, 2))
	record(t)(Agreement(nil, nil, Settings{})).says(t, "no values to show")
}

func TestBadInputIsRefused(t *testing.T) {
	noChains := history()
	noChains.Records[1].Modes = nil
	image, two := mat.NewDense(2, 6, nil), []float64{1, 2}
	refused := func(p *plot.Plot, err error) error {
		assert.Nil(t, p)
		return err
	}
	for _, c := range []struct {
		err  error
		want string
	}{
		{refused(Lines(Settings{}, Series{Label: "s", X: two, Y: two[:1]})), `series 0 "s" has 2 values of X, 1 of Y`},
		{refused(Lines(Settings{}, Series{Y: two, StdErr: two[:1], Color: color.Black})), "1 of StdErr"},
		{refused(Lines(Settings{X: Axis{Label: "β", Log: true, Max: 1}})), `the axis "β" runs from 0 to 1`},
		{refused(Lines(Settings{Y: Axis{Min: 2, Max: 1}})), "from 2 to 1"},
		{refused(Lines(Settings{Y: Axis{Max: nan}})), "from 0 to NaN"},
		{refused(Training(nil, nil, Settings{})), "no reports"},
		{refused(Response(nil, nil, Settings{})), "no points"},
		{refused(Trace(nil, nil, Settings{})), "no chains"},
		{refused(Trace(&sampler.Result{}, nil, Settings{})), "no chains"},
		{refused(Phases(nil, nil, Settings{})), "lacks its phases"},
		{refused(Phases(&cayley.Diagram{Branches: [][]*cayley.Phase{{nil}}}, nil, Settings{})), "lacks its phases"},
		{refused(Cascade(nil, Rho, Settings{})), "no records"},
		{refused(Cascade(history(), 17, Settings{})), "17 is no ModeQuantity"},
		{refused(Cascade(noChains, Chi, Settings{})), "NoChains"},
		{refused(Agreement(two, nil, Settings{})), "2 statistics and the model 0"},
		{refused(Images(nil, ImageSettings{})), "no images"},
		{refused(Images((*mat.Dense)(nil), ImageSettings{})), "no images"},
		{refused(Images(&mat.Dense{}, ImageSettings{})), "no images"},
		{refused(Images(image, ImageSettings{})), "rows of 6 values"},
		{refused(Images(image, ImageSettings{Width: 4})), "Width 4"},
		{refused(Images(mat.NewDense(4, 3, nil), ImageSettings{})), "T()"},
		{refused(Images(image, ImageSettings{Columns: -1})), "Columns is -1"},
		{refused(Images(image, ImageSettings{White: inf})), "must be finite"},
		{refused(Images(image, ImageSettings{Missing: mat.NewDense(1, 3, nil)})), "the mask is 1×3"},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}
