package kernel

import (
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/parallel"
)

// kernelSet is what a level supplies.
type kernelSet struct {
	width int // lanes in a vector

	narrow                                isa.Routine[narrowing] // the portable level has none
	transposeBits                         isa.Routine[bitTile]   // nor this
	measure, quantizeFine, quantizeCoarse routine[quantizing]
	lookUp, addRows, subtractRows         routine[summing]
	decodeFine, decodeCoarse, drawCoarse  routine[decoding]
	fineDot                               routine[dotting]

	expand                             routine[column]
	drawBinary, drawOneHot, drawNormal routine[column]
	sigmoid, softmax, linear, square   routine[column]
	softplus, logSumExp                routine[column]
	dotBits, dotFloats                 routine[column]
	projectBits, projectFloats         routine[column]
	sumBits, sumFloats                 routine[column]

	drawRectified, meanRectified, logNormRectified routine[column] // AVX-512 has none
}

var portableKernels = kernelSet{
	width: 16,

	measure: inGo(measurePortable), quantizeFine: inGo(quantizeFinePortable), quantizeCoarse: inGo(quantizeCoarsePortable),
	lookUp: inGo(lookUpPortable), addRows: inGo(addRowsPortable), subtractRows: inGo(subtractRowsPortable),
	decodeFine: inGo(decodeFinePortable), decodeCoarse: inGo(decodeCoarsePortable), drawCoarse: inGo(drawCoarsePortable),
	fineDot: inGo(fineDotPortable),

	expand:     inGo(expandPortable),
	drawBinary: inGo(drawBinaryPortable), drawOneHot: inGo(drawOneHotPortable), drawNormal: inGo(drawNormalPortable),
	sigmoid: inGo(sigmoidPortable), softmax: inGo(softmaxPortable),
	linear: inGo(linearPortable), square: inGo(squarePortable),
	softplus: inGo(softplusPortable), logSumExp: inGo(logSumExpPortable),
	dotBits: inGo(dotBitsPortable), dotFloats: inGo(dotFloatsPortable),
	projectBits: inGo(projectBitsPortable), projectFloats: inGo(projectFloatsPortable),
	sumBits: inGo(sumBitsPortable), sumFloats: inGo(sumFloatsPortable),

	drawRectified: inGo(drawRectifiedPortable), meanRectified: inGo(meanRectifiedPortable), logNormRectified: inGo(logNormRectifiedPortable),
}

// The generated assembly fills in those that the build has.
var neonKernels, avx2Kernels, avx512Kernels kernelSet

var kernels = [...]*kernelSet{
	isa.Portable: &portableKernels, isa.NEON: &neonKernels, isa.AVX2: &avx2Kernels, isa.AVX512: &avx512Kernels,
}

// routine is either assembly or its portable twin.
type routine[Args any] struct {
	assembly isa.Routine[Args] // first, as that is where the generator puts it
	portable func(*Args)
}

func inGo[Args any](portable func(*Args)) routine[Args] { return routine[Args]{portable: portable} }

func (r routine[Args]) call(args *Args) {
	if r.portable != nil {
		r.portable(args)
	} else {
		r.assembly.Call(args)
	}
}

// Machine holds the scratch space and the workers for one goroutine's calls.
// It is cheap to make and needs no closing, since idle workers exit. Once its
// scratch space has grown to size, its methods do not allocate.
//
// Slices that run over lanes or over units must have exactly that many elements.
type Machine struct {
	level   isa.Level
	kernels *kernelSet
	pool    pool
	scratch []scratch // one for each worker

	// The call in progress, as the workers see it.
	grid    grid
	product productJob
	columns columnJob
	outer   outerJob

	laneValues
	partialSums     []float64 // [chunk][lane]
	partialProducts []float32
	zeros, ones     []float32
}

// scratch is one worker's own memory. The kernels' arguments live here because
// they would escape from the stack.
type scratch struct {
	worker     int
	quantizing quantizing
	summing    summing
	decoding   decoding
	dotting    dotting
	column     column

	sums   []uint64
	scores []float32
	outer  outerScratch
	_      [64]byte // keeps workers off each other's cache lines
}

// New returns a Machine for a level that isa.Available lists. Fewer than one
// worker means GOMAXPROCS.
func New(level isa.Level, workers int) *Machine {
	m := &Machine{level: level, kernels: kernels[level], scratch: make([]scratch, parallel.Workers(workers))}
	for worker := range m.scratch {
		m.scratch[worker].worker = worker
	}
	return m
}

// Workers returns the number of workers.
func (m *Machine) Workers() int { return len(m.scratch) }

// span is the half-open range [from, to).
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// piece returns the i-th span of the given size in [0, n).
func piece(i, size, n int) span { return span{i * size, min((i+1)*size, n)} }

// grid cuts an operand into tasks: chunks of units, each in bands of lanes.
type grid struct {
	shape
	chunk, chunks, band int
}

func newGrid(s shape, chunk int) grid { return grid{s, chunk, ceilDiv(s.units, chunk), bandLanes} }

func (g grid) tasks() int { return g.chunks * ceilDiv(g.lanes, g.band) }

func (g grid) task(i int) (units, lanes span) {
	bands := ceilDiv(g.lanes, g.band)
	return piece(i/bands, g.chunk, g.units), piece(i%bands, g.band, g.lanes)
}

// A task is a share of the call in progress.
type task func(m *Machine, s *scratch, i int)

// Rough costs, counted in multiply-adds of the product.
const (
	elementCost = 64      // a draw or a mean, for one unit of one lane
	forkCost    = 1 << 20 // a call too small to share out
)

// run does tasks 0 … n−1, whose total cost is given.
func (m *Machine) run(do task, n int, cost float64) {
	if n > 1 && m.Workers() > 1 && cost >= forkCost {
		m.pool.run(m, do, n)
		return
	}
	for i := range n {
		do(m, &m.scratch[0], i)
	}
}

// cost returns the cost of so much work for each element.
func (s shape) cost(each int) float64 {
	return float64(s.units) * float64(max(s.lanes, lineFloats)) * float64(each)
}

// allZero returns n zeros, not to be written.
func (m *Machine) allZero(n int) []float32 {
	m.zeros = sized(m.zeros, n)
	return m.zeros
}

// allOne returns n ones, not to be written.
func (m *Machine) allOne(n int) []float32 {
	for len(m.ones) < n {
		m.ones = append(m.ones, 1)
	}
	return m.ones[:n]
}
