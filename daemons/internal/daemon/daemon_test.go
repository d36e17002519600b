package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/version"
)

const program, commandProgram = "salt-sample", "sample-command"

// TestMain is also the daemon and the command that the tests start as processes.
func TestMain(m *testing.M) {
	if os.Args[0] == program {
		// It ends by itself should its test die.
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		code := Main(ctx, spec(serve), os.Args[1:], os.Stdout, os.Stderr)
		cancel()
		os.Exit(code)
	}
	if os.Args[0] == commandProgram {
		cfg, err := config.LoadMinion(os.Args[1], nil)
		if err == nil {
			err = BecomeOwner(&cfg.Common, func(err error) { fmt.Fprintln(os.Stderr, err) })
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(exitCode(err))
		}
		return
	}
	leakcheck.Main(m)
}

type runFunc = func(context.Context, *config.Minion, *slog.Logger) error

func spec(run runFunc) Spec[*config.Minion] {
	return Spec[*config.Minion]{Name: program, Load: config.LoadMinion, Run: run}
}

func serve(ctx context.Context, _ *config.Minion, log *slog.Logger) error {
	groups, _ := os.Getgroups()
	log.Warn(fmt.Sprintf("serving as %d:%d %v", os.Getuid(), os.Getgid(), groups))
	<-ctx.Done()
	return ctx.Err()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A root is a configuration folder that is also its root_dir.
type root string

func newRoot(t *testing.T, settings string) root {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/minion", fmt.Appendf(nil, "id: test\nroot_dir: %s\n%s", dir, settings), 0o644))
	return root(dir)
}

func (r root) path(name string) string { return filepath.Join(string(r), name) }
func (r root) pidFile() string         { return r.path("var/run/salt-minion.pid") }
func (r root) log() string             { return text(r.path("var/log/salt/minion")) }

func (r root) main(t *testing.T, run runFunc, args ...string) (code int, output string) {
	var out bytes.Buffer
	code = Main(t.Context(), spec(run), append([]string{"-c", string(r)}, args...), &out, &out)
	return code, out.String()
}

// text returns a file's content, or nothing if it cannot be read.
func text(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}

func TestExitCodesAndNoPidFileLeft(t *testing.T) {
	leakcheck.Descriptors(t)
	notRun := errors.New("must not run")
	for _, c := range []struct {
		settings, args string
		err            error
		code           int
		output         string
	}{
		{"", "--version", notRun, 0, program + " 3008.6 (Brine " + version.Brine + ")\n"},
		{"", "-V", notRun, 0, "Salt: 3008.6"},
		{"", "-h", notRun, 0, "--pid-file FILE"},
		{"", "--nope", notRun, 64, "unknown flag: --nope"},
		{"", "start", notRun, 64, `unexpected argument "start"`},
		{"", "-l loud", notRun, 1, "log_level: expected one of"},
		{"", "-u no-such-user", notRun, 67, `cannot run as "no-such-user"`},
		{"", "--log-file /", notRun, 1, "opening the log"},
		{"master_port: x", "", notRun, 1, "minion:3: master_port: expected a number"},
		{"fips_mode: True", "", notRun, 1, "minion:3: fips_mode: is not implemented"},
		{"winrepo_branch: x", "", nil, 0, "minion:3: winrepo_branch: is not implemented"},
		{"", "-l info", nil, 0, "[INFO    ] Starting " + program},
		{"", "", errors.New("broke"), 1, "[CRITICAL] " + program + " stopped: broke"},
		{"", "", context.Canceled, 1, "stopped: context canceled"},
		{"", "", fmt.Errorf("listen: %w", syscall.EADDRINUSE), 4, "in use"},
		{"", "", &ExitError{ExitNoPerm, errors.New("rejected")}, 77, "rejected"},
	} {
		r := newRoot(t, c.settings)
		code, output := r.main(t, func(context.Context, *config.Minion, *slog.Logger) error { return c.err }, strings.Fields(c.args)...)
		if code != c.code || !strings.Contains(output, c.output) || strings.Contains(output, notRun.Error()) || exists(r.pidFile()) {
			t.Errorf("%+v: got %d %q, pid file left: %v", c, code, output, exists(r.pidFile()))
		}
	}
}

func TestFoldersAndOneInstance(t *testing.T) {
	r := newRoot(t, "")
	must(t, os.MkdirAll(filepath.Dir(r.pidFile()), 0o755))
	must(t, os.WriteFile(r.pidFile(), []byte("1\nstale, and longer than any id"), 0o644))
	self := strconv.Itoa(os.Getpid())
	code, output := r.main(t, func(_ context.Context, cfg *config.Minion, _ *slog.Logger) error {
		if info, err := os.Stat(cfg.PKIDir); err != nil || info.Mode().Perm() != 0o700 || !exists(cfg.CacheDir) || !exists(cfg.SockDir) {
			t.Errorf("folders: %v, %v", info, err)
		}
		if code, output := r.main(t, nil); code != 1 || !strings.Contains(output, "already running as process "+self) {
			t.Errorf("second instance: got %d %q", code, output)
		}
		if got := text(r.pidFile()); got != self {
			t.Errorf("pid file: got %q", got)
		}
		return nil
	})
	if code != 0 {
		t.Errorf("got %d %q", code, output)
	}
}
