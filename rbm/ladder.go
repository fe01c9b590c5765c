package rbm

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/tempering"
)

// BaseRateLadder returns the path from independent units to the model, for
// annealing or replica exchange. The model at β has the weights βW, the hidden
// biases βb and the visible biases βa + (1−β)a⁰, where a⁰ gives the units the
// means that they have in data. If data is nil, short pilot runs find an a⁰
// that suits the model. The betas must rise from 0 to 1.
//
// A state of the ladder is the visible variables; the hidden ones are summed
// out. Unlike a ladder of temperatures, it works with a Gaussian layer.
func (m *Model) BaseRateLadder(data mat.Matrix, betas []float64) (tempering.Ladder, error) {
	if err := checkPath(betas); err != nil {
		return nil, wrap(err)
	}
	baseRate, err := m.baseRate(data)
	if err != nil {
		return nil, wrap(err)
	}
	l, err := m.newLadder(baseRate, slices.Clone(betas))
	if err != nil {
		return nil, wrap(err)
	}
	return l, nil
}

func checkPath(betas []float64) error {
	if len(betas) < 2 || betas[0] != 0 || betas[len(betas)-1] != 1 {
		return fmt.Errorf("a path from the base rate must start at β = 0 and end at β = 1, and these %d values do not", len(betas))
	}
	for k := 1; k < len(betas); k++ {
		if !(betas[k] > betas[k-1]) {
			return fmt.Errorf("β must rise along a path, but rung %d has %g after %g; sort the values and drop repeats", k, betas[k], betas[k-1])
		}
	}
	return nil
}

// evenPath returns steps+1 values from 0 to 1.
func evenPath(steps int) []float64 {
	betas := floats.Span(make([]float64, steps+1), 0, 1)
	betas[steps] = 1 // Span may miss it by a rounding error
	return betas
}

type ladder struct {
	model *Model
	path  *packed
	betas []float64
	logZ0 float64
}

func (m *Model) newLadder(baseRate, betas []float64) (*ladder, error) {
	model, err := m.packed()
	if err != nil {
		return nil, err
	}
	l := &ladder{model: m, path: new(packed), betas: betas}
	l.path.setPath(model, baseRate)
	l.logZ0 = m.visible.sumLogNorm(baseRate) + m.hidden.sumLogNorm(make([]float64, m.hidden.units()))
	return l, nil
}

func (l *ladder) Rungs() int { return len(l.betas) }

func (l *ladder) Dim() int { return l.model.visible.variables }

func (l *ladder) NewReplicas(s ebm.Streams) (tempering.Replicas, error) {
	p, err := l.model.newPopulation(l.path, s, "ladder")
	if err != nil {
		return nil, wrap(err)
	}
	r := &replicas{p, l.betas, l.logZ0}
	_, err = r.DrawFirst()
	return r, err
}

// replicas are a population on a path, over visible states.
type replicas struct {
	*population
	betas []float64
	logZ0 float64
}

func (r *replicas) Len() int { return r.lanes }

func (r *replicas) State(dst []float64, i int) {
	mustHaveLength(dst, r.visible.variables)
	r.visible.get(dst, i)
}

func (r *replicas) SetState(i int, v []float64) error {
	if len(v) != r.visible.variables {
		return fmt.Errorf("rbm: a state has %d values, and the model has %d visible variables", len(v), r.visible.variables)
	}
	if err := r.visible.checkRow(v, i); err != nil {
		return wrap(err)
	}
	r.setState(&r.visible, i, v)
	return nil
}

func (r *replicas) DrawFirst() (float64, error) {
	r.setBeta(0)
	r.sweep(nil, 1)
	return r.logZ0, nil
}

func (r *replicas) Sweep(moves []ebm.Move, rung []int, n int) error {
	if err := valid.SweepShape(r.lanes, moves, len(rung), n); err != nil {
		return wrap(err)
	}
	r.setRungs(rung)
	r.sweep(moves, n)
	return nil
}

// LogRatio leaves the hidden field fresh, so the next sweep saves that product.
func (r *replicas) LogRatio(dst []float64, from, to []int) error {
	r.setRungs(from)
	r.hiddenLogNorms(r.sums)
	r.setRungs(to)
	r.hiddenLogNorms(dst)
	r.machine.Project(r.moreSums, r.visible.state, r.visible.bias)
	for i, beta := range r.beta {
		step := float64(beta) - float64(float32(r.betas[from[i]]))
		dst[i] += step*(r.moreSums[i]+r.model.constant) - r.sums[i]
	}
	return nil
}

func (r *replicas) setRungs(rung []int) {
	for i := range r.beta {
		r.beta[i] = float32(r.betas[rung[i]])
	}
}
