package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tile is a block of C that stays in registers while a kernel runs along k.
// Each step loads a row of B and broadcasts a column of A, so A is read in
// place, whether transposed or not.
type tile struct {
	width
	rows, vectors int
}

// tiles lists, for each number of vectors, the tallest tile that fits in the
// registers and the short ones that take the remaining rows.
func tiles() []tile {
	var all []tile
	for _, tall := range []tile{{avx2, 8, 1}, {avx2, 6, 2}, {avx512, 8, 1}, {avx512, 8, 2}, {avx512, 8, 3}, {avx512, 6, 4}} {
		for _, rows := range []int{tall.rows, 4, 2, 1} {
			all = append(all, tile{tall.width, rows, tall.vectors})
		}
	}
	return all
}

// accesses returns the way to each vector of a row. The last may be partial,
// except in the wide AVX2 tile, where masks would be slow.
func (t tile) accesses() []access {
	ways := make([]access, t.vectors)
	for v := range ways {
		ways[v].width = t.width
	}
	if t.width == avx512 || t.vectors == 1 {
		ways[t.vectors-1] = t.firstLanes()
	}
	return ways
}

func (t tile) generate() {
	name := fmt.Sprintf("tile%dx%d%s", t.rows, t.vectors*t.lanes, t.name)
	build.TEXT(name, build.NOSPLIT, "func(count, k int, a *float32, aRow, aCol int, b *float32, ldb int, add bool, c *float32, ldc, live int)")
	build.Pragma("noescape")
	ways := t.accesses()
	a, aRow, aCol, ldb, c := integer("a"), stride("aRow"), stride("aCol"), stride("ldb"), integer("c")
	threeRows := build.GP64()
	build.LEAQ(operand.Mem{Base: aRow, Index: aRow, Scale: 2}, threeRows)

	sums := make([][]reg.VecVirtual, t.rows)
	for i := range sums {
		for range t.vectors {
			sums[i] = append(sums[i], t.vector())
		}
	}
	// walk visits the tile in C, and leaves row just below it.
	walk := func(row reg.Register, visit func(access, operand.Mem, reg.Register)) {
		ldc := stride("ldc")
		for i := range sums {
			for v, sum := range sums[i] {
				visit(ways[v], at(row).Offset(v*t.bytes()), sum)
			}
			build.ADDQ(ldc, row)
		}
	}

	repeat("count", "tile", func() {
		add := build.Load(build.Param("add"), build.GP8())
		build.TESTB(add, add)
		build.JZ(operand.LabelRef("fresh"))
		walk(clone(c), access.load)
		build.JMP(operand.LabelRef("multiply"))
		build.Label("fresh")
		for i := range sums {
			for _, sum := range sums[i] {
				build.VXORPS(sum, sum, sum)
			}
		}

		build.Label("multiply")
		// One pointer reaches four rows of A.
		var quads []reg.Register
		for i := 0; i < t.rows; i += 4 {
			quads = append(quads, clone(a))
			build.LEAQ(operand.Mem{Base: a, Index: aRow, Scale: uint8(min(4, t.rows-i))}, a)
		}
		b := integer("b")
		repeat("k", "step", func() {
			row := make([]reg.VecVirtual, t.vectors)
			for v := range row {
				row[v] = t.vector()
				ways[v].load(at(b).Offset(v*t.bytes()), row[v])
			}
			for i := range sums {
				x := t.vector()
				build.VBROADCASTSS(rowOf(quads[i/4], aRow, threeRows, i%4), x)
				for v, sum := range sums[i] {
					build.VFMADD231PS(row[v], x, sum)
				}
			}
			for _, quad := range quads {
				build.ADDQ(aCol, quad)
			}
			build.ADDQ(ldb, b)
		})
		walk(c, func(way access, to operand.Mem, sum reg.Register) { way.store(sum, to) })
	})
	finish()
}

// rowOf addresses row i < 4 from base, given the length of one row and of three.
func rowOf(base, one, three reg.Register, i int) operand.Mem {
	return []operand.Mem{
		{Base: base},
		{Base: base, Index: one, Scale: 1},
		{Base: base, Index: one, Scale: 2},
		{Base: base, Index: three, Scale: 1},
	}[i]
}

// transpose loads rows i and i+4 into the halves of one vector, so that what
// remains is a 4×4 transposition within each half.
func transpose() {
	build.TEXT("transpose8", build.NOSPLIT, "func(dst *float32, ldd int, src *float32, lds, quads int)")
	build.Doc("transpose8 transposes 8 rows of 4·quads columns.")
	build.Pragma("noescape")
	dst, ldd, upper, lds := integer("dst"), stride("ldd"), integer("src"), stride("lds")
	lower, ldd3, lds3 := build.GP64(), build.GP64(), build.GP64()
	build.LEAQ(operand.Mem{Base: upper, Index: lds, Scale: 4}, lower)
	build.LEAQ(operand.Mem{Base: ldd, Index: ldd, Scale: 2}, ldd3)
	build.LEAQ(operand.Mem{Base: lds, Index: lds, Scale: 2}, lds3)
	repeat("quads", "quad", func() {
		var rows, pairs [4]reg.VecVirtual
		for i := range rows {
			rows[i], pairs[i] = build.YMM(), build.YMM()
			build.VMOVUPS(rowOf(upper, lds, lds3, i), rows[i].AsX())
			build.VINSERTF128(operand.U8(1), rowOf(lower, lds, lds3, i), rows[i], rows[i])
		}
		for i := 0; i < 4; i += 2 {
			build.VUNPCKLPS(rows[i+1], rows[i], pairs[i])
			build.VUNPCKHPS(rows[i+1], rows[i], pairs[i+1])
		}
		for j := range 4 {
			column := build.YMM()
			build.VSHUFPS([]operand.U8{0x44, 0xee}[j%2], pairs[j/2+2], pairs[j/2], column)
			build.VMOVUPS(column, rowOf(dst, ldd, ldd3, j))
		}
		build.ADDQ(operand.U8(16), upper)
		build.ADDQ(operand.U8(16), lower)
		build.LEAQ(operand.Mem{Base: dst, Index: ldd, Scale: 4}, dst)
	})
	finish()
}
