package accounts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
)

// editLock keeps the parallel states of a run from losing each other's lines.
type editLock struct{ sync.Mutex }

func lockEdits(env *modules.Env) (unlock func()) {
	lock := modules.Shared[editLock](env)
	lock.Lock()
	return lock.Unlock
}

// keyFile is a file that may lie in a folder that its user controls. It is
// reached one open folder at a time, through no link that a user could have
// put there, so root reads and writes nowhere else.
type keyFile struct {
	path string
	user *passwd.User // nil for a file of the system
}

// maxLinks is the kernel's limit on the symbolic links in one path.
const maxLinks = 40

func fdPath(f *os.File, name string) string { return fmt.Sprintf("/proc/self/fd/%d/%s", f.Fd(), name) }

// ours reports whether an open file belongs to root or to this process's user.
func ours(f *os.File) bool {
	var st unix.Stat_t
	return unix.Fstat(int(f.Fd()), &st) == nil && (st.Uid == 0 || int(st.Uid) == os.Geteuid())
}

// hold pins whatever is called name in dir, without following or opening it.
func hold(dir *os.File, name string) (*os.File, fs.FileInfo, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: filepath.Join(dir.Name(), name), Err: err}
	}
	f := os.NewFile(uintptr(fd), filepath.Join(dir.Name(), name))
	info, err := f.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// locate returns the open folder of the file, and its name there.
func (k keyFile) locate(create bool) (dir *os.File, name string, err error) {
	path := k.path
	for range maxLinks {
		var redirect string
		if dir, redirect, err = k.descend(path, create); err != nil || redirect == "" {
			return dir, filepath.Base(path), err
		}
		path = redirect
	}
	return nil, "", &fs.PathError{Op: "open", Path: k.path, Err: unix.ELOOP}
}

// descend opens the folder of path, or returns where a link on the way leads.
func (k keyFile) descend(path string, create bool) (dir *os.File, redirect string, err error) {
	if dir, err = os.OpenFile("/", unix.O_PATH, 0); err != nil {
		return nil, "", err
	}
	for names := strings.Split(filepath.Clean(path), "/")[1:]; ; names = names[1:] {
		last := len(names) == 1
		next, info, err := hold(dir, names[0])
		if errors.Is(err, fs.ErrNotExist) && create && !last {
			if err = k.mkdir(dir, names[0]); err == nil {
				next, info, err = hold(dir, names[0])
			}
		}
		switch {
		case err == nil && info.Mode()&fs.ModeSymlink != 0:
			target, err := follow(dir, next)
			return nil, filepath.Join(target, filepath.Join(names[1:]...)), errors.Join(err, next.Close(), dir.Close())
		case last && errors.Is(err, fs.ErrNotExist):
			return dir, "", nil
		case err != nil:
			return nil, "", errors.Join(err, dir.Close())
		case last:
			next.Close()
			return dir, "", nil
		}
		dir.Close()
		dir = next
	}
}

// follow returns the absolute target of a link in dir, if no user has a say in it.
func follow(dir, link *os.File) (string, error) {
	if !ours(dir) || !ours(link) {
		return "", fmt.Errorf("%s is a symbolic link that its user could point anywhere, so it is not followed", link.Name())
	}
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(link.Fd()), "", buf)
	if err != nil {
		return "", err
	}
	if target := string(buf[:n]); filepath.IsAbs(target) {
		return target, nil
	}
	return filepath.Join(dir.Name(), string(buf[:n])), nil
}

// mkdir makes a folder on the way to the file. It is the user's only if it is
// theirs alone: under their home, or named after them.
func (k keyFile) mkdir(dir *os.File, name string) error {
	path := filepath.Join(dir.Name(), name)
	attrs := hostfile.Same.WithMode(0o755)
	if k.user != nil {
		if strings.HasPrefix(k.path, k.user.Home+"/") && !isDir(k.user.Home) {
			return fmt.Errorf("the home folder %s does not exist", k.user.Home)
		}
		if !ours(dir) || strings.HasPrefix(path, k.user.Home+"/") || slices.Contains(strings.Split(path, "/"), k.user.Name) {
			attrs = k.newAttrs().WithMode(0o700)
		}
	}
	if err := unix.Mkdirat(int(dir.Fd()), name, 0o700); err != nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	made, err := os.OpenFile(fdPath(dir, name), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return errors.Join(made.Chown(attrs.UID, attrs.GID), made.Chmod(fs.FileMode(attrs.Mode)), made.Close())
}

func (k keyFile) newAttrs() hostfile.Attrs {
	if k.user == nil || os.Geteuid() != 0 {
		return hostfile.Same.WithMode(0o600)
	}
	return hostfile.Attrs{UID: k.user.UID, GID: k.user.GID, Mode: 0o600}
}

// read returns the text and the attributes to write it back with. A missing file is empty.
func (k keyFile) read() (string, hostfile.Attrs, error) {
	text, attrs, err := k.readExisting()
	if errors.Is(err, fs.ErrNotExist) {
		return "", k.newAttrs(), nil
	}
	return text, attrs, err
}

func (k keyFile) readExisting() (text string, attrs hostfile.Attrs, err error) {
	dir, name, err := k.locate(false)
	if err != nil {
		return "", attrs, err
	}
	defer dir.Close()
	f, info, err := hold(dir, name)
	if err != nil {
		return "", attrs, err
	}
	defer f.Close()
	var st unix.Stat_t
	if !info.Mode().IsRegular() || unix.Fstat(int(f.Fd()), &st) != nil {
		return "", attrs, fmt.Errorf("%s is not a regular file", k.path)
	}
	attrs = hostfile.AttrsOf(info)
	if st.Nlink > 1 && !ours(dir) && (k.user == nil || attrs.UID != k.user.UID) {
		return "", attrs, fmt.Errorf("%s is a hard link to another's file", k.path)
	}
	content, err := hostfile.Read(fmt.Sprintf("/proc/self/fd/%d", f.Fd()), hostfile.MaxText)
	if err != nil { // not wrapped: a /proc that is missing must not pass for an empty file
		return "", attrs, errors.New("reading " + k.path + ": " + err.Error())
	}
	return string(content), attrs, nil
}

func (k keyFile) write(ctx context.Context, text string, attrs hostfile.Attrs) error {
	dir, name, err := k.locate(true)
	if err != nil {
		return err
	}
	defer dir.Close()
	err = hostfile.Replace(ctx, fdPath(dir, name), attrs, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w", k.path, err)
	}
	return nil
}

// appendLine adds a line to text, whose last line may lack its end.
func appendLine(text, line string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + line + "\n"
}
