package gibbs

import "github.com/boltzmann/boltzmann/internal/kernel"

// Clamp holds some variables of a block at given values.
type Clamp struct {
	block *Block
	known kernel.Operand
	held  *kernel.Bits
}

// NewClamp returns a clamp that holds nothing.
func (b *Block) NewClamp() *Clamp {
	lanes := b.population.Lanes
	return &Clamp{b, b.newOperand(lanes), kernel.NewBits(b.Units(), lanes)}
}

// Hold makes a lane keep the checked state x, except where missing is 1.
func (c *Clamp) Hold(lane int, x, missing []float64) {
	b := c.block
	b.store(c.known, lane, x, b.scratch)
	for _, s := range b.Segments {
		for unit := range s.Units(b.scratch) {
			b.scratch[s.FirstUnit+unit] = 1 - missing[s.FirstVariable+unit/s.Width]
		}
	}
	c.held.SetLane(lane, b.scratch)
}

// Apply puts the held values back. It must follow each draw of the block.
func (c *Clamp) Apply() {
	kernel.Select(c.block.State, c.known, c.held)
	c.block.opposite.fresh = false
}
