package dataset

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// decodeZip reads one member of an .npz file or any other zip archive.
func decodeZip(in *input, s ReadSettings) (*Table, error) {
	var source io.ReaderAt = in.file
	size := in.size
	if in.file == nil { // the index is at the end, so a stream must be held whole
		content, err := io.ReadAll(in)
		if err != nil {
			return nil, err
		}
		source, size = bytes.NewReader(content), int64(len(content))
	}
	archive, err := zip.NewReader(source, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("byte %d: the archive does not end with its index, so it is cut short or damaged: %w", size, err)
	}
	member, note, err := chooseMember(archive.File, s.Array)
	if err != nil {
		return nil, err
	}
	r, err := member.Open()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", memberName(member), err)
	}
	defer r.Close()
	s.Array = ""
	t, err := decode(r, s, false)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", memberName(member), err)
	}
	if t.Format == "npy" {
		t.Format = "npz"
	}
	if note != "" {
		t.Notes = slices.Insert(t.Notes, 0, note)
	}
	return t, nil
}

func memberName(f *zip.File) string { return strings.TrimSuffix(f.Name, ".npy") }

// chooseMember returns the member with the given name, or else the only one that
// could be a table.
func chooseMember(files []*zip.File, name string) (member *zip.File, note string, err error) {
	files = slices.DeleteFunc(slices.Clone(files), func(f *zip.File) bool {
		return strings.HasSuffix(f.Name, "/") || strings.HasPrefix(path.Base(f.Name), ".")
	})
	var names []string
	for _, f := range files {
		switch {
		case name != "" && (name == f.Name || name == memberName(f)):
			return f, "", nil
		case f.Name == "[Content_Types].xml" || f.Name == "mimetype":
			return nil, "", errors.New("the file is a spreadsheet or another office document; save the table as CSV")
		case path.Base(f.Name) == "data.pkl":
			return nil, "", errors.New("the file is from torch.save; use numpy.save(path, tensor.numpy()) instead")
		}
		names = append(names, memberName(f))
	}
	const mostListed = 20
	if len(names) > mostListed {
		names = append(names[:mostListed], "…")
	}
	list := strings.Join(names, ", ")
	switch {
	case len(files) == 0:
		return nil, "", errors.New("the archive is empty")
	case name != "":
		return nil, "", fmt.Errorf("ReadSettings.Array is %q, but the archive holds %s", name, list)
	case len(files) == 1:
		return files[0], "", nil
	}
	if len(files) <= mostListed {
		if tables := slices.DeleteFunc(files, isVector); len(tables) == 1 {
			return tables[0], fmt.Sprintf("of the arrays %s, only %s is a table", list, memberName(tables[0])), nil
		}
	}
	return nil, "", fmt.Errorf("the archive holds %s; choose one with ReadSettings.Array", list)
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
