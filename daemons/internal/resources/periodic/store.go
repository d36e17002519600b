package periodic

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// The parts, which are named as in the configuration and the pillar.
const (
	Schedule = "schedule"
	Beacons  = "beacons"
)

// The ops.
const (
	OpGet    = "get"    // answers with the entries, as own and pillar
	OpChange = "change" // takes set, drop and persist; see Changed
	OpRun    = "run"    // starts the job called name
	OpTimes  = "times"  // answers with that job's last and next time, in Unix seconds
)

// ErrNoMinion is wrapped by the error of a request that no minion is there to take.
var ErrNoMinion = errors.New("no running minion can be reached")

var errInPillar = errors.New("it is configured in the pillar")

// Changed returns a copy of entries without those that a request lists in drop,
// and with those of its set.
func Changed(entries, request *value.Map) *value.Map {
	next := schedule.Merge(request.Map("set").Clone(), entries)
	for _, key := range request.List("drop") {
		next.Delete(key)
	}
	return next
}

// includedFile returns the path of a file in the folder that default_include reads.
func includedFile(env *modules.Env, name string) string {
	dir := filepath.Dir(env.Opts.Text("default_include"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(env.ConfigDir, dir)
	}
	return filepath.Join(dir, name)
}

func savedFile(env *modules.Env, part string) string {
	if part == Schedule {
		return includedFile(env, "_schedule.conf")
	}
	return includedFile(env, "beacons.conf")
}

// Save writes entries where Salt keeps them, and returns the file's path.
func Save(ctx context.Context, env *modules.Env, part string, entries *value.Map) (string, error) {
	if env.ConfigDir == "" {
		return "", errors.New("there is no minion's configuration here")
	}
	path := savedFile(env, part)
	text, err := dump(part, entries)
	if part == Beacons && entries.Len() == 0 {
		text = ""
	}
	attrs := hostfile.Same
	if _, statErr := os.Stat(path); err == nil && statErr != nil {
		attrs, err = attrs.WithMode(0o600), os.MkdirAll(filepath.Dir(path), 0o755) // a job's arguments may be secret
	}
	if err == nil {
		err = hostfile.Write(ctx, path, attrs, []byte(text))
	}
	if err != nil {
		return path, fmt.Errorf("cannot save %s: %w", path, err)
	}
	return path, nil
}

func dump(part string, v any) (string, error) {
	text, err := yaml.Dump(value.NewMap(part, v), yaml.Options{Flow: yaml.FlowNever})
	return string(text), err
}

// readSchedule returns the schedule in a file.
func readSchedule(path string) (*value.Map, error) {
	text, err := hostfile.Read(path, hostfile.MaxText)
	if err != nil {
		return nil, err
	}
	doc, err := yaml.Load(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	top, _ := doc.(*value.Map)
	if top == nil && doc != nil || top.Bool(Schedule) && top.Map(Schedule) == nil {
		return nil, fmt.Errorf("%s does not hold a schedule", path)
	}
	return schedule.Merge(top.Map(Schedule), nil), nil
}

// A store is the schedule or the beacons, as they were when it was opened.
type store struct {
	env              *modules.Env
	part             string
	offline, persist bool

	own, pillar, all *value.Map
}

// open reads the running minion's entries or, offline, the saved ones. If no
// minion runs they are those that it would start with, and cannot be changed.
func (s store) open(ctx context.Context) (*store, error) {
	var err error
	if s.offline {
		// A file that is made later hides the main one's schedule, so it begins with that.
		if s.own, err = readSchedule(savedFile(s.env, s.part)); errors.Is(err, fs.ErrNotExist) {
			s.own, err = s.env.Opts.Map(s.part).Clone(), nil
		}
	} else {
		var answer *value.Map
		answer, err = s.ask(ctx, OpGet)
		s.own, s.pillar = answer.Map("own"), answer.Map("pillar")
	}
	if errors.Is(err, ErrNoMinion) {
		if s.own, err = s.env.Opts.Map(s.part).Clone(), nil; s.env.Pillar != nil {
			s.pillar = s.env.Pillar().Map(s.part).Clone()
		}
	}
	if err != nil {
		return nil, module.Failf("Cannot read the minion's %s: %w", s.part, err)
	}
	s.all = schedule.Merge(s.own, s.pillar)
	return &s, nil
}

func (s *store) ask(ctx context.Context, op string, pairs ...any) (*value.Map, error) {
	if s.env.Periodic == nil {
		return nil, ErrNoMinion
	}
	return s.env.Periodic(ctx, value.NewMap(append(pairs, "part", s.part, "op", op)...))
}

func (s *store) change(ctx context.Context, set *value.Map, drop ...any) (err error) {
	if s.offline {
		_, err = Save(ctx, s.env, s.part, Changed(s.own, value.NewMap("set", schedule.Merge(set, nil), "drop", drop)))
	} else {
		_, err = s.ask(ctx, OpChange, "set", schedule.Merge(set, nil), "drop", drop, "persist", s.persist)
	}
	return err
}

// pillarOnly reports whether the pillar alone has an entry, which only the master can change.
func (s *store) pillarOnly(name string) bool { return s.pillar.Has(name) && !s.own.Has(name) }

func (s *store) put(ctx context.Context, name string, entry any) error {
	if s.pillarOnly(name) {
		return errInPillar
	}
	return s.change(ctx, value.NewMap(name, entry))
}

func (s *store) remove(ctx context.Context, name string) error {
	if s.pillarOnly(name) {
		return errInPillar
	}
	return s.change(ctx, nil, name)
}

// An opener is the arguments of a function that works on a store.
type opener interface {
	open(ctx context.Context, env *modules.Env) (*store, error)
}

// changer describes a function that opens a store and reports an outcome.
func changer[A opener](name, doc string, fn func(context.Context, *store, A) outcome) module.Function[*modules.Env] {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a A) (*value.Map, error) {
		s, err := a.open(ctx, env)
		if err != nil {
			return nil, err
		}
		return fn(ctx, s, a).fields(), nil
	})
}
