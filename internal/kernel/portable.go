package kernel

// Without a permute, the portable level keeps its tables in memory. An entry
// holds the sums for eight outputs, so that one index serves eight additions.
const (
	portableGroup   = 5
	portableOutputs = 8
	portableGroups  = 16
)

var portableKernels = kernelSet{
	width: 16, group: portableGroup, tileOutputs: portableOutputs, tileVectors: 8, tileGroups: portableGroups,

	expand: expandPortable, lookUp: lookUpPortable, addRows: addRowsPortable,

	drawBinary: drawBinaryPortable, drawOneHot: drawOneHotPortable, drawNormal: drawNormalPortable,
	sigmoid: sigmoidPortable, softmax: softmaxPortable, linear: linearPortable, square: squarePortable,
	softplus: softplusPortable, logSumExp: logSumExpPortable,
	dotBits: dotBitsPortable, dotFloats: dotFloatsPortable,
	projectBits: projectBitsPortable, projectFloats: projectFloatsPortable,
	sumBits: sumBitsPortable, sumFloats: sumFloatsPortable,
}

// subsetSums is the table of one group.
type subsetSums [1 << portableGroup][portableOutputs]float32

func expandPortable(t *tile) {
	for g, first := range t.groups {
		words := (*[portableGroup]uint64)(t.bits[first:])
		index := t.index[g*t.indexStride:][:t.lanes]
		for l := range index {
			var subset uint64
			for b, word := range words {
				subset |= word >> ((t.shift + l) & 63) & 1 << b
			}
			index[l] = uint32(subset)
		}
	}
}

func lookUpPortable(t *tile) {
	var storage [portableGroups]subsetSums
	tables := storage[:len(t.groups)]
	for o := 0; o < t.outputs; o += portableOutputs {
		for g, first := range t.groups {
			tables[g].build(t.w[o*t.outStride+first*t.inStride:], t.outStride, t.inStride)
		}
		x := t.x[o*t.xStride:]
		if len(t.start) > 0 {
			for i, start := range t.start[o:][:portableOutputs] {
				row := x[i*t.xStride:][:t.lanes]
				for l := range row {
					row[l] = start
				}
			}
		}
		for l := range t.lanes {
			addEntries(x[l:], t.xStride, tables, tail(t.index, l), t.indexStride)
		}
	}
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

// addEntries adds one lane's entry of each table to eight outputs.
func addEntries(x []float32, stride int, tables []subsetSums, index []uint32, indexStride int) {
	x0, x1, x2, x3 := x[0], x[stride], x[2*stride], x[3*stride]
	x4, x5, x6, x7 := x[4*stride], x[5*stride], x[6*stride], x[7*stride]
	for g := range tables {
		e := &tables[g][index[g*indexStride]%(1<<portableGroup)]
		x0, x1, x2, x3 = x0+e[0], x1+e[1], x2+e[2], x3+e[3]
		x4, x5, x6, x7 = x4+e[4], x5+e[5], x6+e[6], x7+e[7]
	}
	x[0], x[stride], x[2*stride], x[3*stride] = x0, x1, x2, x3
	x[4*stride], x[5*stride], x[6*stride], x[7*stride] = x4, x5, x6, x7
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
