package kernel

import (
	"math"
	"math/bits"
	"slices"
)

// Draw sets each unit with probability σ(t), or one unit of each variable with
// probabilities softmax(t). keys holds a well-mixed key for each lane, fresh for
// each call: a draw depends on its key, its unit and t alone.
func (m *Machine) Draw(dst *Bits, f Field, keys []uint64) {
	m.prepareDraw(dst, f, keys)
	m.runColumns(dst.shape)
}

func (m *Machine) prepareDraw(dst *Bits, f Field, keys []uint64) {
	dst.checkSame(f.X.shape)
	m.prepareField(f, m.kernels.drawBinary, m.kernels.drawOneHot)
	m.columns.bits, m.columns.draws = dst, true
	m.setKeys(keys, dst.lanes)
	m.spread = padded(m.spread, f.Beta, dst.lanes) // any finite numbers, until a coarse draw sets them
}

// settle defines a draw: it makes that of one variable in one lane, in float64. The
// vector kernels only find the draws whose outcome is plain, and leave it the rest.
func (m *Machine) settle(s *scratch, unit, lane int) {
	job := &m.columns
	s.fields = sized(s.fields, max(job.states, 1))
	for i := range s.fields {
		var x float32
		if job.coarse {
			x = m.fineField(s, unit+i, lane)
		} else {
			x = job.x.from(unit+i, lane)[0]
		}
		s.fields[i] = float64(job.base[unit+i]) + float64(m.beta[lane])*float64(x)
	}
	k, words := random(m.keyLow[lane], m.keyHigh[lane], unit), job.bits.from(unit, lane)
	if job.states == 0 {
		words[0] = withBit(words[0], lane, bit(s.fields[0] > logistic(k)))
		return
	}
	choice := chooseState(s.fields, k)
	for i := range s.fields {
		words[i] = withBit(words[i], lane, bit(i == choice))
	}
}

// logistic turns 31 random bits into a standard logistic number.
func logistic(k uint32) float64 {
	return math.Log((float64(k) + 0.5) / (float64(k^math.MaxInt32) + 0.5))
}

// chooseState turns 31 random bits into a draw from softmax(t), and overwrites t.
func chooseState(t []float64, k uint32) int {
	peak, total := slices.Max(t), 0.0
	for i, field := range t {
		total += math.Exp(field - peak)
		t[i] = total
	}
	target := (float64(k) + 0.5) * 0x1p-31 * total
	return max(0, slices.IndexFunc(t, func(sum float64) bool { return sum > target }))
}

// margin bounds what the vector kernels' rounding does to the draws of some units:
// to the difference between a field and its logistic number, or to a cumulative
// probability.
func (job *columnJob) margin(units span) float32 {
	var base uint32
	for _, b := range job.base[units.from:units.to] {
		base = max(base, math.Float32bits(abs(b)))
	}
	cancelled := 0x1p-22 * math.Float32frombits(base) // β·x may be as large as the base
	if job.states == 0 {
		return 1e-4 + cancelled
	}
	return 0x1p-23*float32(job.states+64) + cancelled
}

// aimDraw gives a column what it needs to draw some units.
func (m *Machine) aimDraw(s *scratch, units span) {
	job, c := &m.columns, &s.column
	s.totals = sized(s.totals, job.states*m.kernels.width)
	c.sure, c.y, c.margin, c.step = sized(c.sure, units.len()), s.totals, job.margin(units), 0
	if job.coarse {
		// Fields that are each off by d at most move a cumulative probability by d/2 at most.
		c.step = slices.Max(m.product.image.step[units.from:units.to]) / 2
	}
}

// settlePanel makes the draws that a column has left open in a panel of lanes.
func (m *Machine) settlePanel(s *scratch, units, lanes span) {
	width, live, doubts := max(m.columns.states, 1), lowBits(lanes.len()), 0
	sure := s.column.sure[:units.len()/width]
	for _, word := range sure {
		doubts += bits.OnesCount64(live &^ word)
	}
	if doubts == 0 || m.columns.coarse && !m.product.afford(doubts*width) {
		return
	}
	for i, word := range sure {
		for l := range ones(live &^ word) {
			m.settle(s, units.from+i*width, lanes.from+l)
		}
	}
}
