package highstate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

// assignment gives a minion SLS names and patterns, in order, by environment.
type assignment struct {
	envs  []string
	names map[string][]string
}

func (a *assignment) add(saltenv string, names ...string) {
	if a.names == nil {
		a.names = map[string][]string{}
	}
	if !a.has(saltenv) {
		a.envs = append(a.envs, saltenv)
	}
	a.names[saltenv] = append(a.names[saltenv], names...)
}

func (a *assignment) has(saltenv string) bool {
	_, ok := a.names[saltenv]
	return ok
}

// only returns the part of a that is in the whitelist, or all for an empty one.
func (a *assignment) only(whitelist []string) *assignment {
	if len(whitelist) == 0 {
		return a
	}
	kept := new(assignment)
	for _, saltenv := range a.envs {
		for _, name := range a.names[saltenv] {
			if slices.Contains(whitelist, name) {
				kept.add(saltenv, name)
			}
		}
	}
	return kept
}

func (a *assignment) value() *value.Map {
	m := value.NewMap()
	for _, saltenv := range a.envs {
		m.Set(saltenv, a.names[saltenv])
	}
	return m
}

// assigned returns what the top files and the master's master_tops give this
// minion, and what is wrong with the form of the top files.
func (s *source) assigned(ctx context.Context) (*assignment, problems, error) {
	top, err := s.top(ctx)
	if err != nil {
		return nil, nil, err
	}
	a := new(assignment)
	only := optText(s.env.Opts, "saltenv")
	for key, section := range top.All() {
		if saltenv := value.Str(key); only == "" || only == saltenv {
			if err := s.assignSection(ctx, a, saltenv, asMap(section)); err != nil {
				return nil, nil, err
			}
		}
	}
	return a, verifyTop(top), s.addMasterTops(ctx, a)
}

func (s *source) assignSection(ctx context.Context, a *assignment, saltenv string, section *value.Map) error {
	for tgt, body := range section.All() {
		items, _ := value.Items(body)
		if name, ok := body.(string); ok {
			items = []any{name}
		}
		matched, err := s.matches(ctx, tgt, matcherOf(items))
		if matched && err == nil {
			err = s.assignItems(ctx, a, saltenv, items)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// assignItems takes names, names in another environment, and further targets.
func (s *source) assignItems(ctx context.Context, a *assignment, saltenv string, items []any) error {
	a.add(saltenv)
	for _, item := range items {
		entry, ok := item.(*value.Map)
		if !ok && item != nil {
			a.add(saltenv, value.Str(item))
		}
		for key, v := range entry.All() {
			if key == "subfilter" {
				if err := s.assignSection(ctx, a, saltenv, asMap(v)); err != nil {
					return err
				}
			} else if other := value.Str(key); other != "match" && s.lists(other) {
				a.add(other, value.Str(v))
			}
		}
	}
	return nil
}

func matcherOf(items []any) string {
	kind := "compound"
	for _, item := range items {
		if v := asMap(item).Get("match"); value.Truthy(v) {
			kind = value.Str(v)
		}
	}
	return kind
}

const matcherTypes = "glob list pcre grain grain_pcre pillar pillar_pcre pillar_exact ipcidr compound compound_pillar_exact nodegroup"

// matches reports whether a target names this minion. One that is badly formed
// names nobody, as in Salt.
func (s *source) matches(ctx context.Context, tgt any, kind string) (bool, error) {
	if !slices.Contains(strings.Fields(matcherTypes), kind) {
		return false, fmt.Errorf("the matcher '%s' of the target %s is not supported", kind, value.Repr(tgt))
	}
	m, err := target.Compile(tgt, kind, "", s.env.Opts.Map("nodegroups"))
	if err != nil {
		s.env.Log.Error("A target in the top file is badly formed, and names nobody", "target", value.Str(tgt), "error", err)
		return false, nil
	}
	minion := target.Minion{ID: value.Str(s.env.Opts.Get("id")), Pillar: s.env.Pillar()}
	minion.Grains = modules.GrainsToMatch(ctx, s.env.Grains, m)
	return m.Check(minion)
}

func (s *source) addMasterTops(ctx context.Context, a *assignment) error {
	if s.env.Master == nil {
		return nil
	}
	// The master's modules read the minion's id, grains and saltenv from these.
	opts := s.env.Opts.Copy()
	opts.Delete("pillar")
	reply, err := s.env.Master(ctx, "_master_tops", value.NewMap("opts", opts))
	if err != nil {
		return fmt.Errorf("cannot get master_tops: %w", err)
	}
	tops, ok := reply.(*value.Map)
	if !ok {
		return errors.New("the master could not answer for master_tops; its log says why")
	}
	for key, list := range tops.All() {
		saltenv := value.Str(key)
		items, _ := value.Items(list)
		a.add(saltenv)
		first, second := a.names[saltenv], texts(items)
		if s.env.Opts.Bool("master_tops_first") {
			first, second = second, first
		}
		a.names[saltenv] = appendNew(first, second)
	}
	return nil
}
