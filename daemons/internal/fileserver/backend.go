// Package fileserver answers minions' requests for files, from folders (Roots)
// and from git remotes (GitFS).
//
// Every cache here is bounded, and is checked against its source on each
// request, so that an edit is served as soon as it is saved.
package fileserver

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/stamp"
)

const maxPathBytes = 4096

// A Backend is a source of files, by environment. It is safe for concurrent use.
type Backend interface {
	// Envs returns the names of the environments, sorted.
	Envs() ([]string, error)
	// Find returns the regular file at a relative path. If there is none, or the
	// path is not one that may be served, the error matches fs.ErrNotExist.
	Find(ctx context.Context, env, name string) (*File, error)
	// List returns what an environment holds, which is nothing if it is unknown.
	List(ctx context.Context, env string) (*Listing, error)
}

// File is a file that was found.
type File struct {
	// Path is where it lies on the master, and Rel where in its environment.
	Path, Rel string
	// Stat is Python's os.stat as a list, or the mode alone.
	Stat []int64

	content contentID
	open    func(context.Context) (*os.File, error)
}

// A contentID changes whenever a file's bytes do. The zero value identifies nothing.
type contentID struct {
	stamp stamp.Stamp
	blob  string
}

// Open opens the file for reading. The caller closes it.
func (f *File) Open(ctx context.Context) (*os.File, error) { return f.open(ctx) }

// Read returns the file's content, unless that is longer than limit.
func (f *File) Read(ctx context.Context, limit int64) ([]byte, error) {
	in, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content, err := io.ReadAll(io.LimitReader(in, limit+1))
	if err == nil && int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is longer than %d bytes", f.Rel, limit)
	}
	return content, err
}

// Listing is what an environment holds. It is shared and never changed, and a
// backend returns the same one for as long as it is true.
type Listing struct {
	// These paths are relative and sorted.
	Files, Dirs, EmptyDirs []string
	// Links gives the target of each symbolic link.
	Links map[string]string

	gaps []gap
}

// A gap is a folder, or "" for all, to which a remote that cannot be read may add files.
type gap struct {
	folder string
	err    error
}

var emptyListing = &Listing{}

// finish sorts the listing and returns about how many bytes it holds.
func (l *Listing) finish() (cost int) {
	for _, names := range []*[]string{&l.Files, &l.Dirs, &l.EmptyDirs} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
		for _, name := range *names {
			cost += len(name) + 32
		}
	}
	for name, target := range l.Links {
		cost += len(name) + len(target) + 64
	}
	return cost
}

// confine returns name in its shortest form, if it stays below where it starts.
func confine(name string) (string, bool) {
	if len(name) > maxPathBytes || strings.ContainsRune(name, 0) {
		return "", false
	}
	name = path.Clean(name)
	return name, name != "." && name != ".." && name[0] != '/' && !strings.HasPrefix(name, "../")
}

// within reports whether name is folder or lies below it; "" is the top.
func within(name, folder string) bool {
	return folder == "" || strings.HasPrefix(name, folder) && (len(name) == len(folder) || name[len(folder)] == '/')
}
