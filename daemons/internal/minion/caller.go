package minion

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/resources/periodic"
	"github.com/brine/brine/daemons/internal/returner"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

// Caller runs functions in its own process, as salt-call does. It keeps a
// daemon on the same host informed, if there is one.
type Caller struct {
	host  *host
	scope *scope.Scope
}

// NewCaller signs in to the first master that will have it and fetches the
// pillar, unless file_client is local. The caller must Close the result.
func NewCaller(ctx context.Context, cfg *config.Minion, log *slog.Logger) (*Caller, error) {
	c := &Caller{scope: scope.New(ctx)}
	if err := c.start(ctx, cfg, log); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Caller) start(ctx context.Context, cfg *config.Minion, log *slog.Logger) (err error) {
	masters := noMaster
	if cfg.FileClient != "local" && !cfg.Masterless() {
		masters = anyMaster
		if err := os.MkdirAll(cfg.PKIDir, 0o700); err != nil {
			return err
		}
	}
	if c.host, err = newHost(ctx, c.scope, cfg, log, masters); err != nil {
		return err
	}
	pub, pull, err := event.MinionPaths(cfg.SockDir, cfg.ID, cfg.HashType)
	if err != nil {
		return err
	}
	d := &localDaemon{pub: pub, sender: event.NewSender(pull, cfg.MaxEventSize), log: log}
	c.scope.Defer(d.sender.Close)
	env := c.host.env
	env.FireLocal, env.Jobs, env.HeldJob = d.sender.Fire, d, d.held
	env.Periodic = d.periodic
	env.RefreshGrains = d.alsoAsk("grains_refresh", env.RefreshGrains)
	env.RefreshPillar = d.alsoAsk("pillar_refresh", env.RefreshPillar)
	if masters == noMaster {
		return nil
	}
	l := c.host.mainLine()
	return errors.Join(inTurn(ctx, l.masters, l.masters[0].cfg.AuthTimeout, func(u *uplink, limit time.Duration) error {
		if _, err := u.signIn(ctx, limit); err != nil {
			return err
		}
		l.moveTo(u)
		return c.host.refreshPillar(ctx)
	})...)
}

// Close ends everything that the caller started.
func (c *Caller) Close() error { return c.scope.Close() }

// Call runs a function. It returns the result, and the load that describes it.
func (c *Caller) Call(ctx context.Context, fun string, arg []any, metadata any) (module.Result, *value.Map) {
	job := value.NewMap("fun", fun, "pid", os.Getpid(), "jid", jid.New(), "tgt", "salt-call", "arg", arg)
	if metadata != nil {
		job.Set("metadata", metadata)
	}
	result := c.host.env.Funcs.Run(ctx, c.host.envOn(c.host.mainLine()), fun, arg, job)
	load := returnLoad(job, result.Fields(), nil)
	load.Set("id", c.host.cfg.ID)
	return result, load
}

// Report sends a load from Call to the master, if there is one, as a new job.
func (c *Caller) Report(ctx context.Context, load *value.Map) error {
	l := c.host.mainLine()
	if l.current() == nil {
		return nil
	}
	load = load.Copy()
	load.Set("jid", "req")
	if err := fit(load, c.host.cfg.MaxRequestSize); err != nil {
		load.Update(failure(err))
	}
	_, err := l.once(ctx, (*channel.Client).Call, "_return", load)
	return err
}

// Record gives a load from Call to the returners of the return setting, and
// logs what fails. The local returner prints to stdout.
func (c *Caller) Record(ctx context.Context, load *value.Map, stdout io.Writer) {
	h := c.host
	returners, _ := h.returners(h.cfg.Return, returner.Job{Program: "salt-call", Stdout: stdout, Option: h.option(ctx, h.mainLine())})
	ordered := value.NewMap()
	copyFields(ordered, load, "jid", "return", "retcode", "out", "id", "fun", "fun_args", "metadata", "success")
	h.record(ctx, returners, ordered)
}

// localDaemon reaches a running salt-minion through its event bus.
type localDaemon struct {
	pub    string
	sender *event.Sender
	log    *slog.Logger
}

const localAnswerWait = 5 * time.Second

// alsoAsk returns refresh, followed by asking the daemon to do the same.
func (d *localDaemon) alsoAsk(tag string, refresh func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := refresh(ctx); err != nil {
			return err
		}
		if err := d.sender.Fire(ctx, tag, value.NewMap("force_refresh", true)); err != nil {
			d.log.Debug("No running minion to tell of the refresh", "error", err)
		}
		return nil
	}
}

// Running implements modules.Jobs.
func (d *localDaemon) Running() (jobs []*value.Map) {
	for _, item := range d.ask(value.NewMap()).List("jobs") {
		if job, ok := item.(*value.Map); ok {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// Kill implements modules.Jobs.
func (d *localDaemon) Kill(jid string) bool { return d.ask(value.NewMap("kill", jid)).Bool("killed") }

func (d *localDaemon) held(jid string) *value.Map { return d.ask(value.NewMap("held", jid)).Map("job") }

func (d *localDaemon) periodic(ctx context.Context, request *value.Map) (*value.Map, error) {
	answer, err := d.exchange(ctx, value.NewMap("periodic", request))
	if answer.Has("error") {
		return nil, errors.New(answer.Text("error"))
	}
	return answer, err
}

// ask returns the daemon's answer, or nil. With no daemon there are no jobs.
func (d *localDaemon) ask(request *value.Map) *value.Map {
	answer, err := d.exchange(context.Background(), request)
	if errors.Is(err, periodic.ErrNoMinion) {
		d.log.Debug("No running minion to ask about jobs", "error", err)
	} else if err != nil {
		d.log.Error("Cannot learn what jobs there are", "error", err)
	}
	return answer
}

func (d *localDaemon) exchange(ctx context.Context, request *value.Map) (*value.Map, error) {
	ctx, cancel := context.WithTimeout(ctx, localAnswerWait)
	defer cancel()
	listener, err := event.Dial(ctx, d.pub)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", periodic.ErrNoMinion, err)
	}
	defer listener.Close()
	token := rand.Text()
	request.Set("token", token)
	for err = d.sender.Fire(ctx, jobsRequestTag, request); err == nil; {
		var packed event.Packed
		if packed, err = listener.Next(ctx); packed.Tag == jobsAnswerTag+token {
			var answer event.Event
			if answer, err = packed.Decode(); err == nil {
				return answer.Data, nil
			}
		}
	}
	return nil, fmt.Errorf("the running minion did not answer, and only Brine's does: %w", err)
}
