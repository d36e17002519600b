package proc

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func start(t *testing.T, b *Background, c Cmd) int {
	t.Helper()
	pid, err := b.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestBackgroundCommandsAreReaped(t *testing.T) {
	adopt(t)
	b := NewBackground(4)
	defer b.Close()
	for range 2 { // the second round needs the reaper to start again
		dir, started := t.TempDir(), 0
		pid := start(t, b, Cmd{Args: sh("echo lost && : >ran"), Dir: dir, OnStart: func(pid int) { started = pid }})
		eventually(t, "it is reaped", func() bool { return len(children()) == 0 })
		if !exists(dir+"/ran") || started != pid {
			t.Errorf("pid %d, told of %d, ran: %v", pid, started, exists(dir+"/ran"))
		}
		goleak.VerifyNone(t)
	}
}

func TestBackgroundLimitAtItsEdge(t *testing.T) {
	adopt(t)
	b := NewBackground(2)
	defer b.Close()
	sleep := Cmd{Args: []string{"sleep", "60"}}
	start(t, b, sleep)
	pid := start(t, b, sleep)
	if _, err := b.Start(sleep); !errors.Is(err, ErrTooMany) {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	eventually(t, "it ends", func() bool {
		p, exists := inspect(pid)
		return !exists || p.zombie
	})
	start(t, b, sleep)
}

func TestBackgroundCloseKillsNothing(t *testing.T) {
	adopt(t)
	b := NewBackground(2)
	pid := start(t, b, Cmd{Args: []string{"sleep", "60"}})
	b.Close()
	b.Close()
	goleak.VerifyNone(t)
	wantAsleep(t, pid)
	if _, err := b.Start(Cmd{Args: sh("")}); !errors.Is(err, ErrClosed) {
		t.Error(err)
	}
}

func TestBackgroundTimeout(t *testing.T) {
	adopt(t)
	b := NewBackground(1)
	defer b.Close()
	start(t, b, Cmd{Args: sh("sleep 60 & sleep 60"), Timeout: 20 * time.Millisecond})
	eventually(t, "it is killed and reaped", func() bool { return len(children()) == 0 })
}

func TestBackgroundRefusesStreams(t *testing.T) {
	b := NewBackground(1)
	defer b.Close()
	for _, c := range []Cmd{{Args: sh(""), Stdin: []byte("x")}, {Args: sh(""), Stdout: os.Stdout}} {
		if pid, err := b.Start(c); err == nil {
			t.Errorf("started %d", pid)
		}
	}
}
