package packages

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// repoFile is a .repo file, in sections that keep their text.
type repoFile struct {
	path     string
	sections []*section
}

// section is a repository, or the text before the first.
type section struct {
	id, text string
	file     *repoFile
}

func readRepoFile(path string) (*repoFile, error) {
	content, err := hostfile.Read(path, hostfile.MaxText)
	f := &repoFile{path: path}
	f.sections = []*section{{file: f}}
	for _, line := range hostfile.Lines(string(content)) {
		if id, _, ok := strings.Cut(line, "]"); ok && line[0] == '[' {
			f.sections = append(f.sections, &section{id: id[1:], file: f})
		}
		f.sections[len(f.sections)-1].text += strings.TrimSuffix(line, "\n") + "\n"
	}
	return f, err
}

func (f *repoFile) save(ctx context.Context) error {
	var b strings.Builder
	for _, s := range f.sections {
		b.WriteString(s.text)
	}
	return hostfile.Write(ctx, f.path, hostfile.Same, []byte(b.String()))
}

// settings returns the section's keys, and its comment lines as "comments".
func (s *section) settings() *value.Map {
	settings, last := value.NewMap(), ""
	var comments []string
	for _, line := range lines(s.text) {
		switch text := strings.TrimSpace(line); {
		case text == "" || text[0] == ';' || line[0] == '[':
		case text[0] == '#':
			comments = append(comments, strings.TrimSpace(text[1:]))
		case line[0] != text[0] && last != "":
			settings.Set(last, settings.Text(last)+"\n"+text)
		default:
			key, val, _ := strings.Cut(text, "=")
			last = strings.ToLower(strings.TrimSpace(key))
			settings.Set(last, strings.TrimSpace(val))
		}
	}
	if len(comments) > 0 {
		settings.Set("comments", comments)
	}
	return settings
}

func (s *section) write(settings *value.Map) {
	s.text = "[" + s.id + "]\n"
	for key, val := range settings.All() {
		if key != "comments" {
			s.text += value.Str(key) + "=" + strings.ReplaceAll(value.Str(val), "\n", "\n ") + "\n"
		}
	}
	for _, comment := range settings.Strings("comments") {
		s.text += "# " + comment + "\n"
	}
	s.text += "\n"
}

// repoFolders returns those of dnf's reposdir that exist.
func (d dnf) repoFolders() []string {
	folders := []string{"/etc/yum/repos.d", "/etc/yum.repos.d"}
	for _, path := range []string{"etc/yum/yum.conf", "etc/yum.conf", "etc/dnf/dnf.conf"} {
		conf, _ := readRepoFile(d.path(path)) // one that is missing has no sections
		for _, s := range conf.sections {
			if listed := splitList(s.settings().Text("reposdir")); s.id == "main" && len(listed) > 0 {
				folders = listed
			}
		}
	}
	for i, folder := range folders {
		folders[i] = d.path(folder)
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return !exists(folder) })
}

func (d dnf) repos() ([]*section, error) {
	var all []*section
	for _, folder := range d.repoFolders() {
		paths, _ := filepath.Glob(filepath.Join(folder, "*.repo"))
		for _, path := range paths {
			f, err := readRepoFile(path)
			if err != nil {
				return nil, err
			}
			all = append(all, f.sections[1:]...)
		}
	}
	return all, nil
}

// repo returns nil if there is none of that ID.
func (d dnf) repo(id string) (*section, error) {
	all, err := d.repos()
	if i := slices.IndexFunc(all, func(s *section) bool { return s.id == id }); i >= 0 {
		return all[i], nil
	}
	return nil, err
}

func (d dnf) listRepos() (*value.Map, error) {
	all, err := d.repos()
	repos := value.NewMap()
	for _, s := range all {
		settings := s.settings()
		settings.Set("file", s.file.path)
		repos.Set(s.id, settings)
	}
	return repos, err
}

func (d dnf) getRepo(_ context.Context, id string) (*value.Map, error) {
	s, err := d.repo(id)
	if s == nil {
		return nil, err
	}
	return s.settings(), nil
}

// settingText is a value as a .repo file has it. An empty one removes its key.
func settingText(v any) string {
	if items, ok := value.Items(v); ok {
		v = strings.Join(texts(items), "\n")
	}
	switch v := v.(type) {
	case nil:
		return ""
	case bool:
		return either(v, "1", "0")
	}
	var kept []string
	for _, line := range lines(strings.ReplaceAll(value.Str(v), "\r", "\n")) {
		kept = append(kept, strings.TrimSpace(line))
	}
	return strings.Join(without(kept, ""), "\n")
}

// merge returns the settings that have becomes with those given, which are in their own types.
func merge(have, given *value.Map) (*value.Map, error) {
	links := []string{"baseurl", "mirrorlist", "metalink"}
	merged, linked := have.Copy(), 0
	for k, v := range given.All() {
		key, text := strings.ToLower(value.Str(k)), settingText(v)
		on, isBool := v.(bool)
		switch {
		case !isWord(key) || strings.ContainsAny(key, "=[]#;"):
			return nil, module.Invalidf("%q is not the name of a setting", key)
		case key == "comments":
			merged.Set(key, lines(text))
		case text == "":
			merged.Delete(key)
		case isBool && have.Has(key) && isYes(have.Text(key)) == on, key == "enabled" && on && have.Len() > 0 && !have.Has(key):
		case slices.Contains(links, key):
			linked++
			for _, other := range without(links, key) {
				merged.Delete(other)
			}
			fallthrough
		default:
			merged.Set(key, text)
		}
	}
	if linked > 1 || !slices.ContainsFunc(links, func(key string) bool { return merged.Has(key) }) {
		return nil, module.Invalidf("One and only one of %s can be used", commas(links))
	}
	return merged, nil
}

func (d dnf) newRepo(id string) (*section, error) {
	folders := d.repoFolders()
	if len(folders) == 0 {
		return nil, module.Failf("The repo does not exist and needs to be created, but none of dnf's reposdir folders exists")
	}
	f, err := readRepoFile(filepath.Join(folders[0], id+".repo"))
	if err != nil && exists(f.path) {
		return nil, err
	}
	s := &section{id: id, file: f}
	f.sections = append(f.sections, s)
	return s, nil
}

func (d dnf) planRepo(_ context.Context, id string, r repoArgs) (*repoEdit, error) {
	if !isWord(id) || strings.ContainsAny(id, "/[]") {
		return nil, module.Invalidf("%q is not the ID of a repository", id)
	}
	given := r.Settings.Copy()
	if r.Comments != nil {
		var comments []string
		for _, comment := range r.Comments {
			comments = append(comments, strings.TrimLeft(comment, "#"))
		}
		given.Set("comments", comments)
	}
	if r.Humanname != "" {
		given.Set("name", r.Humanname)
	}
	if enabled := r.enabled(); enabled.Set {
		given.Set("enabled", enabled.Value)
	}
	edit := &repoEdit{name: id}
	s, err := d.repo(id)
	if s != nil {
		edit.before = s.settings()
	} else if err == nil {
		s, err = d.newRepo(id)
	}
	if err != nil {
		return nil, err
	}
	merged, err := merge(s.settings(), given)
	if err != nil || edit.before != nil && value.Equal(merged, edit.before) {
		return edit, err
	}
	s.write(merged)
	edit.compare(merged, texts(given.Keys())...)
	edit.apply = s.file.save
	return edit, nil
}

func (d dnf) planRepoRemoval(_ context.Context, id string, _ removalArgs) (*repoEdit, error) {
	edit := &repoEdit{name: id}
	s, err := d.repo(id)
	switch {
	case s == nil:
	case len(s.file.sections) == 2:
		edit.message = fmt.Sprintf("File %s containing repo %s has been removed", s.file.path, id)
		edit.apply = func(context.Context) error { return os.Remove(s.file.path) }
	default:
		s.text = ""
		edit.message, edit.apply = fmt.Sprintf("Repo %s has been removed from %s", id, s.file.path), s.file.save
	}
	return edit, err
}

func (dnf) removeKeys(context.Context, keyIDs) error {
	return module.Failf("Repo key management is not implemented for this platform")
}
