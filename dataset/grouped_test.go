package dataset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A column of formatted numbers must never be taken for text and left out.
func TestFormattedNumbersAreReadOrRefused(t *testing.T) {
	for format, read := range map[string]bool{
		"%d\u00a0250": true, "%d\u202f250": true, "%d'250": true, "%d\u2019250": true,
		"%d 250": false, "1,0%d,250": false, "$%d250": false, "-¥%d250": false, "%d\u00a0%%": false, "%d\u00a0kg": false,
	} {
		content := "height;income;pet\n"
		for i := 10; i < 40; i++ {
			content += fmt.Sprintf("%d;"+format+";%s\n", 150+i%7, i, []string{"cat", "dog"}[i%2])
		}
		table, err := decodeString(content, ReadSettings{})
		mixed, mixedErr := DecodeMixed(strings.NewReader(content), MixedSettings{})
		if !read {
			assert.ErrorContains(t, err, "not a plain", format)
			assert.ErrorContains(t, mixedErr, "not a plain", format)
			continue
		}
		require.NoError(t, err, format)
		require.NoError(t, mixedErr, format)
		assert.Equal(t, []float64{10250, 10250}, []float64{table.Data.At(0, 1), mixed.Data.At(0, 1)}, format)
	}
}
