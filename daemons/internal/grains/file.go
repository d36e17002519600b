package grains

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

const fileName = "grains"

// ReadFile returns the grains in the grains file of the folder dir. An absent
// or empty file holds none, and nor does an empty dir.
func ReadFile(dir string) (*value.Map, error) {
	if dir == "" {
		return value.NewMap(), nil
	}
	path := filepath.Join(dir, fileName)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	switch doc, err := yaml.Load(text); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case doc == nil:
		return value.NewMap(), nil
	default:
		if m, ok := doc.(*value.Map); ok {
			return m, nil
		}
		return nil, fmt.Errorf("%s holds a %s, not a dictionary", path, value.TypeName(doc))
	}
}

// WriteFile replaces the grains file in one step, so a crash leaves the old
// grains or the new. It keeps the file's mode, and follows a link.
func WriteFile(dir string, grains *value.Map) error {
	text, err := yaml.Dump(grains, yaml.Options{Flow: yaml.FlowNever})
	if err != nil {
		return err
	}
	path := filepath.Join(dir, fileName)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o644)
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm()
	}
	return atomicfile.Write(path, text, mode)
}

// LockFile waits until no other job or process is changing the grains file.
// It locks the folder, since the file itself is replaced.
func LockFile(ctx context.Context, dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for err == nil {
		if err = sys.Flock(int(f.Fd()), sys.LOCK_EX|sys.LOCK_NB); err == nil {
			return func() {
				// A child between fork and exec shares the descriptor, so closing is not enough.
				_ = sys.Flock(int(f.Fd()), sys.LOCK_UN)
				f.Close()
			}, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-ctx.Done():
			case <-time.After(10 * time.Millisecond):
			}
			err = context.Cause(ctx)
		}
	}
	f.Close()
	return nil, fmt.Errorf("locking %s: %w", dir, err)
}
