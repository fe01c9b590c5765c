package learn

// Held lists the parameters that training leaves alone.
type Held struct {
	// Weights is nil, or has for each hidden unit the visible units of its held weights.
	Weights [][]int32
	// VisibleBias and HiddenBias hold units.
	VisibleBias, HiddenBias []int32
}

// weightsOf returns the visible units whose weights to hidden unit j are held.
func (h *Held) weightsOf(j int) []int32 {
	if h.Weights == nil {
		return nil
	}
	return h.Weights[j]
}

// hold copies the held elements of src to dst.
func hold(dst, src []float64, held []int32) {
	for _, i := range held {
		dst[i] = src[i]
	}
}
