package render

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/sys"
)

const (
	// agentNote, in the key folder, holds the pid of an agent that Brine started.
	agentNote = ".brine-agent"
	// agentPatience bounds the stopping of an agent, and so the wait for that.
	agentPatience = 10 * time.Second
	agentPoll     = 2 * time.Millisecond
)

// An agentUse keeps a key folder's gpg-agent running. gpg needs one, and would
// start it as a daemon that nothing ends. So all that decrypt, in any process,
// share a lock on the folder, and the last to leave stops an agent that one of
// them started. A site's own, which may hold a passphrase, is left alone.
type agentUse struct {
	dir  string
	lock *os.File
	log  *slog.Logger
}

// useAgent only logs a failure: gpg itself then says whether it can decrypt.
func useAgent(ctx context.Context, dir string, log *slog.Logger) *agentUse {
	a := &agentUse{dir: dir, log: log}
	if err := a.enter(ctx); err != nil && ctx.Err() == nil {
		log.Warn("A gpg-agent may be left running", "gpg_keydir", dir, "error", err)
	}
	return a
}

func (a *agentUse) enter(ctx context.Context) (err error) {
	if a.lock, err = os.Open(a.dir); err != nil {
		return err
	}
	if err := sys.Flock(int(a.lock.Fd()), sys.LOCK_SH); err != nil {
		return err
	}
	// Once begun, the agent must be noted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), agentPatience)
	defer cancel()
	if pid, err := a.ask(ctx, "--no-autostart", "GETINFO pid"); pid != "" || err != nil {
		return err
	}
	pid, err := a.ask(ctx, "GETINFO pid")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(a.dir, agentNote), []byte(pid), 0o600)
}

func (a *agentUse) leave(ctx context.Context) {
	if a == nil || a.lock == nil {
		return
	}
	defer a.lock.Close()
	fd := int(a.lock.Fd())
	// A child between fork and exec shares the descriptor, so closing is not enough.
	defer func() { _ = sys.Flock(fd, sys.LOCK_UN) }()
	if sys.Flock(fd, sys.LOCK_UN) != nil || sys.Flock(fd, sys.LOCK_EX|sys.LOCK_NB) != nil {
		return // another is still decrypting
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), agentPatience)
	defer cancel()
	if err := a.stop(ctx); err != nil {
		a.log.Warn("Cannot stop gpg-agent", "gpg_keydir", a.dir, "error", err)
	}
}

// stop ends the agent that the note names, and waits until it no longer answers.
func (a *agentUse) stop(ctx context.Context) error {
	note := filepath.Join(a.dir, agentNote)
	own, err := os.ReadFile(note)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for told := false; err == nil; told = true {
		var pid string
		switch pid, err = a.ask(ctx, "--no-autostart", "GETINFO pid"); {
		case err != nil:
		case pid == "" || pid != string(own):
			return os.Remove(note)
		case told:
			time.Sleep(agentPoll)
		default:
			_, err = a.ask(ctx, "--no-autostart", "KILLAGENT")
		}
	}
	return err
}

// ask returns the data in the agent's answer, which is empty if there is no agent.
func (a *agentUse) ask(ctx context.Context, words ...string) (string, error) {
	result, err := proc.Run(ctx, proc.Cmd{Args: append(append([]string{"gpg-connect-agent", "--homedir", a.dir}, words...), "/bye")})
	for line := range strings.Lines(string(result.Stdout)) {
		if data, ok := strings.CutPrefix(line, "D "); ok {
			return strings.TrimSpace(data), err
		}
	}
	return "", err
}
