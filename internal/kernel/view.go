package kernel

// View returns units from … to−1 of f, which share its storage. A view serves for
// draws, means and sums, but not for products, Copy or Select.
func (f *Floats) View(from, to int) *Floats {
	return &Floats{shape{to - from, f.lanes}, f.stride, f.from(from, 0)}
}

// View is like [Floats.View].
func (b *Bits) View(from, to int) *Bits {
	view := *b
	view.units, view.first = to-from, b.first+from
	return &view
}

// Expand stores the bits of src in dst, as 0 and 1.
func Expand(dst *Floats, src *Bits) {
	dst.checkSame(src.shape)
	for first := 0; first < src.lanes; first += panelLanes {
		for u, word := range src.panel(first) {
			row := dst.from(u, first)[:min(panelLanes, src.lanes-first)]
			for l := range row {
				row[l] = float32(int32(word >> (l & 63) & 1))
			}
		}
	}
}
