package dataset

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

const fuzzLimit = 1 << 20

// fuzzRead checks that content gives an error or a consistent table, which
// survives a round trip through .npy.
func fuzzRead(t *testing.T, content string, options uint16) {
	has := func(bit int) bool { return options>>bit&1 == 1 }
	s := ReadSettings{
		MaxBytes: fuzzLimit, AllowMissing: has(0), DecimalComma: has(1), Transpose: has(2) && has(3),
		Label:  []string{"", "none", "first", "last"}[options>>4&3],
		Header: Presence(options >> 6 & 3 % 3), Separator: []rune{0, ' ', ',', ';'}[options>>8&3], SkipLines: int(options >> 10 & 1),
	}
	s.Index, s.Comments, s.Summary = Presence(options>>12&3%3), Presence(options>>14%3), Presence(options>>13%3)
	if has(11) {
		s.Drop = []string{"2"}
	}
	table, err := decodeString(content, s)
	if err != nil {
		require.True(t, strings.HasPrefix(err.Error(), "dataset: "))
		return
	}
	r, c := table.Data.Dims()
	size := 1
	for _, n := range table.Shape {
		size *= n
	}
	require.True(t, r > 0 && c > 0 && c == size)
	require.Contains(t, []int{0, r}, len(table.Labels))
	require.Contains(t, []int{0, r}, len(table.Names))
	require.Contains(t, []int{0, c}, len(table.Columns))

	var b bytes.Buffer
	require.NoError(t, EncodeNPY(&b, table.Data))
	again, err := Decode(&b, ReadSettings{AllowMissing: s.AllowMissing})
	require.NoError(t, err)
	for i := range r {
		for j := range c {
			if x, y := table.Data.At(i, j), again.Data.At(i, j); x != y && (!math.IsNaN(x) || !math.IsNaN(y)) {
				t.Fatalf("row %d, column %d: %g came back as %g", i, j, x, y)
			}
		}
	}
}

func FuzzText(f *testing.F) {
	for _, content := range binaryVariants {
		f.Add(content, uint16(0))
	}
	f.Add("x;y\n1.500,5;NA\n;3,0E-03\n", uint16(1))
	f.Add("7,0,1,1\n2,1,0,1\n", uint16(2<<4))
	f.Fuzz(fuzzRead)
}

func FuzzIDX(f *testing.F) {
	f.Add(idxFile(8, []uint32{2, 1, 3}, []uint8{1, 2, 3, 4, 5, 6}), uint16(3<<2))
	f.Add(idxFile(0x0d, []uint32{2}, []float32{0.5, -1}), uint16(0))
	f.Add(gzipped(idxFile(0x0b, []uint32{1, 2}, []int16{-300, 7})), uint16(0))
	f.Fuzz(fuzzRead)
}

func FuzzNPY(f *testing.F) {
	for _, name := range []string{"float64.npy", "uint8.npy", "version2.npy", "version3.npy"} {
		f.Add(fixture(f, name), uint16(0))
	}
	f.Add(npyFile("{'descr':'>f2','fortran_order':True,'shape':(2,1,2)}")+"abcdefgh", uint16(0))
	f.Fuzz(fuzzRead)
}

func FuzzNPZ(f *testing.F) {
	f.Add(fixture(f, "labelled.npz"), uint16(0))
	f.Add(zipFile("x.npy", fixture(f, "uint8.npy")), uint16(0))
	f.Add(zipFile("x.csv", cleanBinary), uint16(0))
	f.Fuzz(fuzzRead)
}

func FuzzFASTA(f *testing.F) {
	for _, tc := range fastaVariants {
		f.Add(tc.content, tc.s.UnknownAsGap, tc.s.DropInsertions)
	}
	for _, content := range []string{interleaved, withoutRF, "MKVL\nMR-L\n"} {
		f.Add(content, false, true)
	}
	f.Fuzz(func(t *testing.T, content string, unknownAsGap, dropInsertions bool) {
		s := FASTASettings{UnknownAsGap: unknownAsGap, DropInsertions: dropInsertions, MaxBytes: fuzzLimit}
		a, err := DecodeFASTA(strings.NewReader(content), s)
		if err != nil {
			return
		}
		var b bytes.Buffer
		r, c := a.Data.Dims()
		require.True(t, len(a.Names) == r && c > 0 && (a.Positions == nil || len(a.Positions) == c))
		require.NoError(t, EncodeFASTA(&b, a.Data, a.Alphabet, nil))
		again, err := DecodeFASTA(&b, FASTASettings{Alphabet: a.Alphabet})
		require.NoError(t, err)
		require.True(t, mat.Equal(a.Data, again.Data))
	})
}

// Whatever is read has a valid coding, and can be written back.
func FuzzMixed(f *testing.F) {
	for _, content := range binaryVariants {
		f.Add(content)
	}
	f.Add(patients)
	f.Fuzz(func(t *testing.T, content string) {
		table, err := DecodeMixed(strings.NewReader(content), MixedSettings{ReadSettings: ReadSettings{MaxBytes: fuzzLimit}})
		if err != nil {
			return
		}
		r, c := table.Data.Dims()
		require.Len(t, table.Variables, c)
		for k, v := range table.Variables {
			require.NoError(t, v.check())
			for i := range r {
				if value := table.Data.At(i, k); !math.IsNaN(value) {
					_, err := v.Text(value)
					require.NoError(t, err)
				}
			}
		}
		require.NoError(t, table.encodeFilled(bufio.NewWriter(io.Discard), mat.NewDense(r, c, nil)))
		require.NoError(t, table.encodeRows(bufio.NewWriter(io.Discard), mat.NewDense(r, c, nil)))
	})
}
