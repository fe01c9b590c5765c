package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm"
)

// rbmFamily makes seeded models. A model is the sum of independent blocks, each small
// enough to enumerate; in most families there is one.
type rbmFamily struct {
	name   string
	models int
	blocks func(ctx context.Context, index int, rng *rand.Rand) ([]*rbm.Model, error)
}

var rbmFamilies = []rbmFamily{
	{"easy", 30, oneBlock(easyRBM)},
	{"trained on digits", 20, digitRBM},
	{"clustered", 30, clusteredRBM},
	{"glassy", 30, oneBlock(glassyRBM)},
	{"narrow modes", 40, oneBlock(narrowRBM)},
	{"other kinds of unit", 30, oneBlock(otherKindsRBM)},
	{"sums of blocks", 30, summedRBMs},
}

func oneBlock(build func(int, *rand.Rand) (*rbm.Model, error)) func(context.Context, int, *rand.Rand) ([]*rbm.Model, error) {
	return func(_ context.Context, index int, rng *rand.Rand) ([]*rbm.Model, error) {
		m, err := build(index, rng)
		return []*rbm.Model{m}, err
	}
}

func normalMatrix(rows, columns int, deviation float64, rng *rand.Rand) *mat.Dense {
	w := mat.NewDense(rows, columns, nil)
	w.Apply(func(int, int, float64) float64 { return deviation * rng.NormFloat64() }, w)
	return w
}

func normalVector(n int, deviation float64, rng *rand.Rand) []float64 {
	return normalMatrix(1, n, deviation, rng).RawRowView(0)
}

// centeredRBM has normal weights, and biases that about cancel their mean input.
func centeredRBM(visible, hidden int, deviation float64, rng *rand.Rand) (*rbm.Model, error) {
	w, a, b := normalMatrix(visible, hidden, deviation, rng), normalVector(visible, 0.3, rng), make([]float64, hidden)
	for i := range a {
		a[i] -= floats.Sum(w.RawRowView(i)) / 2
		floats.AddScaled(b, -0.5, w.RawRowView(i))
	}
	return rbm.New(rbm.Layer{Bias: a}, rbm.Layer{Bias: b}, w)
}

func easyRBM(_ int, rng *rand.Rand) (*rbm.Model, error) {
	return centeredRBM(20+rng.IntN(40), 6+rng.IntN(7), 0.05+0.45*rng.Float64(), rng)
}

func glassyRBM(_ int, rng *rand.Rand) (*rbm.Model, error) {
	return centeredRBM(30+rng.IntN(31), 8+rng.IntN(5), 1+2*rng.Float64(), rng)
}

// narrowRBM has a broad mode, in which a group of hidden units is off, and a narrow one
// of comparable weight in which it is on. The group has one unit, or 4 to 10.
func narrowRBM(index int, rng *rand.Rand) (*rbm.Model, error) {
	const others = 2
	visible, group := 40+rng.IntN(21), 1
	if index%4 != 0 {
		group = 4 + rng.IntN(7)
	}
	w, a, b := normalMatrix(visible, group+others, 0.2, rng), normalVector(visible, 0.3, rng), make([]float64, group+others)
	depth, noise := 4+4*rng.Float64(), 0.3*float64(index%2)
	for i := range visible {
		sign := float64(1 - 2*rng.IntN(2))
		for j := range group {
			w.Set(i, j, sign*depth/float64(group)*(1+noise*rng.NormFloat64()))
		}
	}
	on := slices.Concat(slices.Repeat([]float64{1}, group), make([]float64, others))
	return balanced(rbm.Layer{Bias: a}, b, w, on, 1.5*rng.NormFloat64())
}

// balanced returns the model in which the binary hidden state on has the given log odds
// against the state 0. It shares the change between the biases of the units that are on.
func balanced(visible rbm.Layer, b []float64, w *mat.Dense, on []float64, logOdds float64) (*rbm.Model, error) {
	m, err := rbm.New(visible, rbm.Layer{Bias: b}, w)
	if err != nil {
		return nil, err
	}
	excess := m.HiddenFreeEnergy(make([]float64, len(on))) - m.HiddenFreeEnergy(on) - logOdds
	floats.AddScaled(b, -excess/floats.Sum(on), on)
	return rbm.New(visible, rbm.Layer{Bias: b}, w)
}

// otherKindsRBM takes turns between models with distant modes and units that are not binary.
func otherKindsRBM(index int, rng *rand.Rand) (*rbm.Model, error) {
	switch index % 5 {
	case 0: // a spin glass
		return rbm.New(rbm.Layer{Kind: rbm.Spin, Bias: normalVector(40, 0.2, rng)}, rbm.Layer{Kind: rbm.Spin, Bias: normalVector(10, 0.2, rng)},
			normalMatrix(40, 10, 0.3+0.4*rng.Float64(), rng))
	case 1: // two Gaussian clusters, with four hidden units between them
		w := normalMatrix(12, 6, 0.1, rng)
		for i, mean := range normalVector(12, 1, rng) {
			floats.AddConst(mean, w.RawRowView(i)[:4])
		}
		return balanced(rbm.Layer{Kind: rbm.Gaussian, Bias: normalVector(12, 3, rng)}, make([]float64, 6), w, []float64{1, 1, 1, 1, 0, 0}, rng.NormFloat64())
	case 2: // a conserved sequence of 20 letters out of 5, behind four hidden units
		w := normalMatrix(100, 6, 0.2, rng)
		for site := range 20 {
			floats.AddConst(1.5, w.RawRowView(5*site + rng.IntN(5))[:4])
		}
		return balanced(rbm.Layer{Kind: rbm.Categorical, States: 5, Bias: normalVector(100, 0.3, rng)}, make([]float64, 6), w, []float64{1, 1, 1, 1, 0, 0}, rng.NormFloat64())
	case 3: // a Hopfield network
		return rbm.New(rbm.Layer{Kind: rbm.Spin, Bias: normalVector(12, 0.2, rng)}, rbm.Layer{Kind: rbm.Gaussian, Bias: make([]float64, 3)},
			normalMatrix(12, 3, 0.5+0.5*rng.Float64(), rng))
	}
	return rbm.New(rbm.Layer{Kind: rbm.Categorical, States: 4, Bias: normalVector(24, 0.5, rng)}, rbm.Layer{Kind: rbm.Gaussian, Bias: make([]float64, 3)},
		normalMatrix(24, 3, 0.8+0.5*rng.Float64(), rng))
}

// trainedRBM has the default settings, apart from its size and the length of the run.
func trainedRBM(ctx context.Context, data mat.Matrix, hidden int, rng *rand.Rand) ([]*rbm.Model, error) {
	m, err := rbm.Train(ctx, data, rbm.TrainSettings{Hidden: hidden, Updates: 2000, Seed: rng.Uint64(), Workers: 1})
	return []*rbm.Model{m}, err
}

// digitRBM is trained on every other row and column of the middle of the built-in digits.
func digitRBM(ctx context.Context, _ int, rng *rand.Rand) ([]*rbm.Model, error) {
	train, _ := mnist.Sample()
	pixels, data := train.Threshold(), mat.NewDense(train.Len(), 100, nil)
	data.Apply(func(row, i int, _ float64) float64 { return pixels.At(row, 28*(5+2*(i/10))+5+2*(i%10)) }, data)
	return trainedRBM(ctx, data, 8+rng.IntN(7), rng)
}

// clusteredRBM is trained on noisy copies of 2 to 5 random centres.
func clusteredRBM(ctx context.Context, _ int, rng *rand.Rand) ([]*rbm.Model, error) {
	return trainedRBM(ctx, clusteredRows(rng), 6+rng.IntN(5), rng)
}

func clusteredRows(rng *rand.Rand) *mat.Dense {
	const rows, columns = 500, 48
	clusters, noise := 2+rng.IntN(4), 0.03+0.1*rng.Float64()
	centers, data := normalMatrix(clusters, columns, 1, rng), mat.NewDense(rows, columns, nil)
	for row := range rows {
		for i, x := range centers.RawRowView(int(float64(clusters) * math.Pow(rng.Float64(), 1.5))) {
			if (x > 0) != (rng.Float64() < noise) {
				data.Set(row, i, 1)
			}
		}
	}
	return data
}

// summedRBMs returns 4 or 5 blocks, whose sum has over 24 units in each layer.
func summedRBMs(_ context.Context, _ int, rng *rand.Rand) (blocks []*rbm.Model, err error) {
	for hidden := 0; len(blocks) < 4 || hidden <= 28; {
		var block *rbm.Model
		if len(blocks)%2 == 0 {
			block, err = narrowRBM(rng.IntN(4), rng)
		} else {
			block, err = centeredRBM(24, 8, 0.3+2.2*rng.Float64(), rng)
		}
		if err != nil {
			return nil, err
		}
		_, units := block.Dims()
		blocks, hidden = append(blocks, block), hidden+units
	}
	return blocks, nil
}

// rbmProblem is a model with its exact answers.
type rbmProblem struct {
	model *rbm.Model
	logZ  float64
	// means holds that of each visible unit.
	means []float64
	// blocks are the summands, and places has the unit of the model that each of their
	// visible units became.
	blocks []*rbm.Model
	places [][]int
}

// newRBMProblem joins blocks into one model. Several blocks must be binary, and their
// units are shuffled.
func newRBMProblem(ctx context.Context, blocks []*rbm.Model, rng *rand.Rand) (p *rbmProblem, err error) {
	var visible, hidden int
	for _, block := range blocks {
		rows, columns := block.Weights().Dims()
		visible, hidden = visible+rows, hidden+columns
	}
	p = &rbmProblem{model: blocks[0], means: make([]float64, visible), blocks: blocks}
	rowOrder, columnOrder := rng.Perm(visible), rng.Perm(hidden)
	if len(blocks) == 1 {
		slices.Sort(rowOrder)
	}
	w, a, b := mat.NewDense(visible, hidden, nil), make([]float64, visible), make([]float64, hidden)
	for _, block := range blocks {
		exact, err := block.Exact(ctx)
		if err != nil {
			return nil, err
		}
		weights, rows, columns := block.Weights(), rowOrder[:len(exact.Visible)], columnOrder[:len(exact.Hidden)]
		for i, row := range rows {
			a[row], p.means[row] = block.Visible().Bias[i], exact.Visible[i]
			for j, column := range columns {
				w.Set(row, column, weights.At(i, j))
			}
		}
		for j, column := range columns {
			b[column] = block.Hidden().Bias[j]
		}
		p.logZ, p.places = p.logZ+exact.LogZ, append(p.places, rows)
		rowOrder, columnOrder = rowOrder[len(rows):], columnOrder[len(columns):]
	}
	if len(blocks) > 1 {
		p.model, err = rbm.New(rbm.Layer{Bias: a}, rbm.Layer{Bias: b}, w)
	}
	return p, err
}
