//go:build linux

package beacon

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/framing/value"
)

// The limits of one inotify beacon.
const (
	maxWatches = 16384
	maxChanges = 4096 // in one interval
)

type watch struct {
	path string
	rule *rule
}

type change struct {
	watched, path string
	mask          uint32
}

// notifier reads the kernel's events as they come, and sends them once in each
// interval. It sleeps while there are none and every path is watched.
type notifier struct {
	*beacon
	fd       int
	rules    map[string]*rule
	coalesce bool

	watches map[int]watch
	roots   map[string]int // the watch of each rule's own path, if it has one

	muted      bool // a state run was under way when the events at hand were read
	changes    []change
	queued     map[change]bool
	overflowed bool
}

func watchFiles(ctx context.Context, b *beacon, rules map[string]*rule, coalesce bool) {
	// The kernel allows a user only so many instances, and one may come free.
	for ctx.Err() == nil {
		n := &notifier{beacon: b, rules: rules, coalesce: coalesce, watches: map[int]watch{}, roots: map[string]int{}, queued: map[change]bool{}}
		err := n.run(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		b.fail(err)
		select {
		case <-ctx.Done():
		case <-time.After(b.interval):
		}
	}
}

func (n *notifier) run(ctx context.Context) (err error) {
	if n.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return fmt.Errorf("cannot use inotify (see fs.inotify.max_user_instances): %w", err)
	}
	file := os.NewFile(uintptr(n.fd), "inotify")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })()
	n.watchRoots(ctx)
	buf, began := make([]byte, 16<<10), time.Now()
	var due time.Time
	for {
		if due.IsZero() && (len(n.changes) > 0 || n.overflowed || len(n.roots) < len(n.rules)) {
			due = time.Now().Add(n.interval - time.Since(began)%n.interval)
		}
		// In this order, the deadline that the end of ctx sets is never missed.
		if err := errors.Join(file.SetReadDeadline(due), ctx.Err()); err != nil {
			return err
		}
		size, err := file.Read(buf)
		switch {
		case err == nil:
			n.muted = n.silenced(ctx)
			n.decode(ctx, buf[:size])
		case ctx.Err() != nil || !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case n.flush() && n.once:
			return nil
		default:
			due = time.Time{}
			n.watchRoots(ctx)
		}
	}
}

// watchRoots watches the paths that have come to exist, or have been replaced.
func (n *notifier) watchRoots(ctx context.Context) {
	for path, r := range n.rules {
		if _, ok := n.roots[path]; !ok {
			n.add(ctx, path, r, false)
		}
	}
}

// add watches a path and, if the rule says so, the folders below it. In a folder
// that is new, what was made before the watch began is reported as created.
func (n *notifier) add(ctx context.Context, path string, r *rule, isNew bool) {
	if ctx.Err() != nil || path != r.path && (n.rules[path] != nil || r.prunes(path)) {
		return
	}
	if err := n.addWatch(path, r); err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			n.failOnce(&r.lastError, fmt.Errorf("cannot watch all of %s: %w", r.path, err))
		}
		return
	}
	if !r.recurse && !isNew {
		return
	}
	entries, _ := os.ReadDir(path) // it may be a file, or gone already
	for _, entry := range entries {
		mask := uint32(unix.IN_CREATE)
		if entry.IsDir() {
			mask |= unix.IN_ISDIR
		}
		if isNew {
			n.note(watch{path, r}, entry.Name(), mask)
		}
		if entry.IsDir() {
			n.add(ctx, filepath.Join(path, entry.Name()), r, isNew)
		}
	}
}

func (n *notifier) addWatch(path string, r *rule) error {
	mask := r.mask | unix.IN_MOVE_SELF | unix.IN_MASK_ADD
	if r.autoAdd {
		mask |= unix.IN_CREATE | unix.IN_MOVED_TO
	}
	if path != r.path { // a link that a user puts in the tree must not lead out of it
		mask |= unix.IN_DONT_FOLLOW | unix.IN_ONLYDIR
	}
	wd, err := unix.InotifyAddWatch(n.fd, path, mask)
	if errors.Is(err, unix.ENOSPC) {
		return errors.New("fs.inotify.max_user_watches is used up")
	} else if err != nil {
		return err
	}
	if _, known := n.watches[wd]; !known && len(n.watches) >= maxWatches && path != r.path {
		n.remove(wd)
		return fmt.Errorf("a beacon may watch %d folders", maxWatches)
	}
	if n.watches[wd] = (watch{path, r}); path == r.path {
		n.roots[path] = wd
	}
	return nil
}

func (n *notifier) remove(wd int) {
	_, _ = unix.InotifyRmWatch(n.fd, uint32(wd)) // the kernel may have done so already
	delete(n.watches, wd)
	for path, root := range n.roots {
		if root == wd {
			delete(n.roots, path)
		}
	}
}

func (n *notifier) decode(ctx context.Context, buf []byte) {
	for order := binary.NativeEndian; len(buf) >= unix.SizeofInotifyEvent; {
		end := unix.SizeofInotifyEvent + int(order.Uint32(buf[12:]))
		n.handle(ctx, int(int32(order.Uint32(buf))), order.Uint32(buf[4:]), unix.ByteSliceToString(buf[unix.SizeofInotifyEvent:end]))
		buf = buf[end:]
	}
}

func (n *notifier) handle(ctx context.Context, wd int, mask uint32, name string) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		n.overflowed = true
		for wd := range n.watches { // what was lost may have been about them
			n.remove(wd)
		}
		n.watchRoots(ctx)
		return
	}
	w, ok := n.watches[wd]
	if !ok {
		return
	}
	n.note(w, name, mask)
	switch {
	case mask&unix.IN_IGNORED != 0:
		n.remove(wd)
		n.watchRoots(ctx)
	case mask&unix.IN_MOVE_SELF != 0:
		n.moved(ctx, w)
	case mask&unix.IN_ISDIR != 0 && mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0 && w.rule.autoAdd:
		n.add(ctx, filepath.Join(w.path, name), w.rule, mask&unix.IN_CREATE != 0)
	}
}

// moved gives up the watches that went with a file or folder, and takes whatever
// is now at its path: a beacon follows names.
func (n *notifier) moved(ctx context.Context, from watch) {
	for wd, w := range n.watches {
		if w.path == from.path || strings.HasPrefix(w.path, from.path+"/") {
			n.remove(wd)
		}
	}
	n.add(ctx, from.path, from.rule, false)
}

// note queues an event, if the rule asks for it.
func (n *notifier) note(w watch, name string, mask uint32) {
	c := change{w.path, filepath.Join(w.path, name), mask}
	switch {
	case n.muted || mask&(w.rule.mask|unix.IN_IGNORED|unix.IN_UNMOUNT) == 0 || n.queued[c] || w.rule.excludes(c.path):
	case len(n.changes) >= maxChanges:
		n.overflowed = true
	default:
		if n.changes = append(n.changes, c); n.coalesce {
			n.queued[c] = true
		}
	}
}

// flush sends what is queued, and reports whether there was anything.
func (n *notifier) flush() bool {
	var found []finding
	for _, c := range n.changes {
		// A name that is not UTF-8 would cost a Python master the whole request.
		found = append(found, finding{strings.ToValidUTF8(c.watched, "\uFFFD"), value.NewMap("path", strings.ToValidUTF8(c.path, "\uFFFD"), "change", maskName(c.mask))})
	}
	if n.overflowed {
		n.Log.Warn("A beacon saw more changes than it can hold, and lost some", "beacon", n.name)
		found = append(found, finding{"overflow", value.NewMap("path", "", "change", "IN_Q_OVERFLOW")})
	}
	n.send(found)
	n.changes, n.queued, n.overflowed = nil, map[change]bool{}, false
	return len(found) > 0
}
