package kernel

import (
	"fmt"
	"math"
)

// Field is t[unit][lane] = Base[unit] + Beta[lane]·X[unit][lane].
type Field struct {
	X *Floats
	// Base may be nil, for zeros.
	Base, Beta []float32
	// States is 0 for independent binary units. If it is 2 or more, each run of
	// so many units is one categorical variable, coded one-hot.
	States int
}

// prepareField starts a columnJob on f, with the kernel that suits its States.
func (m *Machine) prepareField(f Field, binary, categorical routine[column]) {
	kernel := binary
	if f.States != 0 {
		if f.States < 2 || f.X.units%f.States != 0 {
			panic(fmt.Sprintf("kernel: %d units in variables of %d states", f.X.units, f.States))
		}
		kernel = categorical
	}
	if f.Base == nil {
		f.Base = m.allZero(f.X.units)
	}
	checkLen("units", len(f.Base), f.X.units)
	m.beta = padded(m.beta, f.Beta, f.X.lanes)
	m.columns = columnJob{kernel: kernel, x: f.X, base: f.Base, states: f.States}
}

// prepareMap starts a columnJob from f to dst.
func (m *Machine) prepareMap(dst *Floats, f Field, binary, categorical routine[column]) {
	dst.checkSame(f.X.shape)
	m.prepareField(f, binary, categorical)
	m.columns.y = dst
}

func (m *Machine) setKeys(keys []uint64, lanes int) {
	checkLen("keys", len(keys), lanes)
	n := roundUp(lanes, lineFloats)
	m.keyLow, m.keyHigh = sized(m.keyLow, n), sized(m.keyHigh, n)
	low, high := m.keyLow[:len(keys)], m.keyHigh[:len(keys)]
	for lane, key := range keys {
		low[lane], high[lane] = uint32(key), uint32(key>>32)
	}
}

// DrawNormal draws with variance v = scale[unit]²/precision[lane] and mean v·t.
// The keys are as for Draw.
func (m *Machine) DrawNormal(dst *Floats, f Field, scale, precision []float32, keys []uint64) {
	m.prepareMap(dst, f, m.kernels.drawNormal, m.kernels.drawNormal)
	checkLen("units", len(scale), dst.units)
	m.columns.gain = scale
	m.setKeys(keys, dst.lanes)
	m.setSpread(precision, dst.lanes)
	m.runColumns(dst.shape)
}

func (m *Machine) setSpread(precision []float32, lanes int) {
	m.spread = padded(m.spread, precision, lanes)
	for lane, p := range precision {
		m.spread[lane] = float32(1 / math.Sqrt(float64(p)))
	}
}

// Mean stores σ(t), or softmax(t). Values below about 1e-26 are stored as 0.
// dst may be f.X.
func (m *Machine) Mean(dst *Floats, f Field) {
	m.prepareMap(dst, f, m.kernels.sigmoid, m.kernels.softmax)
	m.runColumns(dst.shape)
}

// Linear stores gain[unit]·t. dst may be f.X.
func (m *Machine) Linear(dst *Floats, f Field, gain []float32) {
	m.prepareMap(dst, f, m.kernels.linear, m.kernels.linear)
	checkLen("units", len(gain), dst.units)
	m.columns.gain = gain
	m.runColumns(dst.shape)
}

// Square stores the squares of src. dst may be src.
func (m *Machine) Square(dst, src *Floats) {
	dst.checkSame(src.shape)
	m.columns = columnJob{kernel: m.kernels.square, x: src, y: dst}
	m.runColumns(dst.shape)
}

// Expand stores the bits of src in dst, as 0 and 1.
func (m *Machine) Expand(dst *Floats, src *Bits) {
	dst.checkSame(src.shape)
	m.columns = columnJob{kernel: m.kernels.expand, bits: src, y: dst}
	m.runColumns(dst.shape)
}
