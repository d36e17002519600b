package highstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/framing/value"
)

var errNoTargets = errors.New("Unable to render top file. No targets found.") //nolint:staticcheck // Salt's words

// topFiles are one environment's top file and those that it includes, rendered.
// Each maps environments to their sections.
type topFiles struct {
	saltenv string
	docs    []*value.Map
}

func (t topFiles) empty() bool {
	return !slices.ContainsFunc(t.docs, func(doc *value.Map) bool { return doc.Len() > 0 })
}

// top returns the merged top file: for each environment, its targets and what
// each of them is given.
func (s *source) top(ctx context.Context) (*value.Map, error) {
	opts := s.env.Opts
	strategy := opts.Text("top_file_merging_strategy")
	envs := s.envs
	if only := cmp.Or(optText(opts, "saltenv"), optText(opts, "state_top_saltenv")); only != "" {
		envs = []string{only}
	}
	if strategy == "same" && !opts.Bool("saltenv") && !opts.Bool("default_top") {
		return nil, errors.New("top_file_merging_strategy set to 'same', but no default_top configuration option was set")
	}
	all := make([]topFiles, len(envs))
	for i, saltenv := range envs {
		docs, err := s.readTops(ctx, saltenv)
		if err != nil {
			return nil, err
		}
		all[i] = topFiles{saltenv, docs}
	}
	switch strategy {
	case "same":
		return mergeOwnSections(all, optText(opts, "default_top"))
	case "merge_all":
		return mergeAllSections(all)
	case "merge":
	default:
		s.env.Log.Warn("The top_file_merging_strategy is unknown; using merge", "strategy", strategy)
	}
	return mergeBaseFirst(all)
}

// readTops follows includes one level deep, as Salt does.
func (s *source) readTops(ctx context.Context, saltenv string) ([]*value.Map, error) {
	name := strings.TrimPrefix(s.env.Opts.Text("state_top"), "salt://")
	f, err := s.open(ctx, fileclient.Ref{Saltenv: saltenv, Path: strings.TrimPrefix(name, "/")})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	main, err := s.renderTop(ctx, f)
	if err != nil {
		return nil, err
	}
	included, err := s.includedTops(ctx, saltenv, main)
	if err != nil {
		return nil, err
	}
	docs := []*value.Map{main}
	for _, sls := range included {
		if f, err = s.openSLS(ctx, saltenv, sls); err != nil {
			return nil, err
		}
		f.sls = ""
		doc, err := s.renderTop(ctx, f)
		if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
	for _, doc := range docs {
		doc.Delete("include")
	}
	return docs, nil
}

func (s *source) includedTops(ctx context.Context, saltenv string, doc *value.Map) (names []string, err error) {
	if _, ok := value.Items(doc.Get("include")); !ok && doc.Bool("include") {
		return nil, fmt.Errorf("the include of the top file in saltenv '%s' is not a list", saltenv)
	}
	for _, pattern := range doc.Strings("include") {
		found, err := s.glob(ctx, saltenv, pattern)
		if err != nil {
			return nil, err
		}
		names = appendNew(names, found)
	}
	return names, nil
}

func (s *source) renderTop(ctx context.Context, f file) (*value.Map, error) {
	data, err := s.render(ctx, f)
	doc, ok := data.(*value.Map)
	if err == nil && !ok {
		err = fmt.Errorf("%s gives a %s, not a dictionary of environments", f.path, value.TypeName(data))
	}
	return doc, err
}

// mergeBaseFirst takes every section of base's top file. Another environment's
// counts only for itself, and only if base's has nothing to say of it.
func mergeBaseFirst(all []topFiles) (*value.Map, error) {
	m := merger{top: value.NewMap()}
	for _, t := range all {
		if t.saltenv == baseEnv {
			m.addAll(t.docs, replace)
		}
	}
	for _, t := range all {
		for _, doc := range t.docs {
			if !m.top.Has(t.saltenv) {
				m.add(doc, t.saltenv, replace)
			}
		}
	}
	return m.top, m.err
}

// mergeOwnSections takes each environment's section from its own top file, or
// from that of the fallback if it has none.
func mergeOwnSections(all []topFiles, fallback string) (*value.Map, error) {
	m := merger{top: value.NewMap()}
	i := slices.IndexFunc(all, func(t topFiles) bool { return t.saltenv == fallback })
	for _, t := range all {
		if t.empty() && i >= 0 {
			t.docs = all[i].docs
		}
		for _, doc := range t.docs {
			m.add(doc, t.saltenv, replace)
		}
	}
	return m.top, m.err
}

func mergeAllSections(all []topFiles) (*value.Map, error) {
	m := merger{top: value.NewMap()}
	for _, t := range all {
		m.addAll(t.docs, join)
	}
	return m.top, m.err
}

type merger struct {
	top *value.Map
	err error
}

func (m *merger) addAll(docs []*value.Map, combine func(earlier, later any) any) {
	for _, doc := range docs {
		for saltenv := range doc.All() {
			m.add(doc, saltenv, combine)
		}
	}
}

// add takes one environment's section of doc. combine settles a repeated target.
func (m *merger) add(doc *value.Map, saltenv any, combine func(earlier, later any) any) {
	body, present := doc.Lookup(saltenv)
	targets, ok := body.(*value.Map)
	if present && !ok && (body == nil || value.Truthy(body)) {
		m.err = errNoTargets
	}
	for tgt, items := range targets.All() {
		section, ok := m.top.Get(saltenv).(*value.Map)
		if !ok {
			section = value.NewMap()
			m.top.Set(saltenv, section)
		}
		if earlier, repeated := section.Lookup(tgt); repeated {
			items = combine(earlier, items)
		}
		section.Set(tgt, items)
	}
}

func replace(_, later any) any { return later }

// join gives a target the SLS names of both lists, and the last matcher.
func join(earlier, later any) any {
	var matcher []any
	var names []string
	for _, list := range []any{earlier, later} {
		items, ok := value.Items(list)
		if !ok {
			return list // for verifyTop to report
		}
		for _, item := range items {
			switch item := item.(type) {
			case *value.Map:
				matcher = []any{item}
			case string:
				names = append(names, item)
			}
		}
	}
	joined := value.NewList(matcher...)
	for _, name := range appendNew(nil, names) {
		joined.Append(name)
	}
	return joined
}

func verifyTop(top *value.Map) (errs problems) {
	for saltenv, section := range top.All() {
		if name, ok := saltenv.(string); !ok {
			errs.addf("Environment %s in top file is not formed as a string", value.Str(saltenv))
		} else if name == "" {
			errs.addf("Empty saltenv statement in top file")
		}
		for tgt, body := range asMap(section).All() {
			items, ok := value.Items(body)
			if !ok {
				errs.addf("Malformed topfile: state declarations for matcher %s in saltenv %s are not formed as a list (got %s)",
					value.Repr(tgt), value.Repr(saltenv), value.TypeName(body))
			}
			for _, item := range items {
				if item == "" {
					errs.addf("Environment %s contains an empty sls index", value.Str(saltenv))
				}
				for _, v := range asMap(item).All() {
					if !value.Truthy(v) {
						errs.addf("Improperly formatted top file matcher in saltenv %s: %s file", value.Str(item), value.Str(v))
					}
				}
			}
		}
	}
	return errs
}

// asMap returns nil, which reads as empty, for anything but a map.
func asMap(v any) *value.Map {
	m, _ := v.(*value.Map)
	return m
}

// optText reads a setting that names something, which YAML may have made a number.
func optText(opts *value.Map, key string) string {
	if v := opts.Get(key); v != nil && v != false {
		return value.Str(v)
	}
	return ""
}
