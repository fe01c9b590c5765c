package kernel

import "math/bits"

const (
	groupInputs = 4 // inputs that share a table of subset sums
	passGroups  = 8 // tables that fit in the first-level cache together
	passInputs  = passGroups * groupInputs
	tableWords  = tileWords << groupInputs
	blockRows   = 4 // a list of rows is a whole number of blocks
)

// selection tells, for each lane, which rows of an image to add up.
type selection struct {
	// bits is transposed: it has a unit for each lane, and a lane for each input.
	bits *Bits
	// listed is set if rows are added one by one, and not looked up in tables.
	listed bool
	lists  rowLists
}

// The cost of some steps, in that of adding one row of a tile.
const (
	tableCost   = 20  // building a table
	lookUpCost  = 1.1 // with its share of moving the sums
	listingCost = 2   // putting a row in a list, once for all tiles
	listCost    = 4   // a list's padding, and moving its sums
)

// listsCost returns the cost for each tile of adding so many rows, in lists that
// each cover so many inputs.
func (sel *selection) listsCost(rows, tiles, inputs int) float64 {
	return float64(rows)*(1+listingCost/float64(tiles)) + listCost*float64(sel.bits.units)*float64(ceilDiv(sel.bits.lanes, inputs))
}

// choose decides between lists and tables, given the number of bits that are on,
// and returns the cost for each tile.
func (sel *selection) choose(on, tiles int, coarse bool) float64 {
	sel.lists.resize(sel.bits.units, coarse)
	lanes, groups := float64(sel.bits.units), float64(sel.bits.lanes)/groupInputs
	byTables := groups * (lookUpCost*lanes + tableCost*float64(ceilDiv(sel.bits.units, bandLanes)))
	byLists := sel.listsCost(on, tiles, sel.lists.inputs)
	sel.listed = byLists < byTables
	return min(byLists, byTables)
}

// rowLists holds some inputs of each lane, in a list for each stretch of inputs.
type rowLists struct {
	inputs int // in a stretch
	panels []panelLists
}

type panelLists struct {
	blocks  []uint16 // [stretch][lane]: the length of each list
	offsets []uint16 // the rows' places in their stretches, with the row of zeros as padding
	starts  []int    // [stretch]: where its lists begin in offsets, and where the last ones end
}

// fineStretch is the most inputs in a list for a fine image. One for a coarse image
// stays within a span.
const fineStretch = 4 * spanInputs

func (l *rowLists) resize(lanes int, coarse bool) {
	if l.inputs = fineStretch; coarse {
		l.inputs = spanInputs
	}
	l.panels = extended(l.panels, ceilDiv(lanes, panelLanes))
}

// fill lists, for a panel of lanes, the inputs that are on in transposed bits and not
// in except, which may be nil.
func (l *rowLists) fill(panel int, b, except *Bits) {
	p, lanes, stretches := &l.panels[panel], piece(panel, panelLanes, b.units), ceilDiv(b.lanes, l.inputs)
	p.blocks, p.starts = extended(p.blocks, stretches*panelLanes), extended(p.starts, stretches+1)
	var storage [fineStretch / 64]uint64
	n := 0
	for stretch := range stretches {
		inputs := piece(stretch, l.inputs, b.lanes)
		words := storage[:ceilDiv(inputs.len(), 64)]
		for lane := lanes.from; lane < lanes.to; lane++ {
			for i := range words {
				at := (inputs.from/64+i)*b.pitch + lane
				if words[i] = b.words[at]; except != nil {
					words[i] &^= except.words[at]
				}
			}
			if room := n + fineStretch + blockRows; room > len(p.offsets) {
				p.offsets = extended(p.offsets, 2*room)
			}
			blocks := listRows((*[fineStretch + blockRows]uint16)(p.offsets[n:]), words)
			p.blocks[stretch*panelLanes+lane%panelLanes] = uint16(blocks)
			n += blocks * blockRows
		}
		p.starts[stretch+1] = n
	}
}

// listRows lists the rows of the bits that are set, and returns the number of blocks.
func listRows(dst *[fineStretch + blockRows]uint16, words []uint64) int {
	n := uint(0)
	for i, word := range words {
		// Writing whole blocks, of which a part may be nonsense, spares most wrong guesses of a branch.
		first, end := (1+64*i+64*i/spanInputs)*tileWords, n+uint(bits.OnesCount64(word))
		next := func() uint16 {
			b := bits.TrailingZeros64(word | 1<<63)
			word &= word - 1
			return uint16(first + b*tileWords)
		}
		for more := true; more; more = word != 0 {
			block := (*[blockRows]uint16)(dst[n%fineStretch:])
			block[0], block[1], block[2], block[3] = next(), next(), next(), next()
			n += blockRows
		}
		n = end
	}
	*(*[blockRows]uint16)(dst[n:]) = [blockRows]uint16{}
	return ceilDiv(int(n), blockRows)
}

// summing holds the arguments of lookUp, addRows and subtractRows. For each lane, they
// apply some of the rows to a tile in from, and store the result in the lane's tile in sums.
type summing struct {
	sums, from []uint64
	fromStride int // in bytes; 0 if all lanes start from one tile
	lanes      int
	rows       []uint64

	// lookUp first builds a table for each group of rows; entry 0 stays 0. A lane's
	// bits for those rows start at bit shift of its word.
	groups int // an even number
	tables []uint64
	bits   []uint64
	shift  int

	// The other two take lists, and meanwhile prefetch from ahead, with two steps for each block.
	blocks, offsets []uint16
	ahead           []uint64
	aheadStep       int // in bytes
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
	a.sums = t.words[(slot*t.lanes.len()+lane-t.lanes.from)*tileWords:]
	if a.from, a.fromStride = a.sums, 8*tileWords; isNew && input == slot*spanInputs {
		a.from, a.fromStride = zeroTile[:], 0
	}
}

// sum adds up the selected rows.
func (sel *selection) sum(k *kernelSet, a *summing, t tileSums) {
	if sel.listed {
		sel.lists.apply(k.addRows, a, t, true, 0, 1)
		return
	}
	a.lanes, a.tables = t.lanes.len(), sized(a.tables, passGroups*tableWords)
	for input := 0; input < t.image.inputs; input += passInputs {
		a.aim(t, input, t.lanes.from, true)
		a.rows = t.image.span(t.tile, input/spanInputs)[(1+input%spanInputs)*tileWords:]
		a.groups = 2 * ceilDiv(min(passInputs, t.image.inputs-input), 2*groupInputs)
		a.bits, a.shift = sel.bits.from(t.lanes.from, input), input%64
		k.lookUp.call(a)
	}
}

// apply adds the listed rows to the sums, or subtracts them. The lists are in no order
// that the processor could foresee, so each of the turns prefetches a share of the rows
// that follow in the image.
func (l *rowLists) apply(kernel routine[summing], a *summing, t tileSums, isNew bool, turn, turns int) {
	panels := ceilDiv(t.lanes.len(), panelLanes)
	for stretch := range ceilDiv(t.image.inputs, l.inputs) {
		inputs := piece(stretch, l.inputs, t.image.inputs)
		a.rows = t.image.span(t.tile, inputs.from/spanInputs)
		for lane := t.lanes.from; lane < t.lanes.to; lane += panelLanes {
			p := &l.panels[lane/panelLanes]
			a.aim(t, inputs.from, lane, isNew)
			a.lanes, a.blocks, a.offsets = min(panelLanes, t.lanes.to-lane), p.blocks[stretch*panelLanes:], p.offsets[p.starts[stretch]:]
			size := inputs.len() * tileWords
			share, blocks := size/(turns*panels), (p.starts[stretch+1]-p.starts[stretch])/blockRows
			a.ahead = tail(a.rows, size+share*(turn*panels+(lane-t.lanes.from)/panelLanes))
			a.aheadStep = min(8*share/(2*blocks+1), 8*lineWords)
			kernel.call(a)
		}
	}
}
