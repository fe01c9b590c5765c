package kernel

// Without a permute, the portable level keeps its tables in memory. An entry
// holds the sums for eight outputs, so that one index serves eight additions.
const (
	portableGroup   = 5
	portableOutputs = 8
	portableGroups  = 32 // tables in use at once
	portableSubsets = 1 << portableGroup
)

var portableKernels = kernelSet{
	width: 16, group: portableGroup, tileOutputs: portableOutputs, tileVectors: 8, tileGroups: portableGroups,

	expand: inGo(expandPortable), lookUp: inGo(lookUpPortable), lookUpAndWarm: inGo(lookUpPortable),
	addRows: inGo(addRowsPortable),

	drawBinary: inGo(drawBinaryPortable), drawOneHot: inGo(drawOneHotPortable), drawNormal: inGo(drawNormalPortable),
	sigmoid: inGo(sigmoidPortable), softmax: inGo(softmaxPortable),
	linear: inGo(linearPortable), square: inGo(squarePortable),
	softplus: inGo(softplusPortable), logSumExp: inGo(logSumExpPortable),
	dotBits: inGo(dotBitsPortable), dotFloats: inGo(dotFloatsPortable),
	projectBits: inGo(projectBitsPortable), projectFloats: inGo(projectFloatsPortable),
	sumBits: inGo(sumBitsPortable), sumFloats: inGo(sumFloatsPortable),
}

type entry [portableOutputs]float32

// subsetSums is the table of one group.
type subsetSums [portableSubsets]entry

func expandPortable(t *tile) {
	for g, first := range t.groups {
		index := t.index[g*t.indexStride:][:t.lanes]
		w, shift := (*[portableGroup]uint64)(t.bits[first:]), t.shift&63
		b0, b1, b2, b3, b4 := w[0]>>shift, w[1]>>shift<<1, w[2]>>shift<<2, w[3]>>shift<<3, w[4]>>shift<<4
		for l := range index {
			index[l] = uint32(b0&1 | b1&2 | b2&4 | b3&8 | b4&16)
			b0, b1, b2, b3, b4 = b0>>1, b1>>1, b2>>1, b3>>1, b4>>1
		}
	}
}

// laneWork is one lane's sums, and the entries of the tables to add to them.
type laneWork struct {
	sums    entry
	n       int
	entries [portableGroups]uint16
}

func lookUpPortable(t *tile) {
	var (
		tables  [portableGroups * portableSubsets]entry
		storage [bandLanes]laneWork
	)
	lanes := storage[:t.lanes]
	for l := range lanes {
		lanes[l].list(tail(t.index, l), t.indexStride, len(t.groups))
	}
	for o := 0; o < t.outputs; o += portableOutputs {
		for g, first := range t.groups {
			(*subsetSums)(tables[g*portableSubsets:]).build(t.w[o*t.outStride+first*t.inStride:], t.outStride, t.inStride)
		}
		if len(t.start) > 0 {
			for l := range lanes {
				lanes[l].sums = entry(t.start[o:])
			}
		} else {
			for i := range portableOutputs {
				for l, x := range t.x[(o+i)*t.xStride:][:len(lanes)] {
					lanes[l].sums[i] = x
				}
			}
		}
		addEntries(lanes, &tables)
		for i := range portableOutputs {
			row := t.x[(o+i)*t.xStride:][:len(lanes)]
			for l := range row {
				row[l] = lanes[l].sums[i]
			}
		}
	}
}

// list leaves out the empty subsets, which spares most of the work on sparse inputs.
func (w *laneWork) list(index []uint32, stride, groups int) {
	var n uint64
	for g := range groups {
		subset := index[g*stride]
		w.entries[n%portableGroups] = uint16(g*portableSubsets) + uint16(subset)
		n += bit(subset != 0)
	}
	w.n = int(n)
}

// build fills in all but the empty subset, which stays 0.
func (table *subsetSums) build(w []float32, outStride, inStride int) {
	for b := range portableGroup {
		at := func(o int) float32 { return w[b*inStride+o*outStride] }
		w0, w1, w2, w3, w4, w5, w6, w7 := at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)
		without, with := table[:1<<b], table[1<<b:][:1<<b]
		for i := range without {
			s, d := &without[i], &with[i]
			d[0], d[1], d[2], d[3] = s[0]+w0, s[1]+w1, s[2]+w2, s[3]+w3
			d[4], d[5], d[6], d[7] = s[4]+w4, s[5]+w5, s[6]+w6, s[7]+w7
		}
	}
}

func addEntries(lanes []laneWork, tables *[portableGroups * portableSubsets]entry) {
	for l := range lanes {
		w, s := &lanes[l], &lanes[l].sums
		x0, x1, x2, x3, x4, x5, x6, x7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
		for _, i := range w.entries[:w.n] {
			e := &tables[i%uint16(len(tables))]
			x0, x1, x2, x3 = x0+e[0], x1+e[1], x2+e[2], x3+e[3]
			x4, x5, x6, x7 = x4+e[4], x5+e[5], x6+e[6], x7+e[7]
		}
		s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7] = x0, x1, x2, x3, x4, x5, x6, x7
	}
}

func addRowsPortable(r *rowSum) {
	var storage [rowsTile]float32
	sums := r.sums
	group := storage[:len(sums)]
	for _, p := range r.picks {
		row := r.w[int(p.input)*r.inStride:][:len(sums)]
		switch {
		case p.joins == 0 && p.ends == 0:
			copy(group, row)
		case p.joins == 0:
			for o, w := range row {
				sums[o] += w
			}
		case p.ends == 0:
			for o, w := range row {
				group[o] += w
			}
		default:
			for o, w := range row {
				sums[o] += group[o] + w
			}
		}
	}
}
