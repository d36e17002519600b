// Package saltcmd is the salt command.
package saltcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

// exitNoReturn is Salt's exit code when there is nothing to show.
const exitNoReturn = 2

const lookupHint = "The minions may not have all finished running and any remaining minions will return upon completion. " +
	"To look up the return data for this job later, run the following command:\n\nsalt-run jobs.lookup_jid "

// command is one run of salt.
type command struct {
	*options
	cfg            *config.Master
	log            *slog.Logger
	client         *client.Client
	printer        *cli.Printer
	stdout, stderr io.Writer
	jid            string // of the user's job, once it is published
}

// Main runs the command and returns its exit code.
func Main(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	o := newOptions()
	if code, done := o.Parse(argv, stdout, stderr); done {
		return code
	}
	words, err := o.args.Words(stdin)
	if err = errors.Join(err, o.auth.Check()); err != nil {
		return o.UsageError(stderr, err)
	}
	request, err := o.request(words)
	if errors.As(err, new(incomplete)) {
		fmt.Fprintln(stderr, err)
		return exitIncomplete
	} else if err != nil {
		return o.UsageError(stderr, err)
	}
	cfg, log, err := cli.LoadMaster(o.Flags, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "salt:", err)
		return daemon.ExitUsage
	}
	defer log.Close()
	c := &command{options: o, cfg: cfg, log: log.Logger, stdout: stdout, stderr: stderr}
	if c.printer, err = o.output.Printer(&cfg.Common, stdout); err != nil {
		return o.UsageError(stderr, err)
	}
	local, release, err := client.Local(cfg, c.log)
	if err != nil {
		return c.fail(ctx, err)
	}
	defer release()
	c.client = local
	if err := o.auth.LogIn(ctx, cfg, local, stdin, stderr); err != nil {
		return c.fail(ctx, err)
	}
	code, err := c.run(ctx, request)
	if err != nil {
		return c.fail(ctx, err)
	}
	return code
}

func (c *command) run(ctx context.Context, r client.Request) (code int, err error) {
	// Python's master leaves nodegroups to its clients.
	if r.Target.Expr, r.Target.Type, err = target.ExpandNodegroup(r.Target.Expr, r.Target.Type, c.cfg.Nodegroups); err != nil {
		return 0, err
	}
	if c.preview {
		return c.previewTarget(ctx, r.Target)
	}
	if c.safeLimit > 1 && !c.batch.Given() {
		minions, err := c.selectMinions(ctx, r.Target)
		if err != nil {
			return 0, fmt.Errorf("--batch-safe-limit: %w", err)
		}
		if len(minions) >= c.safeLimit {
			fmt.Fprintln(c.stdout, "\nNOTICE: Too many minions targeted, switching to batch execution.")
			c.batch = c.safeSize
		}
	}
	if c.subset > 0 {
		if r.Target, err = client.Subset(ctx, c.client.Start, r, c.subset); err != nil {
			return 0, err
		}
	}
	switch {
	case c.static:
		return c.runStatic(ctx, r)
	case c.batch.Given():
		return c.runBatches(ctx, r)
	case c.async:
		p, err := c.client.Publish(ctx, r)
		if err == nil {
			fmt.Fprintln(c.stdout, "Executed command with job ID:", p.JID)
		}
		return 0, err
	}
	return c.runPlain(ctx, r)
}

func (c *command) previewTarget(ctx context.Context, t roster.Target) (int, error) {
	if os.Getenv("GOGC") == "" {
		// A fleet's cached data passes through, and only ids are kept.
		defer debug.SetGCPercent(debug.SetGCPercent(400))
	}
	minions, err := c.selectMinions(ctx, t)
	if err != nil {
		return 0, err
	}
	return c.printWhole(value.Of(minions), "")
}

// printWhole prints a command's only result. An empty one is a failure.
func (c *command) printWhole(data any, out string) (int, error) {
	if err := c.printer.Print(data, out, 0); err != nil || value.Truthy(data) {
		return 0, err
	}
	fmt.Fprintln(c.stderr, "ERROR: No return received")
	return exitNoReturn, nil
}

// fail reports why the command ended early, and returns the exit code.
func (c *command) fail(ctx context.Context, err error) int {
	switch {
	case ctx.Err() != nil:
		fmt.Fprintln(c.stderr, "\nExiting gracefully on Ctrl-c")
	case errors.Is(err, client.ErrNoMinions):
		fmt.Fprintln(c.stdout, "No minions matched the target. No command was sent, no jid was assigned.")
		code, err := c.printWhole(value.NewMap(), "")
		if err != nil {
			return c.fail(ctx, err)
		}
		return code
	case errors.Is(err, client.ErrUnreachable):
		fmt.Fprintf(c.stderr, "The salt master could not be contacted. Is master running?\n%v\n", err)
	default:
		fmt.Fprintln(c.stderr, "ERROR:", err)
	}
	if c.jid != "" {
		fmt.Fprintf(c.stderr, "This job's jid is: %s\n%s%[1]s\n", c.jid, lookupHint)
	}
	return daemon.ExitFailure
}
