package keycmd

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxAnswerBytes = 1024
	pollMillis     = 100
)

// readLine reads one line, and no more, since the rest of a script may follow.
func readLine(ctx context.Context, in io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); len(line) < maxAnswerBytes; line = append(line, b[0]) {
		if err := waitForInput(ctx, in); err != nil {
			return "", err
		}
		_, err := io.ReadFull(in, b)
		if errors.Is(err, io.EOF) && len(line) > 0 {
			break
		}
		if err != nil || b[0] == '\n' {
			return string(line), err
		}
	}
	return string(line), nil
}

// waitForInput lets an interrupt end the wait, which a read of a terminal would not.
func waitForInput(ctx context.Context, in io.Reader) error {
	file, isFile := in.(*os.File)
	for ctx.Err() == nil {
		if !isFile {
			return nil
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}, pollMillis)
		if !errors.Is(err, unix.EINTR) && (n > 0 || err != nil) {
			return err
		}
	}
	return errors.New("interrupted; nothing was changed")
}
