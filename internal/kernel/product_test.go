package kernel

import (
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/internal/isa"
)

func TestMul(t *testing.T) {
	forProblems(t, func(t *testing.T, m *Machine, p problem, rng *rand.Rand) {
		for _, in := range randomOperands(rng, p.inputs, p.lanes) {
			for _, transposed := range []bool{false, true} {
				product, w := randomProduct(m.level, rng, in, p.outputs, transposed)
				x, values := randomFloats(rng, p.outputs, p.lanes, 1), read(in)
				m.Mul(x, product)
				checkOperand(t, x, 2e-5, func(o, lane int) float64 {
					return float64(product.Bias[o]) + sumOf(p.inputs, func(i int) float64 { return float64(w[o][i]) * values[lane][i] })
				})
			}
		}
	})
}

func TestOuter(t *testing.T) {
	forProblems(t, func(t *testing.T, m *Machine, p problem, rng *rand.Rand) {
		var terms []Term
		for _, in := range append(randomOperands(rng, p.inputs, p.lanes), randomBits(rng, p.inputs, 11, 0.5)) {
			_, lanes := in.Dims()
			terms = append(terms, Term{in, randomFloats(rng, p.outputs, lanes, 1), normals(rng, lanes, 0.1)})
		}
		for _, terms := range [][]Term{terms[:1], terms[1:4], terms[3:], terms[4:]} {
			got := outerRows(m, terms)
			ins := generate(len(terms), func(k int) table { return read(terms[k].In) })
			coefs := generate(len(terms), func(k int) table { return read(terms[k].Coef) })
			for j, row := range got {
				require.Len(t, row, p.inputs, "each row is visited once")
				checkClose(t, row, 1e-5, func(i int) (sum float64) {
					for k, term := range terms {
						for lane, weight := range term.Weight {
							sum += float64(weight) * coefs[k][lane][j] * ins[k][lane][i]
						}
					}
					return sum
				})
			}
		}
	})
}

func TestOuterKeepsRunsTogether(t *testing.T) {
	const units = 70
	rng := newRand(0)
	terms := []Term{{randomBits(rng, 500, 64, 0.5), randomFloats(rng, units, 64, 1), repeated(64, 1)}}
	for _, workers := range []int{2, 7} {
		last := generate(workers, func(int) int { return -1 })
		New(isa.Best(), workers).Outer(terms, func(worker, j int, _ []float32) {
			assert.True(t, j%OuterRun == 0 || last[worker] == j-1, "unit %d follows %d", j, last[worker])
			last[worker] = j
			time.Sleep(time.Microsecond) // lets the other workers in
		})
	}
}

func outerRows(m *Machine, terms []Term) table {
	got := make(table, terms[0].Coef.units)
	m.Outer(terms, func(_, j int, row []float32) {
		for i, v := range row {
			got[j] = append(got[j], float64(v))
			row[i] = float32(math.NaN())
		}
	})
	return got
}

func TestMulDrawIsMulThenDraw(t *testing.T) {
	forProblems(t, func(t *testing.T, m *Machine, p problem, rng *rand.Rand) {
		for _, in := range randomOperands(rng, p.inputs, p.lanes)[2:] {
			for _, states := range []int{0, 5} {
				units := roundUp(p.outputs, max(1, states))
				product, _ := randomProduct(m.level, rng, in, units, states == 0)
				f, keys := randomField(rng, units, p.lanes, states, 1), freshKeys(0, p.lanes)
				fused, apart := NewBits(units, p.lanes), randomBits(rng, units, p.lanes, 0.5)
				multiplied := m.MulDraw(fused, product, f, keys)
				kept := read(f.X)
				m.Mul(f.X, product)
				m.Draw(apart, f, keys)
				require.True(t, !multiplied || assert.ObjectsAreEqual(read(f.X), kept))
				require.Equal(t, apart.words, fused.words)
				require.Equal(t, fill(NewBits(units, p.lanes), read(fused).at).words, fused.words, "the padding is 0")
			}
		}
	})
}

func (t table) at(unit, lane int) float64 { return t[lane][unit] }

// A few lanes go by adding rows and many by tables, so this compares the two.
func TestLanesDoNotDependOnCompanyOrWorkers(t *testing.T) {
	const inputs, outputs, lanes = 203, 255, 150
	forLevels(t, func(t *testing.T, level isa.Level) {
		rng := newRand(0)
		for _, in := range []Operand{randomBits(rng, inputs, lanes, 0.4), randomFloats(rng, inputs, lanes, 1)} {
			for _, states := range []int{0, 5} {
				p, _ := randomProduct(level, rng, in, outputs, states == 0)
				f := randomField(rng, outputs, lanes, states, 1)
				want := laneResults(New(level, 1), p, f, span{0, lanes})
				for i, part := range []span{{0, lanes}, {0, lanes}, {149, 150}, {3, 5}, {61, 94}, {7, 140}} {
					got := laneResults(New(level, []int{2, 7}[i%2]), p, f, part)
					require.True(t, assert.ObjectsAreEqual(want[part.from:part.to], got), "lanes %v of %T", part, in)
				}
			}
		}
	})
}

// laneResults runs every routine on some of the lanes, and joins each lane's results.
func laneResults(m *Machine, p Product, f Field, part span) table {
	inputs, outputs, lanes := shapeOf(p.In).units, f.X.units, part.len()
	var in Operand = NewBits(inputs, lanes)
	if _, floats := p.In.parts(); floats != nil {
		in = NewFloats(inputs, lanes)
	}
	for lane := range lanes {
		CopyLane(in, lane, p.In, part.from+lane)
	}
	p.In, f.X, f.Beta = in, NewFloats(outputs, lanes), f.Beta[part.from:part.to]
	keys := freshKeys(0, part.to)[part.from:]
	drawn, mean, gaussian := NewBits(outputs, lanes), NewFloats(outputs, lanes), NewFloats(outputs, lanes)
	norm, dot, projection := make([]float64, lanes), make([]float64, lanes), make([]float64, lanes)
	m.MulDraw(drawn, p, f, keys)
	m.Mul(f.X, p)
	m.Mean(mean, f)
	m.DrawNormal(gaussian, f, repeated(outputs, 2), repeated(lanes, 3), keys)
	m.LogNorm(norm, f)
	m.Dot(dot, drawn, f.X)
	m.Project(projection, mean, p.Bias)
	results := generate(lanes, func(l int) []float64 { return []float64{norm[l], dot[l], projection[l]} })
	for _, a := range []Operand{f.X, drawn, mean, gaussian} {
		for lane, values := range read(a) {
			results[lane] = append(results[lane], values...)
		}
	}
	return results
}

func TestSumsOverLanesDoNotDependOnWorkers(t *testing.T) {
	forLevels(t, func(t *testing.T, level isa.Level) {
		rng := newRand(0)
		coef, weight := randomFloats(rng, 70, 300, 1), normals(rng, 300, 1)
		terms := []Term{{randomBits(rng, 250, 300, 0.3), coef, weight}, {randomFloats(rng, 250, 300, 1), coef, weight}}
		results := generate(3, func(i int) table {
			m, sums := New(level, []int{1, 2, 7}[i]), make([]float64, 250)
			m.Sum(sums, terms[1].In, weight)
			return append(outerRows(m, terms), sums)
		})
		assert.Equal(t, results[0], results[1])
		assert.Equal(t, results[0], results[2])
	})
}

func TestImagesFollowSetRowAndAreShared(t *testing.T) {
	const n = 120
	forLevels(t, func(t *testing.T, level isa.Level) {
		in := fill(NewBits(n, 1), func(unit, _ int) float64 { return float64(bit(unit == 9)) })
		p := Product{W: NewMatrix(level, n, n), In: in, Bias: make([]float32, n)}
		for _, scale := range []float64{1, 2} {
			p.W.SetRow(5, generate(n, func(i int) float64 { return float64(i) }), scale)
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() {
					m, x := New(level, 1), NewFloats(n, 1)
					for range 10 {
						m.Mul(x, p)
						assert.Equal(t, 9*scale, read(x)[0][5])
					}
				})
			}
			wg.Wait()
			require.True(t, p.direction().fine.fresh)
		}
	})
}

func TestSetRow(t *testing.T) {
	const cols = 37
	forLevels(t, func(t *testing.T, level isa.Level) {
		w, src := NewMatrix(level, 3, cols), generate(cols, func(i int) float64 { return 1 / float64(i-40) })
		require.True(t, w.SetRow(1, src, 0.3))
		want := make([]float32, len(w.floats.data))
		copy(want[w.floats.stride:], generate(cols, func(i int) float32 { return float32(0.3 * src[i]) }))
		assert.Equal(t, want, w.floats.data)

		for value, ok := range map[float64]bool{4e29: true, -4e29: true, 6e29: false, -1e300: false, math.Inf(1): false, math.NaN(): false} {
			for i := range cols {
				row := make([]float64, cols)
				row[i] = value
				assert.Equal(t, ok, w.SetRow(0, row, 2), "%g in column %d", value, i)
			}
		}
	})
}
