package dbm

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/layered"
	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/chains"
)

// Layered is the classical deep Boltzmann machine (Salakhutdinov and Hinton,
// "Deep Boltzmann Machines", 2009): layers x⁰ … xᴸ of units in {0, 1}, each
// coupled to its neighbours alone, with x⁰ visible and
//
//	E(x) = −Σₗ (xˡ⁻¹)ᵀWˡxˡ − Σₗ bˡ·xˡ
//
// The top layer may be a label: one variable, of which exactly one unit is on.
// Nothing restricts the weights, so unlike that of a monotone model its mean
// field can have several fixed points, and the start decides which is found.
//
// A state, for the ebm interfaces, is the binary layers from the bottom up and
// then the label as a class number. A Layered never changes, and is safe for
// concurrent use.
type Layered struct {
	engine *layered.Model
}

// LayeredParameters are the parameters of a Layered model.
type LayeredParameters struct {
	// Weights[l] has a row for each unit of layer l and a column for each unit
	// of layer l+1.
	Weights []mat.Matrix
	// Bias has an element for each unit, from the bottom layer up; nil means 0.
	Bias []float64
	// Label makes the top layer a label, with a unit for each class.
	Label bool
	// Start, laid out like Bias, holds the means from which mean field begins
	// by default; nil means uniform. Training leaves the units' average
	// activities here.
	Start []float64
}

// NewLayered returns the model with a copy of the given parameters.
func NewLayered(p LayeredParameters) (*Layered, error) {
	m, err := layered.NewModel(layered.Parameters(p))
	if err != nil {
		return nil, wrap(err)
	}
	return &Layered{m}, nil
}

// Bottom returns the parameters of the restricted Boltzmann machine that the two lowest
// layers make when the third is held at its means in [LayeredParameters].Start. Package
// rbm/cascade watches a training run through it.
func (m *Layered) Bottom() (weights *mat.Dense, visibleBias, hiddenBias []float64) {
	p := m.Parameters()
	visible, hidden := p.Weights[0].Dims()
	visibleBias, hiddenBias = p.Bias[:visible:visible], p.Bias[visible:][:hidden]
	if len(p.Weights) > 1 {
		_, above := p.Weights[1].Dims()
		for unit, mean := range p.Start[visible+hidden:][:above] {
			floats.AddScaled(hiddenBias, mean, mat.Col(nil, unit, p.Weights[1]))
		}
	}
	return mat.DenseCopyOf(p.Weights[0]), visibleBias, hiddenBias
}

// Parameters returns a copy of the parameters.
func (m *Layered) Parameters() LayeredParameters { return LayeredParameters(m.engine.Parameters()) }

// Sizes returns the number of units in each layer, from the bottom up. A label
// counts as a layer with a unit for each class.
func (m *Layered) Sizes() []int { return slices.Clone(m.engine.Sizes) }

// Dim implements ebm.Energy.
func (m *Layered) Dim() int { return m.engine.Dim() }

// Values implements ebm.Discrete.
func (m *Layered) Values(i int) []float64 { return m.engine.Values(i) }

// Energy implements ebm.Energy. It is NaN if the label is not a class.
func (m *Layered) Energy(x []float64) float64 { return m.engine.Energy(x) }

// Delta implements ebm.Differ.
func (m *Layered) Delta(x []float64, i int, v float64) (energy, logBase float64) {
	return m.engine.Delta(x, i, v), 0
}

// NewChains implements ebm.Kernel with block Gibbs sampling: a sweep draws the
// odd layers given the even ones, and then the even ones. The chains start
// from the uniform distribution, and Move.Flip counts every variable.
func (m *Layered) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if err := chains.Check(m, e, s); err != nil {
		return nil, wrap(err)
	}
	return m.engine.NewChains(s), nil
}

// Infer gives the probability that each unit is on, for each row of data. It takes
// the data and the mask as [Model.Infer] does. Marginals, Logits and s.Start have one
// column for each unit, laid out like LayeredParameters.Bias: its probability of
// being 1, or its mean input. FreeEnergies holds mean field's bound.
//
// # The model's own probabilities
//
// With default settings the probabilities are those of the model, up to the error
// in StdErrs. They are exact if the unknown units of the odd layers, or those of the
// even ones, have at most 2¹⁴ states. Otherwise 32 to 256 Gibbs chains start from
// each class, from the patterns of the strongest units and at random. They jump between
// the modes that they find, and flip frozen units with the neighbours summed out. They
// run until no probability has a standard error above 0.025 and no chain stands apart,
// for up to 16,384 sweeps; an exact sum, of up to 2²¹ states, takes over when it becomes
// the cheaper way. If few starts reached the modes that matter, a second set of chains
// must confirm the result. If a row fails these checks, the result comes with an
// [*ebm.UnreliableError], unless s.Sweeps is set. A mode that no chain finds stays invisible.
//
// # Mean field
//
// Set s.Solver to [Sequential], or set Tolerance, MaxIterations or Start, to get mean
// field instead. On a large model it is tens to hundreds of times faster, and a good way
// to the most probable class. But it sees only one reading of the evidence, so its
// probabilities are too confident, and Warnings says so.
//
// An iteration updates one layer after another, from the first hidden layer to
// the top and then the visible one, and never raises the free energy. Tolerances
// below 10⁻⁴ are met in double precision, which is many times slower. The fixed
// point that is found can depend on s.Start. The default is the model's own
// start; where the label and some visible units are both unknown, the other
// layers first settle for a few sweeps, lest the label commit too early.
func (m *Layered) Infer(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*MeanField, error) {
	return m.driver().infer(ctx, data, missing, s)
}

// Complete fills in the values that missing marks. It takes its arguments, and
// finds and checks the probabilities of the data's columns, as [Layered.Infer] does.
func (m *Layered) Complete(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Completion, error) {
	return m.driver().complete(ctx, data, missing, s)
}

// Classify predicts the label of each row from the values that missing leaves.
// It takes its arguments, and finds and checks the probabilities of the classes, as
// [Layered.Infer] does.
func (m *Layered) Classify(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Classification, error) {
	return m.driver().classify(ctx, data, missing, s)
}

func (m *Layered) driver() driver {
	return driver{
		variables: m.engine.Variables, marginals: m.engine.Units(), solvers: m.solvers, sampler: m.sampler,
		maxStart: 1, startRemedy: "starting means lie in [0, 1]",
		labelRemedy: "a model whose top layer is a label",
	}
}

func (m *Layered) sampler(s InferSettings, variables []int) func() meanfield.Solver {
	return m.engine.Marginals(layered.MarginalSettings{Variables: variables, Sweeps: s.Sweeps, Seed: s.Seed})
}

func (m *Layered) solvers(s InferSettings, limits meanfield.Limits, rows int) (func() meanfield.Solver, int, error) {
	if s.Solver != 0 && s.Solver != Sequential || s.Step != 0 {
		return nil, 0, fmt.Errorf("dbm: the settings have Solver %d and Step %g, but a layered model is always solved a layer at a time; leave Step 0, and Solver 0 or Sequential",
			s.Solver, s.Step)
	}
	blockRows := layered.BlockRows(rows, s.Workers)
	return m.engine.Solvers(blockRows, limits), blockRows, nil
}
