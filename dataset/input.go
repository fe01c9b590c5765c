package dataset

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/boltzmann/boltzmann/internal/atomicfile"
)

const (
	defaultMaxBytes = 4 << 30
	maxColumns      = 1 << 20
	bufferSize      = 64 << 10
	maxGzipLayers   = 2 // a server may compress a .gz file again
)

// input is a file's content after any gzip has been undone.
type input struct {
	*bufio.Reader
	limit int64
	// file is set if the content is a whole uncompressed file, of the given size.
	file *os.File
	size int64
}

// readFile opens a file for decode and puts its name in any error.
func readFile[T any](path string, decode func(io.Reader) (*T, error)) (*T, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("dataset: %w", err)
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, fmt.Errorf("dataset: %s is a folder; name a file in it", path)
	}
	result, err := decode(f)
	if err != nil {
		return nil, fmt.Errorf("dataset: %s: %w", path, err)
	}
	return result, nil
}

func writeFile(path string, encode func(io.Writer) error) error {
	if err := atomicfile.Write(path, encode); err != nil {
		return fmt.Errorf("dataset: %w", err)
	}
	return nil
}

func newInput(r io.Reader, maxBytes int64) (*input, error) {
	if maxBytes < 0 {
		return nil, fmt.Errorf("MaxBytes is %d, and must not be negative", maxBytes)
	}
	in := &input{limit: maxBytes}
	if maxBytes == 0 {
		in.limit = defaultMaxBytes
	}
	if f, ok := r.(*os.File); ok {
		info, statErr := f.Stat()
		at, seekErr := f.Seek(0, io.SeekCurrent)
		if errors.Join(statErr, seekErr) == nil && info.Mode()&fs.ModeType == 0 && at == 0 {
			in.file, in.size = f, info.Size()
		}
	}
	for layer := 0; ; layer++ {
		in.Reader = bufio.NewReaderSize(&limited{r: r, limit: in.limit}, bufferSize)
		head, err := in.Peek(2)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if len(head) == 0 {
			return nil, errors.New("the file is empty")
		}
		if !bytes.Equal(head, []byte{0x1f, 0x8b}) {
			return in, nil
		}
		if layer == maxGzipLayers {
			return nil, fmt.Errorf("the file is gzipped more than %d times over; unpack it first", maxGzipLayers)
		}
		z, err := gzip.NewReader(in.Reader)
		if err != nil {
			return nil, fmt.Errorf("the gzip header is cut short or damaged: %w", err)
		}
		r, in.file = &gunzipped{r: z}, nil
	}
}

// head returns the first bytes without consuming them. A failure to read is
// left for the decoder to meet, which knows the place.
func (in *input) head() []byte {
	head, _ := in.Peek(1024)
	return head
}

// limited fails, where io.LimitedReader would pretend that the file had ended.
// It repeats its first error, because bufio.Reader reports each only once.
type limited struct {
	r           io.Reader
	limit, read int64
	err         error
}

func (l *limited) Read(p []byte) (int, error) {
	if l.err != nil {
		return 0, l.err
	}
	n, err := l.r.Read(p)
	if l.read += int64(n); l.read > l.limit {
		n, err = 0, fmt.Errorf("the content is longer than %d bytes; raise MaxBytes to read it", l.limit)
	}
	l.err = err
	return n, err
}

// gunzipped says where a compressed stream failed.
type gunzipped struct {
	r    io.Reader
	read int64
}

func (g *gunzipped) Read(p []byte) (int, error) {
	n, err := g.r.Read(p)
	g.read += int64(n)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, fmt.Errorf("the gzip stream is cut short after %d bytes of content; fetch or copy the file again", g.read)
	}
	return n, fmt.Errorf("after %d bytes of gzipped content: %w", g.read, err)
}

// foreignFormats are files that get mistaken for data, with what to do instead.
var foreignFormats = [...]struct {
	offset         int
	magic, problem string
}{
	{0, "\x89HDF", "an HDF5 file; save its array as .npy (docs/python.md has the recipe)"},
	{0, "MATLAB ", "a MATLAB file; load it with scipy.io.loadmat and save the array as .npy"},
	{0, "PAR1\x15", "a Parquet file; save the table as CSV or .npy"},
	{0, "\x80\x02", "a Python pickle; save its array as .npy"},
	{0, "\x80\x03", "a Python pickle; save its array as .npy"},
	{0, "\x80\x04", "a Python pickle; save its array as .npy"},
	{0, "\x80\x05", "a Python pickle; save its array as .npy"},
	{0, "\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
	{0, "\x89PNG", "a PNG image, not a table"},
	{0, "\xff\xd8\xff", "a JPEG image, not a table"},
	{0, "%PDF-", "a PDF document, not a table"},
	{4, "1AY&SY", "compressed with bzip2; unpack it first"},
	{0, "\xfd7zXZ", "compressed with xz; unpack it first"},
	{0, "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
	{0, "7z\xbc\xaf", "a 7z archive; unpack it first"},
	{257, "ustar", "a tar archive; unpack it first"},
	{0, "version https://git-lfs", "a Git LFS pointer; run git lfs pull to fetch the data"},
}

// refuseForeign explains a file that is known not to be data.
func refuseForeign(head []byte) error {
	for _, f := range foreignFormats {
		if len(head) > f.offset && bytes.HasPrefix(head[f.offset:], []byte(f.magic)) {
			return fmt.Errorf("byte %d: the file is %s", f.offset, f.problem)
		}
	}
	text := bytes.ToLower(bytes.TrimLeft(head, "\ufeff \t\r\n"))
	for _, tag := range []string{"<!doctype", "<html", "<head", "<body", "<?xml", "<!--", "<meta", "<script", "<title", "<h1", "<div", "<table"} {
		if bytes.HasPrefix(text, []byte(tag)) {
			return errors.New("at its start: the file is an HTML or XML page, not data; a download probably saved an error or sign-in page")
		}
	}
	return nil
}
