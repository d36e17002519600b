// Package beacon watches a host and makes Salt's beacon events of what it sees.
//
// Each beacon has a goroutine of its own, so a slow one delays only itself.
package beacon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// Host is what beacons need of a minion.
type Host struct {
	ID        string
	Log       *slog.Logger
	Interval  time.Duration // of a beacon that gives none
	Forbidden []string      // kinds

	// Call calls an execution function.
	Call         func(ctx context.Context, fun string, args ...any) (any, error)
	StateRunning func(ctx context.Context) bool
	// Send takes events, each with tag, data and beacon_name. It must not block.
	Send func(events []*value.Map)
}

// A finding is the data of one event, and the end of its tag.
type finding struct {
	tag  string
	data *value.Map
}

// A watcher reports through b until ctx ends, or b says that it is done.
type watcher func(ctx context.Context, b *beacon)

// beacon is one entry of the beacons setting.
type beacon struct {
	*Host
	name, kind string
	interval   time.Duration
	once       bool
	quiet      bool // during state runs
	watch      watcher

	lastError string
}

// Available returns the kinds of beacon, less those that are forbidden.
func Available(forbidden []string) []string {
	kinds := []string{"diskusage", "inotify", "load", "memusage", "service", "status"}
	return slices.DeleteFunc(kinds, func(kind string) bool { return slices.Contains(forbidden, kind) })
}

func newWatcher(kind string, options *value.Map) (watcher, error) {
	switch kind {
	case "diskusage":
		return newDiskUsage(options)
	case "inotify":
		return newInotify(options)
	case "load":
		return newLoad(options)
	case "memusage":
		return newMemUsage(options)
	case "service":
		return newService(options)
	default:
		return newStatus(options)
	}
}

// Options returns a beacon's list of mappings as one mapping.
func Options(config any) *value.Map {
	options := value.NewMap()
	items, ok := value.Items(config)
	if !ok {
		items = []any{config}
	}
	for _, item := range items {
		m, _ := item.(*value.Map)
		options.Update(m)
	}
	return options
}

// Kind returns the kind of a beacon: its beacon_module, or else its name.
func Kind(name string, config any) string {
	if kind := Options(config).Get("beacon_module"); value.Truthy(kind) {
		return value.Str(kind)
	}
	return name
}

// Check says what is wrong with a beacon, if anything is. It starts nothing.
func Check(name string, config any, forbidden []string) error {
	_, err := parse(&Host{Forbidden: forbidden}, name, config)
	return err
}

// invalid returns an error in the words that Salt has for a bad configuration.
func invalid(kind, problem string) error {
	return errors.New("Configuration for " + kind + " beacon " + problem + ".")
}

func parse(host *Host, name string, config any) (b *beacon, err error) {
	b = &beacon{Host: host, name: name, kind: Kind(name, config), interval: host.Interval}
	if slices.Contains(host.Forbidden, b.kind) {
		return nil, fmt.Errorf("disable_beacons forbids %s", b.kind)
	}
	if kinds := Available(nil); !slices.Contains(kinds, b.kind) {
		return nil, fmt.Errorf("there is no beacon %q, only %s", b.kind, strings.Join(kinds, ", "))
	}
	items, isList := value.Items(config)
	if !isList {
		return nil, invalid(b.kind, "must be a list")
	}
	if slices.ContainsFunc(items, func(item any) bool { _, ok := item.(*value.Map); return !ok }) {
		return nil, invalid(b.kind, "must be a list of dictionaries")
	}
	options := Options(config)
	b.once, b.quiet = options.Bool("run_once"), options.Bool("disable_during_state_run")
	if options.Bool("interval") {
		seconds, ok := number(options.Get("interval"))
		if !ok || seconds < 0 || seconds > maxSeconds {
			return nil, invalid(b.kind, "option interval must be a number of seconds")
		}
		b.interval = max(time.Duration(seconds*float64(time.Second)), host.Interval)
	}
	for _, common := range []string{"beacon_module", "disable_during_state_run", "enabled", "interval", "run_once", "_beacon_name"} {
		options.Delete(common)
	}
	b.watch, err = newWatcher(b.kind, options)
	return b, err
}

// maxSeconds keeps a time from overflowing a Duration.
const maxSeconds = 1e9

// number reads a finite number, quoted or not, and with or without a percent sign.
func number(v any) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value.Str(v), "%")), 64)
	return n, err == nil && n-n == 0
}

func (b *beacon) silenced(ctx context.Context) bool { return b.quiet && b.StateRunning(ctx) }

func (b *beacon) tag(end string) string { return "salt/beacon/" + b.ID + "/" + b.name + "/" + end }

func (b *beacon) send(found []finding) {
	events := make([]*value.Map, len(found))
	for i, f := range found {
		f.data.Set("id", b.ID)
		events[i] = value.NewMap("tag", b.tag(f.tag), "data", f.data, "beacon_name", b.kind)
	}
	if len(events) > 0 {
		b.Send(events)
	}
}

// fail reports an error, unless it is the same as the last.
func (b *beacon) fail(err error) { b.failOnce(&b.lastError, err) }

func (b *beacon) failOnce(last *string, err error) {
	if text := err.Error(); text != *last {
		*last = text
		b.Log.Error("A beacon failed", "beacon", b.name, "error", err)
		b.Send([]*value.Map{value.NewMap("tag", b.tag(""), "error", text, "data", value.NewMap(), "beacon_name", b.kind)})
	}
}

// polling returns a watcher that looks once in each interval. What look finds
// is sent even if it also returns an error.
func polling(look func(context.Context, *beacon) ([]finding, error)) watcher {
	return func(ctx context.Context, b *beacon) {
		ticker := time.NewTicker(b.interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if b.silenced(ctx) {
				continue
			}
			found, err := look(ctx, b)
			if ctx.Err() != nil {
				return
			}
			if b.send(found); err != nil {
				b.fail(err)
			} else if b.lastError = ""; b.once {
				return
			}
		}
	}
}
