package tensorfile

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sample(t testing.TB) (*File, []byte) {
	f := New("sample", 2)
	f.PutBytes("bytes", []byte{1, 2, 3})
	f.PutFloats("floats", []float64{0.1, -2, 3, 4, 5, 6}, 2, 3)
	f.PutFloats("empty", nil)
	f.PutInts("ints", []int{-7, 8})
	data, err := f.MarshalBinary()
	require.NoError(t, err)
	return f, data
}

func TestRoundTrip(t *testing.T) {
	f, _ := sample(t)
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, f.Write(path))
	f, err := Read(path)
	require.NoError(t, err)

	version, err := f.Expect("sample", 3)
	assert.NoError(t, err)
	assert.Equal(t, 2, version)
	floats, err := f.Floats("floats", Any, 3)
	assert.NoError(t, err)
	assert.Equal(t, []float64{0.1, -2, 3, 4, 5, 6}, floats)
	ints, err := f.Ints("ints")
	assert.NoError(t, err)
	assert.Equal(t, []int{-7, 8}, ints)
	bytes, err := f.Bytes("bytes", 3)
	assert.NoError(t, err)
	assert.Equal(t, []byte{1, 2, 3}, bytes)

	_, err = f.Floats("floats", 3, 2)
	assert.ErrorContains(t, err, "has shape [2 3]")
	_, err = f.Floats("ints")
	assert.ErrorContains(t, err, "has type I64")
	_, err = f.Expect("sample", 1)
	assert.ErrorContains(t, err, "upgrade")
}

func TestHalfPrecision(t *testing.T) {
	for bits, want := range map[uint16]float64{0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 0x0001: 0x1p-24, 0xfc00: math.Inf(-1)} {
		assert.Equal(t, want, decodeFloat("F16", binary.LittleEndian.AppendUint16(nil, bits)))
	}
}

func TestEveryCutIsAnError(t *testing.T) {
	_, data := sample(t)
	for n := range len(data) {
		_, err := Parse(data[:n])
		assert.Error(t, err, "%d of %d bytes", n, len(data))
	}
}

func TestEveryFlippedBitIsAnError(t *testing.T) {
	_, data := sample(t)
	for i := range 8 * len(data) {
		data[i/8] ^= 1 << (i % 8)
		_, err := Parse(data)
		require.Error(t, err, "bit %d of byte %d", i%8, i/8)
		data[i/8] ^= 1 << (i % 8)
	}
}

// rewritten returns a file as another program saves it, with all of its metadata.
func rewritten(t testing.TB, data []byte) []byte {
	end := 8 + binary.LittleEndian.Uint64(data)
	var header map[string]any
	require.NoError(t, json.Unmarshal(data[8:end], &header))
	text, err := json.Marshal(header)
	require.NoError(t, err)
	require.Contains(t, string(text), checksumKey)
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data[end:])
}

func TestAFileEditedElsewhereLoads(t *testing.T) {
	want, data := sample(t)
	data[len(data)-1] = 9
	_, err := Parse(data)
	assert.ErrorContains(t, err, "does not match its checksum")

	got, err := Parse(rewritten(t, data))
	require.NoError(t, err)
	assert.Equal(t, want.Meta, got.Meta)
	assert.Equal(t, []byte{1, 2, 9}, got.tensors["bytes"].data)
}

func TestDamage(t *testing.T) {
	file := func(header string, body int) []byte {
		return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, body)...)
	}
	path := filepath.Join(t.TempDir(), "file")
	for want, data := range map[string][]byte{
		"too few":           nil,
		"not a safetensors": []byte("<!DOCTYPE html><title>404</title>"),
		"header is damaged": file(`{"a":`, 0),
		"unknown type":      file(`{"a":{"dtype":"C64","shape":[1],"data_offsets":[0,8]}}`, 8),
		"cut short":         file(`{"a":{"dtype":"U8","shape":[2000000000],"data_offsets":[0,2000000000]}}`, 8),
		"stray bytes":       file(`{}`, 1),
		`tensor "overflow"`: file(`{"overflow":{"dtype":"F64","shape":[1073741824,1073741824,16],"data_offsets":[0,0]}}`, 0),
		`tensor "overlap"`: file(`{"a":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},`+
			`"overlap":{"dtype":"U8","shape":[2],"data_offsets":[1,3]}}`, 3),
	} {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		_, err := Read(path)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
}

func FuzzParse(f *testing.F) {
	_, data := sample(f)
	f.Add(data)
	f.Add(rewritten(f, data))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		encoded, err := file.MarshalBinary()
		require.NoError(t, err)
		again, err := Parse(encoded)
		require.NoError(t, err)
		assert.Equal(t, file, again)
	})
}
