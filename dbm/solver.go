package dbm

import (
	"context"
	"math"
	"slices"

	"github.com/boltzmann/boltzmann/internal/simd"
)

// excluded is the bias of the states that an observed variable is not in. It
// clamps the variable exactly, and so the solvers need know nothing of masks.
const excluded = -1e30

// query is one row of mean field.
type query struct {
	observed []int     // a category or none, for each variable
	start    []float64 // marginals to start from, or nil
}

// point is an iterate: q = softmax(theta), with logits z.
type point[T simd.Float] struct{ theta, q, z batch[T] }

// laneSet marks the rows of a batch that are still moving.
type laneSet [simd.Lanes]bool

// solver finds the mean field of a batch. A row stops changing when it meets
// the tolerance, so its result does not depend on the others.
type solver[T simd.Float] struct {
	*operator[T]
	bias        batch[T]
	now, before point[T]
	forward     product[T] // Φ(q − Center) at now
	residual    simd.Vector[T]
	iterations  [simd.Lanes]int

	scratch, logNorm, ones batch[T] // of the length of a span
	plus, minus            simd.Vector[T]
}

func newSolver[T simd.Float](o *operator[T]) *solver[T] {
	entries := func() batch[T] { return make(batch[T], o.entries) }
	return &solver[T]{
		operator: o, bias: entries(), forward: newProduct[T](o.layout),
		now: point[T]{entries(), entries(), entries()}, before: point[T]{entries(), entries(), entries()},
		scratch: make(batch[T], o.longestSpan), logNorm: make(batch[T], o.longestSpan),
		ones: slices.Repeat(batch[T]{simd.Fill[T](1)}, o.longestSpan),
		plus: simd.Fill[T](1), minus: simd.Fill[T](-1),
	}
}

// method moves the rows in moving to their next iterate and evaluates it.
type method func(moving *laneSet)

// solve runs up to simd.Lanes queries, under settings that have been resolved.
func (s *solver[T]) solve(ctx context.Context, queries []query, settings InferSettings) error {
	s.pose(queries)
	negentropy := s.softmax()
	s.evaluate()

	var step method
	switch settings.Solver {
	case Spectral:
		step = newSpectral(s, negentropy).step
	case Damped:
		step = s.damped(settings.Step)
	case Proximal:
		step = s.eachLane(newProximal(s.layout, settings.Step).step)
	case Anderson:
		step = s.eachLane(newAnderson(s.layout, settings.Step).step)
	case Sequential:
		step = s.eachLane(s.model.sweepMarginals)
	}
	clear(s.iterations[:])
	for range settings.MaxIterations {
		if err := ctx.Err(); err != nil {
			return err
		}
		var moving laneSet
		for lane := range queries {
			if moving[lane] = float64(s.residual[lane]) > settings.Tolerance; moving[lane] {
				s.iterations[lane]++
			}
		}
		if moving == (laneSet{}) {
			break
		}
		step(&moving)
	}
	return nil
}

// pose sets the biases and the starting logits.
func (s *solver[T]) pose(queries []query) {
	for i := range s.variables {
		v := &s.variables[i]
		var observed [simd.Lanes]int
		for lane := range observed {
			observed[lane] = queries[min(lane, len(queries)-1)].observed[i]
		}
		for k := range v.states {
			// A table, not a branch: random masks defeat prediction.
			choice := [2]T{T(s.model.params.Bias[v.entry+k]), excluded}
			bias := &s.bias[v.entry+k]
			for lane, state := range observed {
				bias[lane] = choice[indicator(state != none)&indicator(state != k)]
			}
		}
	}
	copy(s.now.theta, s.bias)
	for lane, row := range queries {
		for e, q := range row.start {
			if s.bias[e][lane] != excluded {
				s.now.theta[e][lane] = T(math.Log(max(q, 1e-12)))
			}
		}
	}
}

func indicator(b bool) int {
	if b {
		return 1
	}
	return 0
}

// softmax sets q from theta and returns Σ q log q.
func (s *solver[T]) softmax() (negentropy simd.Vector[T]) {
	var logNorms simd.Vector[T]
	for _, sp := range s.spans {
		logNorm := s.logNorm[:(sp.to-sp.from)/sp.states]
		simd.SoftmaxPanel(s.level, s.now.q.in(sp), s.now.theta.in(sp), logNorm, sp.states)
		simd.Dot(s.level, &negentropy, s.now.q.in(sp), s.now.theta.in(sp))
		simd.Dot(s.level, &logNorms, logNorm, s.ones)
	}
	for lane := range negentropy {
		negentropy[lane] -= logNorms[lane]
	}
	return negentropy
}

// evaluate sets the logits and the residual from q.
func (s *solver[T]) evaluate() {
	s.apply(s.forward, s.now.q, s.centering)
	clear(s.residual[:])
	for _, sp := range s.spans {
		z := s.now.z.in(sp)
		simd.Combine(s.level, z, &s.plus, s.forward.field.in(sp), &s.plus, s.bias.in(sp))
		target := s.scratch[:len(z)]
		simd.SoftmaxPanel(s.level, target, z, nil, sp.states)
		simd.MaxDistance(s.level, &s.residual, target, s.now.q.in(sp))
	}
}

// mix makes now the earlier point and moves to θ + η(z − θ), with an η for
// each row. It returns Σ q log q there.
func (s *solver[T]) mix(eta *simd.Vector[T]) (negentropy simd.Vector[T]) {
	s.now, s.before = s.before, s.now
	var keep simd.Vector[T]
	for lane := range keep {
		keep[lane] = 1 - eta[lane]
	}
	simd.Combine(s.level, s.now.theta, &keep, s.before.theta, eta, s.before.z)
	negentropy = s.softmax()
	s.evaluate()
	return negentropy
}

// only returns step with zeros for the rows at rest.
func only[T simd.Float](moving *laneSet, step simd.Vector[T]) *simd.Vector[T] {
	for lane := range step {
		if !moving[lane] {
			step[lane] = 0
		}
	}
	return &step
}

func (s *solver[T]) damped(eta float64) method {
	return func(moving *laneSet) { s.mix(only(moving, simd.Fill(T(eta)))) }
}

// eachLane makes a method of an update that overwrites one row's q, given its z.
func (s *solver[T]) eachLane(update func(lane int, q, z []float64)) method {
	q, z := make([]float64, s.entries), make([]float64, s.entries)
	return func(moving *laneSet) {
		for lane := range moving {
			if moving[lane] {
				s.now.q.laneTo(q, lane)
				s.now.z.laneTo(z, lane)
				update(lane, q, z)
				s.now.q.setLane(lane, q)
			}
		}
		s.evaluate()
	}
}

// sweepMarginals updates one variable after another, each from the latest
// marginals of the rest. It needs z only to tell what is clamped.
func (m *Model) sweepMarginals(_ int, q, z []float64) {
	image := make([]float64, m.layout.rows)
	for i := range m.layout.variables {
		m.addVariable(image, i, q, 1)
	}
	for i := range m.layout.variables {
		v := &m.layout.variables[i]
		if slices.Min(v.of(z)) < excluded/2 {
			continue
		}
		m.addVariable(image, i, q, -1)
		for k := range v.states {
			q[v.entry+k] = m.logit(image, i, k)
		}
		softmaxInPlace(v.of(q))
		m.addVariable(image, i, q, 1)
	}
}

func softmaxInPlace(z []float64) {
	peak, sum := slices.Max(z), 0.0
	for k := range z {
		z[k] = math.Exp(z[k] - peak)
		sum += z[k]
	}
	for k := range z {
		z[k] /= sum
	}
}
