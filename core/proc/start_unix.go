//go:build unix

package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	shell = "/bin/sh"
	// defaultPath is searched when the child's environment has no PATH.
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// command prepares c, with its standard streams on the null device.
func (c *Cmd) command() (*exec.Cmd, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("no command given")
	}
	// A failed chdir in the child would be blamed on the program.
	if c.Dir != "" {
		if info, err := os.Stat(c.Dir); err != nil {
			return nil, fmt.Errorf("working folder: %w", err)
		} else if !info.IsDir() {
			return nil, fmt.Errorf("working folder %s: %w", c.Dir, syscall.ENOTDIR)
		}
	}
	path, err := c.program()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: c.Args, Dir: c.Dir, Env: c.Env, ExtraFiles: c.Files, SysProcAttr: attributes(c.User)}
	if c.Umask != nil {
		if *c.Umask < 0 || *c.Umask > 0o777 {
			return nil, fmt.Errorf("umask %#o is not between 0 and 0777", *c.Umask)
		}
		// The umask belongs to the whole process, and Go runs no code of ours
		// between fork and exec.
		script := fmt.Sprintf(`umask %03o && exec "$@"`, *c.Umask)
		cmd.Path, cmd.Args = shell, append([]string{"sh", "-c", script, "sh", path}, c.Args[1:]...)
	}
	return cmd, nil
}

// program returns the absolute path of the file to execute.
func (c *Cmd) program() (string, error) {
	name := cmp.Or(c.Path, c.Args[0])
	if filepath.IsAbs(name) {
		return exec.LookPath(name)
	}
	if strings.Contains(name, "/") {
		dir, err := filepath.Abs(c.Dir)
		if err != nil {
			return "", err
		}
		// Not Join, which would resolve ".." without regard to links.
		return exec.LookPath(dir + "/" + name)
	}
	for _, dir := range filepath.SplitList(c.searchPath()) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

func (c *Cmd) searchPath() string {
	env := c.Env
	if env == nil {
		env = os.Environ()
	}
	for _, entry := range slices.Backward(env) {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			return path
		}
	}
	return defaultPath
}

// attributes gives a child a session of its own. That is a process group too,
// and still marks the descendants that move to another group.
func attributes(user *Credential) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true}
	if user != nil {
		attr.Credential = &syscall.Credential{
			Uid: user.UID, Gid: user.GID, Groups: user.Groups,
			// Anyone but root is refused setgroups, even to change nothing.
			NoSetGroups: os.Geteuid() != 0 && int(user.UID) == os.Geteuid(),
		}
	}
	return attr
}
