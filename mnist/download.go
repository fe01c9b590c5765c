package mnist

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/atomicfile"
)

// DownloadSettings configures [Download]. The zero value works.
type DownloadSettings struct {
	// Dir is the folder to fill. The default is boltzmann/mnist in the user's
	// cache folder.
	Dir string
	// Mirrors are the addresses of folders with the four files, tried in turn.
	// The default is three public mirrors.
	Mirrors []string
	// Client makes the requests. The default is [http.DefaultClient].
	Client *http.Client
	// Patience is how long a mirror may send nothing before the next is tried.
	// The default is 30 seconds.
	Patience time.Duration
	// Observer, if not nil, is told how many bytes of the total have arrived.
	Observer func(ebm.Progress)
}

type original struct {
	role, name string
	size       int
	sha256     string
}

func originals() []original {
	return []original{
		{"train images", "train-images-idx3-ubyte.gz", 9912422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"},
		{"train labels", "train-labels-idx1-ubyte.gz", 28881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"},
		{"test images", "t10k-images-idx3-ubyte.gz", 1648877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"},
		{"test labels", "t10k-labels-idx1-ubyte.gz", 4542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"},
	}
}

// Download fetches the four MNIST files (12 MB) and returns their folder, for
// [Load]. It checks each against its SHA-256 sum, and a file gets its name only
// once it has passed. Files that are there already are checked and kept, so
// later calls need no network. A different file under one of the names, as
// Fashion-MNIST's are, is an error and is left alone.
func Download(ctx context.Context, s DownloadSettings) (dir string, err error) {
	if len(s.Mirrors) == 0 {
		s.Mirrors = []string{
			"https://ossci-datasets.s3.amazonaws.com/mnist/",
			"https://storage.googleapis.com/cvdf-datasets/mnist/",
			"http://yann.lecun.com/exdb/mnist/",
		}
	}
	if dir, err = download(ctx, originals(), s); err != nil {
		return "", fmt.Errorf("mnist: %w", err)
	}
	return dir, nil
}

func download(ctx context.Context, files []original, s DownloadSettings) (string, error) {
	if s.Patience < 0 {
		return "", fmt.Errorf("the setting Patience is %v, and must not be negative", s.Patience)
	}
	if s.Patience == 0 {
		s.Patience = 30 * time.Second
	}
	if s.Client == nil {
		s.Client = http.DefaultClient
	}
	if s.Observer == nil {
		s.Observer = func(ebm.Progress) {}
	}
	if s.Dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("there is no cache folder, so set Dir: %w", err)
		}
		s.Dir = filepath.Join(cache, "boltzmann", "mnist")
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return "", err
	}
	var done, total int
	for _, f := range files {
		total += f.size
	}
	report := func(n int) { s.Observer(ebm.Progress{Done: done + n, Total: total}) }
	for _, f := range files {
		if err := f.ensure(ctx, s, report); err != nil {
			return "", err
		}
		report(f.size)
		done += f.size
	}
	return s.Dir, nil
}

// ensure leaves the verified file in s.Dir.
func (f original) ensure(ctx context.Context, s DownloadSettings, report func(int)) error {
	path := filepath.Join(s.Dir, f.name)
	if old, err := os.Open(path); err == nil {
		defer old.Close()
		if _, err := f.verified(old, func(int) {}); err != nil {
			return fmt.Errorf("%s is not MNIST's file (%w); delete it, or choose another folder", path, err)
		}
		return nil
	}
	var failures []error
	for _, mirror := range s.Mirrors {
		url := strings.TrimSuffix(mirror, "/") + "/" + f.name
		content, err := f.fetch(ctx, url, s, report)
		if err == nil {
			return atomicfile.Write(path, func(w io.Writer) error {
				_, err := w.Write(content)
				return err
			})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failures = append(failures, fmt.Errorf("%s: %w", url, err))
	}
	return fmt.Errorf("no mirror gave %s; put it in %s by other means, or set Mirrors:\n%w", f.name, s.Dir, errors.Join(failures...))
}

func (f original) fetch(ctx context.Context, url string, s DownloadSettings, report func(int)) ([]byte, error) {
	// net/http reports the cause of a cancellation as its error.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.Patience, func() { cancel(fmt.Errorf("nothing arrived for %v", s.Patience)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// Otherwise net/http unpacks a file that a server labels as gzip-encoded.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := s.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return f.verified(response.Body, func(n int) {
		watchdog.Reset(s.Patience)
		report(n)
	})
}

// verified reads r, which must hold exactly the file.
func (f original) verified(r io.Reader, report func(int)) ([]byte, error) {
	content := make([]byte, f.size+1)
	n := 0
	for {
		got, err := r.Read(content[n:])
		if n += got; n > f.size {
			return nil, fmt.Errorf("it has more than the expected %d bytes", f.size)
		}
		report(n)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("after %d of %d bytes: %w", n, f.size, err)
		}
	}
	if n < f.size {
		return nil, fmt.Errorf("it has %d bytes, not %d", n, f.size)
	}
	if sum := sha256.Sum256(content[:n]); hex.EncodeToString(sum[:]) != f.sha256 {
		return nil, fmt.Errorf("its SHA-256 checksum is %x, not %s", sum, f.sha256)
	}
	return content[:n], nil
}
