// Package target decides which minions a target expression names. The master
// and the minion use the same matcher, so they agree whenever their data does.
package target

import (
	"errors"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// Minion is what a target is matched against. Nil maps read as empty.
type Minion struct {
	ID             string
	Grains, Pillar *value.Map
}

// Matcher is a compiled target. It is safe for concurrent use.
type Matcher struct {
	root   expr
	needs  [bankCount]need
	listed []any // the IDs named one by one, which are missed if not accepted
}

// Compile parses a target of one of these types: glob (also ""), list, pcre,
// grain, grain_pcre, pillar, pillar_pcre, pillar_exact, ipcidr, compound,
// compound_pillar_exact and nodegroup. The target is text, or for list and
// compound also a list. An empty delimiter means ":"; the words of a compound
// target carry their own.
func Compile(tgt any, tgtType, delimiter string, nodegroups *value.Map) (*Matcher, error) {
	if tgtType == "" {
		tgtType = "glob"
	}
	if delimiter == "" {
		delimiter = data.Delimiter
	}
	m := new(Matcher)
	var err error
	switch tgt = value.Of(tgt); tgtType {
	case "compound", "compound_pillar_exact", "nodegroup":
		m.root, err = m.compound(tgt, tgtType, nodegroups)
	default:
		m.root, err = m.simple(tgt, tgtType, delimiter)
	}
	if err != nil {
		return nil, targetError(tgt, tgtType, err)
	}
	return m, nil
}

func targetError(tgt any, tgtType string, err error) error {
	return fmt.Errorf("invalid %.40s target %.200s: %w", tgtType, value.Repr(tgt), err)
}

// Match reports whether the target names the minion. A match that exceeds a
// limit names nobody, even under "not"; [Matcher.Check] says when that is why.
func (m *Matcher) Match(minion Minion) bool {
	ok, err := m.Check(minion)
	return ok && err == nil
}

// Check is Match, with an error for a match that exceeded a limit.
func (m *Matcher) Check(minion Minion) (bool, error) {
	s := subject{id: minion.ID, data: [bankCount]*value.Map{minion.Grains, minion.Pillar}}
	return m.root(&s) == yes && s.err == nil, s.err
}

// NeedsGrains reports whether matching may read grains.
func (m *Matcher) NeedsGrains() bool { return m.needs[grains].any() }

// GrainKeys returns the top-level grains that matching may read, unless it may read all.
func (m *Matcher) GrainKeys() (keys []string, all bool) {
	return m.needs[grains].keys, m.needs[grains].whole
}

// NeedsPillar reports whether matching may read pillar.
func (m *Matcher) NeedsPillar() bool { return m.needs[pillar].any() }

// A verdict is ordered so that "and" is min and "or" is max.
type verdict int8

const (
	no    verdict = iota
	maybe         // it depends on data that the master does not have
	yes
)

func verdictOf(ok bool) verdict {
	if ok {
		return yes
	}
	return no
}

// An expr's verdict means nothing once it has set the subject's error.
type expr func(*subject) verdict

func (m *Matcher) simple(tgt any, tgtType, delimiter string) (expr, error) {
	if items, ok := value.Items(tgt); ok && tgtType == "list" {
		return m.list(items), nil
	}
	text, ok := tgt.(string)
	if !ok {
		return nil, fmt.Errorf("it must be text, not %s", value.TypeName(tgt))
	}
	switch tgtType {
	case "glob":
		return func(s *subject) verdict { return verdictOf(pyre.Glob(text, s.id)) }, nil
	case "list":
		var items []any
		for id := range strings.SplitSeq(text, ",") {
			if id != "" {
				items = append(items, id)
			}
		}
		return m.list(items), nil
	case "pcre":
		return idRegexp(text)
	case "grain":
		return m.subdict(grains, text, delimiter, byGlob)
	case "grain_pcre":
		return m.subdict(grains, text, delimiter, byRegexp)
	case "pillar":
		return m.subdict(pillar, text, delimiter, byGlob)
	case "pillar_pcre":
		return m.subdict(pillar, text, delimiter, byRegexp)
	case "pillar_exact":
		return m.subdict(pillar, text, delimiter, byEquality)
	case "ipcidr":
		return m.ipcidr(text)
	}
	return nil, errors.New("this type of target is not supported")
}

func (m *Matcher) list(items []any) expr {
	ids := make(map[string]bool, len(items))
	for _, item := range items {
		if id, ok := item.(string); ok {
			ids[id] = true
		}
	}
	m.listed = append(m.listed, items...)
	return func(s *subject) verdict { return verdictOf(ids[s.id]) }
}

func idRegexp(pattern string) (expr, error) {
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		return nil, err
	}
	return func(s *subject) verdict {
		if !s.step() {
			return no
		}
		found, err := re.Match(s.id)
		s.fail(err)
		return verdictOf(found != nil)
	}, nil
}
