package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/core/proc"
)

const (
	localTimeout = 2 * time.Minute
	fetchTimeout = 30 * time.Minute
	maxMessage   = 1000
)

// The site's own git configuration applies, since it names proxies, certificate
// authorities and credential helpers. These settings override the parts of it
// that would run hooks, leave a process behind or keep old objects.
var forcedConfig = []string{
	"core.hooksPath=/dev/null", "core.fsmonitor=", "core.askPass=", "core.logAllRefUpdates=false",
	"gc.auto=0", "gc.autoDetach=false", "maintenance.auto=false",
	"fetch.unpackLimit=1", "fetch.recurseSubmodules=no", "fetch.writeCommitGraph=false",
	"http.lowSpeedLimit=1", "http.lowSpeedTime=120",
}

var forcedEnv = []string{
	"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
	"GIT_ALLOW_PROTOCOL=file:git:http:https:ssh", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
}

// Git's other variables could point it at another repository, or trace secrets.
var inheritedEnv = []string{"GIT_SSL_", "GIT_SSH", "GIT_PROXY_", "GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=", "GIT_EXEC_PATH="}

// A call is one run of git.
type call struct {
	options []string // before the subcommand
	args    []string
	env     []string
	stdin   []byte
	stdout  io.Writer
	timeout time.Duration
}

func (r *Repo) git(ctx context.Context, c call) ([]byte, error) {
	args := []string{"git", "--git-dir=" + r.gitDir()}
	for _, setting := range forcedConfig {
		args = append(args, "-c", setting)
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !slices.ContainsFunc(inheritedEnv, func(p string) bool { return strings.HasPrefix(v, p) })
	})
	res, err := proc.Run(ctx, proc.Cmd{
		Args: slices.Concat(args, c.options, c.args), Env: slices.Concat(env, forcedEnv, c.env), Dir: "/",
		Stdin: c.stdin, Stdout: c.stdout, Timeout: cmp.Or(c.timeout, r.localTimeout), MaxOutput: maxSnapshotBytes,
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("git %s: %w", c.args[0], err)
	case res.ExitCode != 0:
		message := strings.Join(strings.Fields(r.remote.access.redact(string(res.Stderr))), " ")
		return nil, fmt.Errorf("git %s ended with status %d: %s", c.args[0], res.ExitCode, message[:min(len(message), maxMessage)])
	case res.Truncated:
		return nil, fmt.Errorf("git %s: more than %d bytes of output", c.args[0], maxSnapshotBytes)
	}
	return res.Stdout, nil
}
