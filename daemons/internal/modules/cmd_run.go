package modules

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/logging"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// cmdResult is what became of a command.
type cmdResult struct {
	pid, retcode   int
	stdout, stderr string
	background     bool // so there is no retcode yet
	truncated      bool
}

func (r cmdResult) fields() *value.Map {
	m := value.NewMap("pid", r.pid, "retcode", r.retcode, "stdout", r.stdout, "stderr", r.stderr)
	if r.background {
		m.Set("retcode", nil)
	}
	if r.truncated {
		m.Set("truncated", true)
	}
	return m
}

// runCommand is behind every function of the cmd module that runs something.
func runCommand(ctx context.Context, env *Env, a cmdArgs, mergeStderr bool) (cmdResult, error) {
	level, err := logging.ParseLevel(cmp.Or(a.OutputLoglevel, "debug"))
	if err != nil {
		return cmdResult{}, module.Invalidf("Invalid output_loglevel: %w", err)
	}
	c, err := prepareCommand(ctx, env, &a)
	if err != nil {
		return cmdResult{}, err
	}
	c.MergeStderr = mergeStderr
	log, shown := env.Log.With("command", a.Cmd.program()), a.Cmd.shown()
	if strings.EqualFold(a.OutputLoglevel, "quiet") {
		log, shown = slog.New(slog.DiscardHandler), "REDACTED"
	}
	log.Info("Executing command", "cwd", c.Dir, "runas", a.Runas)

	var raw proc.Result
	if a.Bg {
		raw.PID, err = env.Background.Start(c)
	} else {
		raw, err = proc.Run(ctx, c)
	}
	var res cmdResult
	switch {
	case errors.Is(err, proc.ErrTimeout):
		seconds := strconv.FormatFloat(a.Timeout.Value, 'f', -1, 64)
		res = cmdResult{pid: raw.PID, retcode: 1, stdout: a.Cmd.shown() + " : Timed out after " + seconds + " seconds"}
	case err != nil && ctx.Err() != nil:
		return res, stopped(ctx)
	case err != nil:
		return res, module.Failf("Unable to run command '%s' with the context '%s', reason: %w", shown, value.NewMap("cwd", c.Dir), err)
	case a.Bg:
		return cmdResult{pid: raw.PID, background: true}, nil
	default:
		res = a.interpret(raw, c)
	}

	if res.retcode != 0 && !a.IgnoreRetcode {
		module.SetRetcode(ctx, res.retcode)
		level = max(level, slog.LevelError)
	}
	log.Log(ctx, level, "Command ended", "retcode", res.retcode, "stdout", forLog(res.stdout), "stderr", forLog(res.stderr))
	if a.HideOutput {
		res.stdout, res.stderr = "", ""
	}
	return res, nil
}

// prepareCommand checks the arguments and settles their defaults in a.
func prepareCommand(ctx context.Context, env *Env, a *cmdArgs) (c proc.Cmd, err error) {
	if err := a.render(ctx, env); err != nil {
		return c, err
	}
	if err := checkPermitted(ctx, env, a.Cmd.String()); err != nil {
		return c, err
	}
	if a.Bg && env.Background == nil {
		return c, lacks("a daemon to watch background commands")
	}
	for _, code := range a.SuccessRetcodes {
		if _, err := strconv.Atoi(code); err != nil {
			return c, module.Invalidf("success_retcodes must be a list of integers")
		}
	}
	if c.Args, err = commandWords(ctx, env, a); err != nil {
		return c, err
	}
	if c.Umask, err = parseUmask(a.Umask); err != nil {
		return c, err
	}
	if mask, ok := hostfile.OwnUmask(ctx); ok && c.Umask == nil {
		c.Umask = &mask
	}
	a.Runas = cmp.Or(a.Runas, runasOf(ctx))
	if c.Timeout, err = duration("timeout", a.Timeout.Value); err != nil {
		return c, err
	}
	who, err := lookupAccount(a.Runas, a.Group)
	if err != nil {
		return c, err
	}
	if c.Dir, err = workingFolder(a.Cwd, who); err != nil {
		return c, err
	}
	c.User, c.Env = who.credential, childEnviron(ctx, env, a.CommandOptions, who)
	if !a.StdinRawNewlines {
		a.Stdin.Value = strings.ReplaceAll(a.Stdin.Value, `\n`, "\n")
	}
	if a.Stdin.Set {
		c.Stdin = []byte(a.Stdin.Value)
	}
	if c.MaxOutput = int(env.Opts.Int("max_command_output")); c.MaxOutput <= 0 {
		c.MaxOutput = proc.DefaultMaxOutput
	}
	return c, nil
}

// render puts the command and its folder through the template engine, if one is named.
func (a *cmdArgs) render(ctx context.Context, env *Env) (err error) {
	if a.Template.Value == "" {
		return nil
	}
	texts := []*string{&a.Cmd.text, &a.Cwd}
	for i := range a.Cmd.words {
		texts = append(texts, &a.Cmd.words[i])
	}
	for _, text := range texts {
		if *text, err = env.renderText(ctx, a.Template.Value, a.saltenv(env), "command", []byte(*text), nil); err != nil {
			return module.Failf("Failed to execute cmd with error: %w", err)
		}
	}
	return nil
}

func (o CommandOptions) saltenv(env *Env) string {
	return cmp.Or(o.Saltenv, env.Opts.Text("saltenv"), "base")
}

// checkPermitted applies the deny and allow lists. As in Salt they bind the
// commands that jobs name, and not those of templates and other functions.
func checkPermitted(ctx context.Context, env *Env, line string) error {
	if module.Job(ctx) == nil {
		return nil
	}
	check := func(setting string) (set, matched bool) {
		v, _ := env.setting(ctx, setting, data.Delimiter, sources{})
		patterns, isList := value.Items(v)
		if !isList && value.Truthy(v) {
			patterns = []any{v}
		}
		return len(patterns) > 0, slices.ContainsFunc(patterns, func(p any) bool { return pyre.Glob(value.Str(p), line) })
	}
	_, denied := check("cmd_blacklist_glob")
	if restricted, allowed := check("cmd_whitelist_glob"); denied || restricted && !allowed {
		return module.Failf(`The shell command "%s" is not permitted`, line)
	}
	return nil
}

func commandWords(ctx context.Context, env *Env, a *cmdArgs) (words []string, err error) {
	if a.Shell = cmp.Or(a.Shell, os.Getenv("SHELL"), "/bin/sh"); !executable(a.Shell) {
		return nil, module.Failf("The shell %s is not available", a.Shell)
	}
	if a.PythonShell.Or(module.Job(ctx) != nil || env.Opts.Get("cmd_safe") == false) {
		if a.Cmd.words == nil {
			return []string{a.Shell, "-c", a.Cmd.text}, nil
		}
		if a.PythonShell.Value {
			return append([]string{a.Shell, "-c"}, a.Cmd.words...), nil
		}
	}
	if a.Cmd.words == nil {
		if a.Cmd.words, err = SplitWords(a.Cmd.text); err != nil {
			return nil, err
		}
	}
	if len(a.Cmd.words) == 0 {
		return nil, module.Invalidf("The command is empty")
	}
	return a.Cmd.words, nil
}

// parseUmask reads the digits as octal, even if YAML has made a number of them.
func parseUmask(text module.Opt[string]) (*int, error) {
	if !text.Set {
		return nil, nil
	}
	mask, err := strconv.ParseUint(text.Value, 8, 12)
	if err != nil {
		return nil, module.Failf("Invalid umask: '%s'", text.Value)
	}
	if mask == 0 {
		return nil, module.Failf("Zero umask is not allowed.")
	}
	return new(int(mask & 0o777)), nil
}

func (o CommandOptions) interpret(raw proc.Result, c proc.Cmd) cmdResult {
	res := cmdResult{
		pid: raw.PID, retcode: raw.ExitCode, truncated: raw.Truncated,
		stdout: o.decode(raw.Stdout), stderr: o.decode(raw.Stderr),
	}
	if slices.Contains(o.SuccessRetcodes, strconv.Itoa(res.retcode)) ||
		o.SuccessStdout.foundIn(res.stdout) || o.SuccessStderr.foundIn(res.stderr) {
		res.retcode = 0
	}
	if raw.Truncated {
		notice := fmt.Sprintf("\n[output cut at %d bytes: see max_command_output]", c.MaxOutput)
		if res.stdout += notice; !c.MergeStderr {
			res.stderr += notice
		}
	}
	return res
}

func (o CommandOptions) decode(output []byte) string {
	if !utf8.Valid(output) {
		output = bytes.Map(func(r rune) rune { return r }, output) // each bad byte becomes U+FFFD
	}
	if o.Rstrip {
		output = bytes.TrimRightFunc(output, unicode.IsSpace)
	}
	return string(output)
}

// forLog keeps one command from filling the log.
func forLog(output string) string {
	const limit = 16 << 10
	if len(output) > limit {
		return strings.ToValidUTF8(output[:limit], "") + "..."
	}
	return output
}
