package dbm

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/simd"
)

// lesson is a query with the answers on which it is scored.
type lesson struct {
	query
	target []int     // a category or none, for each variable; only hidden ones have one
	weight []float64 // of each target's term in the loss
}

// objective is what all lessons of an update share.
type objective struct {
	focus   []float64 // γ, for each variable
	forward InferSettings
	// adjointTolerance is relative to the adjoint equation's first residual.
	adjointTolerance float64
}

// derivatives are those of the loss on some lessons. The kernels act on the
// loss directly and through the matrices Dᵢ; see [Model.addGramGradient].
type derivatives[T simd.Float] struct {
	loss        float64
	unconverged int
	// minusKernel is the direct part, (Aμ)πᵀ + (Aπ)μᵀ, summed over tied weights.
	minusKernel []T
	gram        []T // μᵢπᵢᵀ
	scale       []T // hᵢ = ∂Loss/∂log sᵢ
	bias, tau   []T
}

func newDerivatives[T simd.Float](l *layout) *derivatives[T] {
	return &derivatives[T]{
		minusKernel: make([]T, l.weights), gram: make([]T, l.grams), scale: make([]T, len(l.variables)),
		bias: make([]T, l.entries), tau: make([]T, len(l.variables)),
	}
}

// learner differentiates the loss of a batch through the fixed point.
type learner[T simd.Float] struct {
	*solver[T]
	lambda         batch[T]
	backward, step product[T] // Φλ, and Φ of a search direction
	transposed     []T
}

func newLearner[T simd.Float](o *operator[T]) *learner[T] {
	return &learner[T]{
		solver: newSolver(o), lambda: make(batch[T], o.entries),
		backward: newProduct[T](o.layout), step: newProduct[T](o.layout),
		transposed: make([]T, o.rows*simd.Lanes),
	}
}

// differentiate overwrites d with the derivatives for up to simd.Lanes lessons.
func (l *learner[T]) differentiate(d *derivatives[T], lessons []lesson, o objective) error {
	queries := make([]query, len(lessons))
	for lane := range lessons {
		queries[lane] = lessons[lane].query
	}
	// An update is never cut short, so that a run always stops where it can resume.
	if err := l.solve(context.Background(), queries, o.forward); err != nil {
		return err
	}
	l.score(d, lessons, o.focus)
	unsolved := l.solveAdjoint(o.adjointTolerance, o.forward.MaxIterations)
	d.unconverged = 0
	for lane := range lessons {
		d.unconverged += indicator(unsolved[lane] || !(float64(l.residual[lane]) <= o.forward.Tolerance))
	}
	l.collect(d)
	return nil
}

// score finds the loss and its derivative in τ, and sets lambda to its derivative in z.
func (l *learner[T]) score(d *derivatives[T], lessons []lesson, focus []float64) {
	d.loss = 0
	clear(d.tau)
	clear(l.lambda)
	for i := range l.variables {
		v := &l.variables[i]
		var scored [simd.Lanes]int // the lanes that have a target
		count := 0
		for lane := range lessons {
			scored[count] = lane
			count += indicator(lessons[lane].target[i] != none)
		}
		if count == 0 {
			continue
		}
		tau := T(l.model.params.Tau[i])
		z, g, p := l.now.z.of(v), l.lambda.of(v), l.scratch[:v.states]
		sharpness := simd.Fill(tau * tau)
		simd.Combine(l.level, p, &sharpness, z, new(simd.Vector[T]), z)
		simd.SoftmaxPanel(l.level, p, p, l.logNorm[:1], v.states)
		for _, lane := range scored[:count] {
			y, w := lessons[lane].target[i], lessons[lane].weight[i]
			loss, slope := focalLoss(float64(p[y][lane]), float64(tau*tau*z[y][lane]-l.logNorm[0][lane]), focus[i])
			d.loss += w * loss
			p[y][lane]--
			for k := range p {
				e := T(w*slope) * p[k][lane]
				g[k][lane] = tau * tau * e
				d.tau[i] += 2 * tau * e * z[k][lane]
			}
		}
	}
}

// focalLoss returns −(1−p)^γ·log p, and minus its derivative in log p.
func focalLoss(p, logP, gamma float64) (loss, slope float64) {
	switch {
	case gamma == 0:
		return -logP, 1
	case p >= 1:
		return 0, 0
	}
	discount := math.Pow(1-p, gamma)
	return -discount * logP, discount * (1 - gamma*p*logP/(1-p))
}

// solveAdjoint replaces g in lambda by the solution of λ = g + JΦλ, where J is
// the Jacobian of the softmax, and keeps Φλ and ASλ in backward. The operator
// is symmetric and positive definite in the inner product of J, so conjugate
// gradients apply where plain iteration can diverge. It returns the rows that
// missed the tolerance.
func (l *learner[T]) solveAdjoint(tolerance float64, maxIterations int) (unsolved laneSet) {
	// The forward solver has no more use for these.
	r, p, u, y := l.before.theta, l.before.z, l.before.q, l.now.theta

	l.apply(l.backward, l.lambda, l.zeros)
	copy(r, l.backward.field)
	rho := l.precondition(u, r)
	copy(p, r)
	firstRho := rho

	for iteration := 0; ; iteration++ {
		for lane := range unsolved {
			// Below this ρ is rounding noise, and the next quotient meaningless.
			const negligible = 1e-32
			unsolved[lane] = float64(rho[lane]) > max(tolerance*tolerance*float64(firstRho[lane]), negligible)
		}
		if unsolved == (laneSet{}) || iteration == maxIterations {
			return unsolved
		}
		l.apply(l.step, u, l.zeros)
		w := y
		var curvature simd.Vector[T]
		for _, s := range l.spans {
			simd.Combine(l.level, w.in(s), &l.plus, p.in(s), &l.minus, l.step.field.in(s))
			simd.Dot(l.level, &curvature, u.in(s), w.in(s))
		}
		length := quotient(&unsolved, rho, curvature)
		simd.Combine(l.level, l.lambda, &l.plus, l.lambda, &length, u)
		simd.Combine(l.level, l.backward.field, &l.plus, l.backward.field, &length, l.step.field)
		simd.Combine(l.level, l.backward.image, &l.plus, l.backward.image, &length, l.step.image)
		for lane := range length {
			length[lane] = -length[lane]
		}
		simd.Combine(l.level, r, &l.plus, r, &length, w)

		next := l.precondition(y, r)
		memory := quotient(&unsolved, next, rho)
		simd.Combine(l.level, p, &l.plus, r, &memory, p)
		simd.Combine(l.level, u, &l.plus, y, &memory, u)
		for lane := range rho {
			if unsolved[lane] {
				rho[lane] = next[lane]
			}
		}
	}
}

// precondition sets dst to Jr and returns rᵀJr. It centres r, a shift that J
// ignores and that limits rounding.
func (l *learner[T]) precondition(dst, r batch[T]) (rho simd.Vector[T]) {
	for _, s := range l.spans {
		simd.Center(l.level, dst.in(s), r.in(s), l.now.q.in(s), s.states)
		simd.Dot(l.level, &rho, r.in(s), dst.in(s))
	}
	return rho
}

// quotient returns a/b, with zeros for the rows at rest.
func quotient[T simd.Float](moving *laneSet, a, b simd.Vector[T]) (ratio simd.Vector[T]) {
	for lane := range ratio {
		if moving[lane] && b[lane] > 0 {
			ratio[lane] = a[lane] / b[lane]
		}
	}
	return ratio
}

// collect sums ∂Loss/∂Φ = λ(q − Center)ᵀ over the rows, in terms of μ = Sλ and
// π = S(q − Center).
func (l *learner[T]) collect(d *derivatives[T]) {
	mu, pi := l.backward.scaled, l.forward.scaled
	simd.Affine(l.level, mu, l.scale, l.lambda, l.zeros)
	for i := range l.variables {
		v := &l.variables[i]
		var h T
		for a := range v.states {
			e := v.entry + a
			d.bias[e] = l.lambda[e].Sum()
			h += simd.Inner(&l.lambda[e], &l.forward.field[e]) + simd.Inner(&pi[e], &l.backward.field[e])/l.scale[e]
			for b := range v.states {
				d.gram[v.gram+a*v.states+b] = simd.Inner(&mu[e], &pi[v.entry+b])
			}
		}
		d.scale[i] = h
	}
	clear(d.minusKernel)
	l.addKernelGradient(d.minusKernel, pi, l.backward.image)
	l.addKernelGradient(d.minusKernel, mu, l.forward.image)
}

// addKernelGradient adds image·xᵀ, summed over the rows and over tied weights.
func (l *learner[T]) addKernelGradient(dst []T, x, image batch[T]) {
	simd.Transpose(l.transposed, image)
	for _, p := range l.pieces {
		simd.AddOuter(l.level, dst[p.weight:], p.channels, x[p.entry:][:p.length], l.transposed[p.row:], len(image))
	}
}

// gradient is the derivative of the loss in the parameters.
type gradient struct {
	loss               float64
	unconverged        int
	weights, bias, tau []float64

	// The sums over the batches, and ∂Loss/∂D summed for each filter.
	gram, scale, filterGram []float64
}

func newGradient(l *layout) *gradient {
	return &gradient{
		weights: make([]float64, l.weights), bias: make([]float64, l.entries), tau: make([]float64, len(l.variables)),
		gram: make([]float64, l.grams), scale: make([]float64, len(l.variables)), filterGram: make([]float64, l.filterGrams),
	}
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
	inChunks(workers, len(m.layout.filters), 256, func(from, to int) {
		for _, f := range m.layout.filters[from:to] {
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
	l := m.layout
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
			floats.AddScaled(f.column(g.weights, a), g.filterGram[f.gram+a*f.states+b], f.column(m.params.Weights, b))
		}
	}
}
