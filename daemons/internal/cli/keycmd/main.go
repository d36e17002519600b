// Package keycmd is the salt-key command. It works on the master's folders, so
// the master may be Brine's or Python's, running or not.
package keycmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

// eventTimeout bounds the wait for a master that does not read its bus.
const eventTimeout = 5 * time.Second

type command struct {
	*options
	cfg            *config.Master
	keys           *wheel.Keys
	printer        *cli.Printer
	stdin          io.Reader
	stdout, stderr io.Writer
}

// Main runs the command and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &command{options: newOptions(), stdin: stdin, stdout: stdout, stderr: stderr}
	if code, done := c.Parse(args, stdout, stderr); done {
		return code
	}
	if err := c.check(); err != nil {
		return c.UsageError(stderr, err)
	}
	err := c.run(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "salt-key:", err)
	if exit := (*daemon.ExitError)(nil); errors.As(err, &exit) {
		return exit.Code
	}
	return daemon.ExitFailure
}

func (c *command) run(ctx context.Context) (err error) {
	if c.action == "gen-keys" {
		return c.genKeys() // for anyone, on any host: it needs no configuration
	}
	overrides := c.Overrides()
	if c.Changed("rotate-aes-key") {
		overrides.Set("rotate_aes_key", bool(c.rotate))
	}
	if c.cfg, err = config.LoadMaster(c.ConfigDir, overrides); err != nil {
		return err
	}
	for _, notice := range c.cfg.Notices {
		if notice.Setting == "keys.cache_driver" {
			return errors.New(notice.String()) // the keys are not in the folder
		}
	}
	if err := daemon.BecomeUser(&c.cfg.Common); err != nil {
		return err
	}
	if c.printer, err = c.output.Printer(&c.cfg.Common, c.stdout); err != nil {
		return &daemon.ExitError{Code: daemon.ExitUsage, Err: err}
	}
	c.keys = &wheel.Keys{Config: c.cfg, Roster: &roster.Roster{Keys: pki.NewDir(c.cfg.PKIDir)}, Preserve: bool(c.preserve)}
	if c.cfg.Clustered() && c.action != "gen-signature" {
		if c.keys.Roster, err = roster.Open(ctx, c.cfg); err != nil {
			return err
		}
		defer c.keys.Roster.Store.Close()
	}
	switch c.action {
	case "list":
		states, _ := wheel.ParseStatus(c.word)
		return c.show(c.keys.List(states))
	case "print":
		return c.show(c.keys.Print(c.globs()))
	case "finger":
		return c.show(c.keys.Finger(c.globs(), ""))
	case "gen-signature":
		return c.genSignature()
	}
	return c.change(ctx)
}

func (c *command) globs() []string { return strings.Split(c.word, ",") }

func (c *command) show(report *value.Map, err error) error {
	if err != nil {
		return err
	}
	return c.printer.Print(report, "key", 0)
}

// tell reports progress, unless asked not to.
func (c *command) tell(format string, a ...any) {
	if !c.quiet {
		fmt.Fprintf(c.stdout, format+"\n", a...)
	}
}

// connect gives c.keys the store and the bus, where they exist. Keys can be
// revoked without either, so neither is a reason to stop.
func (c *command) connect(ctx context.Context) (disconnect func() error) {
	_, pull := event.MasterPaths(c.cfg.SockDir)
	bus, up := event.NewSender(pull, c.cfg.MaxEventSize), true
	c.keys.Fire = func(tag string, data *value.Map) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), eventTimeout)
		defer cancel()
		up = up && bus.Fire(ctx, tag, data) == nil
	}
	if c.cfg.Clustered() { // the keys came with the store
		return func() error { bus.Close(); return nil }
	}
	r, err := roster.OpenExisting(ctx, c.cfg)
	if err != nil {
		err = fmt.Errorf("the minions' data in the store was left as it is: %w", err)
	} else {
		c.keys.Roster = r
	}
	return func() error {
		bus.Close()
		if db := c.keys.Roster.Store; db != nil {
			return db.Close()
		}
		return err
	}
}
