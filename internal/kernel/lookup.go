package kernel

// tile holds the arguments of expand and lookUp, which work on a strip of lanes.
//
// expand fills in one vector of the index: for each group g and lane l,
//
//	index[g·indexStride + l] = Σ_b 2^b · (bit shift+l of bits[groups[g] + b])
//
// in a coding of the level's own. lookUp adds to x[o·xStride + l], for each
// group in turn, the sum of w[o·outStride + (groups[g]+b)·inStride] over the
// bits b of that index, lowest first. If start is not empty, x begins as start[o].
type tile struct {
	groups      []int // the first input of each group; lookUp reads one more, which must be valid
	index       []uint32
	indexStride int // vectors · width

	bits  []uint64
	shift int

	x, w, start                  []float32
	xStride, outStride, inStride int
	outputs, vectors, lanes      int

	// lookUpAndWarm is lookUp, but meanwhile prefetches the start of warm.
	warm []float64
	cold [][]float64 // what to warm after that
}

// run calls lookUp, in the form that warms memory if any is left to warm.
func (t *tile) run(k *kernelSet) {
	if n := len(t.cold); len(t.warm) == 0 && n > 0 {
		t.warm, t.cold = t.cold[n-1], t.cold[:n-1]
	}
	if len(t.warm) == 0 {
		k.lookUp.call(t)
		return
	}
	k.lookUpAndWarm.call(t)
	lines := ceilDiv(t.outputs, k.tileOutputs) * (len(t.groups) &^ 1) * k.warmLines
	t.warm = tail(t.warm, lines*lineFloats/2)
}

// index is some lanes of a Bits, as indices into tables of subset sums.
type index struct{ strips []strip }

// strip is as many lanes as lookUp keeps in registers.
type strip struct {
	lanes   span
	vectors int
	groups  []int // leaves out those that are 0 in every lane
	index   []uint32
}

// plan cuts the lanes into strips of nearly equal width.
func (x *index) plan(k *kernelSet, lanes span) {
	vectors := ceilDiv(lanes.len(), k.width)
	n := ceilDiv(vectors, k.tileVectors)
	x.strips = extended(x.strips, n)
	for i := range x.strips {
		from, to := vectors*i/n, vectors*(i+1)/n
		x.strips[i].vectors = to - from
		x.strips[i].lanes = span{lanes.from + from*k.width, min(lanes.from+to*k.width, lanes.to)}
	}
}

// extended returns s with length n, keeping the elements that it ever had.
func extended[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(s[:cap(s)], make([]T, n-cap(s))...)
	}
	return s[:n]
}

// fill builds the strip's index, using t as scratch.
func (s *strip) fill(k *kernelSet, t *tile, in *Bits) {
	s.findGroups(k.group, in)
	stride := s.vectors * k.width
	s.index = sized(s.index, ceilDiv(in.units, k.group)*stride)
	if len(s.groups) == 0 {
		return
	}
	t.groups, t.indexStride = s.groups, stride
	for lane := s.lanes.from; lane < s.lanes.to; lane += k.width {
		t.index, t.bits, t.shift = s.index[lane-s.lanes.from:], in.from(0, lane), lane%panelLanes
		t.lanes = min(k.width, s.lanes.to-lane)
		k.expand.call(t)
	}
}

// findGroups lists the groups with a bit set in any panel that the strip touches.
func (s *strip) findGroups(group int, in *Bits) {
	// A strip touches at most three panels.
	first, middle, last := in.from(0, s.lanes.from), in.from(0, (s.lanes.from+s.lanes.to-1)/2), in.from(0, s.lanes.to-1)
	groups, n := extended(s.groups, ceilDiv(in.units, group)+1), 0
	for unit := 0; unit < in.units; unit += group {
		groups[n] = unit
		for u := unit; u < unit+group; u++ {
			if first[u]|middle[u]|last[u] != 0 {
				n++
				break
			}
		}
	}
	groups[n] = 0
	s.groups = groups[:n]
}

// multiply adds w times the indexed bits to the given rows of x, which start
// from start if that is not nil. It may spoil the rest of the last tile of rows.
func (x *index) multiply(k *kernelSet, t *tile, dst *Floats, rows span, w weights, start []float32) {
	t.xStride, t.outputs = dst.stride, rows.len()
	t.w, t.outStride, t.inStride = w.data, w.outStride, w.inStride
	for i := range x.strips {
		s := &x.strips[i]
		t.x, t.start = dst.from(rows.from, s.lanes.from), start
		t.vectors, t.lanes, t.indexStride = s.vectors, s.lanes.len(), s.vectors*k.width
		passes := max(1, ceilDiv(len(s.groups), k.tileGroups))
		for pass := range passes {
			from, to := len(s.groups)*pass/passes, len(s.groups)*(pass+1)/passes
			t.groups, t.index = s.groups[from:to], s.index[from*t.indexStride:]
			t.run(k)
			t.start = nil
		}
	}
}
