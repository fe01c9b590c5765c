package dbm

import "encoding/binary"

// layout is a Structure compiled into index tables. An entry is one state of
// one variable, and so a column of A.
type layout struct {
	Structure
	variables []variable
	visible   []int // the variables that are columns of the data
	label     int   // the label variable, or none
	values    []float64

	kernels []kernel
	filters []filter
	pieces  []piece
	spans   []span

	entries, rows, weights int
	grams, filterGrams     int // the total size of the states × states matrices
	longestSpan            int
}

// none stands for a category or variable that is absent.
const none = -1

type variable struct {
	role          Role
	entry, states int
	gram          int   // where its states × states matrix starts
	taps          []tap // its columns of A
	twin          int   // the first variable that has the same filters, and so the same AᵢᵀAᵢ
}

// kernel is the weights of a link, with shape [height][width][tier channels][block channels].
type kernel struct {
	block, link int
	weight      int
	shape       [4]int
}

// filter is the states × channels part of a kernel that one tap applies to one group.
type filter struct {
	weight, states, channels int
	gram                     int
}

// tap places a filter at the rows of A that start at row.
type tap struct{ row, filter int }

// piece is a dense part of A whose rows, entries and weights are all contiguous.
type piece struct {
	row, channels int
	entry, length int
	weight        int
}

// span is a run of variables of one size. Passes over a panel go a span at a
// time, so that their operands stay in the first-level cache.
type span struct {
	from, to     int // entries
	states, gram int
}

const spanEntries = 96

func (k kernel) size() int { return k.shape[0] * k.shape[1] * k.shape[2] * k.shape[3] }

// of returns the variable's part of a vector of entries.
func (v *variable) of(x []float64) []float64 { return x[v.entry : v.entry+v.states] }

func (f filter) column(weights []float64, state int) []float64 {
	return weights[f.weight+state*f.channels:][:f.channels]
}

// newLayout compiles a resolved structure.
func newLayout(s Structure) *layout {
	l := &layout{Structure: s, label: none}
	firstVariable := make([]int, len(s.Tiers))
	for t, tier := range s.Tiers {
		firstVariable[t] = len(l.variables)
		l.addTier(tier)
	}
	for b, block := range s.Blocks {
		firstFilter := make([]int, len(block.Links))
		for i := range block.Links {
			firstFilter[i] = len(l.filters)
			l.addKernel(b, i)
		}
		height, width := block.Links[0].output(s.Tiers[block.Links[0].Tier])
		for position := range height * width {
			for i, link := range block.Links {
				l.addWindow(link, position/width, position%width, firstVariable[link.Tier], firstFilter[i])
			}
			l.rows += block.Channels
		}
	}
	l.findTwins()
	return l
}

func (l *layout) addTier(tier Tier) {
	for i := range tier.variables() {
		switch tier.Role {
		case Visible:
			l.visible = append(l.visible, len(l.variables))
		case Label:
			l.label = len(l.variables)
		}
		if i%max(spanEntries/tier.States, 1) == 0 {
			l.spans = append(l.spans, span{from: l.entries, states: tier.States, gram: l.grams})
		}
		l.variables = append(l.variables, variable{role: tier.Role, entry: l.entries, states: tier.States, gram: l.grams})
		l.entries += tier.States
		l.grams += tier.States * tier.States

		last := &l.spans[len(l.spans)-1]
		last.to = l.entries
		l.longestSpan = max(l.longestSpan, last.to-last.from)
	}
	for len(l.values) < tier.States {
		l.values = append(l.values, float64(len(l.values)))
	}
}

func (l *layout) addKernel(b, i int) {
	link, channels := l.Blocks[b].Links[i], l.Blocks[b].Channels
	tier := l.Tiers[link.Tier]
	l.kernels = append(l.kernels, kernel{block: b, link: i, weight: l.weights,
		shape: [4]int{link.Height, link.Width, tier.channels(), channels}})
	for range link.Height * link.Width * tier.Groups {
		l.filters = append(l.filters, filter{weight: l.weights, states: tier.States, channels: channels, gram: l.filterGrams})
		l.weights += tier.States * channels
		l.filterGrams += tier.States * tier.States
	}
}

// addWindow connects the next rows of A, at output position (oy, ox), to the
// variables that the link reads there.
func (l *layout) addWindow(link Link, oy, ox, firstVariable, firstFilter int) {
	tier := l.Tiers[link.Tier]
	for offset := range link.Height * link.Width {
		y := oy*link.Stride - link.Pad + offset/link.Width
		x := ox*link.Stride - link.Pad + offset%link.Width
		if y < 0 || y >= tier.Height || x < 0 || x >= tier.Width {
			continue
		}
		for g := range tier.Groups {
			v := &l.variables[firstVariable+(y*tier.Width+x)*tier.Groups+g]
			t := tap{row: l.rows, filter: firstFilter + offset*tier.Groups + g}
			v.taps = append(v.taps, t)
			f := l.filters[t.filter]
			l.addPiece(piece{row: t.row, channels: f.channels, entry: v.entry, length: v.states, weight: f.weight})
		}
	}
}

func (l *layout) addPiece(p piece) {
	if n := len(l.pieces); n > 0 {
		last := &l.pieces[n-1]
		if last.row == p.row && last.entry+last.length == p.entry && last.weight+last.length*last.channels == p.weight {
			last.length += p.length
			return
		}
	}
	l.pieces = append(l.pieces, p)
}

func (l *layout) findTwins() {
	first := make(map[string]int)
	for i := range l.variables {
		v := &l.variables[i]
		key := binary.AppendUvarint(nil, uint64(v.states))
		for _, t := range v.taps {
			key = binary.AppendUvarint(key, uint64(t.filter))
		}
		if _, seen := first[string(key)]; !seen {
			first[string(key)] = i
		}
		v.twin = first[string(key)]
	}
}
