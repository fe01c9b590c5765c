package dataset

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/rows"
)

func TestThreshold(t *testing.T) {
	m, err := Threshold(NewBytes(1, 4, []uint8{0, 127, 128, 255}), 127.5)
	require.NoError(t, err)
	assert.Equal(t, [][]float64{{0, 0, 1, 1}}, values(m))

	_, err = Threshold(mat.NewDense(1, 2, []float64{0, math.NaN()}), 0.5)
	var bad *ebm.DataError
	require.ErrorAs(t, err, &bad)
	assert.Equal(t, 1, bad.Column)
	_, err = Threshold(m, math.NaN())
	assert.Error(t, err)
}

// Of the 256 first digits, g decide for 1, and one, g itself, passes the question
// on to the next digit. So p = (g + p)/256, which is g/255.
func TestDrawEightComparesEveryDigit(t *testing.T) {
	for lane := range 8 {
		for g := range uint64(256) {
			for r := range uint64(256) {
				const others = 0x80ff007f01fe817e
				mask := uint64(255) << (8 * lane)
				grey, random := others&^mask|g<<(8*lane), bits.Reverse64(others)&^mask|r<<(8*lane)
				want := bit(r < g)
				if r == g {
					want = drawEight(grey, noise(random, 0)) >> lane & 1
				}
				if got := drawEight(grey, random) >> lane & 1; got != want {
					t.Fatalf("lane %d, grey %d, digit %d: got %d", lane, g, r, got)
				}
			}
		}
	}
}

func TestStochasticFrequencies(t *testing.T) {
	const n = 20000
	ramp := NewBytes(1, 256, nil)
	for g := range 256 {
		ramp.RawRow(0)[g] = uint8(g)
	}
	drawn, err := Stochastic(Select(ramp, make([]int, n)), 255, 1)
	require.NoError(t, err)

	var ones [256]float64
	row := make([]float64, 256)
	for i := range n {
		drawn.RowTo(row, i)
		for g, v := range row {
			ones[g] += v
		}
	}
	assert.Zero(t, ones[0])
	assert.Equal(t, float64(n), ones[255])
	var chiSquared, sum float64
	for g := 1; g < 255; g++ {
		p := float64(g) / 255
		z := (ones[g] - n*p) / math.Sqrt(n*p*(1-p))
		chiSquared, sum = chiSquared+z*z, sum+z
	}
	assert.Less(t, chiSquared, distuv.ChiSquared{K: 254}.Quantile(1-1e-5))
	assert.InDelta(t, 0, sum/math.Sqrt(254), 4.5, "using g/256 would put this near −14")
}

func TestStochasticDrawsAreIndependent(t *testing.T) {
	const r, c, p = 300, 130, 0.3
	data, err := Redrawn(filled(r, c, func(*rand.Rand) float64 { return p }), 1, 2)
	require.NoError(t, err)
	a, b := mat.DenseCopyOf(data.Redraw(0)), mat.DenseCopyOf(data.Redraw(1))
	for name, other := range map[string]func(i, j int) float64{
		"next epoch":  b.At,
		"next row":    func(i, j int) float64 { return a.At((i+1)%r, j) },
		"next column": func(i, j int) float64 { return a.At(i, (j+1)%c) },
		"next group":  func(i, j int) float64 { return a.At(i, (j+8)%c) },
	} {
		var correlation float64
		for i := range r {
			for j := range c {
				correlation += (a.At(i, j) - p) * (other(i, j) - p) / (p * (1 - p) * r * c)
			}
		}
		assert.InDelta(t, 0, correlation, 4.5/math.Sqrt(r*c), name)
	}
	assert.InDelta(t, p, mat.Sum(a)/(r*c), 4.5*math.Sqrt(p*(1-p)/(r*c)))
}

func TestStochasticIgnoresHowTheSourceIsStored(t *testing.T) {
	for _, c := range []int{1, 8, 63, 131} {
		dense := filled(200, c, randomGrey)
		slow, err := Redrawn(dense, 255, 7)
		require.NoError(t, err)
		fast, err := Redrawn(Compact(dense), 255, 7)
		require.NoError(t, err)
		checkFastPaths(t, slow.Redraw(3))
		checkFastPaths(t, fast.Redraw(3))
		assert.True(t, mat.Equal(slow.Redraw(3), fast.Redraw(3)))

		same, _ := Stochastic(dense, 255, 7)
		other, _ := Stochastic(dense, 255, 8)
		assert.True(t, mat.Equal(same, fast))
		assert.False(t, mat.Equal(other, fast))
	}
}

func TestStochasticRefusesValuesOutOfRange(t *testing.T) {
	for _, v := range []float64{-0.1, 1.5, math.NaN()} {
		_, err := Stochastic(mat.NewDense(2, 1, []float64{0, v}), 1, 0)
		var bad *ebm.DataError
		require.ErrorAs(t, err, &bad)
		assert.Equal(t, 1, bad.Row)
	}
	for _, white := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		_, err := Redrawn(NewBits(1, 1), white, 0)
		assert.ErrorContains(t, err, "white")
	}
}

// BenchmarkRedrawnBatch draws 128 images in which no pixel is blank, the worst case.
func BenchmarkRedrawnBatch(b *testing.B) {
	data, err := Redrawn(Compact(filled(128, 784, randomGrey)), 255, 1)
	require.NoError(b, err)
	dst := make([]uint64, rows.Words(784))
	for epoch := 0; b.Loop(); epoch++ {
		packer := data.Redraw(epoch).(rows.Packer)
		for i := range 128 {
			packer.RowBits(dst, i)
		}
	}
}
