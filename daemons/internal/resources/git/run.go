package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
)

// account holds the arguments that every state and function takes.
type account struct {
	User string `salt:"user" doc:"The user to run git as."`
	_    any    `salt:"password,unsupported"`
	_    any    `salt:"output_encoding,unsupported"`
}

// word is an argument that git takes as an operand: a URL, or the name of a ref or remote.
type word string

func (w *word) Coerce(v any) error {
	var text module.Opt[string]
	if err := text.Coerce(v); err != nil {
		return err
	}
	if strings.HasPrefix(text.Value, "-") || strings.ContainsFunc(text.Value, unicode.IsControl) {
		return errors.New("must not begin with '-' or hold a control character")
	}
	*w = word(text.Value)
	return nil
}

// repo runs git in one folder, as one user.
type repo struct {
	env     *modules.Env
	dir     string // empty for the user's home
	user    string
	options []string // before the subcommand
	vars    map[string]string
	access
}

// open takes a relative folder to be in the user's home.
func (a account) open(env *modules.Env, dir string) repo {
	if dir != "" && !filepath.IsAbs(dir) {
		dir = filepath.Join(hostfile.ExpandHome("~"+a.User), dir)
	}
	// Without optional locks, git status leaves the index as it is.
	return repo{env: env, dir: dir, user: a.User, vars: map[string]string{"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}}
}

func (r repo) in(dir string) repo {
	r.dir = dir
	return r
}

func (r repo) with(name, text string) repo {
	r.vars = maps.Clone(r.vars)
	r.vars[name] = text
	return r
}

// exec runs git. An exit status other than zero is not an error.
func (r repo) exec(ctx context.Context, args ...string) (modules.Output, error) {
	// Housekeeping that detached itself would outlive the job.
	program := []string{"git", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"}
	out, err := r.env.Exec(ctx, modules.Program{Args: slices.Concat(program, r.options, args), Dir: r.dir, Runas: r.user, Env: r.vars})
	out.Stderr = r.hide(out.Stderr)
	return out, err
}

// must runs a command that must succeed.
func (r repo) must(ctx context.Context, args ...string) (modules.Output, error) {
	out, err := r.exec(ctx, args...)
	if err == nil && out.Code != 0 {
		err = failure(args, out)
	}
	return out, err
}

// run returns the output of a command that must succeed.
func (r repo) run(ctx context.Context, args ...string) (string, error) {
	out, err := r.must(ctx, args...)
	return out.Stdout, err
}

// ask runs a command whose exit status of one means no.
func (r repo) ask(ctx context.Context, args ...string) (output string, yes bool, err error) {
	out, err := r.exec(ctx, args...)
	if err == nil && out.Code != 0 && out.Code != 1 {
		err = failure(args, out)
	}
	return out.Stdout, err == nil && out.Code == 0, err
}

// commandError is git's refusal. A state quotes the message without the command.
type commandError struct{ command, message string }

func (e *commandError) Error() string {
	return strings.TrimSuffix("Command 'git "+e.command+"' failed: "+e.message, ": ")
}

func failure(args []string, out modules.Output) error {
	return module.Failf("%w", &commandError{web.RedactText(strings.Join(args, " ")), web.RedactText(cmp.Or(out.Stderr, out.Stdout))})
}
