// Package grains collects the facts that a minion reports about its host.
//
// Collection is lazy. Most grains come from files, which are read on first
// use. The few that need DNS or a child process are collected only when one of
// them is asked for, each group under a short deadline.
package grains

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// slowDeadline bounds the collection of one slow group.
const slowDeadline = 2 * time.Second

// Config says whose grains to collect.
type Config struct {
	// Opts is the minion's configuration; its "grains" are the static ones.
	Opts      *value.Map
	ConfigDir string // holds the grains file
	Log       *slog.Logger
	Resolver  Resolver // nil for the host's
	// Custom, unless nil, returns the site's own grains. others returns the rest.
	Custom func(others func() Fixed) []*value.Map
}

// Set is a host's live grains. It is safe for concurrent use, and the maps it
// returns must not be changed.
//
// Static grains in the configuration override the grains file, which overrides
// the site's grain modules, which override what is collected.
type Set struct {
	cfg     Config
	current atomic.Pointer[snapshot]
}

// New returns the host's grains. It reads nothing yet.
func New(cfg Config) *Set {
	if cfg.Resolver == nil {
		// Unlike the C library's, Go's resolver stops at a deadline.
		cfg.Resolver = &net.Resolver{PreferGo: true}
	}
	s := &Set{cfg: cfg}
	s.Refresh(cfg.Opts)
	return s
}

// Refresh forgets what was collected. opts replaces Config.Opts, so that a
// host which reads its configuration again sees new static grains.
func (s *Set) Refresh(opts *value.Map) {
	cfg := s.cfg
	cfg.Opts = opts
	s.current.Store(newSnapshot(cfg, "/"))
}

// All returns every grain.
func (s *Set) All(context.Context) *value.Map { return s.current.Load().all() }

// Having returns grains that are complete as to the top-level grains named.
func (s *Set) Having(_ context.Context, names ...string) *value.Map {
	return s.current.Load().having(names...)
}

// Fixed is a set of grains that is already known, such as a minion's on the master.
type Fixed struct{ Map *value.Map }

// All returns the grains.
func (f Fixed) All(context.Context) *value.Map { return f.Map }

// Having returns the grains.
func (f Fixed) Having(context.Context, ...string) *value.Map { return f.Map }

// snapshot is the grains between two refreshes. Callers share each collection,
// so it runs under its own deadline and not under the first caller's context.
type snapshot struct {
	quick, all func() *value.Map
	slow       []slowGroup
}

type slowGroup struct {
	names     []string
	collected func() *value.Map
	complete  func() *value.Map // with the quick and static grains
}

func newSnapshot(cfg Config, root hostFS) *snapshot {
	core := sync.OnceValue(func() *value.Map { return collect(root, cfg.Opts) })
	file := sync.OnceValue(func() *value.Map {
		m, err := ReadFile(cfg.ConfigDir)
		if err != nil {
			cfg.Log.Warn("Skipping the grains file", "error", err)
		}
		return m
	})
	s := new(snapshot)
	everything := func() []*value.Map {
		parts := make([]*value.Map, len(s.slow))
		var wg sync.WaitGroup
		for i, g := range s.slow {
			wg.Go(func() { parts[i] = g.collected() })
		}
		wg.Wait()
		return append([]*value.Map{core()}, parts...)
	}
	layers := sync.OnceValue(func() (custom []*value.Map) {
		if cfg.Custom != nil {
			custom = cfg.Custom(func() Fixed { return Fixed{assemble(cfg.Opts, []*value.Map{file()}, everything()...)} })
		}
		return append(custom, file())
	})
	s.quick = sync.OnceValue(func() *value.Map { return assemble(cfg.Opts, layers(), core()) })
	group := func(fn func(context.Context) *value.Map, names ...string) {
		collected := sync.OnceValue(func() *value.Map {
			ctx, cancel := context.WithTimeout(context.Background(), slowDeadline)
			defer cancel()
			return fn(ctx)
		})
		complete := sync.OnceValue(func() *value.Map { return assemble(cfg.Opts, layers(), core(), collected()) })
		s.slow = append(s.slow, slowGroup{names, collected, complete})
	}
	group(func(ctx context.Context) *value.Map { return hostNames(ctx, cfg.Resolver, core()) },
		"fqdn", "host", "domain", "fqdn_ip4", "fqdn_ip6")
	group(func(ctx context.Context) *value.Map { return reverseNames(ctx, cfg, core()) }, "fqdns")
	group(systemdVersion, "systemd")
	group(func(context.Context) *value.Map { return pythonVersion(root) }, "pythonexecutable", "pythonversion")
	s.all = sync.OnceValue(func() *value.Map { return assemble(cfg.Opts, layers(), everything()...) })
	return s
}

func (s *snapshot) having(names ...string) *value.Map {
	enough, groups := s.quick, 0
	for _, g := range s.slow {
		if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(g.names, name) }) {
			enough = g.complete
			groups++
		}
	}
	if groups > 1 {
		return s.all()
	}
	return enough()
}

// assemble puts the layers and then the static grains over the parts.
func assemble(opts *value.Map, layers []*value.Map, parts ...*value.Map) *value.Map {
	all := value.NewMap()
	for _, part := range parts {
		all.Update(part.Clone())
	}
	for _, layer := range layers {
		overlay(all, layer, opts)
	}
	blacklist := opts.Strings("grains_blacklist")
	for _, key := range all.Keys() {
		if !pyre.Allowed(value.Str(key), nil, blacklist) {
			all.Delete(key)
		}
	}
	overlay(all, opts.Map("grains"), opts)
	return all
}

func overlay(all, layer, opts *value.Map) {
	// A layer that is too deep to merge replaces what is under it.
	if opts.Bool("grains_deep_merge") && data.Update(all, layer, false) == nil {
		return
	}
	all.Update(layer.Clone())
}
