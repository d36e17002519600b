package beacon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/brine/brine/framing/value"
)

// serviceWatch follows one service.
type serviceWatch struct {
	name    string
	options *value.Map
	delay   time.Duration

	seen    bool
	running any
	changed time.Time // zero unless a change is yet to be sent
}

func newService(options *value.Map) (watcher, error) {
	if !options.Has("services") {
		return nil, invalid("service", "requires services")
	}
	if options.Map("services") == nil {
		return nil, invalid("service", "must have a dictionary of services")
	}
	var services []*serviceWatch
	for name, v := range options.Map("services").All() {
		own, ok := v.(*value.Map)
		if !ok {
			return nil, invalid("service", "must be a list of dictionaries")
		}
		delay, ok := number(own.Get("delay"))
		if own.Bool("delay") && (!ok || delay > maxSeconds) {
			return nil, invalid("service", "option delay must be a number of seconds")
		}
		services = append(services, &serviceWatch{name: value.Str(name), options: own, delay: time.Duration(delay * float64(time.Second))})
	}
	return polling(func(ctx context.Context, b *beacon) (found []finding, errs error) {
		for _, s := range services {
			if running, err := b.Call(ctx, "service.status", s.name); err != nil {
				errs = errors.Join(errs, fmt.Errorf("%s: %w", s.name, err))
			} else if s.worthSending(running, time.Now()) {
				found = append(found, s.finding())
			}
		}
		return found, errs
	}), nil
}

func (s *serviceWatch) worthSending(running any, now time.Time) bool {
	if s.seen && !value.Equal(running, s.running) || !s.seen && enabledBy(s.options, "emitatstartup") {
		s.changed = now
	}
	s.seen, s.running = true, running
	if s.options.Bool("onchangeonly") {
		if s.changed.IsZero() || now.Sub(s.changed) < s.delay {
			return false
		}
		s.changed = time.Time{}
	}
	only, given := s.options.Get("is_running_state").(bool)
	return !given || only == value.Truthy(running)
}

func (s *serviceWatch) finding() finding {
	state := value.NewMap("running", s.running)
	if file := s.options.Text("uncleanshutdown"); file != "" && !value.Truthy(s.running) {
		_, err := os.Stat(file)
		state.Set("uncleanshutdown", err == nil)
	}
	return finding{s.name, value.NewMap(s.name, state, "service_name", s.name)}
}
