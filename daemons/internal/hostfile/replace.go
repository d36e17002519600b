// Package hostfile reads, compares and replaces the files that states manage.
package hostfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/sys"
)

// Keep, in Attrs, leaves a file's own attribute, or gives a new file the usual one.
const Keep = -1

// Attrs are a file's owner and permission bits.
type Attrs struct{ UID, GID, Mode int }

// Same keeps every attribute.
var Same = Attrs{Keep, Keep, Keep}

// Write is Replace for content in memory. Unlike it, it writes through a
// symbolic link, if Follow does.
func Write(ctx context.Context, path string, attrs Attrs, content []byte) error {
	path, err := Follow(path)
	if err != nil {
		return err
	}
	return Replace(ctx, path, attrs, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Replace makes path a file with what fill writes. The new file has its owner
// and mode before it has its name, and if anything fails the old one stays. A
// symbolic link at path is replaced, not followed, and the folder is Pinned.
func Replace(ctx context.Context, path string, attrs Attrs, fill func(io.Writer) error) error {
	return ReplaceIf(ctx, path, attrs, fill, nil)
}

// ReplaceIf is Replace with a last look: check, unless nil, is called once the
// new file is finished, and may refuse it.
func ReplaceIf(ctx context.Context, path string, attrs Attrs, fill func(io.Writer) error, check func() error) error {
	return Pinned(path, func(path string) error { return replace(ctx, path, attrs, fill, check) })
}

func replace(ctx context.Context, path string, attrs Attrs, fill func(io.Writer) error, check func() error) error {
	f, err := atomicfile.NewDraft(filepath.Dir(path))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: failed.Err}
	} else if err != nil {
		return err
	}
	defer f.Discard()
	if err := fill(f.File); err != nil {
		return err
	}
	if err := errors.Join(dress(ctx, f.File, path, attrs), f.Sync(), f.Close()); err != nil {
		return err
	}
	if check != nil {
		if err := check(); err != nil {
			return err
		}
	}
	err = f.Rename(path)
	if errors.Is(err, syscall.EBUSY) { // a mount point, as /etc/hosts is in a container
		return overwrite(ctx, path, f.Name(), attrs)
	}
	return err
}

// dress gives f the attributes asked for, and otherwise those of the file at path.
func dress(ctx context.Context, f *os.File, path string, attrs Attrs) error {
	old := Attrs{Keep, Keep, 0o666 &^ Umask(ctx)}
	var st sys.Stat_t
	exists := sys.Lstat(path, &st) == nil && st.Mode&sys.S_IFMT == sys.S_IFREG
	if exists {
		old = Attrs{int(st.Uid), int(st.Gid), int(st.Mode & 0o7777)}
	}
	attrs = attrs.Over(old)
	if err := f.Chown(attrs.UID, attrs.GID); err != nil {
		return err
	}
	if exists {
		copyExtended(f, path)
	}
	return sys.Fchmod(int(f.Fd()), uint32(attrs.Mode)) // last, as chown drops setuid
}

// copyExtended carries over ACLs and SELinux labels where the file system and
// the user allow. What vouches for the old content, as capabilities do, is left.
func copyExtended(f *os.File, from string) {
	const limit = 64 << 10 // the kernel's, for the names and for each value
	if n, err := sys.Llistxattr(from, nil); err != nil || n == 0 {
		return
	}
	buf := make([]byte, limit)
	n, err := sys.Llistxattr(from, buf)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buf[:n]), "\x00") {
		if name != "security.selinux" && !strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "system.") {
			continue
		}
		if n, err := sys.Lgetxattr(from, name, buf); err == nil {
			_ = sys.Fsetxattr(int(f.Fd()), name, buf[:n], 0)
		}
	}
}

func overwrite(ctx context.Context, path, from string, attrs Attrs) error {
	in, err := os.OpenFile(from, os.O_RDONLY|sys.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|sys.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer out.Close()
	if err := dress(ctx, out, path, attrs); err != nil {
		return err
	}
	n, err := io.Copy(out, in)
	if err != nil {
		return err
	}
	return errors.Join(out.Truncate(n), out.Sync(), out.Close())
}

// Resolve follows symbolic links as far as they lead, even to a missing file.
func Resolve(path string) string {
	for range maxLinks {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
		dir, base := filepath.Split(path) // not cleaned, since .. may follow a link
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			break
		}
		path = filepath.Join(dir, base)
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = dir + "/" + target
		}
		path = target
	}
	return path
}
