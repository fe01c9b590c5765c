package kernel

import (
	"fmt"
	"testing"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// gibbs is a machine with small random weights, in which about an eighth of the
// visible units and half of the hidden ones are on.
type gibbs struct {
	*Machine
	v, h            *Bits
	up, down        Product
	hidden, visible Field
	keys            []uint64
}

func newGibbs(m *Machine, p problem, states int) *gibbs {
	rng, w := newRand(0), NewMatrix(m.level, p.outputs, p.inputs)
	for j := range p.outputs {
		w.SetRow(j, generate(p.inputs, func(int) float64 { return rng.NormFloat64() }), 0.01)
	}
	v, h, beta := NewBits(p.inputs, p.lanes), NewBits(p.outputs, p.lanes), repeated(p.lanes, 1)
	return &gibbs{
		Machine: m, v: v, h: h, keys: freshKeys(0, p.lanes),
		up:      Product{W: w, In: v, Bias: repeated(p.outputs, 0)},
		down:    Product{W: w, Transposed: true, In: h, Bias: repeated(p.inputs, -2)},
		hidden:  Field{X: NewFloats(p.outputs, p.lanes), Beta: beta},
		visible: Field{X: NewFloats(p.inputs, p.lanes), Beta: beta, States: states},
	}
}

func (g *gibbs) nextKeys() []uint64 {
	for lane := range g.keys {
		g.keys[lane] = g.keys[lane]*6364136223846793005 + 1442695040888963407
	}
	return g.keys
}

func (g *gibbs) sweep() {
	g.MulDraw(g.h, g.up, g.hidden, g.nextKeys())
	g.MulDraw(g.v, g.down, g.visible, g.nextKeys())
}

// calls returns a use of each routine.
func (g *gibbs) calls() []namedCall {
	nv, lanes := g.v.Dims()
	nh, beta := g.h.units, g.hidden.Beta
	mean, gaussian := NewFloats(nh, lanes), randomFloats(newRand(1), nv, lanes, 1)
	byLane, byUnit, flips, scale := make([]float64, lanes), make([]float64, nv), make([]int, lanes), repeated(nv, 1)
	packed, spare := make([]uint64, lanes*ceilDiv(nv, 64)), NewMatrix(g.level, nh, nv)
	onBits, onFloats := []Term{{g.v, mean, beta}, {g.v, mean, beta}}, []Term{{gaussian, mean, beta}, {gaussian, mean, beta}}
	upFloats, other, visit := g.up, NewBits(nv, lanes), func(int, int, []float32) {}
	upFloats.In = gaussian
	g.sweep()
	return []namedCall{
		{"Mul", func() { g.Mul(g.hidden.X, g.up) }},
		{"MulTransposed", func() { g.Mul(g.visible.X, g.down) }},
		{"MulFloats", func() { g.Mul(g.hidden.X, upFloats) }},
		{"MulDraw", func() { g.MulDraw(g.h, g.up, g.hidden, g.keys) }},
		{"MulDrawTransposed", func() { g.MulDraw(g.v, g.down, g.visible, g.keys) }},
		{"MulChanged", func() { g.up.W.SetRow(0, byUnit, 0); g.Mul(g.hidden.X, g.up) }},
		{"Draw", func() { g.Draw(g.v, g.visible, g.keys) }},
		{"DrawNormal", func() { g.DrawNormal(gaussian, g.visible, scale, beta, g.keys) }},
		{"Mean", func() { g.Mean(mean, g.hidden) }},
		{"LogNorm", func() { g.LogNorm(byLane, g.hidden) }},
		{"Dot", func() { g.Dot(byLane, g.v, g.visible.X) }},
		{"Project", func() { g.Project(byLane, g.v, scale) }},
		{"SumBits", func() { g.Sum(byUnit, g.v, beta) }},
		{"SumFloats", func() { g.Sum(byUnit, gaussian, beta) }},
		{"Outer", func() { g.Outer(onBits, visit) }},
		{"OuterFloats", func() { g.Outer(onFloats, visit) }},
		{"SetRow", func() { spare.SetRow(0, byUnit, 1) }},
		{"SetPacked", func() { other.SetPacked(packed) }},
		{"CopyLane", func() { CopyLane(other, 0, g.v, lanes-1) }},
		{"Flips", func() { Flips(flips, other, g.v) }},
	}
}

type namedCall struct {
	name string
	call func()
}

var standard = problem{784, 500, 128}

// BenchmarkSweep runs block Gibbs sampling; use -cpu to set the workers.
func BenchmarkSweep(b *testing.B) {
	for _, level := range isa.Available() {
		for _, c := range []struct {
			problem
			states int
		}{
			{standard, 0},
			{problem{784, 500, 1}, 0}, {problem{784, 500, 10}, 0}, {problem{784, 500, 30}, 0},
			{problem{784, 500, 100}, 0}, {problem{784, 500, 1280}, 0}, {problem{784, 500, 2000}, 0},
			{problem{16, 8, 30}, 0}, {problem{784, 20, 128}, 0}, {problem{4096, 2048, 128}, 0},
			{problem{31 * 21, 100, 128}, 21}, {problem{200 * 21, 200, 128}, 21},
		} {
			b.Run(fmt.Sprintf("%v/%dx%d/states=%d/chains=%d", level, c.inputs, c.outputs, c.states, c.lanes), func(b *testing.B) {
				g := newGibbs(New(level, 0), c.problem, c.states)
				for range 3 {
					g.sweep()
				}
				b.ResetTimer()
				for range b.N {
					g.sweep()
				}
				perSecond := float64(b.N*c.lanes) / b.Elapsed().Seconds()
				b.ReportMetric(perSecond, "sweeps/s")
				b.ReportMetric(1e12/perSecond/float64(c.inputs*c.outputs), "ps/weight")
			})
		}
	}
}

// BenchmarkCall times each routine on 784 × 500 weights and 128 lanes.
func BenchmarkCall(b *testing.B) {
	for _, level := range isa.Available() {
		for i, c := range newGibbs(New(level, 1), problem{1, 1, 1}, 0).calls() {
			b.Run(level.String()+"/"+c.name, func(b *testing.B) {
				call := newGibbs(New(level, 0), standard, 0).calls()[i].call
				call()
				b.ResetTimer()
				for range b.N {
					call()
				}
			})
		}
	}
}
