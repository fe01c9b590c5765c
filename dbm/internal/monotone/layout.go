package monotone

import (
	"encoding/binary"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
)

// Tier is a grid with Groups variables at each position.
type Tier struct {
	Role                          meanfield.Role
	Height, Width, Groups, States int
	Grey                          bool
}

// Block is a grid of rows of A, with Channels rows at each position.
type Block struct {
	Height, Width, Channels int
	Links                   []Link
}

// Link is a convolution from a tier to a block.
type Link struct {
	Tier, Height, Width, Stride, Pad int
	Untied                           bool
}

// Layout is a model's structure compiled into index tables. An entry is one
// state of one variable, and so a column of A.
type Layout struct {
	*meanfield.Variables
	margin    float64
	variables []variable
	grey      []int // the grey variables

	kernels []kernel
	filters []filter
	pieces  []piece
	spans   []span

	entries, rows, weights int
	grams, filterGrams     int // the total size of the states × states matrices
	longestSpan            int
}

type variable struct {
	role          meanfield.Role
	entry, states int
	gram          int   // where its states × states matrix starts
	taps          []tap // its columns of A
	twin          int   // the first variable that has the same filters, and so the same AᵢᵀAᵢ
}

// kernel is the weights of a link.
type kernel struct {
	weight, size int
	fanIn        float64 // the number of entries that it reads for one row of A
	fanOut       float64 // the mean number of rows that read an entry
	table        bool    // whether it reads a whole visible tier of categories at once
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
	grey         bool
}

const spanEntries = 96

// of returns the variable's part of a vector of entries.
func (v *variable) of(x []float64) []float64 { return x[v.entry : v.entry+v.states] }

func (f filter) column(weights []float64, state int) []float64 {
	return weights[f.weight+state*f.channels:][:f.channels]
}

// NewLayout compiles a structure that has been checked, and has no defaults left to fill in.
func NewLayout(margin float64, tiers []Tier, blocks []Block) *Layout {
	l := &Layout{Variables: meanfield.NewVariables(), margin: margin}
	firstVariable := make([]int, len(tiers))
	for t, tier := range tiers {
		firstVariable[t] = len(l.variables)
		l.addTier(tier)
	}
	for _, block := range blocks {
		firstFilter := make([]int, len(block.Links))
		for i, link := range block.Links {
			firstFilter[i] = len(l.filters)
			l.addKernel(block, link, tiers[link.Tier])
		}
		for position := range block.Height * block.Width {
			for i, link := range block.Links {
				l.addWindow(link, tiers[link.Tier], position/block.Width, position%block.Width, firstVariable[link.Tier], firstFilter[i])
				if link.Untied {
					firstFilter[i] += link.Height * link.Width * tiers[link.Tier].Groups
				}
			}
			l.rows += block.Channels
		}
	}
	l.findTwins()
	if l.grey != nil {
		l.Grey = make([]bool, l.Dim())
		for _, i := range l.grey {
			l.Grey[i] = true
		}
	}
	return l
}

// Columns returns the number of entries.
func (l *Layout) Columns() int { return l.entries }

// Entries returns the range of entries that belong to variable i.
func (l *Layout) Entries(i int) (from, to int) {
	v := &l.variables[i]
	return v.entry, v.entry + v.states
}

func (l *Layout) addTier(tier Tier) {
	count := tier.Height * tier.Width * tier.Groups
	l.Add(tier.Role, count, tier.States)
	for i := range count {
		if i%max(spanEntries/tier.States, 1) == 0 {
			l.spans = append(l.spans, span{from: l.entries, states: tier.States, gram: l.grams, grey: tier.Grey})
		}
		if tier.Grey {
			l.grey = append(l.grey, len(l.variables))
		}
		l.variables = append(l.variables, variable{role: tier.Role, entry: l.entries, states: tier.States, gram: l.grams})
		l.entries += tier.States
		l.grams += tier.States * tier.States

		last := &l.spans[len(l.spans)-1]
		last.to = l.entries
		l.longestSpan = max(l.longestSpan, last.to-last.from)
	}
}

func (l *Layout) addKernel(block Block, link Link, tier Tier) {
	filters := link.Height * link.Width * tier.Groups
	fanIn := float64(filters * tier.States)
	if link.Untied {
		filters *= block.Height * block.Width
	}
	taps := max(1, float64(block.Height*block.Width*link.Height*link.Width)/float64(tier.Height*tier.Width))
	l.kernels = append(l.kernels, kernel{weight: l.weights, size: filters * tier.States * block.Channels,
		fanIn: fanIn, fanOut: taps * float64(block.Channels),
		table: tier.Role == meanfield.Visible && !tier.Grey && block.Height*block.Width == 1})
	for range filters {
		l.filters = append(l.filters, filter{weight: l.weights, states: tier.States, channels: block.Channels, gram: l.filterGrams})
		l.weights += tier.States * block.Channels
		l.filterGrams += tier.States * tier.States
	}
}

// addWindow connects the next rows of A, at output position (oy, ox), to the
// variables that the link reads there.
func (l *Layout) addWindow(link Link, tier Tier, oy, ox, firstVariable, firstFilter int) {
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

func (l *Layout) addPiece(p piece) {
	if n := len(l.pieces); n > 0 {
		last := &l.pieces[n-1]
		if last.row == p.row && last.entry+last.length == p.entry && last.weight+last.length*last.channels == p.weight {
			last.length += p.length
			return
		}
	}
	l.pieces = append(l.pieces, p)
}

func (l *Layout) findTwins() {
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
