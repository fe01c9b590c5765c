package kernel

import (
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// zLimit is in standard errors. The tests make some thousands of comparisons,
// all of which a sound generator passes 999 times in 1000.
const zLimit = 5.3

func checkCount(t *testing.T, count, trials int, p float64, what ...any) {
	t.Helper()
	mean := float64(trials) * p
	require.InDelta(t, mean, count, zLimit*math.Sqrt(mean*(1-p)), what...)
}

// repeatingField gives every lane the fields t, over and over, by way of Base.
func repeatingField(t []float64, copies, lanes, states int) Field {
	units := len(t) * copies
	return Field{
		X: NewFloats(units, lanes), Beta: repeated(lanes, 1), States: states,
		Base: generate(units, func(u int) float32 { return float32(t[u%len(t)]) }),
	}
}

// checkFrequencies draws each of the fields t at least so many times.
func checkFrequencies(t *testing.T, level isa.Level, fields []float64, states, trials int) {
	const copies, lanes = 50, 125
	m, f := New(level, 1), repeatingField(fields, copies, lanes, states)
	drawn, counts, steps := NewBits(f.X.Dims()), make([]int, len(fields)), ceilDiv(trials, copies*lanes)
	for step := range steps {
		m.Draw(drawn, f, freshKeys(step, lanes))
		for _, lane := range []int{0, panelLanes} {
			for u, word := range drawn.panel(lane) {
				counts[u%len(fields)] += bits.OnesCount64(word)
			}
		}
	}
	for u, count := range counts {
		checkCount(t, count, steps*copies*lanes, math.Exp(fields[u]-logNormOf(fields, u, states)), "field %g", fields[u])
	}
}

func TestDrawFrequencies(t *testing.T) {
	forLevels(t, func(t *testing.T, level isa.Level) {
		checkFrequencies(t, level, []float64{-1000, -6, -2, -0.3, 0, 0.01, 1, 5, 1000}, 0, 2e5)
		checkFrequencies(t, level, []float64{-1000, 1, 1, -3, 2.5, 0, -1000}, 7, 2e5)
		checkFrequencies(t, level, []float64{1000, 999}, 2, 2e5)
	})
}

// Every level makes the same discrete draws, and normal ones that differ in rounding.
func TestLevelsDrawAlike(t *testing.T) {
	const units, lanes = 630, 131
	for _, states := range []int{0, 21} {
		f, keys := randomField(newRand(0), units, lanes, states, 4), freshKeys(0, lanes)
		scale, precision := normals(newRand(1), units, 0.5), generate(lanes, func(l int) float32 { return 1 + float32(l) })
		want, wantNormal, portable := NewBits(units, lanes), NewFloats(units, lanes), New(isa.Portable, 1)
		portable.Draw(want, f, keys)
		portable.DrawNormal(wantNormal, f, scale, precision, keys)
		forLevels(t, func(t *testing.T, level isa.Level) {
			m, got, gotNormal := New(level, 1), NewBits(units, lanes), NewFloats(units, lanes)
			m.Draw(got, f, keys)
			assert.Equal(t, want.words, got.words)
			m.DrawNormal(gotNormal, f, scale, precision, keys)
			checkOperand(t, gotNormal, 2e-6, read(wantNormal).at)
		})
	}
}

func TestRareDraws(t *testing.T) {
	if testing.Short() {
		t.Skip("draws billions of times")
	}
	rare := math.Log(1e-6)
	for _, level := range isa.Available() {
		trials := int(2e8)
		if level == isa.Portable {
			trials = 4e7 // enough to notice a probability of 0, or one twice too large
		}
		t.Run(level.String(), func(t *testing.T) {
			checkFrequencies(t, level, []float64{rare, -rare}, 0, trials)
			if level != isa.Portable {
				checkFrequencies(t, level, []float64{rare, 0, 0, rare}, 4, trials)
			}
		})
	}
}

func TestOneHotDrawsSetOneState(t *testing.T) {
	const variables, states, lanes = 9, 21, 70
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, sd := range []float64{1, 1000} {
			drawn := randomBits(newRand(0), variables*states, lanes, 0.5)
			New(level, 1).Draw(drawn, randomField(newRand(1), variables*states, lanes, states, sd), freshKeys(0, lanes))
			for _, lane := range read(drawn) {
				for variable := range slices.Chunk(lane, states) {
					require.Equal(t, 1.0, sumOf(states, func(s int) float64 { return variable[s] }))
				}
			}
		}
	})
}

// Draws that are any distance apart along lanes, units or steps are both 1 as
// often as independent ones would be, and so are the four corners of a rectangle.
func TestDrawsAreIndependent(t *testing.T) {
	const units, steps = 1024, 40
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, p := range []float64{0.5, 0.1} {
			m, f := New(level, 1), repeatingField([]float64{math.Log(p / (1 - p))}, units, panelLanes, 0)
			draws := generate(steps, func(step int) []uint64 {
				drawn := NewBits(units, panelLanes)
				m.Draw(drawn, f, freshKeys(step, panelLanes))
				return drawn.panel(0)
			})
			for _, d := range []int{1, 2, 3, 4, 8, 16, 32} {
				checkPairs(t, draws, p, 0, 0, d)
				checkPairs(t, draws, p, d, 0, 0)
				checkPairs(t, draws, p, d, d, d)
				for _, far := range []int{d, 5 * d, 16 * d} {
					checkPairs(t, draws, p, 0, far, 0)
				}
			}
			if p == 0.5 {
				odd := 0
				for _, words := range draws {
					for u := 0; u < units; u += 2 {
						across := words[u] ^ words[u+1]
						odd += bits.OnesCount32(uint32(across ^ across>>32))
					}
				}
				checkCount(t, odd, steps*units*16, 0.5, "rectangles")
			}
		}
	})
}

// checkPairs tests the correlation of draws that are the given distances apart.
func checkPairs(t *testing.T, draws [][]uint64, p float64, steps, units, lanes int) {
	t.Helper()
	var both, either, pairs int
	for s := steps; s < len(draws); s++ {
		for u := units; u < len(draws[s]); u++ {
			a, b := draws[s][u]>>lanes, draws[s-steps][u-units]&(math.MaxUint64>>lanes)
			both += bits.OnesCount64(a & b)
			either += bits.OnesCount64(a) + bits.OnesCount64(b)
			pairs += panelLanes - lanes
		}
	}
	correlation := ((float64(both)-p*float64(either))/float64(pairs) + p*p) / (p * (1 - p))
	require.InDelta(t, 0, correlation, zLimit/math.Sqrt(float64(pairs)), "%d steps, %d units and %d lanes apart", steps, units, lanes)
}

// Among many lanes some keys share a half, or have streams that would overlap
// if that half were all of the key.
func TestRelatedKeysDrawIndependently(t *testing.T) {
	const units = 1 << 14
	forLevels(t, func(t *testing.T, level isa.Level) {
		keys := freshKeys(0, panelLanes)
		for l := 1; l < panelLanes; l++ {
			shared := uint64(math.MaxUint32) << (l % 2 * 32)
			keys[l] = keys[l]&^shared | keys[0]&shared
		}
		drawn := NewBits(units, panelLanes)
		New(level, 1).Draw(drawn, repeatingField([]float64{0}, units, panelLanes, 0), keys)
		for l := 1; l < panelLanes; l++ {
			differ := 0
			for _, word := range drawn.panel(0) {
				differ += int((word ^ word>>l) & 1)
			}
			checkCount(t, differ, units, 0.5, "lane %d", l)
		}
	})
}

func TestDrawNormal(t *testing.T) {
	const units, lanes = 4001, 99
	forLevels(t, func(t *testing.T, level isa.Level) {
		rng := newRand(0)
		f, drawn := randomField(rng, units, lanes, 0, 2), NewFloats(units, lanes)
		positive := func(int) float32 { return 0.5 + rng.Float32() }
		scale, precision := generate(units, positive), generate(lanes, positive)
		New(level, 2).DrawNormal(drawn, f, scale, precision, freshKeys(0, lanes))

		var z []float64
		fields := plainField(f)
		for lane, values := range read(drawn) {
			for u, v := range values {
				variance := float64(scale[u] * scale[u] / precision[lane])
				z = append(z, (v-variance*fields[lane][u])/math.Sqrt(variance))
			}
		}
		n := len(z)
		se := 1 / math.Sqrt(float64(n))
		mean, variance := stat.MeanVariance(z, nil)
		assert.InDelta(t, 0, mean, zLimit*se)
		assert.InDelta(t, 1, variance, zLimit*math.Sqrt2*se)
		squares := generate(n, func(i int) float64 { return z[i] * z[i] })
		for _, lag := range []int{1, 2, units} {
			assert.InDelta(t, 0, stat.Correlation(z[lag:], z[:n-lag], nil), zLimit*se)
			assert.InDelta(t, 0, stat.Correlation(squares[lag:], squares[:n-lag], nil), zLimit*se)
		}
		for x := -3.5; x <= 3.5; x += 0.5 {
			below := sumOf(n, func(i int) float64 { return float64(bit(z[i] < x)) })
			checkCount(t, int(below), n, distuv.UnitNormal.CDF(x), "below %g", x)
		}
	})
}
