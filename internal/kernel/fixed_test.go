package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// productOf returns the product of in with the weights [output][input], and no biases.
func productOf(level isa.Level, w table, in Operand) Product {
	p := Product{W: NewMatrix(level, len(w), len(w[0])), In: in, Bias: make([]float32, len(w))}
	for j, row := range w {
		p.W.SetRow(j, row, 1)
	}
	return p
}

func randomWeights(rng *rand.Rand, outputs, inputs int, weight func(*rand.Rand) float64) table {
	return generate(outputs, func(int) []float64 {
		return generate(inputs, func(int) float64 { return float64(float32(weight(rng))) })
	})
}

func withSD(sd float64) func(*rand.Rand) float64 {
	return func(rng *rand.Rand) float64 { return sd * rng.NormFloat64() }
}

// oneIn makes one weight in n large, and the rest small.
func oneIn(n int, large, small float64) func(*rand.Rand) float64 {
	return func(rng *rand.Rand) float64 {
		if rng.IntN(n) == 0 {
			return math.Copysign(large, rng.NormFloat64())
		}
		return small * rng.NormFloat64()
	}
}

// ranges are weights that strain fixed point in different ways.
var ranges = []struct {
	name   string
	weight func(*rand.Rand) float64
	fixed  bool
}{
	{"ordinary", withSD(0.3), true},
	{"zero", withSD(0), true},
	{"tiny", withSD(1e-20), true},
	{"the largest total", func(*rand.Rand) float64 { return maxFixedTotal / 1024 }, true},
	{"the most negative total", func(*rand.Rand) float64 { return -maxFixedTotal / 1024 }, true},
	{"all the largest", func(*rand.Rand) float64 { return maxFixedWeight }, false},
	{"many of 250 among 1e-4", oneIn(2, 250, 1e-4), false},
	{"all just below a power of 2", func(*rand.Rand) float64 { return 1 - 0x1p-24 }, true},
	{"a few of 200 among 0.01", oneIn(100, 200, 0.01), true},
	{"a few of 1e3 among 1e-6", oneIn(1000, 1e3, 1e-6), false},
}

// A weight is rounded by at most 2⁻³⁰ of its unit's reach, which is the larger of the
// totals of its positive and its negative weights. With every input on, a field that
// overflowed would be off by far more.
func TestFieldsAreWithinTheStatedError(t *testing.T) {
	const inputs, outputs = 1024, 33
	forLevels(t, func(t *testing.T, level isa.Level) {
		m := New(level, 1)
		for i, r := range ranges {
			rng := newRand(i)
			w := randomWeights(rng, outputs, inputs, r.weight)
			for _, in := range []*Bits{randomBits(rng, inputs, 3, 0.002), randomBits(rng, inputs, 66, 0.5), randomBits(rng, inputs, 66, 1)} {
				p, x, values := productOf(level, w, in), NewFloats(outputs, in.lanes), read(in)
				m.Mul(x, p)
				require.Equal(t, r.fixed, p.W.fixedPoint, r.name)
				for lane, fields := range read(x) {
					for o, got := range fields {
						want, reach := floats.Dot(w[o], values[lane]), (floats.Norm(w[o], 1)+math.Abs(floats.Sum(w[o])))/2
						bound := floats.Sum(values[lane])*0x1.01p-30*reach + 0x1p-23*math.Abs(want)
						if !r.fixed { // only the weights that are used count
							bound = 1e-5 * sumOf(inputs, func(i int) float64 { return math.Abs(w[o][i]) * values[lane][i] })
						}
						if !(math.Abs(got-want) <= bound) {
							t.Fatalf("%s: a field is %g, want %g ± %g", r.name, got, want, bound)
						}
					}
				}
			}
		}
	})
}

// In fixed point, the step of a unit with a thousand weights of 250 would round each
// of its weights of 1e-4 to 0. The unit is a row or a column of the matrix.
func TestManyLargeWeightsDoNotHideSmallOnes(t *testing.T) {
	const half = 1000
	unit := slices.Concat(slices.Repeat([]float64{250}, half), slices.Repeat([]float64{1e-4}, half))
	in := NewBits(2*half, 1)
	for u := half; u < 2*half; u++ {
		in.panel(0)[u] = 1
	}
	forLevels(t, func(t *testing.T, level isa.Level) {
		column := productOf(level, generate(len(unit), func(j int) []float64 { return unit[j : j+1] }), in)
		column.Transposed, column.Bias = true, column.Bias[:1]
		for _, p := range []Product{productOf(level, table{unit}, in), column} {
			x := NewFloats(1, 1)
			New(level, 1).Mul(x, p)
			assert.InEpsilon(t, 0.1, read(x)[0][0], 1e-4, "transposed: %v", p.Transposed)
		}
	})
}

// definedDraws makes every draw in float64, with no kernel.
func definedDraws(f Field, keys []uint64) table {
	drawn := plainField(f)
	for lane, t := range drawn {
		noise := func(unit int) uint32 { return random(uint32(keys[lane]), uint32(keys[lane]>>32), unit) }
		if f.States == 0 {
			for u := range t {
				t[u] = float64(bit(t[u] > logistic(noise(u))))
			}
			continue
		}
		for u := range t {
			t[u] += gumbel(noise(u))
		}
		for scores := range slices.Chunk(t, f.States) {
			winner := floats.MaxIdx(scores)
			clear(scores)
			scores[winner] = 1
		}
	}
	return drawn
}

// The draws are those of the fine fields, whether the coarse image decides nearly all
// of them, leaves many in doubt, or is given up.
func TestDrawsAreThoseOfTheFullFields(t *testing.T) {
	const inputs, outputs, lanes = 600, 105, 70
	forLevels(t, func(t *testing.T, level isa.Level) {
		m, coarse, givenUp := New(level, 2), 0, 0
		for i, r := range ranges {
			for _, states := range []int{0, 21} {
				rng := newRand(i)
				p := productOf(level, randomWeights(rng, outputs, inputs, r.weight), randomBits(rng, inputs, lanes, 0.5))
				f, keys, drawn := randomField(rng, outputs, lanes, states, 1), freshKeys(i, lanes), NewBits(outputs, lanes)
				// Fields near 0 make the outcome depend on their last bits.
				m.Mul(f.X, p)
				p.Bias = generate(outputs, func(o int) float32 { return -f.X.from(o, 0)[0] })
				coarse += int(bit(!m.MulDraw(drawn, p, f, keys)))
				givenUp += int(bit(p.direction().pause > 0))
				m.Mul(f.X, p)
				require.True(t, assert.ObjectsAreEqual(definedDraws(f, keys), read(drawn)), "%s, %d states", r.name, states)
			}
		}
		assert.Positive(t, coarse)
		assert.Positive(t, givenUp)
	})
}

func TestLevelsGiveTheSameFixedPointFields(t *testing.T) {
	const inputs, outputs, lanes = 301, 70, 66
	w, in := randomWeights(newRand(0), outputs, inputs, withSD(0.3)), randomBits(newRand(1), inputs, lanes, 0.5)
	fields := func(level isa.Level) table {
		x := NewFloats(outputs, lanes)
		New(level, 1).Mul(x, productOf(level, w, in))
		return read(x)
	}
	forLevels(t, func(t *testing.T, level isa.Level) {
		assert.True(t, assert.ObjectsAreEqual(fields(isa.Portable), fields(level)))
	})
}

func TestMemoChangesNoResult(t *testing.T) {
	const inputs, outputs, lanes = 530, 70, 67
	forLevels(t, func(t *testing.T, level isa.Level) {
		rng, m, used := newRand(0), New(level, 2), map[memoUse]int{}
		in := randomBits(rng, inputs, lanes, 0.5)
		p, memo := productOf(level, randomWeights(rng, outputs, inputs, withSD(0.3)), in), new(Memo)
		got, want := NewFloats(outputs, lanes), NewFloats(outputs, lanes)
		for step, flipRate := range []float64{0, 0.01, 0.01, 0, 0.5, 0.01, 0.01, 0.01, 0.01, 0.02} {
			old := read(in)
			fill(in, func(u, lane int) float64 { return math.Abs(old[lane][u] - float64(bit(rng.Float64() < flipRate))) })
			if step == 7 {
				p.W.SetRow(3, randomWeights(rng, 1, inputs, withSD(1))[0], 1)
			}
			p.Memo = memo
			m.Mul(got, p)
			used[m.product.memoUse]++
			p.Memo = nil
			m.Mul(want, p)
			require.True(t, assert.ObjectsAreEqual(read(want), read(got)), "step %d", step)
		}
		assert.Len(t, used, 3, "the memo is skipped, started and corrected")
	})
}

// Whole numbers have no NaN, yet a run that diverges must be noticed.
func TestOuterPassesOnWhatIsNotFinite(t *testing.T) {
	const units, inputs, lanes, spoilt = 40, 50, 70, 35
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, value := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			t.Run(fmt.Sprint(value), func(t *testing.T) {
				coef := randomFloats(newRand(0), units, lanes, 1)
				coef.from(spoilt, 64)[0] = float32(value)
				for j, row := range outerRows(New(level, 1), []Term{{randomBits(newRand(1), inputs, lanes, 0.5), coef, repeated(lanes, 1)}}) {
					assert.Equal(t, j == spoilt, math.IsNaN(floats.Sum(row)), "row %d", j)
				}
			})
		}
	})
}

func TestTransposeBits(t *testing.T) {
	rng := newRand(0)
	var tile, want bitTile
	for i := range tile {
		tile[i] = rng.Uint64()
		for j := range want {
			want[j] |= tile[i] >> j & 1 << i
		}
	}
	forLevels(t, func(t *testing.T, level isa.Level) {
		got := tile
		kernels[level].transpose(&got)
		assert.Equal(t, want, got)
	})
}
