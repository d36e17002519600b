package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// A pidFile is locked for as long as its daemon runs. The kernel drops the lock
// however the daemon ends, so a file without one is stale, unless Python Salt,
// which takes no lock, wrote it.
type pidFile struct{ file *os.File }

func lockPidFile(path, program string) (*pidFile, error) {
	if err := makePidFolder(filepath.Dir(path)); err != nil {
		return nil, fmt.Errorf("pid file: %w", err)
	}
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o644)
		if err != nil {
			return nil, fmt.Errorf("pid file: %w", err)
		}
		p := &pidFile{file}
		if err := p.lock(program); err != nil {
			file.Close()
			return nil, fmt.Errorf("pid file %s: %w", path, err)
		}
		if p.inPlace() {
			return p, nil
		}
		file.Close() // its last holder removed it between the open and the lock
	}
}

// makePidFolder makes folders that a daemon's user can pass through, whatever
// root's umask is: sock_dir is usually below the same ones.
func makePidFolder(path string) error {
	if _, err := os.Stat(path); err == nil || os.Geteuid() != 0 {
		return os.MkdirAll(path, 0o755)
	}
	dir, _, err := openFolder(path)
	if err != nil {
		return err
	}
	return dir.Close()
}

func (p *pidFile) lock(program string) error {
	if info, err := p.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.Join(err, errors.New("is not a regular file"))
	}
	err := syscall.Flock(int(p.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	pid := readPid(p.file)
	if errors.Is(err, syscall.EWOULDBLOCK) || err == nil && runs(pid, program) {
		if pid == 0 {
			return fmt.Errorf("%s is already starting", program)
		}
		return fmt.Errorf("%s is already running as process %d", program, pid)
	}
	if err != nil {
		return err
	}
	return p.file.Truncate(0)
}

// readPid returns 0 unless the file holds a process id.
func readPid(file *os.File) int {
	text, _ := io.ReadAll(io.LimitReader(file, 32))
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	return max(pid, 0)
}

// runs reports whether pid is another process, and one of program. Ids are
// reused, so being alive is not enough.
func runs(pid int, program string) bool {
	if pid == os.Getpid() || pid == os.Getppid() {
		return false
	}
	// In /proc a thread passes for a process.
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d", pid)); err == nil {
		return false
	}
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && bytes.Contains(line, []byte(program))
}

// inPlace reports whether the path still leads to the open file.
func (p *pidFile) inPlace() bool {
	open, openErr := p.file.Stat()
	named, namedErr := os.Lstat(p.file.Name())
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func (p *pidFile) announce() error {
	if _, err := p.file.WriteAt([]byte(strconv.Itoa(os.Getpid())), 0); err != nil {
		return fmt.Errorf("pid file: %w", err)
	}
	return nil
}

// release removes the file. A daemon that gave up root may lack the right to, so
// it first empties it. Should both fail, the next start takes the file over.
func (p *pidFile) release() {
	_ = p.file.Truncate(0)
	if p.inPlace() {
		_ = os.Remove(p.file.Name())
	}
	p.file.Close()
}
