//go:build unix

package atomicfile

import (
	"errors"
	"os"
	"syscall"
)

// inheritOwner gives a file that root makes to the owner of its folder, so that
// a command run with sudo leaves nothing that an unprivileged daemon cannot read.
func inheritOwner(f *os.File, dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if st, ok := info.Sys().(*syscall.Stat_t); ok && st.Uid != 0 {
		return f.Chown(int(st.Uid), int(st.Gid))
	}
	return nil
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
