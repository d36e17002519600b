package packages

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

func (a apt) listRepos() (*value.Map, error) {
	l, err := a.readSources()
	if err != nil {
		return nil, err
	}
	repos := value.NewMap()
	for _, s := range l.entries {
		for _, uri := range s.uris {
			for _, suite := range s.suites {
				for _, kind := range s.types {
					repos.Set(uri, append(repos.List(uri), s.describe(kind, uri, suite)))
				}
			}
		}
	}
	return repos, nil
}

// ppaName returns ppa:owner/name, if that is what is meant. Other systems than Ubuntu go by the name.
func (a apt) ppaName(ctx context.Context, name, ppa string) string {
	if ppa != "" && a.hasPPAs(ctx) {
		return "ppa:" + strings.TrimPrefix(ppa, "ppa:")
	}
	return name
}

func (a apt) hasPPAs(ctx context.Context) bool {
	return slices.Contains([]string{"Ubuntu", "Mint", "neon"}, a.env.Grains.Having(ctx, "os").Text("os"))
}

// named returns the entry that a repository's name stands for.
func (a apt) named(ctx context.Context, name string) *source {
	if ppa, ok := strings.CutPrefix(name, "ppa:"); ok && a.hasPPAs(ctx) && isWord(ppa) {
		name = fmt.Sprintf("deb http://ppa.launchpad.net/%s/ubuntu %s main", ppa, a.env.Grains.Having(ctx, "oscodename").Text("oscodename"))
	}
	return parseLine(name).edit()
}

func (a apt) getRepo(ctx context.Context, name string) (*value.Map, error) {
	l, err := a.readSources()
	if err != nil {
		return nil, err
	}
	key := a.named(ctx, name)
	if s := l.find(key); s != nil {
		return s.describeAs(key), nil
	}
	return nil, nil
}

// wanted returns the entry that the name and the other arguments describe.
func (a apt) wanted(ctx context.Context, name string, r repoArgs) (*source, error) {
	s := a.named(ctx, name)
	if !s.valid() {
		return nil, module.Invalidf("Name %s is not valid. This must be the complete repo entry as seen in the sources file", web.Redact(name))
	}
	override := func(field *[]string, given ...string) {
		if words := strings.Fields(strings.Join(given, " ")); len(words) > 0 {
			*field = words
		}
	}
	override(&s.types, r.Types...)
	override(&s.uris, either(r.URIs != nil, r.URIs, []string{r.URI})...)
	override(&s.suites, either(r.Suites != nil, r.Suites, []string{r.Dist})...)
	override(&s.comps, splitList(strings.Join(r.Comps, ","))...)
	s.setOption("arch", cmp.Or(strings.Join(splitList(strings.Join(r.Architectures, ",")), ","), s.option("arch")))
	if r.Trusted.Set {
		s.setOption("trusted", either(isYes(r.Trusted.Value), "yes", ""))
	}
	s.setOption("signed-by", cmp.Or(s.option("signed-by"), r.Signedby))
	s.disabled = !r.enabled().Or(!s.disabled)
	s.comment = cmp.Or(strings.TrimSpace(strings.Join(r.Comments, " ")), s.comment)
	words := slices.Concat(s.types, s.uris, s.suites, s.comps, s.architectures(), []string{r.Signedby})
	switch {
	case strings.ContainsFunc(strings.TrimSpace(name)+s.comment+r.Signedby, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }),
		strings.Contains(strings.Join(words, ""), "#"), strings.ContainsAny(r.Signedby+s.option("arch"), " \t]"):
		return nil, module.Invalidf("A repository must fit one entry, without line breaks, or a # or ] in its parts")
	case r.File != "" && !filepath.IsAbs(r.File):
		return nil, module.Invalidf("The file %s is not an absolute path", r.File)
	case r.CleanFile && r.File == "":
		return nil, module.Invalidf("clean_file needs file")
	}
	return s, nil
}

// restyled returns want as it would stand in the place of old, which may be nil.
// In a stanza, the fields that arguments have no say in stay.
func restyled(want, old *source, r repoArgs) *source {
	s := want.edit()
	if isStanzaFile(s.file) {
		s.options, s.comment = nil, ""
		if old != nil && isStanzaFile(old.file) {
			s.options, s.comment = slices.Clone(old.options), old.comment
		}
		if want.option("trusted") != "" || r.Trusted.Set {
			s.setOption("trusted", want.option("trusted"))
		}
		s.setOption("signed-by", want.option("signed-by"))
		s.setOption("arch", want.option("arch"))
		for _, o := range want.options {
			s.setOption(o.name, o.value)
		}
		if want.comment != "" {
			s.comment = "#" + strings.TrimPrefix(want.comment, "#") + "\n"
		}
	} else if old != nil && !isStanzaFile(old.file) {
		s.comment = cmp.Or(s.comment, old.comment)
	}
	return s
}

// agrees reports whether s already says what want does, whatever the order.
func (s *source) agrees(want *source) bool {
	options := func(s *source) (all []string) {
		for _, o := range s.options {
			for _, word := range splitList(o.value) {
				all = append(all, strings.ToLower(o.name)+"="+word)
			}
		}
		return all
	}
	return len(without(want.types, s.types...))+len(without(want.uris, s.uris...))+len(without(want.suites, s.suites...)) == 0 &&
		sameSet(s.comps, want.comps) && sameSet(options(s), options(want)) && s.disabled == want.disabled &&
		strings.TrimSpace(s.comment) == strings.TrimSpace(want.comment)
}

func (a apt) planRepo(ctx context.Context, name string, r repoArgs) (*repoEdit, error) {
	name = a.ppaName(ctx, name, r.PPA)
	if r.PPA != "" && !a.hasPPAs(ctx) {
		return nil, module.Invalidf(`cannot parse "ppa:" style repo definitions: ppa:%s`, r.PPA)
	}
	want, err := a.wanted(ctx, name, r)
	if err != nil {
		return nil, err
	}
	l, err := a.readSources()
	if err == nil && r.File != "" {
		r.File = filepath.Clean(r.File)
		err = l.read(r.File)
	}
	if err != nil {
		return nil, err
	}
	key, old := want, l.find(want)
	if old == nil { // uri, dist or comps may be changing the entry of the name
		key = a.named(ctx, name)
		old = l.find(key)
	}
	edit := &repoEdit{name: name, unused: r.Settings}
	if old != nil {
		edit.before = old.describeAs(key)
	}
	if strings.HasPrefix(name, "ppa:") {
		return edit, a.planPPA(edit, l, old, want)
	}
	keys, err := a.planKeys(want, r)
	if err != nil {
		return nil, err
	}
	if old != nil {
		want.file = old.file
		want.disabled = !r.enabled().Or(!old.disabled)
		cluttered := r.CleanFile && slices.ContainsFunc(l.entries, func(s *source) bool { return s.file == r.File && s != old && s.valid() && !s.disabled })
		if old.agrees(restyled(want, old, r)) && !cluttered {
			if keys.missing() {
				edit.changes, edit.apply = value.NewMap("key", keys.signedBy), keys.install
			}
			return edit, nil
		}
	}
	want.file = cmp.Or(r.File, want.file, a.path("etc/apt/sources.list"))
	want = restyled(want, old, r)
	if len(want.types)+len(want.uris)+len(want.suites) > 3 && !isStanzaFile(want.file) {
		return nil, module.Invalidf("Several types, uris or suites need a file that ends in .sources")
	}
	l.put(want, old, key, r)
	edit.compare(want.describeAs(want), "comps", "disabled", "dist", "suites", "type", "types", "uri", "uris", "line", "architectures", "signedby")
	edit.apply = func(ctx context.Context) error {
		if err := keys.install(ctx); err != nil {
			return err
		}
		return l.save(ctx)
	}
	return edit, nil
}

// planPPA leaves a new PPA to Ubuntu's tool, which knows how to get its key.
func (a apt) planPPA(edit *repoEdit, l *sourceList, old, want *source) error {
	switch {
	case old != nil && old.disabled != want.disabled:
		changed := old.edit()
		changed.disabled = want.disabled
		l.replace(old, changed)
		edit.compare(changed.describeAs(want), "disabled", "line")
		edit.apply = l.save
	case old == nil && !want.disabled:
		edit.compare(nil)
		edit.apply = func(ctx context.Context) error {
			if !onPath("apt-add-repository") {
				return module.Failf("a PPA needs apt-add-repository, from the package software-properties-common")
			}
			_, err := a.whenUnlocked(ctx, a.run, modules.Program{Args: []string{"apt-add-repository", "-y", edit.name}})
			return err
		}
	}
	return nil
}

func (a apt) planRepoRemoval(ctx context.Context, name string, r removalArgs) (*repoEdit, error) {
	edit := &repoEdit{name: a.ppaName(ctx, name, r.PPA)}
	l, err := a.readSources()
	if err != nil {
		return nil, err
	}
	key := a.named(ctx, edit.name)
	l.remove(key)
	if len(l.changed) == 0 {
		return edit, nil
	}
	if strings.HasPrefix(edit.name, "ppa:") {
		key.types = []string{"deb-src"}
		l.remove(key)
	}
	for _, path := range l.changed {
		edit.message += fmt.Sprintf(either(l.emptied(path), "File %[2]s containing repo '%[1]s' has been removed.", "Repo '%s' has been removed from %s.\n"), edit.name, path)
	}
	edit.apply = l.save
	return edit, nil
}
