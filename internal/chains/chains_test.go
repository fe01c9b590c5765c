package chains_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/chains"
	"github.com/boltzmann/boltzmann/internal/stream"
)

type flat struct{ dim int }

func (f *flat) Dim() int               { return f.dim }
func (*flat) Energy([]float64) float64 { return 0 }

// embedding cannot be compared with ==.
type embedding struct {
	*flat
	_ []int
}

func TestCheck(t *testing.T) {
	model, one := &flat{1}, ebm.Streams{N: 1}
	assert.NoError(t, chains.Check(model, model, one))
	assert.ErrorContains(t, chains.Check(model, model, ebm.Streams{}), "N = 0")
	for _, other := range []ebm.Energy{nil, &flat{1}, embedding{flat: model}} {
		assert.ErrorIs(t, chains.Check(model, other, one), errors.ErrUnsupported)
	}
}

func TestStreamsDependOnChainAndSweepAlone(t *testing.T) {
	for _, c := range []struct {
		first, workers, size int
		sweeps               []int
	}{
		{0, 1, 1, []int{4}},
		{5, 3, 2, []int{1, 0, 3}},
		{2, 0, 100, []int{2, 2}},
	} {
		const n = 7
		p := chains.New(ebm.Streams{Seed: 9, First: c.first, N: n, Workers: c.workers}, "test")
		got, moves := make([][]uint64, n), make([]ebm.Move, n)
		for _, sweeps := range c.sweeps {
			require.NoError(t, p.Advance(moves, make([]float64, n), sweeps, c.size, func(b *chains.Block) error {
				for i := b.From; i < b.To; i++ {
					for rng := range b.Sweeps(i) {
						got[i] = append(got[i], rng.Uint64())
					}
					b.Report(i, func() float64 { return float64(i) / n })
				}
				return nil
			}))
		}
		for i := range n {
			var want []uint64
			for sweep := range 5 {
				want = append(want, stream.New(9, "test").At(c.first+i).At(sweep).Rand().Uint64())
			}
			assert.Equal(t, want, slices.Insert(got[i], 0, p.Start(i).Uint64()), "%+v", c)
			assert.Equal(t, ebm.Move{Flip: float64(i) / n, Accept: 1}, moves[i])
		}
	}
}

func TestAdvanceFails(t *testing.T) {
	p, failure := chains.New(ebm.Streams{N: 2}, "test"), errors.New("no move")
	sweep := func(b *chains.Block) error {
		b.Seed(new(rand.PCG), b.From, 0)
		b.Report(b.From, nil) // not called, as there are no moves
		return failure
	}
	assert.ErrorContains(t, p.Advance(nil, []float64{1, -1}, 1, 1, sweep), "β of chain 1 is -1")
	assert.Equal(t, 1, p.NextSweep, "a refused call uses no stream")
	assert.ErrorIs(t, p.Advance(nil, []float64{1, 1}, 1, 1, sweep), failure)
}

// scalars are states of length 1 that must not be negative.
type scalars []float64

func (s scalars) Len() int                   { return len(s) }
func (s scalars) State(dst []float64, i int) { dst[0] = s[i] }

func (s scalars) SetState(i int, x []float64) error {
	if s[i] = x[0]; x[0] < 0 {
		return errors.New("negative")
	}
	return nil
}

func TestSetStart(t *testing.T) {
	for _, c := range []struct {
		start   mat.Matrix
		want    scalars
		failure string
	}{
		{nil, scalars{0, 0, 0, 0}, ""},
		{mat.NewDense(1, 1, []float64{7}), scalars{7, 7, 7, 7}, ""},
		{mat.NewDense(2, 1, []float64{7, 8}), scalars{7, 8, 7, 8}, ""},
		{mat.NewDense(3, 1, nil), nil, "3 rows; it needs 1 or 2"},
		{mat.NewDense(2, 3, nil), nil, "3 columns, and a state has 1"},
		{mat.NewDense(2, 1, []float64{7, -8}), nil, "row 1 of Start: negative"},
	} {
		got := make(scalars, 4)
		if err := chains.SetStart(got, 1, c.start, 2); c.failure != "" {
			assert.ErrorContains(t, err, c.failure)
		} else if assert.NoError(t, err) {
			assert.Equal(t, c.want, got)
		}
	}
}
