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
	bits Bits
	// listed is set if rows are added one by one, and not looked up in tables.
	listed bool
	lists  []rowLists // for each panel of lanes
	// work is about the number of tiles that are read or written for each tile of outputs.
	work float64
}

// rowLists holds the inputs that are on in a panel of lanes, span by span.
type rowLists struct {
	blocks  []uint16 // [span][lane]: the length of each list
	offsets []uint16 // the rows' places in their spans, with the row of zeros as padding
	starts  []int    // [span]: where its lists begin in offsets
}

// choose decides between lists and tables, given the number of bits that are on.
func (sel *selection) choose(on, tiles int) {
	lanes, inputs := float64(sel.bits.units), float64(sel.bits.lanes)
	const (
		tableCost   = 20  // to build one
		lookUpCost  = 1.1 // with its share of moving the sums
		listingCost = 1.5 // for each row, once for all tiles
		listCost    = 4   // padding, the sums, and a wrong guess of the list's end
	)
	byTables := inputs / groupInputs * (lookUpCost*lanes + tableCost*float64(ceilDiv(sel.bits.units, bandLanes)))
	byLists := float64(on)*(1+listingCost/float64(tiles)) + listCost*lanes*float64(ceilDiv(sel.bits.lanes, spanInputs))
	sel.listed, sel.work = byLists < byTables, min(byLists, byTables)
	sel.lists = extended(sel.lists, ceilDiv(sel.bits.units, panelLanes))
}

// count returns the number of inputs that are on in a lane.
func (sel *selection) count(lane int) (n int) {
	for i := lane; i < len(sel.bits.words); i += sel.bits.pitch {
		n += bits.OnesCount64(sel.bits.words[i])
	}
	return n
}

// list makes the lists of a panel, if they are needed.
func (sel *selection) list(panel int) {
	if !sel.listed {
		return
	}
	l, b, lanes := &sel.lists[panel], &sel.bits, piece(panel, panelLanes, sel.bits.units)
	spans := ceilDiv(b.lanes, spanInputs)
	l.blocks, l.starts = extended(l.blocks, spans*panelLanes), extended(l.starts, spans)
	offsets, n := l.offsets, 0
	for span := range spans {
		l.starts[span] = n
		inputs := piece(span, spanInputs, b.lanes)
		if room := n + lanes.len()*(spanInputs+blockRows); room > len(offsets) {
			offsets = extended(offsets, 2*room)
		}
		words := b.words[inputs.from/64*b.pitch : ceilDiv(inputs.to, 64)*b.pitch]
		for lane := lanes.from; lane < lanes.to; lane++ {
			blocks := listRows((*[spanInputs + blockRows]uint16)(offsets[n:]), words[lane:], b.pitch)
			l.blocks[span*panelLanes+lane%panelLanes] = uint16(blocks)
			n += blocks * blockRows
		}
	}
	l.offsets = offsets
}

// listRows lists the bits of every stride-th word, and returns the number of blocks.
func listRows(dst *[spanInputs + blockRows]uint16, words []uint64, stride int) int {
	n, first := 0, tileWords
	for i := 0; i < len(words); i, first = i+stride, first+64*tileWords {
		for word := words[i]; word != 0; word &= word - 1 {
			dst[uint8(n)] = uint16(first + bits.TrailingZeros64(word)*tileWords)
			n++
		}
	}
	*(*[blockRows]uint16)(dst[n:]) = [blockRows]uint16{}
	return ceilDiv(n, blockRows)
}

// summing holds the arguments of lookUp and addRows. For each lane, both add some
// of the rows to a tile in from, and store the result in the lane's tile in sums.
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

	// addRows takes lists, and meanwhile prefetches a cache line of ahead for each block.
	blocks, offsets []uint16
	ahead           []uint64
}

var zeroTile [tileWords]uint64

// sum adds up the selected rows in one tile of an image, and returns the sums as
// [lane][tileWords]. Those of a coarse image are kept apart for each span.
func (sel *selection) sum(k *kernelSet, s *scratch, im *image, tile int, lanes span) []uint64 {
	a, size, slots := &s.summing, lanes.len()*tileWords, 1
	if im.coarse {
		slots = im.spans()
	}
	s.sums = sized(s.sums, slots*size)
	for span := range im.spans() {
		sums, isNew := s.sums[span%slots*size:], span < slots
		if rows := im.span(tile, span); sel.listed {
			sel.addRows(k, a, sums, isNew, rows, span, lanes)
		} else {
			sel.lookUp(k, a, sums, isNew, rows[tileWords:], piece(span, spanInputs, im.inputs), lanes)
		}
	}
	return s.sums
}

// into aims at sums, which start from 0 if they are new.
func (a *summing) into(sums []uint64, isNew bool) {
	if a.sums, a.from, a.fromStride = sums, sums, 8*tileWords; isNew {
		a.from, a.fromStride = zeroTile[:], 0
	}
}

func (sel *selection) addRows(k *kernelSet, a *summing, sums []uint64, isNew bool, rows []uint64, span int, lanes span) {
	for lane := lanes.from; lane < lanes.to; lane += panelLanes {
		l := &sel.lists[lane/panelLanes]
		a.into(sums[(lane-lanes.from)*tileWords:], isNew)
		a.lanes, a.rows = min(panelLanes, lanes.to-lane), rows
		a.blocks, a.offsets = l.blocks[span*panelLanes:], l.offsets[l.starts[span]:]
		a.ahead = tail(rows, spanWords+(lane-lanes.from)*spanWords/bandLanes)
		k.addRows.call(a)
	}
}

func (sel *selection) lookUp(k *kernelSet, a *summing, sums []uint64, isNew bool, rows []uint64, inputs, lanes span) {
	a.lanes, a.tables = lanes.len(), sized(a.tables, passGroups*tableWords)
	for first := inputs.from; first < inputs.to; first += passInputs {
		a.into(sums, isNew && first == inputs.from)
		a.rows, a.groups = rows[(first-inputs.from)*tileWords:], 2*ceilDiv(min(passInputs, inputs.to-first), 2*groupInputs)
		a.bits, a.shift = sel.bits.from(lanes.from, first), first%64
		k.lookUp.call(a)
	}
}
