// Package modules holds the execution modules: the functions that jobs,
// salt-call and templates call by name.
//
// A job is a goroutine. Nothing here changes the process's environment, umask
// or working folder, and a function stops when its context is cancelled.
package modules

import (
	"context"
	"log/slog"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/framing/value"
)

// Env is what a function may ask of its host: the minion, salt-call or the
// master. Opts, Log, Grains and Funcs are required. A host leaves any other
// capability nil if it lacks it, and a function that needs it says so.
//
// Jobs may share one Env; the current job is module.Job(ctx). Maps that the
// host hands out are snapshots, which neither side changes afterwards.
type Env struct {
	Opts      *value.Map
	ConfigDir string // holds the grains file; empty if grains cannot be set
	Log       *slog.Logger
	Funcs     *Table

	Grains Grains
	// RefreshGrains returns once Grains reflects the host and the grains file.
	RefreshGrains func(ctx context.Context) error

	// Pillar returns the pillar in memory. Nil stands for an empty one.
	Pillar func() *value.Map
	// RefreshPillar returns once Pillar holds a newly compiled pillar.
	RefreshPillar func(ctx context.Context) error
	// CompilePillar compiles a pillar without keeping it.
	CompilePillar func(ctx context.Context, req PillarRequest) (*value.Map, error)

	// FireLocal puts an event on the host's own bus.
	FireLocal func(ctx context.Context, tag string, data *value.Map) error
	// Master sends an authenticated request. The host adds cmd, id and tok.
	Master func(ctx context.Context, cmd string, load *value.Map) (any, error)

	// Files gets the files of salt://, and Renderer renders them; see Template.
	Files    *fileclient.Client
	Renderer *render.Renderer
	// Python runs the site's own code, and what Brine lacks of Python Salt.
	Python *pyhost.Host

	// Mine and Runner are what a master lends to the templates that it renders.
	// Runner runs on the calling goroutine, and passes ctx on.
	Mine   func(ctx context.Context, q MineQuery) (*value.Map, error)
	Runner func(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error)

	// Overlay holds the changes to the environment that outlast a job.
	Overlay *Overlay

	Jobs Jobs
	// HeldJob returns a job that has ended but whose result no master has yet,
	// or nil. Jobs.Kill gives that result up.
	HeldJob func(jid string) *value.Map
	// Periodic puts a request about its schedule or beacons to the running minion.
	// Package periodic says what there is to ask.
	Periodic func(ctx context.Context, request *value.Map) (*value.Map, error)
	// Background owns the commands of cmd.run_bg. The host closes it.
	Background *proc.Background

	scratch *scratch // nil outside a state run
}

// Table is a table of execution functions.
type Table = module.Table[*Env]

// Grains gives read-only snapshots of a minion's grains. The grains package
// has both a live and a fixed one.
type Grains interface {
	// All returns every grain, and so may wait briefly for DNS.
	All(ctx context.Context) *value.Map
	// Having returns a snapshot that is complete as to the top-level grains
	// named. It waits for DNS only if one of them needs it.
	Having(ctx context.Context, names ...string) *value.Map
}

// PillarRequest says which pillar to compile. Empty fields mean the host's own.
type PillarRequest struct {
	Saltenv   string
	Pillarenv string
	Override  *value.Map // merged over the result
}

// Jobs is the host's set of running jobs.
type Jobs interface {
	// Running returns each job's publication, with the daemon's pid as "pid".
	// The functions leave out the job that asks.
	Running() []*value.Map
	// Kill cancels a job's context and reports whether it was running.
	Kill(jid string) bool
}

// lacks is the error for a capability that the host left nil.
func lacks(what string) error {
	return module.Failf("This function needs %s, which is not available here", what)
}

// OnMaster reports whether the host is the master. The grains and pillar there
// may be a minion's word, so they must not say which files or secrets are read.
func (e *Env) OnMaster() bool { return e.Opts.Text("__role") == "master" }

func (e *Env) pillar() *value.Map {
	if e.Pillar != nil {
		if pillar := e.Pillar(); pillar != nil {
			return pillar
		}
	}
	return value.NewMap()
}
