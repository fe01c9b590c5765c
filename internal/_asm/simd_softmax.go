package main

import "math"

// softmaxBlocks takes whole vectors of each block or, for the tail, the live lanes of one.
func softmaxBlocks(tail bool) func(*program) {
	return func(p *program) {
		var only prefix
		if tail {
			only = p.firstLanes(p.arg("live"))
		}
		dst, src, logNorm := p.arg("dst"), p.arg("src"), p.arg("logNorm")
		row, block := p.stride("lanes"), p.arg("states")
		p.mulScalar(block, row)
		p.times(p.arg("blocks"), func() {
			lane := p.newScalar(0)
			down := func(top scalar) cursor {
				return cursor{p: p, pointer: p.scalarSum(top, lane), stride: row, only: only}
			}
			p.times(p.arg("vectors"), func() {
				f := fields{x: down(src)}
				peak := p.peak(f)
				total := p.softmax(down(dst), f, peak)
				p.unlessZero(p.arg("logNorm"), func() {
					n, s, series := p.logParts(total)
					log := p.do(sub, total, total) // 0, or the NaN that logParts loses
					p.addProduct(log, s, series)
					p.addProduct(log, n, number(math.Ln2))
					p.store(down(logNorm).vector(0), p.do(add, peak, log))
				})
				p.addNumber(lane, p.vectorBytes())
			})
			p.addScalar(dst, block)
			p.addScalar(src, block)
			p.addScalar(logNorm, row)
		})
	}
}

// sigmoidRow takes whole vectors, and then the live lanes of one more.
func sigmoidRow(p *program) {
	dst, src := p.steps("dst", p.vectorBytes()), p.steps("src", p.vectorBytes())
	one, ceiling := p.variable(1), p.variable(80)
	step := func() {
		odds := p.exp(p.do(minimum, ceiling, next(src, p.load)))
		dst.put(p.do(div, odds, p.do(add, odds, one)))
	}
	p.repeat(p.arg("vectors"), 1, step)
	src.only = p.firstLanes(p.arg("live"))
	dst.only = src.only
	step()
}
