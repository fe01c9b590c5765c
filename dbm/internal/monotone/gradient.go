package monotone

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
)

// gradient is the derivative of the loss in the parameters.
type gradient struct {
	loss               float64
	unconverged        int
	weights, bias, tau []float64

	// The sums over the batches, and ∂Loss/∂D summed for each filter.
	gram, scale, filterGram []float64
}

func newGradient(l *Layout) *gradient {
	return &gradient{
		weights: make([]float64, l.weights), bias: make([]float64, l.entries), tau: make([]float64, len(l.variables)),
		gram: make([]float64, l.grams), scale: make([]float64, len(l.variables)), filterGram: make([]float64, l.filterGrams),
	}
}

// objective is the loss of a model on some examples.
type objective interface {
	loss(ctx context.Context, m *Model, examples []example) (float64, error)
	// differentiate sets g to the loss and its gradient.
	differentiate(ctx context.Context, g *gradient, m *Model, examples []example) error
}

// batchObjective shares the examples between workers. Each batch of sixteen has
// derivatives of its own, so their sum does not depend on who did which.
type batchObjective[T simd.Float] struct {
	level    isa.Level
	operator *operator[T]
	pool     meanfield.Pool[adjointSolver[T]]
	parts    []*derivatives[T]
}

func newObjective[T simd.Float](level isa.Level, limits meanfield.Limits, focus []float64, workers int) objective {
	o := &batchObjective[T]{level: level}
	o.pool = meanfield.Pool[adjointSolver[T]]{Workers: workers, New: func() *adjointSolver[T] { return newAdjointSolver(o.operator, limits, focus) }}
	return o
}

// eachBatch calls body with a solver for m, and the number and the examples of a batch.
func (o *batchObjective[T]) eachBatch(m *Model, examples []example, body func(s *adjointSolver[T], i int, batch []example) error) error {
	if o.operator == nil || o.operator.model != m {
		o.operator = newOperator[T](m, o.level)
	}
	return o.pool.Run(0, len(examples), simd.Lanes, func(s *adjointSolver[T], from, to int) error {
		s.operator = o.operator
		return body(s, from/simd.Lanes, examples[from:to])
	})
}

func (o *batchObjective[T]) loss(ctx context.Context, m *Model, examples []example) (float64, error) {
	losses := make([]float64, (len(examples)+simd.Lanes-1)/simd.Lanes)
	err := o.eachBatch(m, examples, func(s *adjointSolver[T], i int, batch []example) error {
		d := derivatives[T]{tau: make([]T, m.Dim())}
		err := s.solveAndScore(ctx, &d, batch)
		losses[i] = d.loss
		return err
	})
	return floats.SumCompensated(losses), err
}

func (o *batchObjective[T]) differentiate(ctx context.Context, g *gradient, m *Model, examples []example) error {
	batches := (len(examples) + simd.Lanes - 1) / simd.Lanes
	for len(o.parts) < batches {
		o.parts = append(o.parts, newDerivatives[T](m.Layout))
	}
	err := o.eachBatch(m, examples, func(s *adjointSolver[T], i int, batch []example) error {
		return s.differentiate(ctx, o.parts[i], batch)
	})
	if err == nil {
		assemble(g, m, o.parts[:batches], o.pool.Workers)
	}
	return err
}

// assemble sets g from the derivatives of the batches, taken in order.
func assemble[T simd.Float](g *gradient, m *Model, parts []*derivatives[T], workers int) {
	g.loss, g.unconverged = 0, 0
	for _, sum := range [][]float64{g.bias, g.tau, g.gram, g.scale} {
		clear(sum)
	}
	for _, d := range parts {
		g.loss += d.loss
		g.unconverged += d.unconverged
		addTo(g.bias, 1, d.bias)
		addTo(g.tau, 1, d.tau)
		addTo(g.gram, 1, d.gram)
		addTo(g.scale, 1, d.scale)
	}
	m.spreadOverFilters(g)
	inChunks(workers, len(m.filters), 256, func(from, to int) {
		for _, f := range m.filters[from:to] {
			weights := g.weights[f.weight:][:f.states*f.channels]
			clear(weights)
			for _, d := range parts {
				addTo(weights, -1, d.minusKernel[f.weight:])
			}
			m.addGramGradient(g, f)
		}
	})
}

func addTo[T simd.Float](sum []float64, sign float64, x []T) {
	for j, v := range x[:len(sum)] {
		sum[j] += sign * float64(v)
	}
}

// spreadOverFilters forms each variable's Cᵢ = μᵢπᵢᵀ + πᵢμᵢᵀ − (hᵢ/σᵢ)vᵢvᵢᵀ,
// whose last term is that of the clipping, and adds it to the variable's filters.
func (m *Model) spreadOverFilters(g *gradient) {
	l := m.Layout
	clear(g.filterGram)
	for i := range l.variables {
		v := &l.variables[i]
		c, top := v.matrix(g.gram), v.of(m.norm.top)
		for a := range v.states {
			for b := range a + 1 {
				ab, ba := a*v.states+b, b*v.states+a
				c[ab] += c[ba] - g.scale[i]*top[a]*top[b]
				c[ba] = c[ab]
			}
		}
		for _, t := range v.taps {
			floats.Add(g.filterGram[l.filters[t.filter].gram:][:len(c)], c)
		}
	}
}

// addGramGradient adds the part of a filter's gradient that passes through the Dᵢ: AᵢCᵢ.
func (m *Model) addGramGradient(g *gradient, f filter) {
	for a := range f.states {
		for b := range f.states {
			floats.AddScaled(f.column(g.weights, a), g.filterGram[f.gram+a*f.states+b], f.column(m.Params.Weights, b))
		}
	}
}
