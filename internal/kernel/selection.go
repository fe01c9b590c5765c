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

// stride returns the number of inputs that one call of a kernel takes.
func (sel *selection) stride() int {
	if sel.listed {
		return sel.lists.inputs
	}
	return passInputs
}

// steps returns the number of chances to prefetch while some lanes are summed in a tile.
func (sel *selection) steps(lanes span) int {
	if sel.listed {
		return sel.lists.blocks(lanes)
	}
	return lanes.len() * ceilDiv(sel.bits.lanes, passInputs)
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

// blocks returns the total length of the lists of some panels of lanes.
func (l *rowLists) blocks(lanes span) (n int) {
	for _, p := range l.panels[lanes.from/panelLanes : ceilDiv(lanes.to, panelLanes)] {
		n += p.starts[len(p.starts)-1] / blockRows
	}
	return n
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
