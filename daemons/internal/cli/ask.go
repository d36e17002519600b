package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxAnswerBytes = 16 << 10
	// askPollMillis is how soon a question notices an interrupt.
	askPollMillis = 100
)

// ask reads one line, and nothing past it. A terminal's echo is put back even
// when ctx ends first.
func ask(ctx context.Context, stdin io.Reader, prompts io.Writer, what string, echo bool) (string, error) {
	file, _ := stdin.(*os.File)
	if file != nil && !echo {
		fd := int(file.Fd())
		if before, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
			quiet := *before
			quiet.Lflag = quiet.Lflag&^unix.ECHO | unix.ECHONL
			if err := unix.IoctlSetTermios(fd, unix.TCSETS, &quiet); err != nil {
				return "", fmt.Errorf("hiding the %s: %w", what, err)
			}
			defer func() { _ = unix.IoctlSetTermios(fd, unix.TCSETS, before) }()
		}
	}
	fmt.Fprintf(prompts, "%s: ", what)
	var line []byte
	for len(line) <= maxAnswerBytes {
		if file != nil && !awaitInput(ctx, file) {
			return "", ctx.Err()
		}
		var b [1]byte
		_, err := io.ReadFull(stdin, b[:])
		if b[0] == '\n' || errors.Is(err, io.EOF) && len(line) > 0 {
			return strings.TrimSuffix(string(line), "\r"), nil
		} else if err != nil {
			return "", fmt.Errorf("reading the %s: %w", what, err)
		}
		line = append(line, b[0])
	}
	return "", fmt.Errorf("the %s is too long", what)
}

// awaitInput reports whether a read can be made before ctx ends.
func awaitInput(ctx context.Context, file *os.File) bool {
	for ctx.Err() == nil {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}, askPollMillis)
		if n != 0 && !errors.Is(err, unix.EINTR) {
			return true
		}
	}
	return false
}
