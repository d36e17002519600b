package reactor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

const saltScheme = "salt://"

// reachGrains are the words without which a file cannot read the grains variable.
var reachGrains = []string{"grains", "import", "include", "extends"}

// reactions renders the files for an event, and returns their reactions in the
// order in which they run. A file that fails is logged and costs only itself.
func (r *Reactor) reactions(refs []string, tag string, data any) []reaction {
	var files []string
	for _, ref := range refs {
		found, err := expand(ref)
		if err != nil {
			r.cfg.Log.Error("Cannot render a reactor file", "file", ref, "tag", tag, "error", err)
		}
		files = append(files, found...)
	}
	var all []reaction
	for i, file := range files {
		if slices.Contains(files[:i], file) {
			continue
		}
		own, err := r.render(file, tag, data)
		if err != nil {
			r.cfg.Log.Error("Cannot render a reactor file", "file", file, "tag", tag, "error", err)
			continue
		}
		all = append(r.withoutIDs(all, own), own...)
	}
	sortReactions(all)
	return all
}

// withoutIDs takes out the earlier reactions whose IDs a later file uses, as Salt does.
func (r *Reactor) withoutIDs(earlier, later []reaction) []reaction {
	files := make(map[string]string, len(later))
	for _, re := range later {
		files[re.id] = re.file
	}
	return slices.DeleteFunc(earlier, func(re reaction) bool {
		by, replaced := files[re.id]
		if replaced {
			r.cfg.Log.Warn("A reaction is replaced by a later one with its ID", "file", re.file, "id", re.id, "by", by)
		}
		return replaced
	})
}

func (r *Reactor) render(file, tag string, data any) ([]reaction, error) {
	in := r.cfg.Template
	in.Name, in.Saltenv, in.Vars = file, "base", in.Vars.Copy()
	in.Vars.Update(value.NewMap("tag", tag, "data", data))
	var err error
	if path, served := strings.CutPrefix(file, saltScheme); served {
		path, query, _ := strings.Cut(path, "?")
		options, _ := url.ParseQuery(query) // what cannot be read names no environment
		in.Source, err = r.cfg.Host.Read(r.ctx, cmp.Or(options.Get("saltenv"), in.Saltenv), path)
	} else {
		in.Source, err = readFile(file, r.cfg.MaxFileBytes)
	}
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(reachGrains, func(word string) bool { return bytes.Contains(in.Source, []byte(word)) }) {
		in.Vars.Set("grains", r.cfg.Grains(r.ctx))
	}
	in.Loader = func(ctx context.Context, name string) ([]byte, error) { return r.cfg.Host.Read(ctx, "base", name) }
	high, err := r.cfg.Renderer.Render(r.ctx, in)
	if err != nil {
		return nil, err
	}
	return compile(file, high)
}

// expand returns the files that a rule's entry names. As in a shell, a wildcard
// passes over hidden files, such as an editor's.
func expand(ref string) ([]string, error) {
	if strings.HasPrefix(ref, saltScheme) || !strings.ContainsAny(ref, "*?[") {
		return []string{ref}, nil
	}
	found, err := filepath.Glob(strings.NewReplacer(`\`, `\\`, "[!", "[^", "[^", `[\^`).Replace(ref))
	if err != nil {
		return nil, err
	}
	wanted := strings.Split(filepath.Clean(ref), "/")
	found = slices.DeleteFunc(found, func(path string) bool {
		for i, part := range strings.Split(filepath.Clean(path), "/") {
			if strings.HasPrefix(part, ".") && i < len(wanted) && !strings.HasPrefix(wanted[i], ".") {
				return true
			}
		}
		return false
	})
	if len(found) == 0 {
		return nil, errors.New("no file matches")
	}
	return found, nil
}

func readFile(path string, limit int) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > int64(limit):
		return nil, fmt.Errorf("%s is larger than render_max_size", path)
	}
	return os.ReadFile(path)
}
