package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
)

// node is what stat says of a path. The zero node stands for a missing one.
type node struct{ sys.Stat_t }

func lstat(path string) (n node) {
	if sys.Lstat(path, &n.Stat_t) != nil {
		return node{}
	}
	return n
}

func stat(path string) (n node) {
	if sys.Stat(path, &n.Stat_t) != nil {
		return node{}
	}
	return n
}

func statIf(path string, follow bool) node {
	if follow {
		return stat(path)
	}
	return lstat(path)
}

func (n node) kind() uint32 { return n.Mode & sys.S_IFMT }
func (n node) exists() bool { return n.kind() != 0 }
func (n node) isFile() bool { return n.kind() == sys.S_IFREG }
func (n node) isDir() bool  { return n.kind() == sys.S_IFDIR }
func (n node) isLink() bool { return n.kind() == sys.S_IFLNK }

func (n node) mtime() int64 {
	sec, _ := n.Mtim.Unix()
	return sec
}

func (n node) sameAs(other node) bool {
	return n.exists() && n.Dev == other.Dev && n.Ino == other.Ino
}

func (n node) attrs() hostfile.Attrs {
	return hostfile.Attrs{UID: int(n.Uid), GID: int(n.Gid), Mode: int(n.Mode & 0o7777)}
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// trimSlash drops final slashes, with which a link would stand for its target.
func trimSlash(path string) string {
	if trimmed := strings.TrimRight(path, "/"); trimmed != "" {
		return trimmed
	}
	return path
}

// within reports whether the clean path is dir or lies below it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// destination checks the name of a state that changes the file of that name.
func destination(fun, name string) (string, error) {
	name = hostfile.ExpandHome(name)
	switch {
	case name == "":
		return "", module.Failf("Must provide name to file.%s", fun)
	case !filepath.IsAbs(name):
		return "", module.Failf("Specified file %s is not an absolute path", name)
	}
	return name, hostfile.CheckLinks(filepath.Dir(trimSlash(name)))
}

// removeAll removes a file or a whole folder. It follows no link inside it.
func removeAll(path string) error {
	if path = trimSlash(path); lstat(path).sameAs(stat("/")) {
		return module.Failf("Refusing to remove the root directory")
	}
	if err := hostfile.Pinned(path, os.RemoveAll); !isGone(err) {
		return err
	}
	return nil
}
