package dataset

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// decodeContent passes to decode the content of a file or, if that is an .npz
// file or another zip archive, the content of one member.
func decodeContent[T any](r io.Reader, s ReadSettings, decode func(*input) (*T, error)) (*T, error) {
	in, err := newInput(r, &budget{maxBytes: s.MaxBytes})
	if err := cmp.Or(s.check(), err); err != nil {
		return nil, err
	}
	if start := head(in.Reader); !bytes.HasPrefix(start, []byte("PK\x03\x04")) && !bytes.HasPrefix(start, []byte("PK\x05\x06")) {
		if s.Array != "" {
			return nil, fmt.Errorf("ReadSettings.Array is %q, but the file is not an .npz or zip archive", s.Array)
		}
		return decode(in)
	}
	source, size, err := in.randomAccess(r)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(source, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("byte %d: the archive does not end with its index, so it is cut short or damaged: %w", size, err)
	}
	member, notes, err := chooseMember(archive.File, s.Array)
	if err != nil {
		return nil, err
	}
	content, err := member.Open()
	if err == nil {
		defer content.Close()
		in, err = newInput(content, in.budget)
	}
	var result *T
	if err == nil {
		in.archived, in.notes = true, notes
		result, err = decode(in)
	}
	return result, valid.Wrap(memberName(member), err)
}

// randomAccess returns all of the content that is read from r. The index of an
// archive is at its end, so anything but a plain file must be held in memory.
func (in *input) randomAccess(r io.Reader) (io.ReaderAt, int64, error) {
	if f, ok := r.(*os.File); ok && !in.gzipped {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			in.file.read = info.Size()
			return f, info.Size(), nil
		}
	}
	var content bytes.Buffer
	for {
		_, err := io.CopyN(&content, in, bufferSize)
		if errors.Is(err, io.EOF) {
			return bytes.NewReader(content.Bytes()), int64(content.Len()), nil
		} else if err := cmp.Or(err, in.check(int64(content.Len()))); err != nil {
			return nil, 0, err
		}
	}
}

func memberName(f *zip.File) string { return strings.TrimSuffix(f.Name, ".npy") }

// chooseMember returns the member with the given name, or else the only one that
// could be a table.
func chooseMember(files []*zip.File, name string) (member *zip.File, notes []string, err error) {
	files = slices.DeleteFunc(slices.Clone(files), func(f *zip.File) bool {
		return strings.HasSuffix(f.Name, "/") || strings.HasPrefix(path.Base(f.Name), ".")
	})
	var names []string
	for _, f := range files {
		switch {
		case name != "" && (name == f.Name || name == memberName(f)):
			return f, nil, nil
		case f.Name == "[Content_Types].xml" || f.Name == "mimetype":
			return nil, nil, errors.New("the file is a spreadsheet or another office document; save the table as CSV")
		case path.Base(f.Name) == "data.pkl":
			return nil, nil, errors.New("the file is from torch.save; use numpy.save(path, tensor.numpy()) instead")
		}
		names = append(names, memberName(f))
	}
	if slices.Contains(names, "format") && slices.Contains(names, "shape") && slices.Contains(names, "data") {
		return nil, nil, errors.New("the file is a sparse matrix of SciPy; save scipy.sparse.load_npz(path).toarray() as .npy")
	}
	const mostListed = 20
	if len(names) > mostListed {
		names = append(names[:mostListed], "…")
	}
	list := strings.Join(names, ", ")
	switch {
	case len(files) == 0:
		return nil, nil, errors.New("the archive is empty")
	case name != "":
		return nil, nil, fmt.Errorf("ReadSettings.Array is %q, but the archive holds %s", name, list)
	case len(files) == 1:
		return files[0], nil, nil
	}
	if len(files) <= mostListed {
		if tables := slices.DeleteFunc(files, isVector); len(tables) == 1 {
			return tables[0], []string{fmt.Sprintf("of the arrays %s, only %s is a table", list, memberName(tables[0]))}, nil
		}
	}
	return nil, nil, fmt.Errorf("the archive holds %s; choose one with ReadSettings.Array", list)
}

// isVector reports whether a member is an array with fewer than two axes, as labels are.
func isVector(f *zip.File) bool {
	r, err := f.Open()
	if err != nil {
		return false
	}
	defer r.Close()
	a, err := readNPYHeader(r)
	return err == nil && len(a.shape) < 2
}
