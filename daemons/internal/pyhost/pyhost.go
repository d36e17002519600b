// Package pyhost runs a site's own Python code, and what Brine lacks of Python
// Salt, in child processes.
//
// A session, which a job begins and ends, owns its children. It starts the first
// when a call needs one, and another only for calls that run side by side. A
// child and Brine take turns: Brine makes a request, and until the child has
// answered it, the child may ask things of Brine, which may make requests of the
// child in turn. The child's program is in the folder child, and is sent to it
// through a pipe, so nothing is installed.
package pyhost

import (
	"context"
	"io"
	"log/slog"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/framing/value"
)

// Kind is a kind of code, named as its folder is, less the underscore.
type Kind string

// The kinds that Brine runs.
const (
	Modules   Kind = "modules"
	States    Kind = "states"
	Grains    Kind = "grains"
	Utils     Kind = "utils"
	Renderers Kind = "renderers"
	Pillar    Kind = "pillar"
	Runners   Kind = "runners"
)

// Kinds returns the kinds of code that Brine runs. Runners run on a master, and
// external pillars there or on a minion that has none.
func Kinds() []Kind { return []Kind{Modules, States, Grains, Utils, Renderers, Pillar, Runners} }

// Host runs Python for one kind of work, with its own bound on children, so that
// one kind never waits for another. It is safe for concurrent use, and holds
// nothing that needs closing. A nil Host has no Python code.
type Host struct {
	// Stdout, if set before the first call, gets what the code prints, which is
	// otherwise logged.
	Stdout io.Writer

	cfg      *config.Common
	log      *slog.Logger
	slots    chan struct{}
	outlines *lru.Cache[fileVersion, Outline]
	// forGrains has slots of its own, since a call that holds one here may need the grains.
	forGrains *Host
}

// New returns a host. It reads and starts nothing.
func New(cfg *config.Common, log *slog.Logger) *Host {
	h := &Host{cfg: cfg, log: log, slots: make(chan struct{}, cfg.PythonMaxChildren), outlines: lru.New[fileVersion, Outline](4096, 1<<20)}
	h.forGrains = &Host{cfg: cfg, log: log, slots: make(chan struct{}, cfg.PythonMaxChildren), outlines: h.outlines}
	return h
}

// World is what Python code sees during one call. Only Opts is required.
type World struct {
	Opts           *value.Map
	Grains, Pillar func(context.Context) *value.Map
	// Test sets __opts__["test"], whatever Opts has.
	Test bool
	// Chunks are those of the state run, and Running its results so far.
	Chunks  []*value.Map
	Running *value.Map
	// Environ returns the variables of a new child; nil means this process's.
	Environ func() map[string]string
	// Tables are what __salt__ and __states__ call.
	Tables map[Kind]Table
	// BuiltIn has Brine's own execution functions, for the stand-ins.
	BuiltIn Table
	// Master sends a request on Brine's own session.
	Master func(ctx context.Context, cmd string, load *value.Map) (any, error)
}
