// Package cpcmd is the salt-cp command.
package cpcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/spf13/pflag"

	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

// exitNoSource is Salt's exit code for a source that does not exist.
const exitNoSource = 42

type options struct {
	*daemon.Flags
	target              *cli.TargetFlags
	output              *cli.OutputFlags
	chunked, noCompress bool
	timeout             uint
}

func newOptions() *options {
	o := &options{Flags: daemon.NewFlags("salt-cp", "[options] TARGET SOURCE... DEST")}
	o.BoolVarP(&o.chunked, "chunked", "C", false, "send in pieces, which allows large and binary files, and folders")
	o.BoolVarP(&o.noCompress, "no-compression", "n", false, "send those pieces without gzip")
	o.UintVarP(&o.timeout, "timeout", "t", 0, "`SECONDS` to wait before asking minions whether they are still working")
	o.output = cli.AddOutputFlags(o.FlagSet)
	targets := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.target = cli.AddTargetFlags(targets)
	targets.Lookup("compound").Shorthand = "" // here -C is --chunked
	o.AddFlagSet(targets)
	return o
}

// Main runs the command and returns its exit code. As in Salt, what becomes of
// a file on a minion shows in the output alone.
func Main(ctx context.Context, argv []string, _ io.Reader, stdout, stderr io.Writer) int {
	o := newOptions()
	if code, done := o.Parse(argv, stdout, stderr); done {
		return code
	}
	if o.NArg() < 3 {
		return o.UsageError(stderr, errors.New("expected a target, at least one source, and a destination"))
	}
	t, err := o.target.Target(o.Arg(0))
	if err != nil {
		return o.UsageError(stderr, err)
	}
	items, err := plan(o.Args()[1:o.NArg()-1], o.Arg(o.NArg()-1), o.chunked)
	if errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintln(stderr, "salt-cp:", err)
		return exitNoSource
	} else if err != nil {
		return fail(stderr, err)
	}
	cfg, log, err := cli.LoadMaster(o.Flags, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "salt-cp:", err)
		return daemon.ExitUsage
	}
	defer log.Close()
	printer, err := o.output.Printer(&cfg.Common, stdout)
	if err != nil {
		return o.UsageError(stderr, err)
	}
	if t.Expr, t.Type, err = target.ExpandNodegroup(t.Expr, t.Type, cfg.Nodegroups); err != nil {
		return fail(stderr, err)
	}
	local, release, err := client.Local(cfg, log.Logger)
	if err != nil {
		return fail(stderr, err)
	}
	defer release()
	s := &sender{
		client: local, target: t, timeout: time.Duration(o.timeout) * time.Second,
		chunkSize: cfg.SaltCPChunkSize, compress: !o.noCompress, results: map[string]any{},
	}
	if o.chunked {
		err = s.sendChunked(ctx, items)
	} else {
		err = s.sendWhole(ctx, items, o.Arg(o.NArg()-1))
	}
	if errors.Is(err, client.ErrNoMinions) {
		fmt.Fprintln(stdout, "No minions matched the target. No command was sent, no jid was assigned.")
		return 0
	}
	if len(s.results) > 0 {
		err = errors.Join(err, printer.Print(value.Of(s.results), "", 0))
	}
	if err != nil {
		return fail(stderr, err)
	}
	return 0
}

func fail(stderr io.Writer, err error) int {
	fmt.Fprintln(stderr, "salt-cp:", err)
	return daemon.ExitFailure
}
