package train

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

// Settings are those settings, by name and as text, that a resumed run must share
// with the saved one. A name is a key of the file's metadata, so names and text
// are part of the file format.
type Settings map[string]string

// settingPrefix begins the names of a trainer's settings.
const settingPrefix = "setting."

// Put records the settings in f.
func (s Settings) Put(f *tensorfile.File) { maps.Copy(f.Meta, s) }

// Compare returns an error that names a setting in which f differs. A setting
// that f does not mention is not compared, so that later releases can add some.
func (s Settings) Compare(f *tensorfile.File) error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if saved, ok := f.Meta[name]; ok && saved != s[name] {
			return fmt.Errorf("the checkpoint has %s = %s, and this run has %s; resume with the data and settings of the saved run",
				strings.TrimPrefix(name, settingPrefix), saved, s[name])
		}
	}
	return nil
}

// Checksum extends the CRC-32 sum, which starts at 0, with values.
func Checksum(sum uint32, values []float64) uint32 {
	var buffer [512]byte
	for chunk := range slices.Chunk(values, len(buffer)/8) {
		for i, v := range chunk {
			binary.LittleEndian.PutUint64(buffer[8*i:], math.Float64bits(v))
		}
		sum = crc32.Update(sum, crc32.IEEETable, buffer[:8*len(chunk)])
	}
	return sum
}
