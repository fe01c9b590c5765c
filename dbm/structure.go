package dbm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/dbm/internal/monotone"
)

// Structure describes a monotone model: its variables, the shape of the matrix
// A that couples them, and the margin.
type Structure struct {
	// Tiers hold the variables, which are numbered by tier, row, column and
	// group, the group fastest.
	Tiers []Tier `json:"tiers"`
	// Blocks hold the rows of A. Two tiers interact exactly when they share a
	// block, and any link makes a tier interact with itself.
	Blocks []Block `json:"blocks"`
	// Margin is the m of I − Φ ⪰ mI, between −1 and 1. A lower margin allows
	// stronger couplings, at the price of a few more iterations.
	Margin float64 `json:"margin"`
}

// Role says where the values of a tier's variables come from.
type Role int

const (
	// Visible variables are the columns of the data.
	Visible Role = iota
	// Latent variables are never seen in the data.
	Latent
	// Label marks the class of a row. At most one variable has this role.
	Label
)

// Tier is a grid with Groups variables at each position. Each takes a category
// from 0 to States−1. Zero stands for 1 in Height, Width and Groups.
type Tier struct {
	Role   Role `json:"role"`
	Height int  `json:"height"`
	Width  int  `json:"width"`
	Groups int  `json:"groups"`
	States int  `json:"states"`
	// Grey gives the variables of a visible tier a level from 0 to 1 in the data, in
	// place of a category; see "Grey levels" in the package's documentation. They have
	// two states, so leave States 0. For colour, make each channel a group.
	Grey bool `json:"grey,omitempty"`
}

// Block is a grid of rows of A, with Channels rows at each position. It is the
// sum of its links, which must agree on the size of that grid.
type Block struct {
	Channels int    `json:"channels"`
	Links    []Link `json:"links"`
}

// Link is a convolution (strictly, a cross-correlation) from a tier to a
// block. Along a side of the tier of length n, its output has length
// ⌊(n + 2·Pad − kernel)/Stride⌋ + 1.
type Link struct {
	// Tier is an index into Structure.Tiers.
	Tier int `json:"tier"`
	// Height and Width are the size of the kernel. Zero stands for the size of
	// the tier, so a link that sets nothing but Tier is dense.
	Height int `json:"height"`
	Width  int `json:"width"`
	// Stride is the step between positions; zero stands for 1.
	Stride int `json:"stride"`
	// Pad is the width of the border of zeros around the tier.
	Pad int `json:"pad"`
	// Untied gives each position of the output a kernel of its own. It needs more
	// data, and suits images whose objects are centred.
	Untied bool `json:"untied,omitempty"`
}

// Dense returns the structure in which every variable meets every other,
// through a full matrix A with the given number of rows. A rank of 0 takes one row
// for each state but the first of each variable, which leaves the couplings free, up
// to 256 rows. Time and memory grow in proportion to the rank.
func Dense(rank int, margin float64, tiers ...Tier) Structure {
	links, freedom := make([]Link, len(tiers)), 0.0
	for t, tier := range tiers {
		links[t].Tier = t
		freedom += float64(max(tier.Height, 1)) * float64(max(tier.Width, 1)) * float64(max(tier.Groups, 1)) * float64(max(tier.States-1, 1))
	}
	rank = cmp.Or(rank, int(min(max(freedom, 1), 256)))
	return Structure{Tiers: slices.Clone(tiers), Blocks: []Block{{Channels: rank, Links: links}}, Margin: margin}
}

// ForImages returns a structure that completes grey or colour images and, unless classes
// is 0, classifies them. A row of data holds an image line after line, with the
// channels of a pixel together, as levels from 0 to 1.
//
// Untied 8×8 kernels with stride 4 join the pixels to a grid of latent variables, which
// a dense block joins to the label. Another dense block couples distant pixels.
func ForImages(height, width, channels, classes int) Structure {
	const pixels, features, label = 0, 1, 2
	// The padding lets the kernels cover a side of any length.
	patches := Link{Tier: pixels, Height: 8, Width: 8, Stride: 4, Pad: 2, Untied: true}
	if height%4 == 3 || width%4 == 3 || min(height, width) < 4 {
		patches.Pad = 4
	}
	rows, columns := patches.output(Tier{Height: height, Width: width})
	s := Structure{
		Margin: -0.999,
		Tiers: []Tier{
			pixels:   {Role: Visible, Height: height, Width: width, Groups: channels, Grey: true},
			features: {Role: Latent, Height: rows, Width: columns, Groups: 8, States: 4},
		},
		Blocks: []Block{
			{Channels: 24 * max(channels, 1), Links: []Link{patches, {Tier: features, Height: 1, Width: 1, Untied: true}}},
			{Channels: 96, Links: []Link{{Tier: pixels}}},
		},
	}
	if classes != 0 {
		s.Tiers = append(s.Tiers, Tier{Role: Label, States: classes})
		s.Blocks = append(s.Blocks, Block{Channels: classes + 2, Links: []Link{{Tier: features}, {Tier: label}}})
	}
	return s
}

// maxSize bounds every count of a structure, so that no index overflows.
const maxSize = 1 << 28

func (t Tier) channels() int  { return t.Groups * t.States }
func (t Tier) variables() int { return t.Height * t.Width * t.Groups }

func (k Link) output(t Tier) (height, width int) {
	return (t.Height+2*k.Pad-k.Height)/k.Stride + 1, (t.Width+2*k.Pad-k.Width)/k.Stride + 1
}

// shape returns the shape of the link's weights.
func (k Link) shape(t Tier, channels int) []int {
	shape := []int{k.Height, k.Width, t.channels(), channels}
	if k.Untied {
		height, width := k.output(t)
		return append([]int{height, width}, shape...)
	}
	return shape
}

func (s Structure) clone() Structure {
	s.Tiers, s.Blocks = slices.Clone(s.Tiers), slices.Clone(s.Blocks)
	for b := range s.Blocks {
		s.Blocks[b].Links = slices.Clone(s.Blocks[b].Links)
	}
	return s
}

// resolve checks s and returns a copy with the defaults filled in.
func (s Structure) resolve() (Structure, error) {
	if !(s.Margin > -1 && s.Margin < 1) {
		return s, fmt.Errorf("dbm: the margin is %g; it must lie strictly between −1 and 1, where mean field has one solution", s.Margin)
	}
	if len(s.Tiers) == 0 || len(s.Blocks) == 0 {
		return s, fmt.Errorf("dbm: the structure has %d tiers and %d blocks; it needs at least one of each", len(s.Tiers), len(s.Blocks))
	}
	s = s.clone()
	var size tableSize
	labelled := false
	for t := range s.Tiers {
		tier := &s.Tiers[t]
		if err := tier.resolve(&size); err != nil {
			return s, fmt.Errorf("dbm: tier %d: %w", t, err)
		}
		if tier.Role == Label && (labelled || tier.variables() > 1) {
			return s, fmt.Errorf("dbm: tier %d: only one variable can be the label; make the others Visible", t)
		}
		labelled = labelled || tier.Role == Label
	}
	for b := range s.Blocks {
		if err := s.Blocks[b].resolve(s.Tiers, &size); err != nil {
			return s, fmt.Errorf("dbm: block %d: %w", b, err)
		}
	}
	return s, nil
}

// layout compiles a resolved structure.
func (s Structure) layout() *monotone.Layout {
	tiers, blocks := make([]monotone.Tier, len(s.Tiers)), make([]monotone.Block, len(s.Blocks))
	for i, t := range s.Tiers {
		tiers[i] = monotone.Tier{Role: meanfield.Role(t.Role), Height: t.Height, Width: t.Width, Groups: t.Groups, States: t.States, Grey: t.Grey}
	}
	for i, b := range s.Blocks {
		blocks[i].Channels = b.Channels
		blocks[i].Height, blocks[i].Width = b.Links[0].output(s.Tiers[b.Links[0].Tier])
		for _, link := range b.Links {
			blocks[i].Links = append(blocks[i].Links, monotone.Link(link))
		}
	}
	return monotone.NewLayout(s.Margin, tiers, blocks)
}

// tableSize adds up the tables that a structure needs.
type tableSize float64

func (s *tableSize) add(factors ...int) error {
	product := tableSize(1)
	for _, f := range factors {
		product *= tableSize(f)
	}
	if *s += product; *s > maxSize {
		return errors.New("the model is too large: its tables pass 2²⁸ elements")
	}
	return nil
}

func (t *Tier) resolve(size *tableSize) error {
	if t.Grey {
		t.States = cmp.Or(t.States, 2)
	}
	switch {
	case t.Grey && (t.Role != Visible || t.States != 2):
		return fmt.Errorf("it is Grey, with the role %d and %d states; make it Visible, and leave States 0", t.Role, t.States)
	case t.Role < Visible || t.Role > Label:
		return fmt.Errorf("the role is %d; use Visible, Latent or Label", t.Role)
	case min(t.Height, t.Width, t.Groups) < 0:
		return fmt.Errorf("the grid is %d×%d with %d groups; none may be negative", t.Height, t.Width, t.Groups)
	case t.States < 2:
		return fmt.Errorf("it has %d states; a variable needs at least 2", t.States)
	}
	t.Height, t.Width, t.Groups = cmp.Or(t.Height, 1), cmp.Or(t.Width, 1), cmp.Or(t.Groups, 1)
	return size.add(t.Height, t.Width, t.Groups, t.States, t.States)
}

func (b *Block) resolve(tiers []Tier, size *tableSize) error {
	if b.Channels < 1 || len(b.Links) == 0 {
		return fmt.Errorf("it has %d channels and %d links; it needs at least one of each", b.Channels, len(b.Links))
	}
	var height, width int
	for i := range b.Links {
		link := &b.Links[i]
		if err := link.resolve(tiers); err != nil {
			return fmt.Errorf("link %d: %w", i, err)
		}
		if slices.ContainsFunc(b.Links[:i], func(other Link) bool { return other.Tier == link.Tier }) {
			return fmt.Errorf("link %d reads tier %d a second time; use one larger kernel", i, link.Tier)
		}
		tier := tiers[link.Tier]
		h, w := link.output(tier)
		if i > 0 && (h != height || w != width) {
			return fmt.Errorf("link %d gives %d×%d positions but link 0 gives %d×%d; change a kernel, stride or pad so that they agree",
				i, h, w, height, width)
		}
		height, width = h, w
		if err := size.add(link.shape(tier, max(b.Channels, tier.States))...); err != nil {
			return err
		}
		if err := size.add(link.Height, link.Width, tier.Groups, h, w); err != nil {
			return err
		}
	}
	return size.add(height, width, b.Channels)
}

func (k *Link) resolve(tiers []Tier) error {
	if k.Tier < 0 || k.Tier >= len(tiers) {
		return fmt.Errorf("it reads tier %d; the tiers are 0 to %d", k.Tier, len(tiers)-1)
	}
	if min(k.Height, k.Width, k.Stride, k.Pad) < 0 || max(k.Stride, k.Pad) > maxSize {
		return fmt.Errorf("the kernel is %d×%d with stride %d and pad %d; each must be between 0 and 2²⁸", k.Height, k.Width, k.Stride, k.Pad)
	}
	tier := tiers[k.Tier]
	k.Height, k.Width, k.Stride = cmp.Or(k.Height, tier.Height), cmp.Or(k.Width, tier.Width), cmp.Or(k.Stride, 1)
	if h, w := tier.Height+2*k.Pad, tier.Width+2*k.Pad; k.Height > h || k.Width > w {
		return fmt.Errorf("the kernel is %d×%d but the padded tier only %d×%d; shrink the kernel or add padding", k.Height, k.Width, h, w)
	}
	return nil
}
