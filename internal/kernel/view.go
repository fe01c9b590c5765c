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
