package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

const malformedTop = "Error encountered while rendering pillar top file."

// top is the top files of a tree, merged.
type top []*section

// A section is one environment's part of a top file.
type section struct {
	env     string
	entries []*entry
	byExpr  map[string]*entry
	// optional holds the SLS names that may be missing.
	optional []string
}

// An entry gives SLS files to the minions that a target names.
type entry struct {
	expr    string
	matcher string // empty for the default
	order   int64
	sls     []string
	// unlisted marks a name written where a list belongs.
	unlisted bool
}

func (t *tree) top(ctx context.Context) top {
	var merged top
	for _, doc := range t.topFiles(ctx) {
		if err := merged.add(doc); err != nil {
			t.fail(malformedTop, malformedTop+" "+err.Error())
			return nil
		}
	}
	for _, s := range merged {
		slices.SortStableFunc(s.entries, func(a, b *entry) int { return cmp.Compare(a.order, b.order) })
	}
	return merged
}

// topFiles renders each environment's top file, and then those that it includes.
func (t *tree) topFiles(ctx context.Context) []any {
	only := t.only
	if only == "" && t.cfg.PillarMergingStrategy == "none" {
		only = cmp.Or(t.home, baseEnv)
	}
	name := strings.TrimPrefix(strings.TrimPrefix(t.cfg.Opts.Text("state_top"), "salt://"), "/")
	var docs []any
	for _, env := range t.envs {
		if only != "" && env.name != only {
			continue
		}
		f, err := env.open(ctx, name, t.cfg.RenderMaxSize)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		doc, ok := t.renderTop(ctx, env, f, err, "Primary Top file")
		if !ok {
			break
		}
		docs = append(append(docs, doc), t.includedTops(ctx, env, doc)...)
	}
	return docs
}

// includedTops goes one level deep, as Salt does.
func (t *tree) includedTops(ctx context.Context, env *environment, doc any) []any {
	m, _ := doc.(*value.Map)
	names := m.Strings("include")
	if m.List("include") == nil && value.Truthy(m.Get("include")) {
		t.fail(malformedTop, malformedTop+" Its include is not a list")
	}
	var docs []any
	for i, sls := range names {
		if slices.Contains(names[:i], sls) {
			continue
		}
		if f, err := env.openSLS(ctx, sls, t.cfg.RenderMaxSize); errors.Is(err, fs.ErrNotExist) {
			t.log.Warn("A pillar top file includes one that does not exist", "sls", sls, "saltenv", env.name)
		} else if doc, ok := t.renderTop(ctx, env, f, err, "Top file "+sls); ok {
			docs = append(docs, doc)
		}
	}
	return docs
}

// renderTop renders f, unless reading it gave err.
func (t *tree) renderTop(ctx context.Context, env *environment, f file, err error, what string) (doc any, ok bool) {
	if err == nil {
		doc, err = t.renderer.Render(ctx, t.template(ctx, env, f))
	}
	if err != nil {
		t.failWith("Rendering "+what+" failed, render error:\n", err)
	}
	return doc, err == nil
}

// add merges one top file. A target that appears again replaces the earlier one.
func (t *top) add(doc any) error {
	envs, ok := doc.(*value.Map)
	if !ok {
		return fmt.Errorf("it is a %s, not a dictionary of environments", value.TypeName(doc))
	}
	for env, body := range envs.All() {
		if env == "include" {
			continue
		}
		targets, ok := body.(*value.Map)
		if !ok && (body == nil || value.Truthy(body)) {
			return fmt.Errorf("the environment %s holds no dictionary of targets", value.Repr(env))
		}
		for expr, items := range targets.All() {
			if err := t.section(value.Str(env)).add(value.Str(expr), items); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *top) section(env string) *section {
	i := slices.IndexFunc(*t, func(s *section) bool { return s.env == env })
	if i < 0 {
		i, *t = len(*t), append(*t, &section{env: env, byExpr: map[string]*entry{}})
	}
	return (*t)[i]
}

func (s *section) add(expr string, body any) error {
	e := entry{expr: expr}
	items, ok := value.Items(body)
	switch body := body.(type) {
	case *value.Map:
		items = body.Keys()
	case string:
		e.unlisted = body != ""
	default:
		if !ok {
			return fmt.Errorf("the target %q holds no list of SLS names", expr)
		}
	}
	optional := false
	for _, item := range items {
		switch item := item.(type) {
		case string:
			e.sls = append(e.sls, item)
		case *value.Map:
			if matcher, ok := item.Lookup("match"); ok {
				e.matcher = value.Str(matcher)
			}
			if order, ok := item.Lookup("order"); ok {
				n, _ := strconv.ParseFloat(value.Str(order), 64) // what is no number counts as 0
				e.order = int64(n)
			}
			optional = optional || item.Bool("ignore_missing")
		}
	}
	if optional {
		s.optional = append(s.optional, e.sls...)
	}
	if old := s.byExpr[expr]; old != nil {
		*old = e
	} else {
		s.byExpr[expr], s.entries = &e, append(s.entries, &e)
	}
	return nil
}

// value returns the top file as pillar.show_top prints it.
func (t top) value() *value.Map {
	envs := value.NewMap()
	for _, s := range t {
		targets := value.NewMap()
		for _, e := range s.entries {
			items := value.NewList()
			if e.matcher != "" {
				items.Append(value.NewMap("match", e.matcher))
			}
			for _, sls := range e.sls {
				items.Append(sls)
			}
			targets.Set(e.expr, items)
		}
		envs.Set(s.env, targets)
	}
	return envs
}

// assigned returns in order the SLS names and patterns that s gives the minion.
func (t *tree) assigned(ctx context.Context, s *section) []string {
	var names []string
	for _, e := range s.entries {
		if !t.matches(ctx, e.expr, cmp.Or(e.matcher, "compound")) {
			continue
		}
		if e.unlisted {
			t.fail(malformedTop, fmt.Sprintf("%s The target %q holds no list of SLS names", malformedTop, e.expr))
		}
		for _, sls := range e.sls {
			if !slices.Contains(names, sls) {
				names = append(names, sls)
			}
		}
	}
	return names
}

var matcherTypes = strings.Fields("glob list pcre grain grain_pcre pillar pillar_pcre pillar_exact ipcidr compound compound_pillar_exact nodegroup")

type matcherKey struct{ expr, kind string }

// matches reports whether a target names the minion. One that is badly formed
// names nobody, as in Salt. One whose answer cannot be had is a failure.
func (p *compilation) matches(ctx context.Context, expr, kind string) bool {
	key := matcherKey{expr, kind}
	m, ok := p.matchers.Get(key)
	if !ok {
		if !slices.Contains(matcherTypes, kind) {
			p.failf("The pillar top file uses the matcher '%s', which is not supported", kind)
			return false
		}
		var err error
		if m, err = target.Compile(expr, kind, "", p.cfg.Opts.Map("nodegroups")); err != nil {
			p.log.Error("A pillar target is badly formed, and names nobody", "target", expr, "error", err)
			return false
		}
		p.matchers.Put(key, m, len(expr))
	}
	match, err := m.Check(target.Minion{ID: p.req.ID, Grains: modules.GrainsToMatch(ctx, p.grains, m), Pillar: p.proven})
	if err != nil {
		p.failWith("Failed to match a pillar target: ", fmt.Errorf("%s: %w", expr, err))
	}
	return match
}
