package gitrepo

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	maxLinkHops  = 100
	maxLinkBytes = 4096
	entryCost    = 80

	modeType = 0o170000
	modeDir  = 0o040000
	modeLink = 0o120000
	modeFile = 0o100000
)

// Entry is a file, folder or symbolic link in a Snapshot.
type Entry struct {
	Path string
	// ID names the content: entries with one ID hold the same bytes.
	ID string
	// Mode is as in stat(2).
	Mode uint32
	Size int64
	// Target is where a link points.
	Target string
}

// IsDir reports whether e is a folder.
func (e Entry) IsDir() bool { return e.Mode&modeType == modeDir }

// IsLink reports whether e is a symbolic link.
func (e Entry) IsLink() bool { return e.Mode&modeType == modeLink }

// Snapshot is the tree of one commit, less its submodules. It never changes.
// Take a new one for each piece of work: once two updates have passed since a
// commit was dropped from the remote, reading its files can fail.
type Snapshot struct {
	// ID is the commit's.
	ID string

	repo    *Repo
	entries []Entry // sorted by Path
	cost    int
}

func (r *Repo) readSnapshot(ctx context.Context, id string) (*Snapshot, error) {
	out, err := r.git(ctx, call{args: []string{"ls-tree", "-r", "-t", "-l", "-z", id}})
	if err != nil {
		return nil, err
	}
	s := &Snapshot{ID: id, repo: r, cost: len(out)}
	var links []string
	for line := range strings.SplitSeq(strings.TrimSuffix(string(out), "\x00"), "\x00") {
		head, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(head)
		// A crafted tree can hold names such as "..".
		if len(fields) != 4 || fields[1] == "commit" || path.Clean("/"+name) != "/"+name {
			continue
		}
		mode, _ := strconv.ParseUint(fields[0], 8, 32)
		size, _ := strconv.ParseInt(fields[3], 10, 64)
		e := Entry{Path: name, ID: fields[2], Mode: uint32(mode), Size: size}
		if e.IsLink() {
			if size > maxLinkBytes {
				continue
			}
			links = append(links, e.ID)
			s.cost += int(size)
		}
		s.entries = append(s.entries, e)
		s.cost += entryCost
	}
	slices.SortFunc(s.entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	targets := map[string]string{}
	err = r.readBlobs(ctx, links, func(id string, content io.Reader) error {
		target, err := io.ReadAll(content)
		targets[id] = string(target)
		return err
	})
	for i, e := range s.entries {
		if e.IsLink() {
			s.entries[i].Target = targets[e.ID]
		}
	}
	return s, err
}

// Entries returns all that lies below dir, at any depth and sorted by path; ""
// is the top. Links are not followed. The caller must not change the slice.
func (s *Snapshot) Entries(dir string) []Entry {
	if dir == "" {
		return s.entries
	}
	from, _ := s.search(dir + "/")
	to, _ := s.search(dir + "0") // the character after the slash
	return s.entries[from:to:to]
}

func (s *Snapshot) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s.entries, name, func(e Entry, name string) int { return strings.Compare(e.Path, name) })
}

// File returns the regular file at name, as gitfs finds it: a link to a file in
// the tree is followed, and a link to a folder is not.
func (s *Snapshot) File(name string) (Entry, bool) {
	for range maxLinkHops {
		i, ok := s.search(name)
		if !ok {
			break
		}
		e := s.entries[i]
		if !e.IsLink() {
			return e, e.Mode&modeType == modeFile
		}
		if path.IsAbs(e.Target) {
			break
		}
		name = path.Join(path.Dir(name), e.Target)
	}
	return Entry{}, false
}

// Follow returns the file or folder at name, as a checkout would have it: every
// link on the way is followed, unless it leaves the tree.
func (s *Snapshot) Follow(name string) (Entry, bool) {
	top := Entry{Mode: modeDir}
	at, rest, hops := top, strings.Split(name, "/"), 0
	for len(rest) > 0 {
		next := path.Join(at.Path, rest[0])
		rest = rest[1:]
		i, ok := s.search(next)
		switch {
		case !at.IsDir():
			return Entry{}, false
		case next == "" || next == ".":
			at = top
		case !ok:
			return Entry{}, false
		case s.entries[i].IsLink():
			if hops++; hops > maxLinkHops || path.IsAbs(s.entries[i].Target) {
				return Entry{}, false
			}
			rest = append(strings.Split(s.entries[i].Target, "/"), rest...)
		default:
			at = s.entries[i]
		}
	}
	return at, true
}

// ReadFile returns the content of the file that Follow finds at name, unless it
// is longer than limit. If there is none the error matches fs.ErrNotExist.
func (s *Snapshot) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	e, ok := s.Follow(name)
	if !ok || e.IsDir() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	if e.Size > limit {
		return nil, fmt.Errorf("%s is longer than %d bytes", name, limit)
	}
	f, err := s.Open(ctx, e)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content := make([]byte, e.Size)
	_, err = io.ReadFull(f, content)
	return content, err
}
