package demo

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// Axis describes one axis of a panel.
type Axis struct {
	Label string
	// Log asks for a logarithmic scale, on which values of 0 or less are gaps.
	Log bool
	// Min and Max fix the range if Min < Max. Otherwise it fits the data.
	Min, Max float64
}

// shows reports whether v has a place on the axis's scale.
func (a Axis) shows(v float64) bool {
	return valid.Finite(v) && (v > 0 || !a.Log)
}

func (a Axis) configure(dst *plot.Axis, values []float64) {
	dst.Label.Text, dst.Label.TextStyle.Font, dst.Label.Padding = a.Label, sans(11), 4
	dst.Tick.Label.Font, dst.Tick.Length, dst.Padding = sans(9.5), 4, 0
	dst.Min, dst.Max = a.limits(values)
	dst.Tick.Marker = plot.TickerFunc(linearTicks)
	if a.Log {
		dst.Scale, dst.Tick.Marker = plot.LogScale{}, plot.TickerFunc(logTicks)
	}
}

// limits returns the fixed range, or that of the values with a little room.
func (a Axis) limits(values []float64) (lo, hi float64) {
	if a.Min < a.Max && a.shows(a.Min) && a.shows(a.Max) {
		return a.Min, a.Max
	}
	lo, hi = math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if a.shows(v) {
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	if lo > hi {
		lo, hi = 1, 1
	}
	if a.Log {
		lo, hi = math.Log(lo), math.Log(hi)
	}
	room := 0.04 * (hi - lo)
	if size := max(math.Abs(lo), math.Abs(hi)); room <= 1e-12*size {
		room = max(0.05*size, 0.5)
	}
	if a.Log {
		return max(math.Exp(lo-room), 1e-300), min(math.Exp(hi+room), 1e300)
	}
	return lo - room, hi + room
}

// linearTicks marks about six multiples of 1, 2 or 5 times a power of ten.
func linearTicks(lo, hi float64) []plot.Tick {
	step := math.Pow(10, math.Floor(math.Log10((hi-lo)/7)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (hi-lo)/(factor*step) <= 7 {
			step *= factor
			break
		}
	}
	var ticks []plot.Tick
	first := math.Ceil(lo/step - 1e-9)
	for i := range 8 {
		if v := (first + float64(i)) * step; v <= hi+1e-9*step {
			ticks = append(ticks, plot.Tick{Value: min(max(v, lo), hi), Label: tickLabel(v)})
		}
	}
	return ticks
}

// logTicks labels powers of ten, and their doubles and quintuples on a short axis.
func logTicks(lo, hi float64) []plot.Tick {
	decades := math.Log10(hi) - math.Log10(lo)
	if decades < 0.8 {
		return linearTicks(lo, hi)
	}
	stride := int(decades/8) + 1
	var ticks []plot.Tick
	for power := int(math.Floor(math.Log10(lo))); math.Pow10(power) <= hi; power++ {
		for digit := 1; digit < 10; digit++ {
			tick := plot.Tick{Value: float64(digit) * math.Pow10(power)}
			if digit == 1 && power%stride == 0 || decades < 2.5 && (digit == 2 || digit == 5) {
				tick.Label = tickLabel(tick.Value)
			}
			if lo <= tick.Value && tick.Value <= hi && (digit == 1 || stride == 1) {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}

func tickLabel(v float64) string {
	if math.Abs(v) >= 1e6 {
		return strconv.FormatFloat(v, 'g', -1, 32)
	}
	return strconv.FormatFloat(v, 'g', 12, 64)
}
