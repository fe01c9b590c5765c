package dataset

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/rows"
)

func filled(r, c int, value func(*rand.Rand) float64) *mat.Dense {
	rng := rand.New(rand.NewPCG(1, uint64(c)))
	m := mat.NewDense(r, c, nil)
	m.Apply(func(_, _ int, _ float64) float64 { return value(rng) }, m)
	return m
}

func randomGrey(rng *rand.Rand) float64 { return float64(rng.IntN(256)) }

// checkFastPaths compares RowTo and RowBits with At.
func checkFastPaths(t *testing.T, m mat.Matrix) {
	t.Helper()
	_, c := m.Dims()
	for i, want := range values(m) {
		got := slices.Repeat([]float64{-7}, c)
		m.(rows.Copier).RowTo(got, i)
		require.Equal(t, want, got)
		require.Equal(t, want[c-1], m.T().At(c-1, i))
		if packer, ok := m.(rows.Packer); ok {
			wantBits, gotBits := make([]uint64, rows.Words(c)), slices.Repeat([]uint64{math.MaxUint64}, rows.Words(c))
			for j, v := range want {
				wantBits[j/64] |= uint64(v) << (j % 64)
			}
			packer.RowBits(gotBits, i)
			require.Equal(t, wantBits, gotBits)
		}
	}
	assert.PanicsWithValue(t, mat.ErrColAccess, func() { m.At(0, c) })
	assert.PanicsWithValue(t, mat.ErrRowAccess, func() { m.At(-1, 0) })
}

func TestCompactChoosesTheSmallestExactForm(t *testing.T) {
	for _, tc := range []struct {
		want  mat.Matrix
		value func(*rand.Rand) float64
	}{
		{&Bits{}, func(r *rand.Rand) float64 { return float64(r.IntN(2)) }},
		{&packed{}, func(r *rand.Rand) float64 { return float64(2*r.IntN(2) - 1) }},
		{&Bytes{}, randomGrey},
		{&coded{}, func(r *rand.Rand) float64 { return randomGrey(r) / 255 }},
		{&coded{}, func(r *rand.Rand) float64 { return float64(r.IntN(3) - 1) }},
		{&plain[float32]{}, func(r *rand.Rand) float64 { return float64(r.Float32()) }},
		{&plain[float64]{}, (*rand.Rand).NormFloat64},
	} {
		for _, c := range []int{7, 64, 65, 130} {
			t.Run(fmt.Sprintf("%T/%d", tc.want, c), func(t *testing.T) {
				dense := filled(40, c, tc.value)
				m := Compact(dense)
				assert.IsType(t, tc.want, m)
				assert.True(t, mat.Equal(dense, m))
				checkFastPaths(t, m)
			})
		}
	}
}

func TestCompactWidensAtAnyRow(t *testing.T) {
	for _, late := range []float64{-1, 2, 256, 0.5, 0.1, 1e300, 1 << 32} {
		dense := filled(30, 20, func(r *rand.Rand) float64 { return float64(r.IntN(2)) })
		dense.Set(10, 3, 200)
		dense.Set(29, 19, late)
		assert.True(t, mat.Equal(dense, Compact(dense)), late)
	}
}

func TestConstructors(t *testing.T) {
	b := NewBits(2, 70)
	b.Set(1, 69, true)
	b.Set(0, 3, true)
	b.Set(0, 3, false)
	assert.Equal(t, 1.0, b.At(1, 69))
	assert.Equal(t, 1.0, mat.Sum(b))

	m := NewBytes(2, 2, []uint8{1, 2, 3, 4})
	m.RawRow(1)[0] = 9
	assert.Equal(t, [][]float64{{1, 2}, {9, 4}}, values(m))
	assert.Panics(t, func() { NewBytes(2, 2, make([]uint8, 3)) })
	assert.Panics(t, func() { m.RowTo(make([]float64, 3), 0) })
}

// shifting is a Redrawer that is not binary.
type shifting struct{ *mat.Dense }

func (s shifting) Redraw(epoch int) mat.Matrix {
	var m mat.Dense
	m.Scale(float64(epoch), s.Dense)
	return &m
}

func TestViewsKeepValuesAndCapabilities(t *testing.T) {
	dense := filled(9, 70, randomGrey)
	binary, err := Threshold(dense, 100)
	require.NoError(t, err)
	redrawn, err := Redrawn(Compact(dense), 255, 1)
	require.NoError(t, err)
	index := []int{8, 0, 3, 3}
	for _, m := range []mat.Matrix{dense, Compact(dense), binary, redrawn, redrawn.Redraw(2), shifting{dense}} {
		t.Run(fmt.Sprintf("%T", m), func(t *testing.T) {
			v := Select(m, index)
			assert.Equal(t, pick(values(m), index), values(v))
			assert.Equal(t, pick(values(m), index[1:3]), values(Slice(v, 1, 3)))
			checkFastPaths(t, v)

			_, packs := m.(rows.Packer)
			_, viewPacks := v.(rows.Packer)
			assert.Equal(t, packs, viewPacks)
			source, redraws := m.(ebm.Redrawer)
			view, viewRedraws := v.(ebm.Redrawer)
			require.Equal(t, redraws, viewRedraws)
			if redraws {
				assert.Equal(t, pick(values(source.Redraw(5)), index), values(view.Redraw(5)))
			}
			assert.Panics(t, func() { Select(m, []int{9}) })
			assert.Panics(t, func() { Slice(m, 5, 10) })
		})
	}
}

func TestSplit(t *testing.T) {
	train, held, err := Split(101, 0.2, 3)
	require.NoError(t, err)
	assert.Len(t, held, 20)
	all := slices.Sorted(slices.Values(append(train, held...)))
	assert.Len(t, slices.Compact(all), 101)

	_, again, _ := Split(101, 0.2, 3)
	_, other, _ := Split(101, 0.2, 4)
	assert.Equal(t, held, again)
	assert.NotEqual(t, held, other)

	for _, fraction := range []float64{0, 0.001, 1, 20, -0.5, math.NaN()} {
		_, _, err := Split(101, fraction, 3)
		assert.ErrorContains(t, err, "leaves one side empty", fraction)
	}
}

// endless claims more rows than any memory holds.
type endless struct{ mat.Matrix }

func (endless) Dims() (r, c int) { return math.MaxInt, 3 }

func TestNilAndHugeArguments(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	table := mixed(t, "a\n0\n1\n", MixedSettings{})
	for _, m := range []mat.Matrix{nil, (*mat.Dense)(nil), (*Bytes)(nil), endless{}} {
		_, thresholdErr := Threshold(m, 0.5)
		_, stochasticErr := Stochastic(m, 1, 0)
		_, redrawnErr := Redrawn(m, 255, 0)
		for _, err := range []error{
			thresholdErr, stochasticErr, redrawnErr, EncodeNPY(io.Discard, m), WriteNPY(path, m), EncodeFASTA(io.Discard, m, DNA, nil),
			WriteFASTA(path, m, DNA, nil), table.WriteFilled(path, m), table.WriteRows(path, m),
		} {
			assert.ErrorContains(t, err, "the matrix is", "%T", m)
		}
		if m != (endless{}) {
			assert.Equal(t, []mat.Matrix{nil, nil, nil}, []mat.Matrix{Compact(m), Select(m, []int{0}), Slice(m, 0, 1)})
		}
	}
	assert.NoFileExists(t, path)

	_, weightsErr := SequenceWeights(t.Context(), nil, WeightSettings{})
	_, tableErr := Decode(nil, ReadSettings{})
	_, mixedErr := DecodeMixed((*os.File)(nil), MixedSettings{})
	_, alignmentErr := DecodeFASTA(nil, FASTASettings{})
	for _, err := range []error{weightsErr, tableErr, mixedErr, alignmentErr, EncodeNPY(nil, table.Data), EncodeFASTA(nil, table.Data, DNA, nil)} {
		assert.ErrorContains(t, err, "is nil")
	}
	assert.Error(t, new(MixedTable).WriteRows(path, table.Data))
	_, _, err := Split(math.MaxInt, 0.5, 1)
	assert.ErrorContains(t, err, "limit")
	assert.PanicsWithValue(t, mat.ErrShape, func() { NewBits(math.MaxInt, 2) })
	_, err = SequenceWeights(t.Context(), NewBytes(2, 2, nil), WeightSettings{Workers: math.MaxInt})
	assert.NoError(t, err)
}
