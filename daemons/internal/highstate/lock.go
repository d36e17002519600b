package highstate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/sys"
)

const (
	lockName = "state.lock"
	// A holder describes itself a moment after it takes the lock. That is waited
	// for this many times, a millisecond each.
	describeTries  = 200
	maxDescription = 4096
)

// fileLock orders the state runs of the processes that share a cachedir. The
// kernel frees it if its holder dies. The file's text describes the holder.
type fileLock struct{ path string }

// try takes the lock, or else describes who has it.
func (l fileLock) try(ctx context.Context, self string) (unlock func(), holder string, err error) {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return nil, "", err
	}
	f, err := os.OpenFile(l.path, os.O_RDWR|os.O_CREATE|sys.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, "", err
	}
	for holder == "" && err == nil {
		if err = setLock(f, sys.F_WRLCK); err == nil {
			// On a full disk the run goes undescribed: it may be what clears the disk.
			_ = f.Truncate(0)
			_, _ = f.WriteAt([]byte(self), 0)
			return func() {
				_ = f.Truncate(0)
				// A child between fork and exec shares the descriptor, so closing is not enough.
				_ = setLock(f, sys.F_UNLCK)
				f.Close()
			}, "", nil
		}
		if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
			holder, err = describeHolder(ctx, f)
		}
	}
	f.Close()
	return nil, holder, err
}

// holder describes who has the lock, or returns "" if it is free.
func (l fileLock) holder(ctx context.Context) (string, error) {
	f, err := os.OpenFile(l.path, os.O_RDONLY|sys.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	return describeHolder(ctx, f)
}

// setLock uses a lock of the open file, which unlike flock can be asked about
// without being taken.
func setLock(f *os.File, kind int16) error {
	return sys.FcntlFlock(f.Fd(), sys.F_OFD_SETLK, &sys.Flock_t{Type: kind})
}

func describeHolder(ctx context.Context, f *os.File) (string, error) {
	for range describeTries {
		probe := sys.Flock_t{Type: sys.F_WRLCK}
		if err := sys.FcntlFlock(f.Fd(), sys.F_OFD_GETLK, &probe); err != nil || probe.Type == sys.F_UNLCK {
			return "", err
		}
		if text, err := io.ReadAll(io.NewSectionReader(f, 0, maxDescription)); err != nil || len(text) > 0 {
			return string(text), err
		}
		if err := pause(ctx, time.Millisecond); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("Another state run holds %s", f.Name()), nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
