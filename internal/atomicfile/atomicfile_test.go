//go:build linux || darwin || freebsd

package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

// files returns the content of each file in a folder.
func files(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	all := map[string]string{}
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		all[entry.Name()] = string(content)
	}
	return all
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, Write("model", text("old")))
	assert.ErrorIs(t, Write("model", func(w io.Writer) error { return errors.Join(text("part")(w), io.ErrShortWrite) }), io.ErrShortWrite)
	assert.Panics(t, func() { _ = Write("model", func(io.Writer) error { panic("stop") }) })
	assert.Error(t, Write(".", text("folder")))
	assert.Equal(t, map[string]string{"model": "old"}, files(t, "."))
}

func TestLinksAreFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("scratch/run", 0o700))
	for link, target := range map[string]string{"model": "out/latest", "out": "scratch/run", "scratch/run/latest": "../real", "loop": "loop"} {
		require.NoError(t, os.Symlink(target, link))
	}
	for _, content := range []string{"the target is new", "the target exists"} {
		require.NoError(t, Write("model", text(content)))
		assert.Equal(t, map[string]string{"real": content, "run": ""}, files(t, "scratch"))
	}
	_, err := os.Readlink("model")
	assert.NoError(t, err)
	assert.ErrorIs(t, Write("loop", text("")), syscall.ELOOP)
}

func TestPermissionsAreKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	require.NoError(t, Write(path, text("old")))
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o750} {
		require.NoError(t, os.Chmod(path, mode))
		owned := os.Chown(path, 12345, 54321) == nil // only root may
		require.NoError(t, Write(path, text("new")))
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode())
		if stat := info.Sys().(*syscall.Stat_t); owned {
			assert.Equal(t, [2]uint32{12345, 54321}, [2]uint32{stat.Uid, stat.Gid})
		}
	}
}

func TestAPipeIsWrittenTo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, Write(path, text("new")))
	content, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))
}

func TestOnlyLeftoversAreRemoved(t *testing.T) {
	const variable = "ATOMICFILE_KILLED_SAVE"
	if path := os.Getenv(variable); path != "" {
		_ = Write(path, func(w io.Writer) error {
			return errors.Join(text("part")(w), syscall.Kill(os.Getpid(), syscall.SIGKILL))
		})
		return
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "run")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOnlyLeftoversAreRemoved$")
	child.Env = append(os.Environ(), variable+"="+path)
	require.Error(t, child.Run())
	require.Len(t, files(t, dir), 1)

	for suffix, age := range map[string]time.Duration{".3ZQ6LSKV.tmp": 48, ".4ZQ6LSKV.tmp": 0, ".notes.tmp": 48, "2.3ZQ6LSKV.tmp": 48} {
		require.NoError(t, os.WriteFile(path+suffix, []byte("x"), 0o600))
		require.NoError(t, os.Chtimes(path+suffix, time.Time{}, time.Now().Add(-age*time.Hour)))
	}
	// The inner save must leave the outer one's temporary file alone.
	require.NoError(t, Write(path, func(w io.Writer) error { return errors.Join(text("outer")(w), Write(path, text("inner"))) }))
	assert.Equal(t, map[string]string{"run": "outer", "run.4ZQ6LSKV.tmp": "x", "run.notes.tmp": "x", "run2.3ZQ6LSKV.tmp": "x"}, files(t, dir))
}
