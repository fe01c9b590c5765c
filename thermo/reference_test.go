package thermo

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/reference"
)

// referenceFile holds values from an independent implementation.
type referenceFile struct {
	Trajectories []struct {
		Name     string
		Config   config
		FlipRate []float64 `json:"flip_rate"`
		Gap      []float64
		After    map[string][]float64
	}
	Jacobians []struct {
		config
		Slope    float64
		Jacobian [2][2]float64
		Radius   float64 `json:"spectral_radius"`
		Stable   bool
	}
	ClosedLoop []loop `json:"closed_loop"`
	Freezing   []struct {
		Model    smallRBM
		Scales   []float64
		MinField float64   `json:"min_abs_field"`
		FlipRate []float64 `json:"flip_rate"`
	}
}

type loop struct {
	Name   string
	Model  smallRBM
	Scale  float64
	Config config
	Slope  float64 `json:"slope_at_T1"`
	Steps  []int
	After  map[string][]float64
}

type config struct {
	Kind, Order                                 string
	Phi, Eta, Alpha, Kappa, Lambda0, C0, Target float64
	Min                                         float64 `json:"t_min"`
	Max                                         float64 `json:"t_max"`
}

func loadReference(t *testing.T) referenceFile {
	return reference.Read[referenceFile](t, "testdata/thermostat.json")
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (c config) build() Thermostat {
	s := FlipRateSettings{
		Gain: c.Eta, Smoothing: c.Alpha, Leak: 1 - c.Phi, Reference: c.C0,
		Start: math.Exp(c.Lambda0), Min: c.Min, Max: c.Max, ErrorFirst: c.Order == "error_first",
	}
	switch c.Kind {
	case "set_point":
		return must(NewSetPoint(SetPointSettings{Target: c.Target, Gain: c.Eta, Start: s.Start, Min: c.Min, Max: c.Max}))
	case "hybrid":
		return must(NewHybrid(HybridSettings{s, c.Kappa}))
	default:
		return must(NewFlipRate(s))
	}
}

// stateOf names a thermostat's variables as the reference does.
func stateOf(th Thermostat) map[string]float64 {
	state := map[string]float64{"T": th.Temperature()}
	names := []string{"lambda", "c", "mean_gap", "n"}
	for i, v := range th.(interface{ record() record }).record().state {
		state[names[i]] = *v.value
	}
	return state
}

func assertState(t *testing.T, want map[string][]float64, i int, got map[string]float64) {
	t.Helper()
	require.NotEmpty(t, want)
	for name, values := range want {
		require.Contains(t, got, name)
		assert.InDelta(t, values[i], got[name], 1e-9*max(1, math.Abs(values[i])), "%s, entry %d", name, i)
	}
}

// run feeds the thermostat the model's exact flip rate at its temperature, and
// returns the state after each update.
func (l loop) run(t *testing.T, th Thermostat, updates int) []map[string]float64 {
	states := make([]map[string]float64, updates)
	for i := range states {
		r := l.Model.flipRate(l.Scale / th.Temperature())
		require.NoError(t, th.Update(Observation{Flip: r}))
		states[i] = stateOf(th)
		states[i]["flip_rate"] = r
	}
	return states
}

func TestTrajectories(t *testing.T) {
	for _, c := range loadReference(t).Trajectories {
		t.Run(c.Name, func(t *testing.T) {
			th := c.Config.build()
			for i, r := range c.FlipRate {
				o := Observation{Flip: r}
				if c.Gap != nil {
					o.Gap = c.Gap[i]
				}
				require.NoError(t, th.Update(o))
				assertState(t, c.After, i, stateOf(th))
			}
		})
	}
}

func TestZeroSettingsArePublished(t *testing.T) {
	ref := loadReference(t)
	assert.Equal(t, ref.Trajectories[0].Config.build(), must(NewHybrid(HybridSettings{})))
	assert.Equal(t, ref.ClosedLoop[1].Config.build(), must(NewFlipRate(FlipRateSettings{})))
	assert.Equal(t, ref.Trajectories[5].Config.build(), must(NewSetPoint(SetPointSettings{Target: 0.085})))
}

// The Jacobian is taken from Update itself, closed by a linear response.
func TestJacobians(t *testing.T) {
	const rest, h = 0.5, 0.01
	for i, c := range loadReference(t).Jacobians {
		jacobian := mat.NewDense(2, 2, nil)
		for column, offset := range [][2]float64{{h, 0}, {0, h}} {
			c.Lambda0, c.C0 = offset[0], rest+offset[1]
			th := c.build()
			require.NoError(t, th.Update(Observation{Flip: rest + c.Slope*c.Lambda0}))
			state := stateOf(th)
			jacobian.SetCol(column, []float64{state["lambda"] / h, (state["c"] - rest) / h})
		}
		for row := range 2 {
			assert.InDeltaSlice(t, c.Jacobian[row][:], jacobian.RawRowView(row), 1e-9, "case %d", i)
		}
		radius := moduli(jacobian)[0]
		assert.InDelta(t, c.Radius, radius, 1e-9, "case %d", i)
		assert.Equal(t, c.Stable, radius < 1-1e-9, "case %d", i)

		loopGain := c.Eta * c.Slope
		if c.Order != "error_first" {
			loopGain *= 1 - c.Alpha
		}
		documented := c.Phi < 1 && c.Phi*(1-c.Alpha)-1 < loopGain && loopGain < (1+c.Phi)*(2-c.Alpha)/2
		assert.Equal(t, c.Stable, documented, "case %d", i)
	}
}

func TestClosedLoop(t *testing.T) {
	for _, c := range loadReference(t).ClosedLoop {
		t.Run(c.Name, func(t *testing.T) {
			states := c.run(t, c.Config.build(), c.Steps[len(c.Steps)-1])
			for i, step := range c.Steps {
				assertState(t, c.After, i, states[step-1])
			}
			assert.InDelta(t, c.Slope, c.Model.slope(c.Scale), 1e-7)
		})
	}
}
