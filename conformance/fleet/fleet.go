// Package fleet runs Salt masters and minions, Brine's or Python's, as black
// boxes on loopback, for the conformance tests, the soak test and the demo.
//
// A Fleet owns a scratch folder, its ports and every process started through
// it. Close releases them all; if the program dies first, however it dies, a
// watchdog process does. Methods may be called from several goroutines.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Transport is how a master and its minions talk.
type Transport string

// The transports. TLS is TCP with certificates on both sides.
const (
	ZeroMQ Transport = "zeromq"
	TCP    Transport = "tcp"
	TLS    Transport = "tls"
)

// Patience bounds each wait and command whose context has no deadline.
const Patience = 3 * time.Minute

var errClosed = errors.New("the fleet is closed")

// Fleet is a scratch folder and the daemons that run in it.
type Fleet struct {
	// Root is the scratch folder. Close removes it.
	Root string

	watchdog     *watchdog
	certificates func() (Certificates, error)
	running      sync.WaitGroup // one for each process not yet reaped

	mu      sync.Mutex
	closed  bool
	owned   []io.Closer // port reservations and proxies
	daemons []*Daemon

	monitoring *monitoring // nil until Monitor
}

// New makes an empty fleet.
func New() (*Fleet, error) {
	// A Unix socket's path holds 107 bytes, so a long TMPDIR will not do.
	parent := os.TempDir()
	if len(parent) > 20 {
		parent = "/tmp"
	}
	root, err := os.MkdirTemp(parent, "fleet")
	if err != nil {
		return nil, err
	}
	f := &Fleet{Root: root}
	if f.watchdog, err = startWatchdog(root); err != nil {
		return nil, errors.Join(err, os.Remove(root))
	}
	f.certificates = sync.OnceValues(func() (Certificates, error) {
		return writeCertificates(filepath.Join(root, "tls"))
	})
	return f, nil
}

// Close kills every process of the fleet, their descendants included, and
// removes Root. It may be called more than once.
func (f *Fleet) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil
	}
	f.closed = true
	err := f.watchdog.sweep()
	f.running.Wait()
	for _, c := range slices.Backward(f.owned) {
		err = errors.Join(err, c.Close())
	}
	return err
}

// own has Close close c, or closes it now if that is too late.
func (f *Fleet) own(c io.Closer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return errors.Join(errClosed, c.Close())
	}
	f.owned = append(f.owned, c)
	return nil
}

// Logs returns the last lines of every daemon's log.
func (f *Fleet) Logs(lines int) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var b strings.Builder
	for _, d := range f.daemons {
		fmt.Fprintf(&b, "--- %s\n%s\n", d, d.LogTail(lines))
	}
	return b.String()
}

// WriteFile writes a file, making the folders above it.
func WriteFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// Wait calls check until it returns nil. If ctx ends first, the error names
// what was awaited and what check last said.
func Wait(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		// A check that was cut short says less than the one before it.
		if last == nil || ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), last)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, Patience)
}
