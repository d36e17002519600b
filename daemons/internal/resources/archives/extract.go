package archives

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/sys"
)

// An extractor writes the members of one archive under one folder.
type extractor struct {
	options
	root    *os.Root
	umask   int
	screen  screen
	folders []member // their attributes are set last, as a read-only one could not be filled
	ids     map[[2]string][2]int
	buffer  []byte

	// The folder of the latest member is kept open, as the next is mostly in it too.
	dir     *os.File
	dirName string
}

func extract(ctx context.Context, f *os.File, format string, root *os.Root, o options) error {
	x := &extractor{
		options: o, root: root, umask: hostfile.Umask(ctx), screen: newScreen(format, o),
		ids: map[[2]string][2]int{}, buffer: make([]byte, 128<<10),
	}
	if os.Geteuid() != 0 {
		x.noOwner = true
	}
	defer x.leave()
	err := walk(ctx, f, format, func(m member) error {
		var wanted bool
		if m.entry, wanted = o.place(m.entry); !wanted {
			return nil
		}
		// The file may have changed since it was listed.
		if err := x.screen.admit(m.entry); err != nil {
			return err
		}
		m.Name = path.Clean(m.Name)
		return about(m.Name, x.write(ctx, m))
	})
	return errors.Join(err, x.finishFolders())
}

func about(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return nil
}

func (x *extractor) leave() {
	if x.dir != nil {
		x.dir.Close()
		x.dir = nil
	}
}

// enter opens a folder as x.dir, making it and those above it if need be.
func (x *extractor) enter(name string) (err error) {
	if x.dir != nil && x.dirName == name {
		return nil
	}
	x.leave()
	x.dirName = name
	if x.dir, err = x.openFolder(name); errors.Is(err, fs.ErrNotExist) {
		if err = x.root.MkdirAll(name, fs.FileMode(0o777&^x.umask)); err == nil {
			x.dir, err = x.openFolder(name)
		}
	}
	return err
}

func (x *extractor) openFolder(name string) (*os.File, error) {
	return x.root.OpenFile(name, os.O_RDONLY|sys.O_DIRECTORY, 0)
}

// write makes a member under a passing name and renames it. So what had its
// name is replaced and never written through, and no file is seen half made.
// Each call below takes one part of a path, within x.dir, and follows no link.
func (x *extractor) write(ctx context.Context, m member) error {
	if err := x.enter(path.Dir(m.Name)); err != nil {
		return err
	}
	dir, base, temp := int(x.dir.Fd()), path.Base(m.Name), ".brine-"+rand.Text()
	var err error
	switch m.Kind {
	case folder:
		return x.makeFolder(dir, base, m)
	case symlink:
		err = x.makeLink(dir, temp, m)
	case hardLink:
		err = x.root.Link(path.Clean(m.Link), path.Join(x.dirName, temp))
	default:
		err = x.makeFile(ctx, dir, temp, m)
	}
	if err == nil {
		err = sys.Renameat(dir, temp, dir, base)
	}
	if err != nil || m.Kind == hardLink { // renaming does nothing if both names are one file
		_ = sys.Unlinkat(dir, temp, 0)
	}
	return err
}

func (x *extractor) makeFolder(dir int, base string, m member) error {
	if err := sys.Mkdirat(dir, base, 0o700); errors.Is(err, fs.ErrExist) {
		if info, err := x.root.Stat(m.Name); err != nil || !info.IsDir() {
			return errors.Join(syscall.ENOTDIR, err)
		}
		if x.noMode || m.Mode == hostfile.Keep {
			return nil // the archive has nothing to say of a folder that is there
		}
	} else if err != nil {
		return err
	}
	if len(x.folders) == maxMembers {
		return errors.New("the archive has too many members")
	}
	m.content = nil
	x.folders = append(x.folders, m)
	return nil
}

func (x *extractor) finishFolders() error {
	// The deepest come first, while the way to them is still open.
	slices.SortStableFunc(x.folders, func(a, b member) int { return strings.Compare(b.Name, a.Name) })
	for _, m := range x.folders {
		f, err := x.openFolder(m.Name)
		if err == nil {
			err = errors.Join(x.dress(f, m, 0o777), f.Close())
		}
		if err != nil {
			return about(m.Name, err)
		}
	}
	return nil
}

func (x *extractor) makeLink(dir int, name string, m member) error {
	if err := sys.Symlinkat(m.Link, dir, name); err != nil {
		return err
	}
	uid, gid := x.owner(m)
	return sys.Fchownat(dir, name, uid, gid, sys.AT_SYMLINK_NOFOLLOW)
}

func (x *extractor) makeFile(ctx context.Context, dir int, name string, m member) error {
	fd, err := sys.Openat(dir, name, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), m.Name)
	defer f.Close()
	if _, err := io.CopyBuffer(stoppable{ctx, f}, m.content, x.buffer); err != nil {
		return err
	}
	return errors.Join(x.dress(f, m, 0o666), f.Close())
}

// stoppable is needed besides a cancellable archive, of which a few bytes may stand for many.
type stoppable struct {
	ctx context.Context
	w   io.Writer
}

func (s stoppable) Write(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.w.Write(p)
}

// dress gives an open file a member's owner, mode and time. usual is the mode
// if the archive's is not used.
func (x *extractor) dress(f *os.File, m member, usual int) error {
	mode := m.Mode
	if x.noMode || mode == hostfile.Keep {
		mode = usual &^ x.umask
	} else if x.maskMode {
		mode &= 0o777 &^ x.umask
	}
	if err := f.Chown(x.owner(m)); err != nil {
		return err
	}
	if err := sys.Fchmod(int(f.Fd()), uint32(mode)); err != nil || x.noTime || m.modified.IsZero() {
		return err
	}
	return setTime(f, m.modified)
}

func setTime(f *os.File, t time.Time) error {
	return sys.Futimes(int(f.Fd()), t)
}

// owner prefers the names in the archive, where this host has them, to its numbers.
func (x *extractor) owner(m member) (uid, gid int) {
	if x.noOwner {
		return hostfile.Keep, hostfile.Keep
	}
	uid, gid = m.UID, m.GID
	if x.numericOwner {
		return uid, gid
	}
	names := [2]string{m.user, m.group}
	ids, ok := x.ids[names]
	if !ok {
		ids[0], _ = hostfile.UID(m.user)
		ids[1], _ = hostfile.GID(m.group)
		if len(x.ids) == 64 {
			clear(x.ids)
		}
		x.ids[names] = ids
	}
	if ids[0] != hostfile.Keep {
		uid = ids[0]
	}
	if ids[1] != hostfile.Keep {
		gid = ids[1]
	}
	return uid, gid
}
