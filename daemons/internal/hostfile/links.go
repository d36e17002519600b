package hostfile

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/brine/brine/daemons/internal/sys"
)

// Follow is Resolve that refuses a path on which a user's symbolic link leads to
// what is not theirs. Whoever planted it could otherwise have root replace, or
// hand over, any file.
func Follow(path string) (string, error) {
	c := cursor{dir: sys.AT_FDCWD}
	defer c.close()
	err := c.walk(path)
	return c.path, err
}

// CheckLinks returns Follow's refusal, if there is one.
func CheckLinks(path string) error {
	_, err := Follow(path)
	return err
}

// Pinned checks the links above path as Follow does, and calls work with a name
// for path that stays in the folder that was checked, whatever is swapped
// meanwhile. work must not follow a link at that name. To pin a folder itself,
// end path with "/.". Without /proc the links are only checked.
func Pinned(path string, work func(pinned string) error) error {
	dir, name := filepath.Split(path)
	c := cursor{dir: sys.AT_FDCWD}
	defer c.close()
	if err := c.walk(dir + "."); err != nil {
		return err
	}
	if c.stuck != nil {
		return &fs.PathError{Op: "open", Path: path, Err: c.stuck}
	}
	held := "/proc/self/fd/" + strconv.Itoa(c.dir) + "/"
	if !isDir(held) {
		return work(path)
	}
	if err := work(held + name); err != nil {
		return renamed{err, held, dir}
	}
	return nil
}

// OpenRoot is os.OpenRoot that checks links as Follow does.
func OpenRoot(dir string) (root *os.Root, err error) {
	err = Pinned(dir+"/.", func(pinned string) error {
		root, err = os.OpenRoot(pinned)
		return err
	})
	return root, err
}

// renamed is an error that speaks of a pinned folder by its own name.
type renamed struct {
	error
	held, dir string
}

func (r renamed) Error() string { return strings.ReplaceAll(r.error.Error(), r.held, r.dir) }
func (r renamed) Unwrap() error { return r.error }

// maxLinks is how many symbolic links the kernel follows in one path.
const maxLinks = 40

// A cursor goes along a path by descriptors, so that what it checks is what it enters.
type cursor struct {
	dir   int         // the last folder reached
	file  *sys.Stat_t // the file in it that ends the path, if one does
	stuck error       // why the rest of the path could not be entered
	path  string
	links int
}

func (c *cursor) close() {
	if c.dir != sys.AT_FDCWD {
		sys.Close(c.dir)
	}
}

func (c *cursor) walk(path string) error {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if filepath.IsAbs(path) {
		c.path, names = "", append([]string{"/"}, names...)
	}
	for _, name := range names {
		if c.file != nil {
			c.stuck = syscall.ENOTDIR
		}
		if c.stuck != nil {
			c.path += "/" + name
		} else if err := c.step(name); err != nil {
			return err
		}
	}
	return nil
}

// enter asks for a folder, without which an automount would not be set off.
func (c *cursor) enter(name string, flags int) bool {
	fd, err := sys.Openat(c.dir, name, sys.O_PATH|sys.O_DIRECTORY|syscall.O_CLOEXEC|flags, 0)
	if err == nil {
		c.close()
		c.dir = fd
	}
	return err == nil
}

func (c *cursor) step(name string) error {
	from := c.path
	if c.path = filepath.Join(from, name); c.enter(name, sys.O_NOFOLLOW) {
		return nil
	}
	fd, err := sys.Openat(c.dir, name, sys.O_PATH|sys.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if c.stuck = err; err != nil {
		return nil
	}
	defer sys.Close(fd)
	var st sys.Stat_t
	if err := sys.Fstat(fd, &st); err != nil {
		return &fs.PathError{Op: "stat", Path: c.path, Err: err}
	}
	if st.Mode&sys.S_IFMT != sys.S_IFLNK {
		c.file = &st
		return nil
	}
	var volume sys.Statfs_t // the links of /proc lead to a folder, not to its name
	if sys.Fstatfs(fd, &volume) == nil && volume.Type == sys.PROC_SUPER_MAGIC && c.enter(name, 0) {
		return nil
	}
	return c.follow(fd, int(st.Uid), from)
}

// follow goes where the open link at c.path leads. It lies in the folder from.
func (c *cursor) follow(fd, owner int, from string) error {
	link, target := c.path, make([]byte, sys.PathMax)
	n, err := sys.Readlinkat(fd, "", target)
	if c.links++; err != nil || c.links > maxLinks {
		return &fs.PathError{Op: "resolve", Path: link, Err: cmp.Or(err, error(syscall.ELOOP))}
	}
	trusted := isOurs(owner) || c.isClosed()
	c.path = from
	if err := c.walk(string(target[:n])); err != nil || trusted || c.belongsTo(owner) {
		return err
	}
	return fmt.Errorf("refusing to follow the symbolic link %s: it belongs to %v, and its target does not", link, UserName(owner))
}

func isOurs(uid int) bool { return uid == 0 || uid == os.Geteuid() }

// isClosed reports that no user could have put a link in the folder, whoever owns the link.
func (c *cursor) isClosed() bool {
	var st sys.Stat_t
	return sys.Fstatat(c.dir, ".", &st, 0) == nil && isOurs(int(st.Uid)) && st.Mode&0o022 == 0
}

// belongsTo reports whether what was reached, or the folder that holds it, is the user's.
func (c *cursor) belongsTo(uid int) bool {
	owns := func(name string) bool {
		var st sys.Stat_t
		return sys.Fstatat(c.dir, name, &st, 0) == nil && int(st.Uid) == uid
	}
	if c.file != nil {
		return int(c.file.Uid) == uid || owns(".")
	}
	return owns(".") || owns("..")
}
