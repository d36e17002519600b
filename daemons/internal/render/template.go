package render

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

// cacheKey is all that a compiled template depends on, so no entry is ever stale.
type cacheKey struct {
	source string
	syntax jinja.Syntax
}

func (r *Renderer) compile(name, source string, syntax jinja.Syntax) (*jinja.Template, error) {
	key := cacheKey{source, syntax}
	if t, ok := r.cache.Get(key); ok {
		return t, nil
	}
	if err := checkEncoding(name, source); err != nil {
		return nil, err
	}
	if len(source) > r.opts.MaxBytes {
		return nil, fmt.Errorf("%s: %w: the template is over %d bytes", name, jinja.ErrTooLarge, r.opts.MaxBytes)
	}
	t, err := r.env.Compile(name, source, syntax)
	if err == nil {
		r.cache.Put(key, t, t.Size())
	}
	return t, err
}

func (r *Renderer) jinja(ctx context.Context, in Input, source string) (string, error) {
	syntax := r.syntax
	if in.SLS != "" {
		syntax = r.slsSyntax
	}
	body, err := r.applyHeader(&syntax, in.Name, source)
	if err != nil {
		return "", err
	}
	t, err := r.compile(in.Name, body, syntax)
	if err != nil {
		return "", err
	}
	vars := variables(in)
	files := &loader{Renderer: r, read: in.Loader, syntax: syntax, dir: vars.Text("tpldir")}
	text, err := t.Render(context.WithValue(ctx, saltKey{}, vars.Get("salt")), jinja.Input{
		Name: in.Name, Vars: vars, AllowUndefined: r.opts.AllowUndefined, MaxBytes: r.opts.MaxBytes,
		Load: func(name string) (jinja.Loaded, error) { return files.load(ctx, name) },
	})
	// Jinja drops one final newline, and Salt puts it back.
	if err == nil && strings.HasSuffix(source, "\n") {
		text += "\n"
	}
	return text, err
}

func variables(in Input) *value.Map {
	vars := value.MakeMap(11)
	salt := &functions{call: in.Call, find: in.Find}
	vars.Set("salt", salt)
	if in.Call != nil {
		vars.Set("ifelse", salt.function("match.ifelse"))
	}
	vars.Set("saltenv", in.Saltenv)
	vars.Set("sls", in.SLS)
	setPaths(vars, in.Name, in.SLS)
	vars.Update(in.Vars)
	return vars
}

// setPaths sets the variables that say where a template is.
func setPaths(vars *value.Map, name, sls string) {
	dir := strings.TrimRight(strings.ReplaceAll(sls, ".", "/"), "/")
	if name != "" {
		vars.Set("tplpath", name)
		var file string
		switch {
		case sls == "":
			file, dir = path.Base(name), ""
		case strings.HasSuffix(name, dir+".sls"):
			file = dir + ".sls"
			dir = parent(file)
		case strings.HasSuffix(name, dir+"/init.sls"):
			file = dir + "/init.sls"
		default:
			vars.Set("tplfile", sls)
			vars.Set("tpldir", path.Dir(sls))
			return
		}
		vars.Update(location(file, dir))
	}
	vars.Set("slspath", dir)
	vars.Set("slsdotpath", strings.ReplaceAll(dir, "/", "."))
	vars.Set("slscolonpath", strings.ReplaceAll(dir, "/", ":"))
	vars.Set("sls_path", strings.ReplaceAll(dir, "/", "_"))
}

func parent(file string) string { return file[:max(strings.LastIndexByte(file, '/'), 0)] }

func location(file, dir string) *value.Map {
	return value.NewMap("tplfile", file, "tpldir", cmp.Or(dir, "."), "tpldot", strings.ReplaceAll(dir, "/", "."))
}

// loader finds the templates of one render.
type loader struct {
	*Renderer
	read   func(context.Context, string) ([]byte, error)
	syntax jinja.Syntax
	// dir is where relative names start. As in Salt, it moves to the folder of
	// each template that is loaded by its full name.
	dir string
}

func (l *loader) load(ctx context.Context, name string) (jinja.Loaded, error) {
	file, dir := path.Clean(name), parent(name)
	if strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
		file, dir = path.Join(l.dir, name), l.dir
	}
	// Formulas write tpldir ~ "/map.jinja", and slspath is empty at the top.
	if file = strings.TrimPrefix(file, "/"); l.read == nil || !fs.ValidPath(file) {
		return jinja.Loaded{}, fs.ErrNotExist
	}
	l.dir = dir
	source, err := l.read(ctx, file)
	if err != nil {
		return jinja.Loaded{}, fmt.Errorf("cannot load %s: %w", file, err)
	}
	t, err := l.compile(file, string(source), l.syntax)
	return jinja.Loaded{Template: t, Name: file, Globals: location(name, dir)}, err
}
