// Package callcmd is the salt-call command.
package callcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/minion"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// Salt's exit codes for a key that waits for acceptance, and an unknown function.
const (
	exitPending    = 2
	exitNoFunction = 255
)

// call is one run of the command.
type call struct {
	*options
	printer *cli.Printer
	log     *slog.Logger
	stdout  io.Writer
	stderr  io.Writer
}

// Main runs the command and returns its exit code.
func Main(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	o := newOptions()
	if code, done := o.flags.Parse(argv, stdout, stderr); done {
		return code
	}
	words, err := o.words(stdin)
	if err != nil {
		return o.flags.UsageError(stderr, err)
	}
	c := call{options: o, stdout: stdout, stderr: stderr}
	cfg, err := config.LoadMinion(o.flags.ConfigDir, o.overrides())
	if err != nil {
		return c.fail(err)
	}
	if err := o.checkRoots(cfg.FileClient); err != nil {
		return o.flags.UsageError(stderr, err)
	}
	cfg.Opts.Set("__cli", "salt-call")
	if c.printer, err = o.output.Printer(&cfg.Common, stdout); err != nil {
		return o.flags.UsageError(stderr, err)
	}
	warn := func(err error) { fmt.Fprintln(stderr, "salt-call: warning:", err) }
	if err := daemon.BecomeOwner(&cfg.Common, warn); err != nil {
		return c.fail(err)
	}
	logs, err := daemon.NewLog(&cfg.Common, stderr)
	if err != nil {
		return c.fail(err)
	}
	defer logs.Close()
	c.log = logs.Logger
	if err := cfg.Refusal(); err != nil {
		return c.fail(err)
	}
	daemon.LogNotices(ctx, c.log, &cfg.Common)
	if err := cfg.CacheID(); err != nil {
		c.log.Warn("Cannot save the minion's id", "error", err)
	}
	caller, err := minion.NewCaller(ctx, cfg, c.log)
	if err != nil {
		return c.fail(err)
	}
	code := c.run(ctx, caller, words)
	if err := caller.Close(); err != nil {
		return c.fail(err)
	}
	return code
}

func (c call) fail(err error) int {
	fmt.Fprintln(c.stderr, "salt-call:", err)
	switch exit, ok := errors.AsType[*daemon.ExitError](err); {
	case ok:
		return exit.Code
	case errors.Is(err, channel.ErrPending):
		return exitPending
	case errors.Is(err, channel.ErrRejected):
		return daemon.ExitNoPerm
	}
	return daemon.ExitFailure
}

func (c call) run(ctx context.Context, caller *minion.Caller, words []string) int {
	fun := words[0]
	var metadata any
	if c.setMetadata != "" {
		metadata = args.Yamlify(c.setMetadata)
	}
	result, load := caller.Call(ctx, fun, args.Join(args.Parse(words[1:], c.arguments.NoParse())), metadata)
	if _, suggestions := result.Return.(*value.Map); result.Err != nil && !suggestions {
		return c.explain(fun, result)
	}
	if result.Err == nil && !c.grains && !c.doc {
		caller.Record(ctx, load, c.stdout)
	}
	if result.Err == nil && !c.noReturnEvent && !c.grains && !c.doc {
		if err := caller.Report(ctx, load); err != nil {
			c.log.Warn("The function ran, but the master did not get its return", "error", err)
		}
	}
	shown, out := result.Return, result.Out
	if c.showMetadata {
		shown, out = load, "nested"
	}
	if !c.doc {
		shown = value.NewMap("local", shown)
	}
	if err := c.printer.Print(shown, out, result.Retcode); err != nil {
		return c.fail(err)
	}
	if result.Retcode != 0 && !c.passRetcode {
		return daemon.ExitFailure
	}
	return result.Retcode
}

// explain reports a call that failed, in Salt's words.
func (c call) explain(fun string, result module.Result) int {
	switch module.KindOf(result.Err) {
	case module.Unavailable:
		fmt.Fprintln(c.stderr, result.Return)
		return exitNoFunction
	case module.Failed:
		fmt.Fprintf(c.stderr, "Error running '%s': %v\n", fun, result.Err)
	case module.Invalid:
		fmt.Fprintln(c.stderr, result.Err)
	default:
		fmt.Fprintln(c.stderr, result.Return)
	}
	return daemon.ExitFailure
}
