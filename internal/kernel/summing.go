package kernel

import "unsafe"

// summing holds the arguments of lookUp, addRows and subtractRows. For each lane, they
// apply some of the rows to a tile in from, and store the result in the lane's tile in sums.
type summing struct {
	sums, from []uint64
	fromStride int // in bytes; 0 if all lanes start from one tile
	lanes      int
	halves     int // 1 if only the first half of the tile has outputs, and otherwise 2
	rows       []uint64

	// lookUp first builds a table for each group of rows; entry 0 stays 0. A lane's
	// bits for those rows start at bit shift of its word.
	groups int
	tables []uint64
	bits   []uint64
	shift  int

	// The other two take lists.
	blocks  []uint16
	offsets []byte

	// At each step, which is a lane of lookUp or a block of a list, the assembly
	// prefetches from both addresses and moves them on by so many bytes.
	ahead      [2]uintptr
	aheadSteps [2]int
}

const lineBytes = 8 * lineWords

// fetch makes a stream prefetch an array in so many steps, or as much as it can.
func fetch[T any](a *summing, stream int, array []T, steps int) {
	a.ahead[stream] = uintptr(unsafe.Pointer(unsafe.SliceData(array)))
	a.aheadSteps[stream] = min(len(array)*int(unsafe.Sizeof(array[0]))/(steps+1), lineBytes)
}

// fetchRows makes both streams prefetch the image, so many inputs ahead of the sums.
// Lists are in no order that the processor could foresee, and tables are built in bursts.
func (a *summing) fetchRows(t tileSums, lead, steps int) {
	rows := tail(t.image.span(t.tile, 0), min(lead, t.image.inputs)*tileWords)
	fetch(a, 0, rows, 0)
	step := min(8*t.image.tileSize()/(steps+1), 2*lineBytes)
	a.ahead[1], a.aheadSteps = a.ahead[0]+uintptr(step/2), [2]int{step, step}
}

var zeroTile [tileWords]uint64

// tileSums is the sums of some lanes in one tile of an image, as [lane][tileWords].
// Those of a coarse image are kept apart for each span, one span after another.
type tileSums struct {
	image *image
	tile  int
	lanes span
	words []uint64
}

// newSums returns sums in the worker's scratch space.
func (s *scratch) newSums(im *image, tile int, lanes span) tileSums {
	if s.sums = sized(s.sums, lanes.len()*tileWords); im.coarse {
		s.sums = sized(s.sums, im.spans()*len(s.sums))
	}
	return tileSums{im, tile, lanes, s.sums}
}

// aim points a at the sums, from the given lane on, to which an input belongs. If
// isNew is set, they start from 0 at their first input.
func (a *summing) aim(t tileSums, input, lane int, isNew bool) {
	slot := 0
	if t.image.coarse {
		slot = input / spanInputs
	}
	a.halves = 1 + int(bit(t.image.outputs-t.tile*t.image.width() > t.image.width()/2))
	a.sums = t.words[(slot*t.lanes.len()+lane-t.lanes.from)*tileWords:]
	if a.from, a.fromStride = a.sums, 8*tileWords; isNew && input == slot*spanInputs {
		a.from, a.fromStride = zeroTile[:], 0
	}
}

// sum adds up the selected rows.
func (sel *selection) sum(k *kernelSet, a *summing, t tileSums) {
	if sel.listed {
		sel.lists.apply(k.addRows, a, t, true)
		return
	}
	a.lanes, a.tables = t.lanes.len(), sized(a.tables, passGroups*tableWords)
	for input := 0; input < t.image.inputs; input += passInputs {
		a.aim(t, input, t.lanes.from, true)
		a.rows = t.image.span(t.tile, input/spanInputs)[(1+input%spanInputs)*tileWords:]
		a.groups = ceilDiv(min(passInputs, t.image.inputs-input), groupInputs)
		a.bits, a.shift = sel.bits.from(t.lanes.from, input), input%64
		k.lookUp.call(a)
	}
}

// apply adds the listed rows to the sums, or subtracts them.
func (l *rowLists) apply(kernel routine[summing], a *summing, t tileSums, isNew bool) {
	for stretch := range ceilDiv(t.image.inputs, l.inputs) {
		a.rows = t.image.span(t.tile, stretch*l.inputs/spanInputs)
		for lane := t.lanes.from; lane < t.lanes.to; lane += panelLanes {
			p := &l.panels[lane/panelLanes]
			a.aim(t, stretch*l.inputs, lane, isNew)
			a.lanes, a.blocks, a.offsets = min(panelLanes, t.lanes.to-lane), p.blocks[stretch*panelLanes:], p.offsets[p.starts[stretch]:]
			kernel.call(a)
		}
	}
}
