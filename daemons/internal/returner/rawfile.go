package returner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// rawfile appends a line of JSON for each record to the file of this name.
type rawfile string

func (name rawfile) Return(ctx context.Context, records []*value.Map) (stored int, err error) {
	var lines []byte
	for _, record := range records {
		line, jsonErr := toJSON(record)
		if jsonErr != nil {
			err = jsonErr
			continue
		}
		lines = append(append(lines, line...), '\n')
		stored++
	}
	if err := name.append(ctx, lines); err != nil {
		return 0, err
	}
	return stored, err
}

func (name rawfile) append(ctx context.Context, lines []byte) (err error) {
	// Events hold secrets. Without O_NONBLOCK, a pipe with no reader would never open.
	f, err := os.OpenFile(string(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o640)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := lock(ctx, f); err != nil {
		return fmt.Errorf("lock %s: %w", name, err)
	}
	_ = f.SetWriteDeadline(time.Now().Add(patience)) // only a pipe or terminal has one
	n, err := f.Write(lines)
	if err != nil && n > 0 {
		// Half a line would also spoil the next one.
		if info, statErr := f.Stat(); statErr == nil && info.Mode().IsRegular() {
			err = errors.Join(err, f.Truncate(max(info.Size()-int64(n), 0)))
		}
	}
	return err
}

// lock takes the lock that Salt's writers of the same file take, until f is closed.
func lock(ctx context.Context, f *os.File) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := conn.Control(func(fd uintptr) { err = sys.Flock(int(fd), sys.LOCK_EX|sys.LOCK_NB) }); err != nil {
			return err
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return errors.New("another process holds it")
		}
	}
}
