package gibbs

import "github.com/boltzmann/boltzmann/internal/kernel"

// Clamp holds some variables of a block at given values.
type Clamp struct {
	// Held marks their units. Known has their values, and 0 for every other unit.
	Held  *kernel.Bits
	Known kernel.Operand

	block  *Block
	values []float64
}

// NewClamp returns a clamp that holds nothing.
func (b *Block) NewClamp() *Clamp {
	lanes := b.population.Lanes
	return &Clamp{kernel.NewBits(b.Units(), lanes), b.newOperand(lanes), b, make([]float64, b.Units())}
}

// Hold makes a lane keep the checked state x, except where missing is 1.
func (c *Clamp) Hold(lane int, x, missing []float64) {
	b := c.block
	b.store(c.Known, lane, x, c.values)
	for _, s := range b.Segments {
		for unit := range s.Units(b.scratch) {
			held := 1 - missing[s.FirstVariable+unit/s.Width]
			b.scratch[s.FirstUnit+unit] = held
			c.values[s.FirstUnit+unit] *= held
		}
	}
	c.Held.SetLane(lane, b.scratch)
	c.Known.SetLane(lane, c.values)
}

// Apply puts the held values back. It must follow each draw of the block.
func (c *Clamp) Apply() {
	kernel.Select(c.block.State, c.Known, c.Held)
	c.block.opposite.fresh = false
}
