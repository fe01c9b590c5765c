package cayley_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/internal/reference"
)

// referenceFile is testdata/reference.json.
type referenceFile struct {
	ProbeT []float64   `json:"probe_t"`
	XNew   [][]float64 `json:"x_new"`
	Data   struct {
		A struct {
			X [][]float64
			Y []float64
		}
	}
	Cases []record
}

// record is a JSON object whose fields depend on the kind of case.
type record map[string]json.RawMessage

// field decodes a field, or returns the zero value if it is absent.
func field[T any](r record, name string) (value T) {
	if r[name] != nil {
		if err := json.Unmarshal(r[name], &value); err != nil {
			panic(err)
		}
	}
	return value
}

func (r record) number(name string) float64 { return field[float64](r, name) }

// check compares each number or list in got with the field of that name, if
// the record has it.
func (r record) check(t *testing.T, tolerance float64, got map[string]any) {
	t.Helper()
	for name, value := range got {
		if r[name] == nil {
			continue
		}
		var have, want []float64
		switch v := value.(type) {
		case float64:
			have, want = []float64{v}, []float64{r.number(name)}
		case int:
			have, want = []float64{float64(v)}, []float64{r.number(name)}
		default:
			have, want = v.([]float64), field[[]float64](r, name)
		}
		require.Len(t, have, len(want), name)
		for i := range want {
			assert.InDelta(t, want[i], have[i], tolerance*max(1, math.Abs(want[i])), "%s[%d]", name, i)
		}
	}
}

func loadReference(t testing.TB) *referenceFile {
	return reference.Read[*referenceFile](t, "testdata/reference.json")
}

// referenceCase is one case, with its kernel built.
type referenceCase struct {
	record
	*referenceFile
	kernel, loss cayley.Kernel
	predictor    cayley.Predictor
	tolerance    float64
}

// forCases runs a subtest for each case of the given kinds or ids.
func forCases(t *testing.T, test func(*testing.T, referenceCase), names ...string) {
	ref, count := loadReference(t), 0
	for _, r := range ref.Cases {
		if id := field[string](r, "id"); slices.Contains(names, field[string](r, "kind")) || slices.Contains(names, id) {
			count++
			t.Run(id, func(t *testing.T) { test(t, ref.build(t, r)) })
		}
	}
	require.GreaterOrEqual(t, count, len(names))
}

// twoGaussians returns the empirical loss on the twelve reference points.
func (ref *referenceFile) twoGaussians(t testing.TB, f cayley.Predictor, loss cayley.Loss) cayley.Kernel {
	data := mat.NewDense(len(ref.Data.A.Y), 3, nil)
	for i, x := range ref.Data.A.X {
		data.SetRow(i, []float64{x[0], x[1], ref.Data.A.Y[i]})
	}
	kernel, err := cayley.EmpiricalLoss(data, f, loss)
	require.NoError(t, err)
	return kernel
}

func constant(_, _ float64) float64   { return 1 }
func difference(t, u float64) float64 { return t - u }
func well(t, u float64) float64       { return (t + u - 1) * (t + u - 1) }

func (ref *referenceFile) build(t *testing.T, r record) referenceCase {
	c := referenceCase{record: r, referenceFile: ref, tolerance: r.number("tol")}
	spec := field[record](r, "kernel")
	if field[string](spec, "type") == "loss" {
		c.predictor = map[string]cayley.Predictor{"linear": cayley.Linear, "affine": cayley.Affine}[field[string](spec, "predictor")]
		loss := map[string]cayley.Loss{"squared": cayley.Squared, "logistic": cayley.Logistic}[field[string](spec, "loss")]
		c.loss = ref.twoGaussians(t, c.predictor, loss)
	}
	power, scale := spec.number("p"), 1.0
	if spec["scale"] != nil {
		scale = spec.number("scale")
	}
	c.kernel = map[string]cayley.Kernel{
		"constant": constant, "additive": cayley.Additive, "difference": difference, "well": well, "loss": c.loss,
		"power": func(t, u float64) float64 { return math.Pow(t*u, power) },
	}[field[string](spec, "type")].Scaled(spec.number("offset"), scale)
	switch field[string](spec, "orientation") {
	case "transposed":
		c.kernel = c.kernel.Transposed()
	case "symmetrized":
		c.kernel = c.kernel.Symmetrized()
	}
	return c
}

func (c referenceCase) model(t *testing.T) *cayley.Model {
	return newModel(t, c.kernel, int(c.number("k")),
		cayley.ModelSettings{Nodes: int(c.number("nodes")), Field: c.number("h"), RootChildren: int(c.number("root_children"))})
}

func (c referenceCase) phases(t *testing.T) []*cayley.Phase {
	return solve(t, c.model(t), c.number("beta"), 1)
}

func newModel(t testing.TB, kernel cayley.Kernel, k int, s cayley.ModelSettings) *cayley.Model {
	t.Helper()
	m, err := cayley.New(kernel, k, s)
	require.NoError(t, err)
	return m
}

// solve returns the phases of a search whose indices sum to 1.
func solve(t testing.TB, m *cayley.Model, beta float64, period int) []*cayley.Phase {
	t.Helper()
	found, err := m.Solve(t.Context(), beta, cayley.SolveSettings{Period: period})
	require.NoError(t, err)
	assert.Equal(t, 1, found.IndexSum, "index sum")
	assert.True(t, found.Converged)
	return found.Phases
}

func propagate(t testing.TB, tree *cayley.Tree, beta float64) *cayley.Beliefs {
	t.Helper()
	beliefs, err := tree.Propagate(t.Context(), beta, cayley.PropagateSettings{})
	require.NoError(t, err)
	return beliefs
}

func logLaw(p *cayley.Phase, ts []float64) (logF, logG []float64) {
	for _, t := range ts {
		f, g := p.LogLaw(t)
		logF, logG = append(logF, f), append(logG, g)
	}
	return logF, logG
}

func last[T any](s []T) T { return s[len(s)-1] }

func spinT(s cayley.Spin) float64           { return s.T }
func childPhi(_, child cayley.Spin) float64 { return child.Phi }
func childT(_, child cayley.Spin) float64   { return child.T }
func labelProduct(a, b cayley.Spin) float64 { return a.Phi * b.Phi }

func (c referenceCase) meanLoss(p *cayley.Phase) float64 {
	return p.EdgeMean(func(parent, child cayley.Spin) float64 { return c.loss(parent.T, child.T) })
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
}
