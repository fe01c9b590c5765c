package rbm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/progress"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// CompleteSettings configures [Model.Complete]. The zero value works.
type CompleteSettings struct {
	// Chains is the number of independent chains for each row; 0 means 4.
	Chains int
	// Warmup sweeps anneal from independent units to the model, and then Sweeps
	// are averaged; 0 means 100 each.
	Warmup, Sweeps int
	Seed           uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS.
	Workers int
	// Observer, unless nil, is told the number of rows done.
	Observer func(ebm.Progress)
}

// Completion is data with its missing values filled in.
type Completion struct {
	// Filled has each missing variable's likeliest value, or a Gaussian one's mean.
	Filled *mat.Dense
	// Sample has one joint draw of each row's missing variables.
	Sample *mat.Dense
	// Mean has a column for each visible unit, with its mean given the row's
	// known values. StdErr comes from the scatter between the row's chains, so
	// it is large where they are stuck in different modes.
	Mean, StdErr *mat.Dense
}

// Complete fills in the values of data at which missing is 1, by Gibbs sampling
// with the others held. What data holds there is ignored, and may be NaN.
// missing has one row for each row of data, or one for all.
func (m *Model) Complete(ctx context.Context, data, missing mat.Matrix, s CompleteSettings) (*Completion, error) {
	if err := valid.NotNegativeFields(s); err != nil {
		return nil, wrap(err)
	}
	s.Chains, s.Warmup, s.Sweeps = cmp.Or(s.Chains, 4), cmp.Or(s.Warmup, 100), cmp.Or(s.Sweeps, 100)
	known, mask, err := splitKnown(m.core.Visible, data, missing)
	if err != nil {
		return nil, wrap(err)
	}
	n, _ := known.Dims()
	c := &Completion{
		Filled: known, Sample: mat.DenseCopyOf(known),
		Mean: mat.NewDense(n, m.core.Visible.Units(), nil), StdErr: mat.NewDense(n, m.core.Visible.Units(), nil),
	}
	const lanes = 256
	for block := range slices.Chunk(rows.Range(n), max(lanes/s.Chains, 1)) {
		if err := m.completeRows(ctx, c, mask, block, s); err != nil {
			return nil, wrap(err)
		}
		progress.Report(s.Observer, block[0]+len(block), n)
	}
	return c, nil
}

// splitKnown checks data and missing. It returns data with a legal value in the
// place of each missing one, and missing with a row for each of data.
func splitKnown(l *units.Layer, data, missing mat.Matrix) (known, mask *mat.Dense, err error) {
	if err := l.CheckShape(data); err != nil {
		return nil, nil, err
	}
	if missing == nil {
		return nil, nil, errors.New("the mask is nil; it must hold 1 at each value to fill in")
	}
	unknown, err := rows.NewMask(missing, data)
	if err != nil {
		return nil, nil, err
	}
	n, _ := data.Dims()
	known, mask = mat.NewDense(n, l.Variables, nil), mat.NewDense(n, l.Variables, nil)
	zeros := make([]float64, l.Units())
	for row := range n {
		x := known.RawRowView(row)
		rows.Copy(x, data, row)
		if err := unknown.Copy(mask.RawRowView(row), row); err != nil {
			return nil, nil, err
		}
		for i, flag := range mask.RawRowView(row) {
			if flag == 1 {
				x[i] = l.Mode(i, zeros) // any legal value will do
			}
		}
		if err := l.CheckRow(x, row); err != nil {
			return nil, nil, err
		}
	}
	return known, mask, nil
}

// completeRows fills in consecutive rows of c.
func (m *Model) completeRows(ctx context.Context, c *Completion, mask *mat.Dense, block []int, s CompleteSettings) error {
	p, err := m.baseRateChains(ebm.Streams{Seed: s.Seed, First: block[0] * s.Chains, N: len(block) * s.Chains, Workers: s.Workers}, "complete")
	if err != nil {
		return err
	}
	v, clamp := p.Visible, p.Visible.NewClamp()
	for lane := range p.Lanes {
		row := block[lane/s.Chains]
		clamp.Hold(lane, c.Filled.RawRowView(row), mask.RawRowView(row))
	}

	means, scratch := mat.NewDense(p.Lanes, v.Units(), nil), make([]float64, v.Units())
	for sweep := range s.Warmup + s.Sweeps {
		if err := ctx.Err(); err != nil {
			return err
		}
		p.SetBeta(min(2*float64(sweep+1)/float64(s.Warmup), 1))
		clamp.Apply()
		p.Sweep(nil, 1)
		if sweep >= s.Warmup {
			conditional := v.Means()
			for lane := range p.Lanes {
				v.Fetch(scratch, conditional, lane)
				floats.AddScaled(means.RawRowView(lane), 1/float64(s.Sweeps), scratch)
			}
		}
	}

	sample, chainMeans := make([]float64, v.Variables), make([]float64, s.Chains)
	for k, row := range block {
		mean, filled := c.Mean.RawRowView(row), c.Filled.RawRowView(row)
		v.Activities(mean, filled)
		v.GetState(sample, k*s.Chains)
		for i, flag := range mask.RawRowView(row) {
			if flag == 0 {
				continue
			}
			segment, j := v.Locate(i)
			for _, unit := range rows.Strided(segment.FirstUnit+j*segment.Width, 1, segment.Width) {
				for chain := range chainMeans {
					chainMeans[chain] = means.At(k*s.Chains+chain, unit)
				}
				estimate := logspace.Mean(chainMeans)
				mean[unit] = estimate.Value
				c.StdErr.Set(row, unit, estimate.StdErr)
			}
			filled[i] = v.Mode(i, mean)
			c.Sample.Set(row, i, sample[i])
		}
	}
	return nil
}
