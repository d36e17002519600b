package git

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
)

// account holds the arguments that every state and function takes.
type account struct {
	User string `salt:"user" doc:"The user to run git as."`
	_    any    `salt:"password,unsupported"`
	_    any    `salt:"output_encoding,unsupported"`
}

// repo runs git in one folder, as one user.
type repo struct {
	env  *modules.Env
	dir  string // empty for the user's home
	user string
}

// open takes a relative folder to be in the user's home.
func (a account) open(env *modules.Env, dir string) repo {
	if dir != "" && !filepath.IsAbs(dir) {
		dir = filepath.Join(hostfile.ExpandHome("~"+a.User), dir)
	}
	return repo{env: env, dir: dir, user: a.User}
}

// exec runs git. An exit status other than zero is not an error.
func (r repo) exec(ctx context.Context, args ...string) (modules.Output, error) {
	return r.env.Exec(ctx, modules.Program{Args: append([]string{"git"}, args...), Dir: r.dir, Runas: r.user})
}

// run returns the output of a command that must succeed.
func (r repo) run(ctx context.Context, args ...string) (string, error) {
	out, err := r.exec(ctx, args...)
	if err == nil && out.Code != 0 {
		err = failure(args, out)
	}
	return out.Stdout, err
}

// commandError is git's refusal. A state quotes the message without the command.
type commandError struct{ command, message string }

func (e *commandError) Error() string {
	return strings.TrimSuffix("Command 'git "+e.command+"' failed: "+e.message, ": ")
}

func failure(args []string, out modules.Output) error {
	return module.Failf("%w", &commandError{redact(strings.Join(args, " ")), redact(cmp.Or(out.Stderr, out.Stdout))})
}

var urlCredentials = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(https?://)[^/\s]*@`) })

// redact hides the user and password of each URL in a text.
func redact(text string) string { return urlCredentials().ReplaceAllString(text, "$1<redacted>@") }
