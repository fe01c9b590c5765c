package main

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/rbm"
)

func init() { studies["rbm"] = rbmStudy }

// Sample draws exactly from the single blocks, so only the sums of blocks try its chains.
func rbmStudy(ctx context.Context, t *table, small bool) error {
	for f, family := range rbmFamilies {
		for index := range family.models {
			if small && index > 0 {
				break
			}
			rng := rand.New(rand.NewPCG(uint64(f), uint64(index)))
			blocks, err := family.blocks(ctx, index, rng)
			if err != nil {
				return err
			}
			p, err := newRBMProblem(ctx, blocks, rng)
			if err != nil {
				return err
			}
			if err := cmp.Or(p.anneal(ctx, t, family.name, rng), p.sample(ctx, t, family.name, small, rng)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *rbmProblem) anneal(ctx context.Context, t *table, family string, rng *rand.Rand) error {
	r, err := p.model.AIS(ctx, rbm.AISSettings{Seed: rng.Uint64()})
	if r == nil {
		return err
	}
	return t.record("`rbm.Model.AIS`", family, r.LogZ, p.logZ, err)
}

// sample records the mean input to a hidden unit, which is large in one mode and small in
// another. It then goes on to the estimators that start from samples.
func (p *rbmProblem) sample(ctx context.Context, t *table, family string, small bool, rng *rand.Rand) error {
	const n = 200
	s, err := p.model.Sample(ctx, rbm.SampleSettings{Chains: n, Seed: rng.Uint64()})
	if s == nil {
		return err
	}
	if p.model.Visible().Kind == rbm.Categorical {
		return p.annealBack(ctx, t, s.Visible, rng)
	}
	_, hidden := p.model.Dims()
	direction := mat.Col(nil, rng.IntN(hidden), p.model.Weights())
	var inputs mat.VecDense
	inputs.MulVec(s.Visible, mat.NewVecDense(len(direction), direction))
	mean, deviation := stat.MeanStdDev(inputs.RawVector().Data, nil)
	// A mode too light to be drawn once can still move the mean by its share of the whole range.
	got := ebm.Estimate{Value: mean, StdErr: math.Hypot(deviation/math.Sqrt(n), floats.Norm(direction, 1)/(2*n))}
	if err := t.record("`rbm.Model.Sample`, a hidden unit's mean input", family, got, floats.Dot(direction, p.means), err); err != nil || small {
		return err
	}
	return cmp.Or(p.annealBack(ctx, t, s.Visible, rng), p.complete(ctx, t, family, s.Visible.RawRowView(0), rng))
}

func (p *rbmProblem) annealBack(ctx context.Context, t *table, samples *mat.Dense, rng *rand.Rand) error {
	if rng.IntN(3) > 0 {
		return nil // it repeats the forward run, so a third of the models will do
	}
	logZ, err := p.model.RAISE(ctx, samples, rbm.AISSettings{Seed: rng.Uint64()})
	return t.record("`rbm.Model.RAISE`", "a third of the above", logZ, p.logZ, err)
}

// complete hides nine tenths of a binary row, and records the mean of one hidden value.
func (p *rbmProblem) complete(ctx context.Context, t *table, family string, row []float64, rng *rand.Rand) error {
	if p.model.Visible().Kind != rbm.Binary || p.model.Hidden().Kind != rbm.Binary {
		return nil
	}
	block, places, missing := p.blocks[0], p.places[0], make([]float64, len(row))
	for i := range missing {
		if i == places[0] || rng.Float64() < 0.9 {
			missing[i] = 1
		}
	}
	// The known values move into the hidden biases of the first block.
	visible, hidden, w := block.Visible(), block.Hidden(), block.Weights()
	for i, place := range places {
		if missing[place] == 0 {
			floats.AddScaled(hidden.Bias, row[place], w.RawRowView(i))
			clear(w.RawRowView(i))
		}
	}
	given, err := rbm.New(visible, hidden, w)
	if err != nil {
		return err
	}
	exact, err := given.Exact(ctx)
	if err != nil {
		return err
	}
	c, err := p.model.Complete(ctx, mat.NewDense(1, len(row), row), mat.NewDense(1, len(row), missing), rbm.CompleteSettings{Seed: rng.Uint64()})
	if c == nil {
		return err
	}
	got := ebm.Estimate{Value: c.Mean.At(0, places[0]), StdErr: c.StdErr.At(0, places[0])}
	return t.record("`rbm.Model.Complete`, 90% hidden", family, got, exact.Visible[0], err)
}
