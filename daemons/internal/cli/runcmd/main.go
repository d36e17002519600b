// Package runcmd is the salt-run command.
package runcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/mine"
	"github.com/brine/brine/daemons/internal/pillar"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/runner"
	"github.com/brine/brine/framing/value"
)

// command is one run of salt-run.
type command struct {
	*daemon.Flags
	output            *cli.OutputFlags
	args              *cli.ArgFlags
	auth              *cli.AuthFlags
	timeout           float64
	jid               string
	doc, async, quiet bool

	funcs   *runner.Table
	cfg     *config.Master
	log     *slog.Logger
	client  *client.Client
	printer *cli.Printer
	stdout  io.Writer
}

func newCommand(stdout io.Writer) *command {
	c := &command{Flags: daemon.NewFlags("salt-run", "[options] <function> [arguments]"), funcs: runner.NewTable(), stdout: stdout}
	c.BoolVarP(&c.doc, "doc", "d", false, "print the help of all runners, or of one module or function")
	cli.Alias(c.FlagSet, "doc", "documentation")
	c.Float64VarP(&c.timeout, "timeout", "t", 0, "`SECONDS` to wait for minions before asking who is still working (default: the timeout setting)")
	c.BoolVar(&c.async, "async", false, "have the master run it, and do not wait")
	c.StringVar(&c.jid, "jid", "", "store the run under this job `ID`")
	c.BoolVar(&c.quiet, "quiet", false, "do not print the result")
	c.Bool("skip-grains", false, "has no effect: grains are read only when they are used")
	c.args = cli.AddArgFlags(c.FlagSet)
	c.output = cli.AddOutputFlags(c.FlagSet)
	c.auth = cli.AddAuthFlags(c.FlagSet)
	cli.Unsupported(c.FlagSet, "saltfile", "", true, "a Saltfile is not supported")
	for _, name := range []string{"hard-crash", "profiling-enabled", "profiling-path"} {
		cli.Unsupported(c.FlagSet, name, "", false, "it applies only to Python")
	}
	return c
}

// Main runs the command and returns its exit code.
func Main(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := newCommand(stdout)
	if code, done := c.Parse(argv, stdout, stderr); done {
		return code
	}
	words, err := c.args.Words(stdin)
	if err == nil && (c.doc || len(words) == 0) {
		if err = c.printDocs(words); err == nil {
			return 0
		}
	}
	if err = errors.Join(err, c.check(), c.auth.Check()); err != nil {
		return c.UsageError(stderr, err)
	}
	cfg, log, err := cli.LoadMaster(c.Flags, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "salt-run:", err)
		return daemon.ExitUsage
	}
	defer log.Close()
	c.cfg, c.log = cfg, log.Logger
	code, err := c.run(ctx, words, stdin, stderr)
	exit := &daemon.ExitError{Code: daemon.ExitFailure}
	switch errors.As(err, &exit); {
	case err == nil:
		return code
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "\nExiting gracefully on Ctrl-c")
	default:
		fmt.Fprintln(stderr, "salt-run:", err)
	}
	return exit.Code
}

func (c *command) check() error {
	switch {
	case c.jid != "" && !jid.Valid(c.jid):
		return fmt.Errorf("'%s' is not a valid JID", c.jid)
	case c.async && (c.jid != "" || c.timeout > 0):
		return errors.New("with --async the master chooses the job id and the timeout")
	}
	return nil
}

func (c *command) printDocs(words []string) error {
	if len(words) > 1 {
		return errors.New("--doc takes one name")
	}
	name := append(words, "")[0]
	docs := runner.Docs(c.funcs, name)
	if docs.Len() == 0 {
		return fmt.Errorf("there is no runner %q", name)
	}
	for fun, help := range docs.All() {
		fmt.Fprintf(c.stdout, "%s:\n%s\n\n", fun, help)
	}
	return nil
}

func (c *command) run(ctx context.Context, words []string, stdin io.Reader, stderr io.Writer) (code int, err error) {
	// The client is made first, so that it acts as the user who gave the command.
	local, release, err := client.Local(c.cfg, c.log)
	if err != nil {
		return 0, err
	}
	defer release()
	if c.client = local; c.timeout > 0 {
		local.Timeout = client.Seconds(c.timeout)
	}
	if err := c.auth.LogIn(ctx, c.cfg, local, stdin, stderr); err != nil {
		return 0, err
	}
	if local.Credentials != nil && (c.jid != "" || c.timeout > 0) {
		return 0, errors.New("for a user who logs in, the master chooses the job id and the timeout")
	}
	call := runner.Call{Fun: words[0], User: local.User, JID: c.jid}
	call.Args, call.Kwargs = args.Parse(words[1:], c.args.NoParse())
	if call = call.Bound(); c.async {
		tag, _, err := local.Runner(ctx, call.Fun, call.Args, call.Kwargs)
		if err == nil {
			c.log.Warn("Running in asynchronous mode; the result goes to the event bus and the job cache. This execution is running under tag " + tag)
		}
		return 0, err
	}
	if local.Credentials == nil {
		if err := daemon.BecomeUser(&c.cfg.Common); err != nil {
			return 0, err
		}
	}
	if c.printer, err = c.output.Printer(&c.cfg.Common, c.stdout); err != nil {
		return 0, &daemon.ExitError{Code: daemon.ExitUsage, Err: err}
	}
	result, err := c.call(ctx, call)
	if err != nil || ctx.Err() != nil {
		return 0, errors.Join(err, ctx.Err())
	}
	return exitCode(result), c.print(result.Get("return"))
}

// call runs the runner in this process, and returns the data of its ret event.
// For a user who logs in the master runs it, since it decides what they may do.
func (c *command) call(ctx context.Context, call runner.Call) (*value.Map, error) {
	if c.client.Credentials != nil {
		return c.client.RunnerResult(ctx, call.Fun, call.Args, call.Kwargs)
	}
	fleet, err := roster.OpenCurrent(ctx, c.cfg)
	switch {
	case err != nil:
		return nil, err
	case fleet.Store != nil:
		defer fleet.Store.Close()
	case runner.NeedsStore(call.Fun): // the master, if there is one, is Python's and has the data
		return c.client.RunnerResult(ctx, call.Fun, call.Args, call.Kwargs)
	}
	_, pull := event.MasterPaths(c.cfg.SockDir)
	bus := event.NewSender(pull, c.cfg.MaxEventSize)
	defer bus.Close()
	if call.JID == "" {
		call.JID = jid.New()
	}
	if c.cfg.ShowJID {
		fmt.Fprintln(c.stdout, "jid:", call.JID)
	}
	env := &runner.Env{
		Config: c.cfg, Log: c.log, Funcs: c.funcs, Roster: fleet, Client: c.client,
		Fire: bus.Fire, Connected: c.connected, Stdout: c.stdout, Python: pyhost.New(&c.cfg.Common, c.log),
	}
	env.Python.Stdout = c.stdout
	env.Pillar = sync.OnceValues(func() (*pillar.Compiler, error) {
		host := pillar.Host{Files: env.Files()}
		if fleet.Store != nil {
			host.Mine, host.Runner = mine.New(c.cfg, fleet), env.Call
		}
		return pillar.New(&c.cfg.Common, c.log, host)
	})
	return env.Run(ctx, call), nil
}

// connected asks the master, which alone knows who is on its port.
func (c *command) connected(ctx context.Context, addresses bool) (map[string]string, error) {
	present := map[string]string{}
	if !addresses {
		ids, err := c.client.Connected(ctx)
		for _, id := range ids {
			present[id] = ""
		}
		return present, err
	}
	result, err := c.client.RunnerResult(ctx, "manage.present", nil, value.NewMap("show_ip", true))
	if err == nil && result.Map("return") == nil {
		err = fmt.Errorf("the master answered: %s", value.Str(result.Get("return")))
	}
	for id, addr := range result.Map("return").All() {
		present[value.Str(id)] = value.Str(addr)
	}
	return present, err
}

func (c *command) print(ret any) error {
	if c.quiet {
		return nil
	}
	m, _ := ret.(*value.Map)
	if m.Len() == 2 && m.Has("data") && m.Has("outputter") {
		ret = m.Get("data")
	}
	return c.printer.Print(ret, m.Text("outputter"), 0)
}

// exitCode returns the first retcode in a run's result, its return, or that return's data.
func exitCode(result *value.Map) int {
	for _, m := range []*value.Map{result, result.Map("return"), result.Map("return").Map("data")} {
		if code := m.Int("retcode"); code < 0 || code > 255 {
			return daemon.ExitFailure
		} else if m.Has("retcode") {
			return int(code)
		}
	}
	return 0
}
