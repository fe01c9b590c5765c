package dataset

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
)

// numpyImages repeats the function images of testdata/make_numpy.py.
func numpyImages(kind byte) *mat.Dense {
	m := mat.NewDense(2, 12, nil)
	m.Apply(func(i, j int, _ float64) float64 {
		k := float64(12*i + j)
		return map[byte]float64{'b': float64(bit(j%3 == 0)), 'u': 11 * k, 'i': 5*k - 60, 'f': (k - 10) / 8}[kind]
	}, m)
	return m
}

func idxFile(code byte, shape []uint32, data any) string {
	content, _ := binary.Append([]byte{0, 0, code, byte(len(shape))}, binary.BigEndian, shape)
	content, _ = binary.Append(content, binary.BigEndian, data)
	return string(content)
}

func npyFile(header string) string {
	return string(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header)))) + header
}

func zipFile(namesAndContents ...string) string {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for i := 0; i < len(namesAndContents); i += 2 {
		w, _ := z.Create(namesAndContents[i])
		_, _ = w.Write([]byte(namesAndContents[i+1]))
	}
	_ = z.Close()
	return b.String()
}

func TestEveryNumPyType(t *testing.T) {
	for code := range strings.FieldsSeq("b1 u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8") {
		for form := range strings.FieldsSeq("little_c big_c little_fortran big_fortran") {
			table, err := Read("testdata/types.npz", ReadSettings{Array: code + "_" + form})
			require.NoError(t, err)
			assert.Equal(t, values(numpyImages(code[0])), values(table.Data), "%s %s", code, form)
			assert.Equal(t, []int{3, 4}, table.Shape)
			assert.Equal(t, "npz", table.Format)
		}
	}
}

func TestNumPyFilesUnderAnyName(t *testing.T) {
	for name, kind := range map[string]byte{"float64.npy": 'f', "version2.npy": 'f', "version3.npy": 'f', "labelled.npz": 'u'} {
		for _, content := range []string{fixture(t, name), gzipped(fixture(t, name))} {
			table, err := Read(tempFile(t, "data.csv", content), ReadSettings{})
			require.NoError(t, err, name)
			assert.Equal(t, values(numpyImages(kind)), values(table.Data), name)
		}
	}
}

func TestWriteNPYGivesNumPysBytes(t *testing.T) {
	for name, m := range map[string]mat.Matrix{"float64.npy": numpyImages('f'), "uint8.npy": Compact(numpyImages('u'))} {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, WriteNPY(path, m))
		written, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, fixture(t, name), string(written))
	}
	assert.ErrorIs(t, WriteNPY(filepath.Join(t.TempDir(), "absent", "a.npy"), NewBits(1, 1)), os.ErrNotExist)
}

func TestHalfPrecision(t *testing.T) {
	for h, want := range map[uint16]float64{0: 0, 1: 0x1p-24, 0x03ff: 1023 * 0x1p-24, 0x0400: 0x1p-14, 0x3c00: 1, 0xc000: -2, 0x7bff: 65504} {
		got := make([]float64, 1)
		element{'f', 2, binary.BigEndian}.decode(got, binary.BigEndian.AppendUint16(nil, h))
		assert.Equal(t, want, got[0])
	}
}

func TestArraysThatAreRefused(t *testing.T) {
	for name, want := range map[string]string{
		"":        "holds complex, text, fields, scalar, empty, nan, inf; choose one with ReadSettings.Array",
		"absent":  `ReadSettings.Array is "absent", but the archive holds complex`,
		"complex": `complex: header: the element type "c16"`,
		"text":    `the element type "U1"`,
		"fields":  "named fields",
		"scalar":  "a single number",
		"empty":   "empty, with shape [0 3]",
		"nan":     "row 1, column 0 holds NaN",
		"inf":     "row 0, column 1 holds -Inf",
	} {
		_, err := Read("testdata/refused.npz", ReadSettings{Array: name})
		assert.ErrorContains(t, err, want)
	}
	table, err := Read("testdata/refused.npz", ReadSettings{Array: "nan", AllowMissing: true})
	require.NoError(t, err)
	assert.True(t, math.IsNaN(table.Data.At(1, 0)))
	_, err = Read("testdata/refused.npz", ReadSettings{Array: "inf", AllowMissing: true})
	assert.ErrorAs(t, err, new(*ebm.DataError))
}

func TestEveryIDXType(t *testing.T) {
	for code, tc := range map[byte]struct {
		data any
		want []float64
	}{
		0x08: {[]uint8{0, 200}, []float64{0, 200}},
		0x09: {[]int8{-128, 5}, []float64{-128, 5}},
		0x0b: {[]int16{-300, 258}, []float64{-300, 258}},
		0x0c: {[]int32{-70000, 1<<31 - 1}, []float64{-70000, 1<<31 - 1}},
		0x0d: {[]float32{-0.5, 3}, []float64{-0.5, 3}},
		0x0e: {[]float64{0.1, 1e300}, []float64{0.1, 1e300}},
	} {
		table, err := decodeString(idxFile(code, []uint32{1, 2}, tc.data), ReadSettings{})
		require.NoError(t, err)
		assert.Equal(t, [][]float64{tc.want}, values(table.Data))
	}
}

func TestSettingsOfArrays(t *testing.T) {
	content := idxFile(8, []uint32{1, 2, 3}, []uint8{1, 2, 3, 4, 5, 6})
	table, err := decodeString(content, ReadSettings{Transpose: true})
	require.NoError(t, err)
	assert.Equal(t, [][]float64{{1, 4, 2, 5, 3, 6}}, values(table.Data))
	assert.Equal(t, []int{3, 2}, table.Shape)

	table, err = decodeString(content, ReadSettings{Label: "last", Drop: []string{"2"}})
	require.NoError(t, err)
	assert.Equal(t, [][]float64{{1, 3, 4, 5}}, values(table.Data))
	assert.Equal(t, []string{"6"}, table.Labels)
}

func TestRowsLongerThanTheBuffer(t *testing.T) {
	m := filled(2, 3*bufferSize/8+5, randomGrey)
	var b bytes.Buffer
	require.NoError(t, EncodeNPY(&b, m))
	table, err := Decode(&b, ReadSettings{})
	require.NoError(t, err)
	assert.True(t, mat.Equal(m, table.Data))
}

func TestATableInAZipArchive(t *testing.T) {
	table, err := decodeString(zipFile("d/", "", "d/train.csv", cleanBinary, "__MACOSX/._train.csv", "x"), ReadSettings{})
	require.NoError(t, err)
	assert.Equal(t, 6.0, mat.Sum(table.Data))
}

func TestEveryCutIsNoticed(t *testing.T) {
	idx := idxFile(0x0b, []uint32{2, 2}, []int16{1, 2, 3, 4})
	for _, content := range []string{idx, gzipped(idx), gzipped(cleanBinary), fixture(t, "float64.npy"), fixture(t, "labelled.npz")} {
		for n := range len(content) {
			_, err := decodeString(content[:n], ReadSettings{})
			require.Error(t, err, "%d bytes of %.8q", n, content)
			if n > 3 {
				require.ErrorContains(t, err, "cut short", "%d bytes of %.8q", n, content)
			}
		}
	}
}

func TestBadFilesFailWithLittleMemory(t *testing.T) {
	npy := func(order, shape string) string {
		return npyFile(fmt.Sprintf("{'descr': '|u1', 'fortran_order': %s, 'shape': (%s)}", order, shape)) + "12345"
	}
	damage := func(content string, at int) string {
		return content[:at] + string([]byte{content[at] ^ 1}) + content[at+1:]
	}
	archive, compressed := fixture(t, "labelled.npz"), gzipped(cleanBinary)
	for _, tc := range [][2]string{
		{idxFile(8, []uint32{1 << 31, 28, 28}, []uint8{1}), "header: shape [2147483648 28 28] claims more than"},
		{idxFile(8, []uint32{1 << 31}, []uint8{1}), "header: shape [2147483648] claims more than"},
		{idxFile(8, []uint32{1e8}, []uint8{1}), "row 2 of 100000000: the file is cut short"},
		{idxFile(8, []uint32{1, 1 << 30}, []uint8{1}), "claims 1073741824 columns"},
		{idxFile(8, []uint32{1 << 30, 1 << 30, 1 << 30}, []uint8{}), "claims more than"},
		{idxFile(8, []uint32{1}, []uint8{1, 2}), "after row 1: more data follows"},
		{idxFile(7, []uint32{1}, []uint8{1}), "0x07 is not an IDX element type"},
		{npy("False", "2147483648, 784"), "claims more than"},
		{npy("False", "5000000, 784"), "row 1 of 5000000: the file is cut short"},
		{npy("True", "100000000, 2"), "column 1 of 2: the file is cut short"},
		{npy("False", "99999999999999999999,"), "an axis of length"},
		{npy("False", "-1, 5"), "lacks a valid"},
		{npyMagic + "\x02\x00\xff\xff\xff\x7f", "claims to be 2147483647 bytes"},
		{npyMagic + "\x04\x00", "version 1, 2 or 3"},
		{damage(compressed, len(compressed)-6), "checksum"},
		{damage(archive, strings.LastIndex(archive, "\x0b\x16\x21")), "checksum"},
		{gzipped(compressed), "of type .gz (application/gzip); unpack it"},
		{zipFile("a.zip", archive), "a.zip: the file is of type .zip"},
		{zipFile("[Content_Types].xml", ""), "save the table as CSV"},
		{zipFile(), "the archive is empty"},
		{"\n<!DOCTYPE html>\n<html>404</html>", "HTML"},
		{gzipped("<HTML>1,2,3"), "HTML"},
		{utf16("<html>\n1\n", unicode.BigEndian, unicode.UseBOM), "HTML"},
		{"\x89HDF\r\n\x1a\n", "HDF5"},
		{"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS"},
		{"\x01\x02\x03", "byte 0 is 0x01"},
		{utf16(cleanBinary, unicode.LittleEndian, unicode.IgnoreBOM), "UTF-16 with a byte-order mark"},
	} {
		path := tempFile(t, "bad", tc[0])
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Read(path, ReadSettings{})
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, "dataset: "+path+": ")
		assert.ErrorContains(t, err, tc[1])
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2<<20), tc[1])
	}
}

func TestMaxBytes(t *testing.T) {
	s := ReadSettings{MaxBytes: 10000}
	_, err := decodeString(gzipped(strings.Repeat("\n", 1<<20)), s)
	assert.ErrorContains(t, err, "longer than 10000 bytes; raise MaxBytes")
	_, err = decodeString(strings.Repeat("1\n", 1000), s)
	assert.ErrorContains(t, err, "needs more than 10000 bytes of memory; raise MaxBytes")
}

func TestBadSettings(t *testing.T) {
	for want, s := range map[string]ReadSettings{
		"MaxBytes": {MaxBytes: -1}, "SkipLines": {SkipLines: -1}, "Header": {Header: 3}, "Summary": {Summary: -1}, "Separator": {Separator: '→'},
		"Label": {Label: "5"}, "Drop": {Drop: []string{"age"}}, "Array": {Array: "x"}, "Transpose": {Transpose: true},
	} {
		_, err := decodeString(cleanBinary, s)
		assert.ErrorContains(t, err, want)
	}
	_, err := Read(t.TempDir(), ReadSettings{})
	assert.ErrorContains(t, err, "is a folder")
	_, err = Read("testdata/absent", ReadSettings{})
	assert.ErrorIs(t, err, os.ErrNotExist)
}

// Each file is under 1 MB, and would fill gigabytes.
func TestSmallCompressedFilesCannotFillMemory(t *testing.T) {
	bomb := func(start, row string) string {
		var b bytes.Buffer
		z := gzip.NewWriter(&b)
		_, _ = z.Write([]byte(strings.Repeat(row, 4<<20/len(row))))
		_ = z.Close()
		return gzipped(start) + strings.Repeat(b.String(), 100)
	}
	for name, content := range map[string]string{
		"short rows":   bomb("0\n", "0\n1\n"),
		"long names":   bomb("a,b\n", strings.Repeat("x", 4093)+",1\n"),
		"array":        bomb(idxFile(8, []uint32{400, 1 << 20}, []uint8{2}), "\x02"),
		"long columns": bomb(npyFile("{'descr':'|u1','fortran_order':True,'shape':(130000000,2)}"), "\x00"),
		"archive":      bomb("PK\x03\x04", "\x00"),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decodeString(content, ReadSettings{})
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, "set MaxBytes", name)
		assert.Less(t, after.HeapSys, before.HeapSys+700<<20, name)
	}
}
