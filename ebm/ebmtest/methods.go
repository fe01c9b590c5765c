package ebmtest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/gradcheck"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// deltaTolerance is relative to the two numbers whose difference is taken.
const deltaTolerance = 1e-9

func (m *subject) checkValues() error {
	d, ok := m.model.(ebm.Discrete)
	if !ok {
		return unsupported("no ebm.Discrete")
	}
	for i, values := range m.values {
		if again := d.Values(i); !identical(again, values) {
			return fmt.Errorf("coordinate %d had the values %v, and now has %v", i, values, again)
		}
		for k, v := range values {
			if !valid.Finite(v) || slices.Contains(values[:k], v) {
				return fmt.Errorf("coordinate %d has the values %v; they must be finite and distinct", i, values)
			}
		}
	}
	return nil
}

// answers calls every method that reads a state, and gathers the results.
func (m *subject) answers(x []float64) ([]float64, error) {
	before := slices.Clone(x)
	var all []float64
	var err error
	record := func(method string, results ...float64) {
		all = append(all, results...)
		if err == nil && !identical(x, before) {
			err = fmt.Errorf("%s changed its argument from %v to %v", method, before, x)
		}
	}
	record("Energy", m.model.Energy(x))
	record("LogBase", ebm.LogDensity(m.model, x, 0))
	if d, ok := m.model.(ebm.Differ); ok {
		for _, i := range []int{0, len(x) - 1} {
			energy, logBase := d.Delta(x, i, m.otherValue(x, i))
			record("Delta", energy, logBase)
		}
	}
	if g, ok := m.model.(ebm.Grader); ok {
		grads := make([]float64, 2*len(x))
		if g.Grad(grads[:len(x):len(x)], grads[len(x):], x) == nil {
			record("Grad", grads...)
		}
	}
	return all, err
}

// otherValue returns a value for coordinate i that differs from x[i], if any does.
func (m *subject) otherValue(x []float64, i int) float64 {
	if values := m.values[i]; values != nil {
		return values[(slices.Index(values, x[i])+1)%len(values)]
	}
	return x[i] + 0.25
}

// allAnswers gives each state's answers, computed on a copy of its own.
func (m *subject) allAnswers() ([][]float64, error) {
	all := make([][]float64, len(m.States))
	for k, x := range m.States {
		var err error
		if all[k], err = m.answers(slices.Clone(x)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (m *subject) checkEnergy() error {
	want, err := m.allAnswers()
	if err != nil {
		return err
	}
	// A model that keeps its argument goes wrong when the caller reuses it.
	reused := make([]float64, len(m.values))
	for k, x := range slices.Backward(m.States) {
		energy, logBase := want[k][0], want[k][1]
		if math.IsNaN(energy) || math.IsInf(energy, -1) || math.IsNaN(logBase) || math.IsInf(logBase, 1) {
			return fmt.Errorf("state %v has energy %g and log base measure %g", x, energy, logBase)
		}
		copy(reused, x)
		if got, _ := m.answers(reused); !identical(got, want[k]) {
			return fmt.Errorf("the answers for state %v depend on earlier calls: does the model keep its argument?", x)
		}
	}
	return nil
}

func (m *subject) checkConcurrent() error {
	const workers, calls = 4, 400
	want, err := m.allAnswers()
	if err != nil {
		return err
	}
	return parallel.For(workers, calls, func(_, call int) error {
		k := call % len(m.States)
		if got, _ := m.answers(slices.Clone(m.States[k])); !identical(got, want[k]) {
			return fmt.Errorf("the answers for state %v change under concurrent use: do calls share scratch space?", m.States[k])
		}
		return nil
	})
}

func (m *subject) checkDelta() error {
	d, ok := m.model.(ebm.Differ)
	if !ok {
		return unsupported("no ebm.Differ")
	}
	rng := m.rand("delta")
	for _, x := range m.States {
		for _, i := range someOf(len(x), rng) {
			for _, v := range []float64{x[i], m.otherValue(x, i), m.drawValue(i, rng)} {
				if err := m.compareDelta(d, x, i, v); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (m *subject) compareDelta(d ebm.Differ, x []float64, i int, v float64) error {
	moved := slices.Clone(x)
	moved[i] = v
	energy, logBase := d.Delta(slices.Clone(x), i, v)
	compare := func(name string, got, before, after float64) error {
		if !valid.Finite(before) || near(got, after-before, deltaTolerance*(1+math.Abs(before)+math.Abs(after))) {
			return nil
		}
		return fmt.Errorf("setting coordinate %d of %v to %g changes the %s by %g, but Delta gives %g", i, x, v, name, after-before, got)
	}
	baseAfter := ebm.LogDensity(m.model, moved, 0)
	err := compare("log base measure", logBase, ebm.LogDensity(m.model, x, 0), baseAfter)
	if err != nil || math.IsInf(baseAfter, -1) {
		return err // Outside the support the energy means nothing.
	}
	return compare("energy", energy, m.model.Energy(slices.Clone(x)), m.model.Energy(moved))
}

func (m *subject) checkGrad() error {
	g, ok := m.model.(gradcheck.Model)
	if !ok || len(m.continuous) == 0 {
		return unsupported("no ebm.Grader, or no continuous coordinate")
	}
	rng := m.rand("grad")
	for _, x := range m.States {
		coordinates := someOf(len(m.continuous), rng)
		for k, c := range coordinates {
			coordinates[k] = m.continuous[c]
		}
		if err := gradcheck.At(g, slices.Clone(x), coordinates); err != nil {
			return err
		}
	}
	return nil
}

func (m *subject) checkDrawBase() error {
	d, ok := m.model.(ebm.BaseDrawer)
	if !ok {
		return unsupported("no ebm.BaseDrawer")
	}
	draws, logMass, err := m.baseDraws(d, probeStates)
	if err != nil {
		return err
	}
	if again, _, _ := m.baseDraws(d, probeStates); !slices.EqualFunc(draws, again, identical) {
		return errors.New("equal sources gave different draws: DrawBase must use no other randomness")
	}
	if !m.enumerable() {
		return nil
	}
	exact, err := m.enumerate(0)
	if err != nil {
		return err
	}
	if !near(logMass, exact.logZ, deltaTolerance*(1+math.Abs(exact.logZ))) {
		return fmt.Errorf("the log mass is given as %g, but enumeration finds %g", logMass, exact.logZ)
	}
	if draws, _, err = m.baseDraws(d, sampleSize); err != nil {
		return err
	}
	return exact.compare(draws)
}

func (m *subject) baseDraws(d ebm.BaseDrawer, n int) (draws [][]float64, logMass float64, err error) {
	rng := m.rand("base")
	for k := range n {
		x := slices.Repeat([]float64{math.NaN()}, len(m.values))
		got, err := d.DrawBase(x, rng)
		if err != nil {
			return nil, 0, err
		}
		if err := m.validate(x); err != nil {
			return nil, 0, fmt.Errorf("a draw from the base measure: %w", err)
		}
		if logBase := ebm.LogDensity(m.model, x, 0); !valid.Finite(logBase) {
			return nil, 0, fmt.Errorf("the draw %v has log base measure %g", x, logBase)
		}
		if !valid.Finite(got) || (k > 0 && got != logMass) {
			return nil, 0, fmt.Errorf("draw %d gives the log mass %g; it must be one finite number for all draws", k, got)
		}
		draws, logMass = append(draws, x), got
	}
	return draws, logMass, nil
}
