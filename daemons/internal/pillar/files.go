package pillar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/brine/brine/daemons/internal/pyre"
)

// A root is one folder of an environment. Names are clean relative paths.
type root interface {
	// read reports what is not a regular file with fs.ErrNotExist.
	read(ctx context.Context, name string, limit int) ([]byte, error)
	has(name string) bool
	// list returns the files at any depth under dir, which may be ".".
	list(ctx context.Context, dir string) ([]string, error)
	// locate returns a file's name for errors and for tplpath.
	locate(name string) string
}

// An environment is a list of roots, of which the first that has a file wins.
type environment struct {
	name  string
	roots []root
}

// A file is the content of a template, and where it came from.
type file struct {
	name, location string
	source         []byte
}

func (e *environment) open(ctx context.Context, name string, limit int) (file, error) {
	if name = path.Clean(name); fs.ValidPath(name) {
		for _, r := range e.roots {
			if source, err := r.read(ctx, name, limit); !errors.Is(err, fs.ErrNotExist) {
				return file{name, r.locate(name), source}, err
			}
		}
	}
	return file{}, fs.ErrNotExist
}

// slsFiles returns the two files that an SLS may be, in order.
func slsFiles(sls string) []string {
	name := strings.ReplaceAll(sls, ".", "/")
	return []string{path.Clean(name + ".sls"), path.Clean(name + "/init.sls")}
}

func (e *environment) openSLS(ctx context.Context, sls string, limit int) (f file, err error) {
	for _, name := range slsFiles(sls) {
		if f, err = e.open(ctx, name, limit); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return f, err
}

// glob returns in order the SLS names that match a pattern. It reads only the
// folder that the pattern's fixed beginning names, and none for a plain name.
func (e *environment) glob(ctx context.Context, pattern string) ([]string, error) {
	wild := strings.IndexAny(pattern, "*?[")
	if wild < 0 {
		if e.hasSLS(pattern) {
			return []string{pattern}, nil
		}
		return nil, nil
	}
	dir := path.Dir(strings.ReplaceAll(pattern[:wild], ".", "/"))
	if !fs.ValidPath(dir) {
		return nil, nil
	}
	var names []string
	for _, r := range e.roots {
		files, err := r.list(ctx, dir)
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			stem, ok := strings.CutSuffix(name, ".sls")
			if sls := strings.ReplaceAll(strings.TrimSuffix(stem, "/init"), "/", "."); ok && pyre.Glob(pattern, sls) {
				names = append(names, sls)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// hasSLS reports whether sls is the name by which glob would list a file.
func (e *environment) hasSLS(sls string) bool {
	if strings.Contains(sls, "/") || strings.HasSuffix(sls, ".init") || slices.Contains(strings.Split(sls, "."), "") {
		return false
	}
	return slices.ContainsFunc(e.roots, func(r root) bool { return slices.ContainsFunc(slsFiles(sls), r.has) })
}

// folder is a root on disk. Only its owner can put links in it, so they are followed.
type folder string

func (f folder) locate(name string) string { return filepath.Join(string(f), name) }

func (f folder) has(name string) bool {
	info, err := os.Stat(f.locate(name))
	return err == nil && info.Mode().IsRegular()
}

func (f folder) read(_ context.Context, name string, limit int) ([]byte, error) {
	return readFile(f.locate(name), limit)
}

// absent reports whether err means that a path names nothing.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func readFile(name string, limit int) ([]byte, error) {
	// Opening a named pipe must not wait for a writer.
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if absent(err) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	content, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(content) > limit {
		return nil, tooLarge(name)
	}
	return content, err
}

func tooLarge(name string) error { return fmt.Errorf("%s is larger than render_max_size allows", name) }

func (f folder) list(ctx context.Context, dir string) ([]string, error) {
	var files []string
	err := f.walk(ctx, dir, nil, &files)
	return files, err
}

// walk adds name, or the files under it. It does not follow a link back to a
// folder above.
func (f folder) walk(ctx context.Context, name string, above []fs.FileInfo, files *[]string) error {
	info, err := os.Stat(f.locate(name))
	switch {
	case absent(err):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		*files = append(*files, name)
		return nil
	case revisits(above, info):
		return nil
	}
	entries, err := os.ReadDir(f.locate(name))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if child := path.Join(name, entry.Name()); entry.Type().IsRegular() {
			*files = append(*files, child)
		} else if err := f.walk(ctx, child, append(above, info), files); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func revisits(above []fs.FileInfo, dir fs.FileInfo) bool {
	return slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(other, dir) })
}
