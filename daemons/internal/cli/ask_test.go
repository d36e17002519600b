package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

type onPrompt func()

func (f onPrompt) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestPasswordIsNotEchoedAndEchoReturns(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer keyboard.Close()
	check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer terminal.Close()
	echoes := func() bool {
		state, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		check(err)
		return state.Lflag&unix.ECHO != 0
	}

	var echoed bool
	got, err := ask(t.Context(), terminal, onPrompt(func() {
		echoed = echoes()
		fmt.Fprintln(keyboard, "pass word")
	}), "password", false)
	if got != "pass word" || err != nil || echoed || !echoes() {
		t.Errorf("got %q, %v; echo during %v, after %v", got, err, echoed, echoes())
	}
	ctx, interrupt := context.WithCancel(t.Context())
	if _, err := ask(ctx, terminal, onPrompt(interrupt), "password", false); !errors.Is(err, context.Canceled) || !echoes() {
		t.Errorf("after an interrupt: %v, echo %v", err, echoes())
	}
}
