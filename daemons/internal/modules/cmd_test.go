package modules

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func waitForFile(t *testing.T, path string) string {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if text, _ := os.ReadFile(path); bytes.HasSuffix(text, []byte("\n")) {
			return strings.TrimSpace(string(text))
		}
	}
	t.Fatalf("%s was never written", path)
	return ""
}

func TestTemplatesGetNoShellByDefault(t *testing.T) {
	env := newEnv(t)
	wantRepr(t, call(t, env, "cmd.run", "echo a; echo b"), "'a; echo b'")
	wantRepr(t, call(t, env, "cmd.shell", "echo a; echo b"), `'a\nb'`)
	wantRepr(t, runJob(t.Context(), env, "cmd.run", []string{"echo", "a; echo b"}).Return, "'a; echo b'")
	env.Opts.Set("cmd_safe", false)
	wantRepr(t, call(t, env, "cmd.run", "echo a; echo b"), `'a\nb'`)
}

func TestCommandListsBindJobs(t *testing.T) {
	env := newEnv(t)
	env.Opts.Set("cmd_whitelist_glob", []string{"echo *"})
	for _, job := range [][]any{
		{"cmd.run", "pwd"}, {"cmd.retcode", []string{"echo", "forbidden"}}, {"cmd.exec_code", "sh", "pwd"},
		{"test.cross_test", "cmd.run", []string{"pwd"}},
	} {
		wantFailure(t, runJob(t.Context(), env, job[0].(string), job[1:]...), "is not permitted")
	}
	wantRepr(t, runJob(t.Context(), env, "cmd.run", "echo a").Return, "'a'")
	wantRepr(t, call(t, env, "cmd.run", "pwd", "cwd=/"), "'/'")
}

func TestCommandSettingsStayInTheChild(t *testing.T) {
	env := newEnv(t)
	t.Setenv("NOTIFY_SOCKET", "/nowhere")
	const probe = "umask; pwd; echo $BRINE_PROBE$NOTIFY_SOCKET."
	before := call(t, env, "cmd.shell", probe)
	wantRepr(t, call(t, env, "cmd.shell", probe, "cwd=/usr", "umask=71", "env={BRINE_PROBE: x}"), `'0071\n/usr\nx.'`)
	wantRepr(t, call(t, env, "cmd.shell", probe), value.Repr(before))
}

func TestCutOutputSaysSo(t *testing.T) {
	env := newEnv(t)
	env.Opts.Set("max_command_output", 4)
	wantRepr(t, call(t, env, "cmd.run", "printf 1234"), "'1234'")
	wantRepr(t, call(t, env, "cmd.run", "printf 12345"), `'1234\n[output cut at 4 bytes: see max_command_output]'`)
	wantRepr(t, call(t, env, "cmd.run_all", "printf 12345").(*value.Map).Get("truncated"), "True")
}

func TestTimeoutFailsTheJob(t *testing.T) {
	wantFailure(t, runJob(t.Context(), newEnv(t), "cmd.run", "sleep 60", "timeout=0.01"), "sleep 60 : Timed out after 0.01 seconds")
}

func TestCancelledJobKillsItsCommand(t *testing.T) {
	env, dir := newEnv(t), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan module.Result, 1)
	go func() { done <- runJob(ctx, env, "cmd.run", "echo $$ >pid; exec sleep 60", dir) }()
	pid := waitForFile(t, filepath.Join(dir, "pid"))
	cancel()
	wantFailure(t, <-done, "The job was stopped")
	if isDir("/proc/" + pid) {
		t.Error("the command outlived its job")
	}
	wantFailure(t, runJob(ctx, env, "test.sleep", 60), "The job was stopped")
}

func TestBackgroundCommand(t *testing.T) {
	env, dir := newEnv(t), t.TempDir()
	env.Background = proc.NewBackground(1)
	defer env.Background.Close()
	res := runJob(t.Context(), env, "cmd.run_bg", "echo $$ >pid", dir)
	wantRepr(t, res.Return, "{'pid': "+waitForFile(t, filepath.Join(dir, "pid"))+"}")
}

func TestRunas(t *testing.T) {
	who := must(user.Current())
	if os.Geteuid() == 0 {
		who = must(user.Lookup("nobody"))
	}
	got := call(t, newEnv(t), "cmd.exec_code", "sh", "echo $(id -u) $(id -g) $USER $LOGNAME $HOME", "/", "runas="+who.Username)
	wantRepr(t, got, value.Repr(strings.Join([]string{who.Uid, who.Gid, who.Username, who.Username, who.HomeDir}, " ")))
}

func TestQuietCommandsLogNothing(t *testing.T) {
	env := newEnv(t)
	var logged bytes.Buffer
	env.Log = slog.New(slog.NewTextHandler(&logged, nil))
	runJob(t.Context(), env, "cmd.run", "echo secret; false", "output_loglevel=quiet")
	wantRepr(t, logged.String(), "''")
	runJob(t.Context(), env, "cmd.run", "echo shown; false secret")
	if text := logged.String(); !strings.Contains(text, "shown") || strings.Contains(text, "secret") {
		t.Errorf("the log should hold the output but not the arguments: %s", text)
	}
}
