package sampler

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/stream"
)

// component is a distribution with independent coordinates, normal or categorical.
type component struct {
	// mean and sd have an element for each continuous coordinate.
	mean, sd []float64
	// p and logP hold the probabilities of the values of each discrete coordinate in turn.
	p, logP []float64
	// logNorm is minus the sum of the logs of sd.
	logNorm float64
}

// fitComponent fits a component to states. It adds half an observation, spread over the
// values of a discrete coordinate, and with the standard deviation blur[i], unless blur is
// nil, in a continuous one.
func (t *target) fitComponent(states [][]float64, blur []float64) (c component) {
	const prior = 0.5
	total, column := float64(len(states)), make([]float64, len(states))
	for _, i := range t.continuous {
		var mean float64
		for s, x := range states {
			column[s], mean = x[i], mean+x[i]/total
		}
		spread := variance(column)
		if blur != nil {
			spread += prior * blur[i] * blur[i] / total
		}
		c.mean, c.sd = append(c.mean, mean), append(c.sd, clampScale(math.Sqrt(spread)))
	}
	for _, i := range t.discrete {
		values := t.values[i]
		counts := slices.Repeat([]float64{prior / float64(len(values))}, len(values))
		for _, x := range states {
			counts[max(0, slices.Index(values, x[i]))]++
		}
		for _, count := range counts {
			c.p = append(c.p, count/(total+prior))
		}
	}
	return c.withLogs()
}

func (c component) withLogs() component {
	c.logP, c.logNorm = make([]float64, len(c.p)), 0
	for j, p := range c.p {
		c.logP[j] = math.Log(p)
	}
	for _, sd := range c.sd {
		c.logNorm -= math.Log(sd)
	}
	return c
}

// mixture is a weighted sum of components, from which a chain draws proposals that
// do not depend on its state, and so cross any barrier.
type mixture struct {
	*target
	components          []component
	weights, logWeights []float64
	total               float64
}

func (m *mixture) add(c component, weight float64) {
	m.components, m.weights, m.logWeights = append(m.components, c), append(m.weights, weight), append(m.logWeights, math.Log(weight))
	m.total += weight
}

// tail returns the mixture of the last n components.
func (m *mixture) tail(n int) *mixture {
	tail := &mixture{target: m.target}
	for k := len(m.components) - n; k < len(m.components); k++ {
		tail.add(m.components[k], m.weights[k])
	}
	return tail
}

func (m *mixture) draw(x []float64, rng *rand.Rand) {
	c := &m.components[logspace.Pick(m.weights, m.total*rng.Float64())]
	for j, i := range m.continuous {
		x[i] = c.mean[j] + c.sd[j]*rng.NormFloat64()
	}
	p := c.p
	for _, i := range m.discrete {
		values := m.values[i]
		x[i], p = values[logspace.Pick(p[:len(values)], rng.Float64())], p[len(values):]
	}
}

// logTerms stores in dst the log of each weighted component at x, up to a shared constant.
func (m *mixture) logTerms(dst, x []float64) {
	for k := range m.components {
		c, squares := &m.components[k], 0.0
		for j, i := range m.continuous {
			z := (x[i] - c.mean[j]) / c.sd[j]
			squares += z * z
		}
		dst[k] = m.logWeights[k] + c.logNorm - squares/2
	}
	var first int
	for _, i := range m.discrete {
		j := first + max(0, slices.Index(m.values[i], x[i]))
		for k := range m.components {
			dst[k] += m.components[k].logP[j]
		}
		first += len(m.values[i])
	}
}

// jumper is the scratch space for the jumps of one goroutine.
type jumper struct {
	*mixture
	proposed, terms []float64
}

func (m *mixture) newJumper() *jumper {
	return &jumper{m, make([]float64, m.dim()), make([]float64, len(m.components))}
}

// logImportance returns the log of the model's density over the mixture's. It is −Inf
// where the model fails, since the mixture reaches states that no chain would visit.
func (j *jumper) logImportance(model ebm.Energy, x []float64, beta float64) float64 {
	logDensity := ebm.LogDensity(model, x, beta)
	if !(math.Abs(logDensity) <= math.MaxFloat64) {
		return math.Inf(-1)
	}
	j.logTerms(j.terms, x)
	peak, sum := slices.Max(j.terms), 0.0
	for _, term := range j.terms {
		if term > peak-36 {
			sum += math.Exp(term - peak)
		}
	}
	return logDensity - peak - math.Log(sum)
}

// jump makes Metropolis–Hastings steps from x, and returns how many were accepted.
func (j *jumper) jump(model ebm.Energy, x []float64, beta float64, steps int, rng *rand.Rand) (accepted int) {
	here := j.logImportance(model, x, beta)
	for range steps {
		j.draw(j.proposed, rng)
		if there := j.logImportance(model, j.proposed, beta); rng.Float64() < logspace.Acceptance(there-here) {
			copy(x, j.proposed)
			here = there
			accepted++
		}
	}
	return accepted
}

// jumping is chains that try a jump after each call of Sweep.
type jumping struct {
	ebm.Chains
	model  ebm.Energy
	jumper *jumper
	key    stream.Key
	calls  int
}

func (c *jumping) Sweep(moves []ebm.Move, beta []float64, n int) error {
	if err := c.Chains.Sweep(moves, beta, n); err != nil {
		return err
	}
	c.calls++
	rng, x := c.key.At(c.calls).Rand(), make([]float64, c.jumper.dim())
	for i := range c.Len() {
		if c.State(x, i); c.jumper.jump(c.model, x, beta[i], 1, rng) > 0 {
			if err := c.SetState(i, x); err != nil {
				return err
			}
		}
	}
	return nil
}
