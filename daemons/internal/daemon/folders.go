package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/daemons/internal/config"
)

func folders(c *config.Common) []string { return []string{c.PKIDir, c.CacheDir, c.SockDir} }

// makeFolders runs as the daemon's user.
func makeFolders(c *config.Common) error {
	_, absent := os.Stat(c.PKIDir)
	for _, dir := range folders(c) {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return fmt.Errorf("making the daemon's folders as %s: %w", c.User, err)
		}
	}
	info, err := os.Stat(c.PKIDir)
	if err != nil {
		return err
	}
	if mode := info.Mode().Perm(); mode == 0o700 || mode == 0o750 || !c.VerifyEnv && absent == nil {
		return nil
	}
	if err := os.Chmod(c.PKIDir, 0o700); err != nil {
		return fmt.Errorf("closing pki_dir to other users: %w", err)
	}
	return nil
}

// provide runs as root, and gives the account its folders and its log file. The
// account may own a parent of these, so no step follows a link that it could
// have made, or it could be handed any file on the host.
func (a *account) provide(c *config.Common) error {
	var errs []error
	for _, path := range folders(c) {
		if err := a.provideFolder(path, c); err != nil {
			errs = append(errs, fmt.Errorf("giving %s to %s: %w", path, a.name, err))
		}
	}
	if filepath.IsAbs(c.LogFile) {
		if err := a.provideLog(c.LogFile); err != nil {
			errs = append(errs, fmt.Errorf("giving %s to %s: %w", c.LogFile, a.name, err))
		}
	}
	return errors.Join(errs...)
}

func (a *account) provideFolder(path string, c *config.Common) error {
	dir, made, err := openFolder(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if !made && !c.VerifyEnv {
		return nil
	}
	if info, err := dir.Stat(); err != nil || path == "/" || info.Mode()&os.ModeSticky != 0 {
		return errors.Join(err, errors.New("the folder is shared with the rest of the host"))
	}
	if err := a.give(dir, ".", c.PermissivePKIAccess && !made); err != nil {
		return err
	}
	return a.giveContents(dir, c.PermissivePKIAccess)
}

// provideLog leaves a folder that exists, such as /var/log, to its owner.
func (a *account) provideLog(path string) error {
	dir, made, err := openFolder(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if made {
		return a.give(dir, ".", false)
	}
	name := filepath.Base(path)
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o640)
	if err == nil {
		err = unix.Close(fd)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	return a.give(dir, name, false)
}

// give changes the owner of a folder, or of a plain file that has no other name.
// If permissive, it leaves what belongs to one of the account's groups.
func (a *account) give(dir *os.File, name string, permissive bool) error {
	var st unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	kind := st.Mode & unix.S_IFMT
	if kind != unix.S_IFDIR && (kind != unix.S_IFREG || st.Nlink > 1) ||
		int(st.Uid) == a.uid || permissive && slices.Contains(a.groups, int(st.Gid)) {
		return nil
	}
	return unix.Fchownat(int(dir.Fd()), name, a.uid, a.gid, unix.AT_SYMLINK_NOFOLLOW)
}

// giveContents gives all that is below dir, but for Python Salt's job cache,
// which can hold millions of files that Brine does not write.
func (a *account) giveContents(dir *os.File, permissive bool) error {
	for {
		entries, err := dir.ReadDir(256)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for _, entry := range entries {
			err = errors.Join(err, a.give(dir, entry.Name(), permissive))
			if err == nil && entry.IsDir() && entry.Name() != "jobs" {
				var sub *os.File
				if sub, err = openAt(dir, entry.Name(), unix.O_NOFOLLOW); err == nil {
					err = errors.Join(a.giveContents(sub, permissive), sub.Close())
				}
			}
		}
		if err != nil {
			return err
		}
	}
}

// openFolder opens an absolute path, making what is missing, and reports whether
// it made the last folder. It follows only links that root owns.
func openFolder(path string) (dir *os.File, made bool, err error) {
	if dir, err = os.Open("/"); err != nil {
		return nil, false, err
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		parent := dir
		dir, made, err = descend(parent, name)
		parent.Close()
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w", filepath.Join(parent.Name(), name), err)
		}
	}
	return dir, made, nil
}

func descend(parent *os.File, name string) (dir *os.File, made bool, err error) {
	var st unix.Stat_t
	flags := unix.O_NOFOLLOW
	err = unix.Fstatat(int(parent.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW)
	if made = errors.Is(err, unix.ENOENT); made {
		err = unix.Mkdirat(int(parent.Fd()), name, 0o755)
	} else if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		if flags = 0; st.Uid != 0 {
			err = errors.New("is a link that root does not own")
		}
	}
	if err != nil {
		return nil, false, err
	}
	if dir, err = openAt(parent, name, flags); err == nil && made {
		// Root's umask must not keep the account from its own folders.
		if err = dir.Chmod(0o755); err != nil {
			dir.Close()
		}
	}
	return dir, made, err
}

func openAt(parent *os.File, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(parent.Fd()), name, flags|unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(parent.Name(), name)), nil
}
