package figure

import (
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPageFillsItsRows(t *testing.T) {
	page := Page{Title: "a <page> & more", Columns: 2}
	for i := range 3 {
		page.Add(Lines(Settings{Title: "panel", Y: Axis{Log: i == 1}}, Series{Y: []float64{1, 500, 2}, Color: palette[i]}))
	}
	page.Add(nil, nil)
	path := filepath.Join(t.ArtifactDir(), "page.PNG")
	require.NoError(t, page.Save(path))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	require.NoError(t, err)
	size, quadrants := picture.Bounds().Size(), map[color.Color]map[image.Point]bool{palette[0]: {}, palette[1]: {}, palette[2]: {}}
	for i := range size.X * size.Y {
		x, y := i%size.X, i/size.X
		if seen := quadrants[color.NRGBAModel.Convert(picture.At(x, y))]; seen != nil {
			seen[image.Pt(2*x/size.X, 2*y/size.Y)] = true
		}
	}
	for i := range 3 {
		assert.Equal(t, map[image.Point]bool{{i % 2, i / 2}: true}, quadrants[palette[i]], "plot %d", i)
	}

	// A second saving finds the plots as they were.
	path = filepath.Join(t.ArtifactDir(), "page.svg")
	require.NoError(t, page.Save(path))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(text), ">a &lt;page&gt; &amp; more<")
	assert.Contains(t, string(text), ">panel<")
}

func TestPageRefuses(t *testing.T) {
	dir := t.TempDir()
	var page Page
	assert.ErrorContains(t, page.Save(filepath.Join(dir, "a.png")), "no plots")
	page.Add(Lines(Settings{}))
	assert.ErrorContains(t, page.Save(filepath.Join(dir, "a.doc")), `"doc"`)
	page.Columns = -1
	assert.ErrorContains(t, page.Save(filepath.Join(dir, "a.png")), "Columns is -1")
	page.Add(Training(nil, nil, Settings{}))
	page.Add(Lines(Settings{}))
	assert.ErrorContains(t, page.Save(filepath.Join(dir, "a.png")), "no reports")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
