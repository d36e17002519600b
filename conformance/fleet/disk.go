package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// A Disk is a small file system in memory that only one daemon and its commands
// see. It outlasts their restarts, and ends with the fleet.
type Disk struct {
	holder string // the id of the process that keeps its mount namespace
	root   string
	size   int64
}

const mountScript = `
set -e
mount -t tmpfs -o "mode=700,size=$1" tmpfs "$0"
shift
for dir; do
	mkdir -p "$dir"
	mount --bind "$(mktemp -d "$0/XXXXXX")" "$dir"
done
touch "$0/ready"
exec sleep infinity
`

// Disk puts folders, which start empty, on one disk of so many bytes, from the
// daemon's next start. It needs root or user namespaces.
func (d *Daemon) Disk(ctx context.Context, size int64, folders ...string) (*Disk, error) {
	k := &Disk{root: filepath.Join(d.Dir, "disk"), size: size}
	if err := os.Mkdir(k.root, 0o700); err != nil {
		return nil, err
	}
	unshare, enter := []string{"--mount"}, []string{"nsenter", "--mount"}
	if os.Geteuid() != 0 {
		unshare, enter = append(unshare, "--map-current-user", "--keep-caps"), append(enter, "--user", "--preserve-credentials")
	}
	log, err := os.OpenFile(d.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	args := append(unshare, "sh", "-c", mountScript, k.root, strconv.FormatInt(size, 10))
	holder, err := d.fleet.Start(Command{Path: "unshare", Args: append(args, folders...)}, log, log)
	if err != nil {
		return nil, err
	}
	k.holder = strconv.Itoa(holder.PID)
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	err = Wait(ctx, "a small disk", func(context.Context) error {
		if !holder.Running() {
			giveUp()
			return errors.New(d.LogTail(5))
		}
		_, err := os.Stat(k.Path(filepath.Join(k.root, "ready")))
		return err
	})
	d.surround(append(enter, "--target", k.holder, "--")...)
	return k, err
}

// Path returns the name by which this program can reach what the daemon calls path.
func (k *Disk) Path(path string) string { return filepath.Join("/proc", k.holder, "root", path) }

// Free returns the bytes that are left.
func (k *Disk) Free() (int64, error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(k.Path(k.root), &fs); err != nil {
		return 0, err
	}
	if int64(fs.Blocks)*fs.Bsize != k.size {
		return 0, fmt.Errorf("%s is not the small disk", k.root)
	}
	return int64(fs.Bavail) * fs.Bsize, nil
}

// Fill takes up all but so many bytes, until Empty.
func (k *Disk) Fill(leave int64) error {
	free, err := k.Free()
	if err != nil {
		return err
	}
	return os.WriteFile(k.ballast(), make([]byte, max(free-leave, 0)), 0o600)
}

// Empty undoes Fill.
func (k *Disk) Empty() error { return os.Remove(k.ballast()) }

func (k *Disk) ballast() string { return k.Path(filepath.Join(k.root, "ballast")) }
