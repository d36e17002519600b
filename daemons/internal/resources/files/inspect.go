package files

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

type (
	env      = *modules.Env
	function = module.Function[env]
)

// homePath is a path in which a leading ~ has been expanded.
type homePath string

// Coerce implements module.Coercer.
func (p *homePath) Coerce(v any) error {
	var text module.Opt[string]
	err := text.Coerce(v)
	*p = homePath(hostfile.ExpandHome(text.Value))
	return err
}

// needAbsolute refuses paths that would start from the minion's working folder.
func needAbsolute(paths ...homePath) error {
	for _, path := range paths {
		if !filepath.IsAbs(string(path)) {
			return module.Invalidf("File path must be absolute: %s", path)
		}
	}
	return nil
}

type pathArg struct {
	Path homePath `salt:"path,required"`
}

func (a pathArg) path() string { return string(a.Path) }

type followArg struct {
	Follow bool `salt:"follow_symlinks" default:"true" doc:"False tells of a link itself."`
}

// look tells of a link itself if it leads nowhere.
func look(path string, follow bool) (node, error) {
	if n := cmp.Or(statIf(path, follow), lstat(path)); n.exists() {
		return n, nil
	}
	return node{}, module.Failf("Path not found: %s", path)
}

func (n node) userName() any  { return hostfile.UserName(int(n.Uid)) }
func (n node) groupName() any { return hostfile.GroupName(int(n.Gid)) }
func (n node) modeText() any  { return hostfile.ModeOf(n.attrs().Mode).String() }

// kindNames returns the name that file.stats gives n's kind, and find's letter.
func (n node) kindNames() (name, letter string) {
	switch n.kind() {
	case sys.S_IFDIR:
		return "dir", "d"
	case sys.S_IFLNK:
		return "link", "l"
	case sys.S_IFCHR:
		return "char", "c"
	case sys.S_IFBLK:
		return "block", "b"
	case sys.S_IFIFO:
		return "pipe", "p"
	case sys.S_IFSOCK:
		return "socket", "s"
	}
	return "file", "f"
}

func seconds(t sys.Timespec) float64 { return float64(t.Sec) + float64(t.Nsec)*1e-9 }

func inspectors() []function {
	getter := func(name, doc string, get func(node) any) function {
		return module.Func(name, doc, func(_ context.Context, _ env, a struct {
			pathArg
			followArg
		}) (any, error) {
			n, err := look(a.path(), a.Follow)
			return get(n), err
		})
	}
	ofPath := func(name, doc string, fn func(string) any) function {
		return module.Func(name, doc, func(_ context.Context, _ env, a pathArg) (any, error) { return fn(a.path()), nil })
	}
	return []function{
		getter("get_mode", "Return a file's permission bits, as four digits.", node.modeText),
		getter("get_user", "Return the name of a file's owner.", node.userName),
		getter("get_group", "Return the name of a file's group.", node.groupName),
		getter("get_uid", "Return the id of a file's owner.", func(n node) any { return int64(n.Uid) }),
		getter("get_gid", "Return the id of a file's group.", func(n node) any { return int64(n.Gid) }),
		ofPath("is_hardlink", "Report whether a file has more than one name.", func(p string) any { return lstat(p).Nlink > 1 }),
		ofPath("path_exists_glob", "Report whether a glob matches any path.", func(p string) any { return len(glob(p)) > 0 }),
		module.Func("is_link", "Report whether a path is a symbolic link.", func(_ context.Context, _ env, a struct {
			pathArg
			_ any `salt:"nostat,unsupported"`
		}) (bool, error) {
			return lstat(a.path()).isLink(), nil
		}),
		module.Func("normpath", "Return a path without needless slashes and dots.", func(_ context.Context, _ env, a struct {
			Path string `salt:"path,required"`
		}) (string, error) {
			return filepath.Clean(a.Path), nil
		}),
		module.Func("stats", "Describe a file.", fileStats),
		module.Func("lstat", "Return the fields of lstat, or none for a missing file.", fileLstat),
		module.Func("access", "Report whether the minion has an access to a file.", fileAccess),
		module.Func("readlink", "Return where a symbolic link leads.", fileReadlink),
		module.Func("diskusage", "Return the sum of the sizes of the files in a folder.", fileDiskUsage),
		module.Func("find", "Return the paths below a folder that meet every condition.", fileFind),
		module.Func("get_hash", "Return a file's hash.", fileHash),
		module.Func("get_sum", "Return a file's hash, or the words File not found.", fileSum),
		module.Func("check_hash", "Report whether a file has a hash.", fileCheckHash),
		module.Func("get_diff", "Return the diff between two files, which may be URLs.", fileDiff),
	}
}

func accountFunctions() []function {
	orEmpty := func(id int, found bool) (any, error) {
		if !found || id == hostfile.Keep {
			return "", nil
		}
		return id, nil
	}
	return []function{
		module.Func("user_to_uid", "Return a user's id, or '' if there is none.", func(_ context.Context, _ env, a struct {
			User any `salt:"user,required" doc:"None means the minion's own."`
		}) (any, error) {
			return orEmpty(hostfile.UID(cmp.Or(a.User, any(int64(os.Geteuid())))))
		}),
		module.Func("group_to_gid", "Return a group's id, or '' if there is none.", func(_ context.Context, _ env, a struct {
			Group any `salt:"group,required"`
		}) (any, error) {
			return orEmpty(hostfile.GID(a.Group))
		}),
		module.Func("uid_to_user", "Return a user's name, or the id if it has none.", func(_ context.Context, _ env, a struct {
			UID int `salt:"uid,required"`
		}) (any, error) {
			return hostfile.UserName(a.UID), nil
		}),
		module.Func("gid_to_group", "Return a group's name, or the id if it has none.", func(_ context.Context, _ env, a struct {
			GID any `salt:"gid,required"`
		}) (any, error) {
			if gid, err := strconv.Atoi(value.Str(a.GID)); err == nil {
				return hostfile.GroupName(gid), nil
			}
			if gid, _ := hostfile.GID(a.GID); gid != hostfile.Keep {
				return hostfile.GroupName(gid), nil
			}
			return "", nil
		}),
	}
}

func fileStats(ctx context.Context, _ env, a struct {
	pathArg
	HashType string `salt:"hash_type" doc:"Add this hash of the content, as sum."`
	followArg
}) (*value.Map, error) {
	n, err := look(a.path(), a.Follow)
	if err != nil {
		return nil, err
	}
	stats := value.NewMap("inode", n.Ino, "uid", int64(n.Uid), "gid", int64(n.Gid), "group", n.groupName(), "user", n.userName(),
		"atime", seconds(n.Atim), "mtime", seconds(n.Mtim), "ctime", seconds(n.Ctim), "size", n.Size, "mode", n.modeText())
	if a.HashType != "" {
		sum, err := hostfile.Hash(ctx, a.path(), a.HashType)
		if err != nil {
			return nil, err
		}
		stats.Set("sum", sum.Hex)
	}
	path, err := filepath.Abs(a.path())
	if a.Follow {
		path = hostfile.Resolve(path)
	}
	kind, _ := n.kindNames()
	stats.Update(value.NewMap("type", kind, "target", path))
	return stats, err
}

func fileLstat(_ context.Context, _ env, a pathArg) (*value.Map, error) {
	n := lstat(a.path())
	if err := needAbsolute(a.Path); err != nil || !n.exists() {
		return nil, err
	}
	return value.NewMap("st_atime", seconds(n.Atim), "st_ctime", seconds(n.Ctim), "st_gid", int64(n.Gid), "st_mode", int64(n.Mode),
		"st_mtime", seconds(n.Mtim), "st_nlink", n.Nlink, "st_size", n.Size, "st_uid", int64(n.Uid)), nil
}

func fileAccess(_ context.Context, _ env, a struct {
	pathArg
	Mode string `salt:"mode,required" doc:"f, r, w or x, or the number 0, 4, 2 or 1."`
}) (bool, error) {
	mode, known := map[string]uint32{"f": 0, "x": 1, "w": 2, "r": 4, "0": 0, "1": 1, "2": 2, "4": 4}[a.Mode]
	if !known {
		return false, module.Invalidf("Invalid mode specified.")
	}
	return sys.Access(a.path(), mode) == nil, needAbsolute(a.Path)
}

func fileReadlink(_ context.Context, _ env, a struct {
	pathArg
	Canonicalize bool `salt:"canonicalize" default:"false" doc:"Follow every link, and return an absolute path."`
}) (string, error) {
	switch err := needAbsolute(a.Path); {
	case err != nil:
		return "", err
	case !lstat(a.path()).isLink():
		return "", module.Invalidf("A valid link was not specified: %s", a.Path)
	case a.Canonicalize:
		return hostfile.Resolve(a.path()), nil
	}
	return os.Readlink(a.path())
}

func fileDiskUsage(ctx context.Context, _ env, a pathArg) (total int64, err error) {
	if n := stat(a.path()); n.isFile() {
		return n.Size, nil
	}
	seen := map[[2]uint64]bool{}
	err = walker{visit: func(e entry) error {
		n := statIf(e.path, e.isLink())
		if id := [2]uint64{n.Dev, n.Ino}; !n.isDir() && !seen[id] {
			seen[id] = true
			total += n.Size
		}
		return nil
	}}.walk(ctx, a.path())
	return total, err
}

type sumArgs struct {
	pathArg
	Form string `salt:"form" default:"sha256" doc:"md5, sha1, sha224, sha256, sha384 or sha512."`
}

func fileHash(ctx context.Context, _ env, a struct {
	sumArgs
	_ any `salt:"chunk_size,unsupported" default:"65536"`
}) (string, error) {
	sum, err := hostfile.Hash(ctx, a.path(), a.Form)
	return sum.Hex, err
}

func fileSum(ctx context.Context, _ env, a sumArgs) (string, error) {
	if !stat(a.path()).isFile() {
		return "File not found", nil
	}
	sum, err := hostfile.Hash(ctx, a.path(), a.Form)
	return sum.Hex, err
}

func fileCheckHash(ctx context.Context, e env, a struct {
	pathArg
	Hash string `salt:"file_hash,required" doc:"The digits, alone or after TYPE= or TYPE:."`
}) (bool, error) {
	if strings.Contains(a.Hash, "/") {
		return false, module.Invalidf("file_hash must be a hash, not the path of one")
	}
	want, err := e.SourceSum(ctx, strings.Replace(a.Hash, ":", "=", 1), "", "", "", "")
	if err != nil {
		return false, err
	}
	have, err := hostfile.Hash(ctx, a.path(), want.Type)
	return have == want, err
}

func fileDiff(ctx context.Context, e env, a struct {
	File1         string `salt:"file1,required"`
	File2         string `salt:"file2,required"`
	Saltenv       string `salt:"saltenv" default:"base" doc:"The environment of salt:// files."`
	ShowFilenames bool   `salt:"show_filenames" default:"true" doc:"Name the files at the head of the diff."`
	ShowChanges   bool   `salt:"show_changes" default:"true" doc:"False says only whether they differ."`
	_             any    `salt:"template,unsupported"`
	_             any    `salt:"source_hash_file1,unsupported"`
	_             any    `salt:"source_hash_file2,unsupported"`
	_             any    `salt:"ignore_ordering,unsupported"`
	_             any    `salt:"ignore_whitespace,unsupported"`
	_             any    `salt:"ignore_comment_characters,unsupported"`
}) (string, error) {
	from, err1 := e.Fetch(ctx, a.File1, a.Saltenv, modules.FetchOptions{})
	to, err2 := e.Fetch(ctx, a.File2, a.Saltenv, modules.FetchOptions{})
	if err := errors.Join(err1, err2); err != nil {
		return "", err
	}
	switch sum, err := hostfile.Hash(ctx, from, "sha256"); {
	case err != nil || holds(ctx, to, sum):
		return "", err
	case !a.ShowChanges:
		return hiddenDiff, nil
	case a.ShowFilenames:
		return diff(ctx, &content{path: from}, &content{path: to}, from, to)
	}
	return diff(ctx, &content{path: from}, &content{path: to}, "", "")
}
