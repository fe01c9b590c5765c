package cayley

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/boltzmann/boltzmann/internal/valid"
)

const defaultNodes, maxNodes = 32, 1024

// Spin is the state of a vertex.
type Spin struct {
	T   float64 // the parameter, in [0, 1]
	Phi float64 // the label, −1 or +1
}

// support lists the values that a vertex's t can take, ascending. Its states
// are those values with φ = +1, and then again with φ = −1.
type support []float64

func (s support) states() int { return 2 * len(s) }

func (s support) spin(state int) Spin {
	if state < len(s) {
		return Spin{s[state], 1}
	}
	return Spin{s[state-len(s)], -1}
}

// state is the inverse of spin.
func (s support) state(spin Spin) (int, bool) {
	i, found := slices.BinarySearch(s, spin.T)
	if spin.Phi < 0 {
		i += len(s)
	}
	return i, found && math.Abs(spin.Phi) == 1
}

// mean returns the expectation of f when the states have the probabilities p.
func (s support) mean(p []float64, f func(Spin) float64) float64 {
	var sum float64
	for state, weight := range p {
		if weight > 0 {
			sum += weight * f(s.spin(state))
		}
	}
	return sum
}

// grid is a kernel and a field on Gauss–Legendre nodes.
type grid struct {
	kernel    Kernel
	field     float64
	nodes     support
	logWeight []float64 // of each state's node
	labels    []float64 // φ of each state
	edge      *edge
	peak      float64 // the largest |ξ|
}

func newGrid(kernel Kernel, n int, field float64) (*grid, error) {
	if kernel == nil {
		return nil, errors.New("cayley: the kernel is nil")
	}
	if !valid.Finite(field) {
		return nil, fmt.Errorf("cayley: Field is %g; it must be finite", field)
	}
	g := &grid{kernel: kernel, field: field, nodes: make(support, n)}
	weights := make([]float64, n)
	quad.Legendre{}.FixedLocations(g.nodes, weights, 0, 1)
	slices.Sort(g.nodes) // The weights are symmetric, so they need no reordering.
	for state := range 2 * n {
		g.logWeight = append(g.logWeight, math.Log(weights[state%n]))
		g.labels = append(g.labels, g.nodes.spin(state).Phi)
	}
	var err error
	if g.edge, err = newEdge(kernel, g.nodes, g.nodes); err != nil {
		return nil, err
	}
	// No node lies on the border, which is where a kernel usually blows up.
	if _, err = newEdge(kernel, support{0, 1}, support{0, 1}); err != nil {
		return nil, err
	}
	g.peak = slices.Max(g.edge.energy)
	return g, nil
}

// symmetric reports whether ξ(t, u) = ξ(u, t) on the nodes, up to rounding.
func (g *grid) symmetric() bool {
	for i := range g.nodes {
		for j := range i {
			if math.Abs(g.edge.row(i)[j]-g.edge.row(j)[i]) > 1e-12*g.peak {
				return false
			}
		}
	}
	return true
}

// gridFor is newGrid for the Nodes of some settings.
func gridFor(kernel Kernel, nodes int, field float64) (*grid, error) {
	if nodes < 0 || nodes > maxNodes {
		return nil, fmt.Errorf("cayley: Nodes is %d; it must be from 1 to %d, or 0 for %d", nodes, maxNodes, defaultNodes)
	}
	return newGrid(kernel, cmp.Or(nodes, defaultNodes), field)
}
