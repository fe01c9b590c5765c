package dbm

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/dbm/internal/monotone"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/chains"
	"github.com/boltzmann/boltzmann/internal/simd"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Parameters are the numbers of a monotone model. An entry is one state of one
// variable; entries are ordered by variable, the state fastest.
type Parameters struct {
	// Weights are the kernels of all links, block by block. Each is laid out as
	// [kernel row][kernel column][group][state][block channel]. For a [Dense]
	// structure that is Aᵀ by rows. An untied link has one such kernel for each position
	// of its output, row by row.
	Weights []float64
	// Bias and Center have one number an entry and give the logits
	// z = Φ(q − Center) + Bias. Centring changes only how well training goes:
	// the b of the energy is Bias − Φ·Center. Nil stands for zeros.
	Bias, Center []float64
	// Tau has one number a variable. Predictions are softmax(τ²z); τ is no part
	// of the energy or of the fixed point. Nil stands for ones.
	Tau []float64
}

// Model is a monotone deep Boltzmann machine. As an [ebm.Energy] its state is
// the category of every variable. It never changes, and is safe for concurrent use.
type Model struct {
	structure Structure
	engine    *monotone.Model
}

var (
	_ ebm.Energy   = (*Model)(nil)
	_ ebm.Discrete = (*Model)(nil)
	_ ebm.Differ   = (*Model)(nil)
	_ ebm.Kernel   = (*Model)(nil)
)

// wrap names the package in an error, unless that is nil.
func wrap(err error) error { return valid.Wrap("dbm", err) }

// New returns the model with the given structure and a copy of the parameters.
// Any weights make a monotone model, as each variable's are scaled down to the
// margin. To learn the parameters from data, use [Train].
func New(s Structure, p Parameters) (*Model, error) {
	s, err := s.resolve()
	if err != nil {
		return nil, err
	}
	l := s.layout()
	sound, err := l.Resolve(monotone.Parameters(p))
	if err != nil {
		return nil, wrap(err)
	}
	return &Model{structure: s, engine: monotone.NewModel(l, sound, 1)}, nil
}

// Structure returns a copy of the structure, with its defaults filled in.
func (m *Model) Structure() Structure { return m.structure.clone() }

// Parameters returns a copy of the parameters.
func (m *Model) Parameters() Parameters { return Parameters(m.engine.Params.Clone()) }

// Dim returns the number of variables, latent ones and the label included.
func (m *Model) Dim() int { return m.engine.Dim() }

// Values returns the categories of variable i: 0, 1, and so on.
func (m *Model) Values(i int) []float64 { return m.engine.Values(i) }

// Entries returns the columns from ≤ j < to that belong to variable i in a
// [MeanField], one for each category. They also index Bias and Center.
func (m *Model) Entries(i int) (from, to int) { return m.engine.Entries(i) }

// Energy returns −½xᵀΦx − bᵀx for the one-hot coding of the categories in x,
// or NaN if one is out of range. It panics unless x has length Dim.
func (m *Model) Energy(x []float64) float64 { return m.engine.Energy(x) }

// Delta returns the change in energy from setting x[i] = v, or NaN if a
// category is out of range. The base measure is flat. It takes half the time of
// two energies; to sample quickly, use the model's own chains.
func (m *Model) Delta(x []float64, i int, v float64) (energy, logBase float64) {
	return m.engine.Delta(x, i, v), 0
}

// NewChains returns Gibbs chains for the model, started uniformly at random.
// A sweep redraws the variables one after another, since even those of one
// tier interact. e must be the model itself.
func (m *Model) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if err := chains.Check(m, e, s); err != nil {
		return nil, wrap(err)
	}
	return m.engine.NewChains(s), nil
}

// Infer solves mean field for each row of data.
//
// The data has a column for each visible variable, and then latent variables and
// the label are hidden; or it has a column for every variable. missing holds 1
// where a value is unknown, and the data is ignored there. It has one row, or
// one for each row of data; nil hides nothing.
//
// If a row misses the tolerance, the result comes with an [*ebm.UnreliableError],
// unless s.MaxIterations is set.
func (m *Model) Infer(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*MeanField, error) {
	return m.driver().infer(ctx, data, missing, s)
}

// Complete fills in the values that missing marks, and gives the probability of
// each category by [Completion.Probabilities]. It takes its arguments, and
// reports a missed tolerance, as [Model.Infer] does.
func (m *Model) Complete(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Completion, error) {
	return m.driver().complete(ctx, data, missing, s)
}

// Classify predicts the label of each row from the values that missing leaves.
// It takes its arguments, and reports a missed tolerance, as [Model.Infer] does.
func (m *Model) Classify(ctx context.Context, data, missing mat.Matrix, s InferSettings) (*Classification, error) {
	return m.driver().classify(ctx, data, missing, s)
}

func (m *Model) driver() driver {
	return driver{
		variables: m.engine.Variables, marginals: m.engine.Columns(), solvers: m.solvers,
		maxStart: math.MaxFloat64, startRemedy: "starting marginals must be finite and not negative",
		labelRemedy: "a tier whose role is Label",
	}
}

func (m *Model) solvers(s InferSettings, limits meanfield.Limits, _ int) (func() meanfield.Solver, int, error) {
	switch {
	case s.Solver < Spectral || s.Solver > Sequential:
		return nil, 0, fmt.Errorf("dbm: Solver is %d; use Spectral, Anderson, Proximal, Damped or Sequential", s.Solver)
	case !(s.Step >= 0 && s.Step <= 1):
		return nil, 0, fmt.Errorf("dbm: Step is %g; it must be between 0 and 1", s.Step)
	case s.Step != 0 && (s.Solver == Spectral || s.Solver == Sequential):
		return nil, 0, fmt.Errorf("dbm: Step is %g, but only Anderson, Proximal and Damped take one; leave it 0", s.Step)
	}
	return m.engine.Solvers(monotone.Settings{Method: monotone.Method(s.Solver), Step: s.Step, Limits: limits}), simd.Lanes, nil
}
