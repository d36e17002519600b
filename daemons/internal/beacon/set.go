package beacon

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/brine/brine/framing/value"
)

// maxBeacons bounds the beacons that run at once.
const maxBeacons = 1024

// Set owns the running beacons.
type Set struct {
	host       Host
	goroutines sync.WaitGroup

	mu      sync.Mutex
	members map[string]member // nil once closed
}

// A member is kept even if it cannot run, so that it is complained of only once.
type member struct {
	config any
	stop   context.CancelFunc
}

// NewSet returns an empty set, which the caller must Close.
func NewSet(host Host) *Set { return &Set{host: host, members: map[string]member{}} }

// enabledBy reads a switch that is on by default.
func enabledBy(options *value.Map, key string) bool { return !options.Has(key) || options.Bool(key) }

// Update makes the set match a beacons setting, which must not change
// afterwards. A beacon that is as it was runs on. Update waits for none.
func (s *Set) Update(setting *value.Map) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		return
	}
	wanted := map[string]any{}
	for key, config := range setting.All() {
		if key != "enabled" && enabledBy(setting, "enabled") && enabledBy(Options(config), "enabled") {
			wanted[value.Str(key)] = config
		}
	}
	for name, m := range s.members {
		if config, ok := wanted[name]; !ok || !value.Equal(config, m.config) {
			m.stop()
			delete(s.members, name)
		}
	}
	for name, config := range wanted {
		if _, ok := s.members[name]; !ok {
			s.members[name] = member{config, s.start(name, config)}
		}
	}
}

func (s *Set) start(name string, config any) context.CancelFunc {
	b, err := parse(&s.host, name, config)
	if err == nil && len(s.members) >= maxBeacons {
		err = fmt.Errorf("the minion has its limit of %d beacons", maxBeacons)
	}
	if err != nil {
		s.host.Log.Error("A beacon will not run", "beacon", name, "error", err)
		return func() {}
	}
	ctx, stop := context.WithCancel(context.Background())
	s.goroutines.Go(func() {
		defer func() {
			if p := recover(); p != nil {
				s.host.Log.Error("A beacon panicked, and has stopped", "beacon", name, "panic", p, "stack", string(debug.Stack()))
			}
		}()
		b.watch(ctx, b)
	})
	return stop
}

// Close stops every beacon and waits for them.
func (s *Set) Close() {
	s.mu.Lock()
	for _, m := range s.members {
		m.stop()
	}
	s.members = nil
	s.mu.Unlock()
	s.goroutines.Wait()
}
