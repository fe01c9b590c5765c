package kernel

import "math"

func (c *column) field(u, l int) float32 { return c.base[u] + c.beta[l]*c.x[u*c.xStride+l] }

func (c *column) uniform(counter, l int) float32 { return uniform(c.keyLow[l], c.keyHigh[l], counter) }

func (c *column) bit(u, l int) float32 { return float32(int32(c.bits[u] >> ((c.shift + l) & 63) & 1)) }

func (c *column) float(u, l int) float32 { return c.y[u*c.yStride+l] }

// peak returns the largest field of the variable that starts at unit u.
func (c *column) peak(u, l int) float32 {
	peak := c.field(u, l)
	for s := u + 1; s < u+c.states; s++ {
		peak = max(peak, c.field(s, l))
	}
	return peak
}

// put overwrites the column's lanes in a word.
func (c *column) put(word *uint64, lanes uint64) {
	*word = *word&^(lowBits(c.lanes)<<c.shift) | lanes&lowBits(c.lanes)<<c.shift
}

func expandPortable(c *column) {
	for u := range c.units {
		for l := range c.lanes {
			c.y[u*c.yStride+l] = c.bit(u, l)
		}
	}
}

func drawBinaryPortable(c *column) {
	beta, keyLow, keyHigh := c.beta[:c.lanes], c.keyLow[:c.lanes], c.keyHigh[:c.lanes]
	for u, base := range c.base[:c.units] {
		var on, sure uint64
		for l, x := range c.x[u*c.xStride:][:len(beta)] {
			gap := base + beta[l]*x - roughLogistic(random(keyLow[l], keyHigh[l], c.first+u))
			on |= bit(gap > 0) << (l & 63)
			sure |= bit(abs(gap) > c.margin+roughLogisticError) << (l & 63)
		}
		c.put(&c.bits[u], on)
		c.put(&c.sure[u], sure)
	}
}

func drawOneHotPortable(c *column) {
	scores := c.y[:c.states]
	for u := 0; u < c.units; u += c.states {
		var sure uint64
		for s := range scores {
			c.put(&c.bits[u+s], 0)
		}
		for l := range c.lanes {
			best := float32(math.Inf(-1))
			for s := range scores {
				if scores[s] = c.field(u+s, l) + roughGumbel(random(c.keyLow[l], c.keyHigh[l], c.first+u+s)); scores[s] > best {
					best = scores[s]
				}
			}
			least, rivals := best-(c.margin+c.spread[l]*c.step+0x1p-20*abs(best)+2*roughGumbelError), uint64(0)
			for s, score := range scores {
				near := bit(score > least)
				c.bits[u+s] |= near << ((c.shift + l) & 63)
				rivals += near
			}
			sure |= bit(rivals == 1) << l
		}
		c.put(&c.sure[u/c.states], sure)
	}
}

func drawNormalPortable(c *column) {
	for u := range c.units {
		for l := range c.lanes {
			counter, sd := 2*(c.first+u), c.gain[u]*c.spread[l]
			c.y[u*c.yStride+l] = sd * (sd*c.field(u, l) + normal(c.uniform(counter, l), c.uniform(counter+1, l)))
		}
	}
}

func sigmoidPortable(c *column) {
	for u := range c.units {
		for l := range c.lanes {
			t := c.field(u, l)
			odds := exp(-abs(t))
			c.y[u*c.yStride+l] = [2]float32{odds, 1}[bit(t > 0)] / (1 + odds)
		}
	}
}

func softmaxPortable(c *column) {
	for u := 0; u < c.units; u += c.states {
		for l := range c.lanes {
			peak, total := c.peak(u, l), float32(0)
			for s := u; s < u+c.states; s++ {
				mass := exp(c.field(s, l) - peak)
				c.y[s*c.yStride+l] = mass
				total += mass
			}
			for s := u; s < u+c.states; s++ {
				c.y[s*c.yStride+l] *= 1 / total
			}
		}
	}
}

func linearPortable(c *column) {
	for u := range c.units {
		for l := range c.lanes {
			c.y[u*c.yStride+l] = c.gain[u] * c.field(u, l)
		}
	}
}

func squarePortable(c *column) {
	for u := range c.units {
		for l, x := range c.x[u*c.xStride:][:c.lanes] {
			c.y[u*c.yStride+l] = x * x
		}
	}
}

// softplusPortable leaves Σ softplus(t) as sums + log(products).
func softplusPortable(c *column) {
	for l := range c.lanes {
		sum, product := 0.0, float32(1)
		for u := range c.units {
			t := c.field(u, l)
			sum += float64(max(t, 0))
			product += product * exp(-abs(t))
		}
		c.sums[l], c.products[l] = sum, product
	}
}

// logSumExpPortable leaves Σ logsumexp(t) as sums + log(products).
func logSumExpPortable(c *column) {
	for l := range c.lanes {
		sum, product := 0.0, float32(1)
		for u := 0; u < c.units; u += c.states {
			peak, total := c.peak(u, l), float32(0)
			for s := u; s < u+c.states; s++ {
				total += exp(c.field(s, l) - peak)
			}
			sum += float64(peak)
			product *= total
		}
		c.sums[l], c.products[l] = sum, product
	}
}

// sumUnits stores the sum of the terms in each lane.
func (c *column) sumUnits(term func(u, l int) float32) {
	sums := c.sums[:c.lanes]
	clear(sums)
	for u := range c.units {
		for l := range sums {
			sums[l] += float64(term(u, l))
		}
	}
}

func dotBitsPortable(c *column) {
	c.sumUnits(func(u, l int) float32 { return c.bit(u, l) * c.x[u*c.xStride+l] })
}

func dotFloatsPortable(c *column) {
	c.sumUnits(func(u, l int) float32 { return c.float(u, l) * c.x[u*c.xStride+l] })
}

func projectBitsPortable(c *column) {
	c.sumUnits(func(u, l int) float32 { return c.bit(u, l) * c.gain[u] })
}

func projectFloatsPortable(c *column) {
	c.sumUnits(func(u, l int) float32 { return c.float(u, l) * c.gain[u] })
}

// sumBitsPortable adds to each total the sum over a panel, with weights beta.
func sumBitsPortable(c *column) {
	for u := range c.units {
		var sum float32
		for l := range ones(c.bits[u]) {
			sum += c.beta[l]
		}
		c.totals[u] += float64(sum)
	}
}

func sumFloatsPortable(c *column) {
	for u := range c.units {
		var sum float32
		for l, weight := range c.beta[:c.lanes] {
			if weight != 0 {
				sum += weight * c.float(u, l)
			}
		}
		c.totals[u] += float64(sum)
	}
}
