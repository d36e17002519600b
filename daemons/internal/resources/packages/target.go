package packages

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// pair is an item of pkgs or sources: a name, perhaps with a version or a URL.
type pair struct{ name, value string }

// pairs is a list of names and one-key dictionaries. Only None leaves it nil.
type pairs []pair

// Coerce implements module.Coercer.
func (p *pairs) Coerce(v any) (err error) {
	if text, ok := v.(string); ok {
		if v, err = yaml.Load([]byte(text)); err != nil {
			return fmt.Errorf("must be a list: %w", err)
		}
	}
	if v == nil {
		return nil
	}
	items, ok := value.Items(v)
	if !ok {
		return fmt.Errorf("must be a list, not %s", value.TypeName(v))
	}
	*p = make(pairs, len(items))
	for i, item := range items {
		var val any
		if m, ok := item.(*value.Map); ok && m.Len() == 1 {
			item = m.Keys()[0]
			if val = m.Get(item); val == false { // no version
				val = nil
			}
		}
		var name, text module.Opt[string]
		if name.Coerce(item) != nil || text.Coerce(val) != nil || !name.Set {
			return fmt.Errorf("must list names or one-key dictionaries, and item %d is neither", i+1)
		}
		(*p)[i] = pair{name.Value, text.Value}
	}
	return nil
}

// target is a package that the caller named.
type target struct {
	name    string
	version string // as it was given
	wanted  constraint
	source  string // the URL or path of its file, if it is not to come from a repository
}

// String gives the name and version as comments do.
func (t target) String() string {
	if t.version == "" || strings.ContainsAny(t.version[:1], "<>=") {
		return t.name + t.version
	}
	return t.name + "=" + t.version
}

func (t *target) setVersion(version string) (err error) {
	t.version = version
	t.wanted, err = parseConstraint(version)
	return err
}

func namesOf(targets []target) []string {
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.name
	}
	return names
}

func labelsOf(targets []target) string {
	labels := make([]string, len(targets))
	for i, t := range targets {
		labels[i] = t.String()
	}
	return commas(labels)
}

// isWord reports whether a program would take s as one operand, in its
// arguments or in a line of its input.
func isWord(s string) bool {
	return s != "" && s[0] != '-' && !strings.ContainsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

// checkNames refuses what would be more than a package to apt or dnf. To apt, a
// final hyphen means removal, and ? or ~ begins a search.
func checkNames(names ...string) error {
	for _, name := range names {
		if !isWord(name) || strings.HasSuffix(name, "-") || strings.ContainsAny(name[:1], "?~!^") {
			return module.Invalidf("%q is not the name of a package", name)
		}
	}
	return nil
}

// selection is the ways of naming packages. pkgs or sources overrides name.
type selection struct {
	name, version string
	pkgs, sources pairs
}

// targets checks a selection, and gives its names as the list of installed packages does.
func (m *manager) targets(s selection) ([]target, error) {
	items, files := s.pkgs, len(s.sources) > 0
	switch {
	case len(s.pkgs) > 0 && files:
		return nil, module.Invalidf(`Only one of "pkgs" and "sources" is permitted.`)
	case files:
		items = s.sources
	case len(items) == 0 && s.name == "":
		return nil, module.Invalidf("One of name, pkgs, or sources must be specified.")
	case len(items) == 0:
		for name := range strings.SplitSeq(s.name, ",") {
			items = append(items, pair{name, s.version})
		}
	}
	var targets []target
	for _, item := range items {
		t, err := m.target(item, files)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(targets, func(other target) bool { return other.name == t.name })
		if i < 0 {
			targets = append(targets, t)
		} else if targets[i].version != t.version || targets[i].source != t.source {
			return nil, module.Invalidf("The package %s is listed twice, in different ways", t.name)
		}
	}
	return targets, nil
}

func (m *manager) target(item pair, file bool) (t target, err error) {
	switch name, version, joined := strings.Cut(item.name, "="); {
	case file && item.value == "":
		return t, module.Invalidf("The source of the package %s is missing", item.name)
	case file:
		t.source = item.value
	case joined && item.value == "":
		item.name, err = name, t.setVersion(version)
	default:
		err = t.setVersion(item.value)
	}
	if err != nil {
		return t, err
	}
	t.name = m.normalize(item.name)
	return t, checkNames(t.name)
}
