package mnist

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/reference"
)

// mirrors is a loopback server with one folder for each way to behave.
type mirrors struct {
	url      string
	content  []byte
	files    []original
	requests atomic.Int32
}

func newMirrors(t *testing.T) *mirrors {
	m := &mirrors{content: gzipped(twoImages)}
	for _, name := range []string{"a.gz", "b.gz"} {
		m.files = append(m.files, original{name: name, size: len(m.content), sha256: fmt.Sprintf("%x", sha256.Sum256(m.content))})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		switch strings.Split(r.URL.Path, "/")[1] {
		case "good":
			w.Header().Set("Content-Encoding", "gzip") // as some servers label any .gz file
			_, _ = w.Write(m.content)
		case "wrong":
			_, _ = w.Write(make([]byte, len(m.content)))
		case "long":
			_, _ = w.Write(make([]byte, 1000))
		case "cut":
			w.Header().Set("Content-Length", fmt.Sprint(len(m.content)))
			_, _ = w.Write(m.content[:5])
		case "stalled":
			_, _ = w.Write(m.content[:5])
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "slow":
			http.ServeContent(slowWriter{w}, r, "", time.Time{}, bytes.NewReader(m.content))
		case "slow-without-ranges":
			_, _ = slowWriter{w}.Write(m.content)
		case "silent":
			<-r.Context().Done()
		default:
			http.Error(w, "<html>", http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// slowWriter takes a second over each write, a byte at a time.
type slowWriter struct{ http.ResponseWriter }

func (w slowWriter) Write(b []byte) (int, error) {
	for i := range b {
		if _, err := w.ResponseWriter.Write(b[i : i+1]); err != nil {
			return i, err
		}
		w.ResponseWriter.(http.Flusher).Flush()
		time.Sleep(time.Second / time.Duration(len(b)))
	}
	return len(b), nil
}

func (m *mirrors) settings(t *testing.T, folders ...string) DownloadSettings {
	s := DownloadSettings{Dir: filepath.Join(t.TempDir(), "new")}
	for _, f := range folders {
		s.Mirrors = append(s.Mirrors, m.url+"/"+f)
	}
	return s
}

func TestDownloadFallsBackAndCaches(t *testing.T) {
	m := newMirrors(t)
	s := m.settings(t, "forbidden", "wrong", "cut", "long", "good/")
	var last ebm.Progress
	s.Observer = func(p ebm.Progress) { last = p }
	for range 2 {
		dir, err := download(t.Context(), m.files, s)
		require.NoError(t, err)
		assert.EqualValues(t, 10, m.requests.Load(), "the second call must make no request")
		assert.Equal(t, ebm.Progress{Done: 2 * len(m.content), Total: 2 * len(m.content)}, last)
		assert.Equal(t, m.content, must(os.ReadFile(filepath.Join(dir, "b.gz"))))
		assert.Len(t, must(os.ReadDir(dir)), 2)
	}
}

func TestDownloadReportsEachMirrorAndLeavesNothing(t *testing.T) {
	m := newMirrors(t)
	s := m.settings(t, "forbidden", "wrong", "cut", "long")
	_, err := download(t.Context(), m.files, s)
	for _, want := range []string{"forbidden/a.gz: 403", "wrong/a.gz: its SHA-256", "cut/a.gz: after 5 of", "long/a.gz: it has more"} {
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, must(os.ReadDir(s.Dir)))
}

func TestDownloadGivesUpOnSilence(t *testing.T) {
	m := newMirrors(t)
	s := m.settings(t, "stalled")
	s.Patience = 20 * time.Millisecond
	_, err := download(t.Context(), m.files, s)
	assert.ErrorContains(t, err, "nothing arrived for 20ms")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Patience, s.Observer = 0, func(ebm.Progress) { cancel() }
	_, err = download(ctx, m.files, s)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestDownloadOutlastsASlowMirror(t *testing.T) {
	for folder, resumes := range map[string]bool{"slow": true, "slow-without-ranges": false} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			m := newMirrors(t)
			s := m.settings(t, "silent", folder)
			var done []int
			s.Patience, s.Observer = 400*time.Millisecond, func(p ebm.Progress) { done = append(done, p.Done) }
			dir, err := download(t.Context(), m.files[:1], s)
			require.NoError(t, err)
			assert.Equal(t, m.content, must(os.ReadFile(filepath.Join(dir, "a.gz"))))
			assert.GreaterOrEqual(t, m.requests.Load(), int32(3), "the first deadline must pass")
			assert.Equal(t, resumes, slices.IsSorted(done))
		})
	}
}

func TestDownloadLeavesOtherDataAlone(t *testing.T) {
	m := newMirrors(t)
	s := m.settings(t, "good")
	s.Dir = folder(t, map[string][]byte{"a.gz": []byte("mine")})
	_, err := download(t.Context(), m.files, s)
	assert.ErrorContains(t, err, "a.gz is not MNIST's file")
	assert.Equal(t, "mine", string(must(os.ReadFile(filepath.Join(s.Dir, "a.gz")))))
}

func TestDownloadOfTheOriginalsIntoTheCache(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir(reference.External(t, "mnist"))))
	defer server.Close()
	home := t.TempDir()
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, home)
	}
	dir, err := Download(t.Context(), DownloadSettings{Mirrors: []string{server.URL}})
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(dir, home))
	assert.Len(t, must(find(dir)), 4)
}
