package kernel

import (
	"encoding/binary"
	"slices"
)

const (
	groupInputs = 4 // inputs that share a table of subset sums
	passGroups  = 8 // tables that fit in the first-level cache together
	passInputs  = passGroups * groupInputs
	tableWords  = tileWords << groupInputs
	blockBytes  = 2 * blockRows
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
	offsets []byte   // the rows' places in their stretches, in 16 bits each; the row of zeros pads a list
	starts  []int    // [stretch]: where its lists begin in offsets, and where the last ones end
}

// fineStretch is the most inputs in a list for a fine image. One for a coarse image
// stays within a span.
const fineStretch = 1024

func (l *rowLists) resize(lanes int, coarse bool) {
	if l.inputs = fineStretch; coarse {
		l.inputs = spanInputs
	}
	l.panels = extended(l.panels, ceilDiv(lanes, panelLanes))
}

// blocks returns the total length of the lists of some panels of lanes.
func (l *rowLists) blocks(lanes span) (n int) {
	for _, p := range l.panels[lanes.from/panelLanes : ceilDiv(lanes.to, panelLanes)] {
		n += p.starts[len(p.starts)-1] / blockBytes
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
			if room := n + len(listSpace{}); room > len(p.offsets) {
				p.offsets = extended(p.offsets, 2*room)
			}
			blocks := listRows((*listSpace)(p.offsets[n:]), words)
			p.blocks[stretch*panelLanes+lane%panelLanes] = uint16(blocks)
			n += blocks * blockBytes
		}
		p.starts[stretch+1] = n
	}
}

// listSpace has room for the longest list, and for writing two blocks past its end.
type listSpace = [2*fineStretch + 2*blockBytes]byte

// byteLists holds the list of each byte's bits, in two blocks.
var byteLists = func() (lists [256][2]uint64) {
	for b := range lists {
		for i, bit := range slices.Collect(ones(uint64(b))) {
			lists[b][i/blockRows] |= uint64(bit*tileWords) << (i % blockRows * 16)
		}
	}
	return lists
}()

// listRows lists the rows of the bits that are set, and returns the number of blocks.
// It writes eight entries for each byte and keeps as many as it has bits, since a
// branch on the bits could not be predicted.
func listRows(dst *listSpace, words []uint64) int {
	const everyEntry = 0x0001000100010001
	var n uint64
	for i, word := range words {
		if word == 0 {
			continue
		}
		first := uint64(1+64*i+64*i/spanInputs) * tileWords * everyEntry
		sizes := 2 * countInBytes(word)
		next := func() {
			list, to := &byteLists[uint8(word)], dst[n%(2*fineStretch):][:2*blockBytes]
			binary.LittleEndian.PutUint64(to, first+list[0])
			binary.LittleEndian.PutUint64(to[blockBytes:], first+list[1])
			n += uint64(uint8(sizes))
			word, sizes, first = word>>8, sizes>>8, first+8*tileWords*everyEntry
		}
		next()
		next()
		next()
		next()
		next()
		next()
		next()
		next()
	}
	binary.LittleEndian.PutUint64(dst[n:], 0)
	return ceilDiv(int(n), blockBytes)
}

// countInBytes returns the number of ones in each byte of a word.
func countInBytes(word uint64) uint64 {
	word -= word >> 1 & 0x5555555555555555
	word = word&0x3333333333333333 + word>>2&0x3333333333333333
	return (word + word>>4) & 0x0f0f0f0f0f0f0f0f
}
