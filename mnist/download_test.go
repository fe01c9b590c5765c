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
	"testing/synctest"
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

// busyTransport stands for a server that is busy for its first answers. It records
// when it is asked, and opens no connection.
type busyTransport struct {
	status, times int
	retryAfter    string
	content       []byte
	start         time.Time
	asked         []time.Duration
}

func (b *busyTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.URL.Host == "busy.invalid" {
		if b.asked = append(b.asked, time.Since(b.start)); len(b.asked) <= b.times {
			w.Header().Set("Retry-After", b.retryAfter)
			w.WriteHeader(b.status)
		}
	}
	_, _ = w.Write(b.content)
	return w.Result(), nil
}

func TestDownloadRetriesWhenAskedTo(t *testing.T) {
	m := newMirrors(t)
	const s = time.Second
	for name, tc := range map[string]struct {
		server  busyTransport
		other   bool // there is a second mirror
		asked   []time.Duration
		failure string
	}{
		"seconds":       {server: busyTransport{status: 503, times: 2, retryAfter: "90"}, asked: []time.Duration{0, 90 * s, 180 * s, 180 * s}},
		"date":          {server: busyTransport{status: 429, times: 1, retryAfter: "Sat, 01 Jan 2000 00:00:07 GMT"}, asked: []time.Duration{0, 7 * s, 7 * s}},
		"never ready":   {server: busyTransport{status: 503, times: 99}, asked: []time.Duration{0, s / 2, 3 * s / 2, 7 * s / 2, 15 * s / 2}, failure: "503"},
		"too long":      {server: busyTransport{status: 429, times: 1, retryAfter: "99999999999"}, asked: []time.Duration{0}, failure: "asks to wait"},
		"cancelled":     {server: busyTransport{status: 503, times: 1, retryAfter: "500"}, asked: []time.Duration{0}, failure: "deadline exceeded"},
		"other mirror":  {server: busyTransport{status: 503, times: 1, retryAfter: "90"}, other: true, asked: []time.Duration{0}},
		"not for a 404": {server: busyTransport{status: 404, times: 1, retryAfter: "1"}, asked: []time.Duration{0}, failure: "404"},
	} {
		synctest.Test(t, func(t *testing.T) { // whose clock starts in the year 2000, and does not really wait
			tc.server.content, tc.server.start = m.content, time.Now()
			settings := DownloadSettings{Dir: t.TempDir(), Mirrors: []string{"http://busy.invalid"}, Client: &http.Client{Transport: &tc.server}}
			if tc.other {
				settings.Mirrors = append(settings.Mirrors, "http://ready.invalid")
			}
			ctx, cancel := context.WithTimeout(t.Context(), 200*s)
			defer cancel()
			if _, err := download(ctx, m.files, settings); tc.failure == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, tc.failure, name)
			}
			assert.Equal(t, tc.asked, tc.server.asked, name)
			assert.LessOrEqual(t, time.Since(tc.server.start), 200*s, name)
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
