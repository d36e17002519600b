package packages

import (
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

func sameURI(a, b string) bool {
	plain := func(uri string) string {
		return strings.Replace(strings.TrimRight(uri, "/"), "https://ppa.launchpadcontent.net/", "http://ppa.launchpad.net/", 1)
	}
	return plain(a) == plain(b)
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

func without(all []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(unwanted, s) })
}

// uriFor returns the URI under which s has the type, URI and suite of key, and
// any of its components. It is empty if s does not.
func (s *source) uriFor(key *source) string {
	if !key.valid() || !slices.Contains(s.types, key.types[0]) || !slices.Contains(s.suites, key.suites[0]) ||
		len(key.comps) > 0 && len(without(key.comps, s.comps...)) == len(key.comps) {
		return ""
	}
	for _, uri := range s.uris {
		if sameURI(uri, key.uris[0]) {
			return uri
		}
	}
	return ""
}

func (s *source) describeAs(key *source) *value.Map {
	return s.describe(key.types[0], s.uriFor(key), key.suites[0])
}

// split parts a stanza into the one that has only key's type, URI and suite, and the rest.
func (s *source) split(key *source) (one *source, rest []*source) {
	one = s.edit()
	narrow := func(field func(*source) *[]string, keep string) {
		if others := without(*field(one), keep); len(others) > 0 {
			part := one.edit()
			*field(part), one.comment = others, ""
			rest = append(rest, part)
		}
		*field(one) = []string{keep}
	}
	narrow(func(s *source) *[]string { return &s.suites }, key.suites[0])
	narrow(func(s *source) *[]string { return &s.uris }, s.uriFor(key))
	narrow(func(s *source) *[]string { return &s.types }, key.types[0])
	return one, rest
}

// find returns the entry for key, preferring one that is just like it, and then one that is enabled.
func (l *sourceList) find(key *source) *source {
	var found *source
	best := 0
	for _, s := range l.entries {
		rank := 1 + either(s.disabled == key.disabled, 1, 0) + either(sameSet(s.comps, key.comps), 2, 0) + either(sameSet(s.architectures(), key.architectures()), 4, 0)
		if s.uriFor(key) != "" && rank > best {
			found, best = s, rank
		}
	}
	return found
}

// put makes want take the place of old, or of key's part of it.
func (l *sourceList) put(want, old, key *source, r repoArgs) {
	var rest []*source
	if old != nil && r.Types == nil && r.URIs == nil && r.Suites == nil {
		_, rest = old.split(key)
	}
	if old != nil && old.file == want.file {
		l.replace(old, append(rest, want)...)
	} else {
		l.replace(nil, want)
		l.replace(old, rest...)
	}
	if r.CleanFile {
		l.entries = slices.DeleteFunc(l.entries, func(s *source) bool { return s.file == r.File && s != want })
	}
}

// remove takes key's components out of every entry for the same architectures.
func (l *sourceList) remove(key *source) {
	for _, s := range slices.Clone(l.entries) {
		if s.uriFor(key) == "" || !sameSet(s.architectures(), key.architectures()) {
			continue
		}
		one, rest := s.split(key)
		if one.comps = without(one.comps, key.comps...); len(one.comps) > 0 && len(key.comps) > 0 {
			rest = append(rest, one)
		}
		l.replace(s, rest...)
	}
}
