// Package runner holds the functions that run on the master's host rather than
// on minions. salt-run calls them in its own process, and the master for its
// clients, peers, reactors and schedule. A function stops when its context ends.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pillar"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

// recordTimeout bounds the storing and announcing of a result, which go on
// after the runner's context has ended.
const recordTimeout = 30 * time.Second

// Env is what a runner may ask of its host. Runners share one.
type Env struct {
	Config *config.Master
	Log    *slog.Logger
	Funcs  *Table
	// Roster's Store is nil where Brine's master has never run; see [NeedsStore].
	Roster *roster.Roster
	// Client publishes jobs as the master's own user, and listens to the bus.
	Client *client.Client
	Fire   func(ctx context.Context, tag string, data *value.Map) error
	// Connected returns the connected minions, each with its address if asked.
	Connected func(ctx context.Context, addresses bool) (map[string]string, error)
	// Pillar returns the host's one compiler. salt-run makes it on first use, so
	// that a fault in its settings stops only the runners that need it.
	Pillar func() (*pillar.Compiler, error)
	// Python runs the site's own runners, and those of Python Salt.
	Python *pyhost.Host
	// Stdout is salt-run's output, and nil in the master.
	Stdout io.Writer
}

// Table is a table of runners.
type Table = module.Table[*Env]

// NewTable returns every runner.
func NewTable() *Table {
	return module.NewTable(
		cacheModule(),
		docModule(),
		eventModule(),
		fileserverModule(),
		gitPillarModule(),
		jobsModule(),
		manageModule(),
		matchModule(),
		mineModule(),
		pillarModule(),
		saltModule(),
		saltutilModule(),
		stateModule(),
		testModule(),
	).Extend(inPython())
}

// A Call is one run of a runner. All of it is stored and announced, so it must
// hold no credentials.
type Call struct {
	Fun    string
	Args   []any
	Kwargs *value.Map
	User   string
	JID    string // made if it is empty
}

// Bound returns c with its arguments as the function will read them, which is
// the form to check against grants.
func (c Call) Bound() Call {
	c.Args, c.Kwargs = args.Split(args.Join(c.Args, c.Kwargs))
	return c
}

// Tag returns the tag under which a run's events are fired.
func Tag(jid string) string { return "salt/run/" + jid }

// Run runs a runner as a job. It returns the data of the job's ret event: fun,
// jid, user, fun_args, return, success and, after an error, retcode.
func (env *Env) Run(ctx context.Context, c Call) *value.Map {
	if c = c.Bound(); c.JID == "" {
		c.JID = jid.New()
	}
	funArgs := value.NewList(c.Args...)
	if c.Kwargs.Len() > 0 {
		funArgs.Append(c.Kwargs)
	}
	job := value.NewMap("fun", "runner."+c.Fun, "jid", c.JID, "user", c.User, "fun_args", funArgs)
	env.announce(ctx, Tag(c.JID)+"/new", job)

	result := env.Funcs.Run(ctx, env, c.Fun, args.Join(c.Args, c.Kwargs), job)
	data := job.Copy()
	data.Update(value.NewMap("_stamp", time.Now().UTC().Format("2006-01-02T15:04:05.000000-07:00"), "return", result.Return, "success", result.Success))
	if result.Err != nil {
		data.Set("retcode", 1)
		if kind := module.KindOf(result.Err); kind != module.Unavailable && kind != module.BadArguments {
			data.Set("return", fmt.Sprintf("Exception occurred in runner %s: %v", c.Fun, result.Err))
		}
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if err := env.record(ctx, c, data); err != nil {
		env.Log.Error("Cannot store a runner's result", "jid", c.JID, "error", err)
	}
	env.announce(ctx, Tag(c.JID)+"/ret", data)
	return data
}

// Call calls a runner as a template does: without events or a record.
func (env *Env) Call(ctx context.Context, fun string, positional []any, kwargs *value.Map) (any, error) {
	return env.Funcs.Call(ctx, env, fun, positional, kwargs)
}

// announce fires an event if there is a bus: salt-run works with the master down.
func (env *Env) announce(ctx context.Context, tag string, data *value.Map) {
	if err := env.Fire(ctx, tag, data); err != nil {
		env.Log.Debug("Cannot fire an event", "tag", tag, "error", err)
	}
}

// record stores a run as a job that the master ran on itself.
func (env *Env) record(ctx context.Context, c Call, data *value.Map) error {
	db, id := env.Roster.Store, env.Config.ID
	if db == nil || !env.Config.JobCache || !env.Config.RunnerReturns {
		return nil
	}
	load := value.NewMap("id", id, "tgt", id, "jid", c.JID, "fun", data.Get("fun"), "user", c.User)
	if err := db.SaveJob(ctx, store.Job{JID: c.JID, Load: load}); err != nil {
		return err
	}
	load.Set("return", data)
	_, err := db.SaveReturn(ctx, store.Return{JID: c.JID, Minion: id, Load: load})
	return err
}

// targetArgs are the arguments of a runner that works on some minions.
type targetArgs struct {
	Tgt     any    `salt:"tgt,required" doc:"The minions."`
	TgtType string `salt:"tgt_type" default:"glob" doc:"The type of the target."`
}

func (a targetArgs) target() roster.Target {
	return roster.Target{Expr: a.Tgt, Type: cmp.Or(a.TgtType, "glob")}
}

// gather publishes a job and visits each minion's return, or lack of one. A
// target that names nobody is no error.
func (env *Env) gather(ctx context.Context, r client.Request, visit func(client.Return)) error {
	return env.gatherAll(ctx, r, visit, func(client.Return) {})
}

// gatherAll is gather, and gives unknown each listed id whose key is not accepted.
func (env *Env) gatherAll(ctx context.Context, r client.Request, visit, unknown func(client.Return)) error {
	job, err := env.Client.Start(ctx, r)
	if errors.Is(err, client.ErrNoMinions) {
		return nil
	} else if err != nil {
		return err
	}
	defer job.Close()
	unaccepted := make(map[string]bool, len(job.Missing))
	for _, id := range job.Missing {
		unaccepted[id] = true
	}
	for ret, err := range job.Returns(ctx) {
		if err != nil {
			return err
		}
		if unaccepted[ret.Minion] {
			unknown(ret)
		} else {
			visit(ret)
		}
	}
	return nil
}

var everyone = roster.Target{Expr: "*"}
