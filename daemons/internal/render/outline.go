package render

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/framing/value"
)

// Outliner reads files as a Renderer would, without running them. See [jinja.Template.Outline].
type Outliner struct {
	r     *Renderer
	cache *lru.Cache[cacheKey, *jinja.Template]
}

// Outliner returns an outliner with r's settings.
func (r *Renderer) Outliner() *Outliner {
	return &Outliner{r, lru.New[cacheKey, *jinja.Template](cacheEntries, DefaultCacheBytes)}
}

// Survey is one file to outline.
type Survey struct {
	// Name, Source and SLS are as in [Input].
	Name, Source, SLS string
	// Verbatim says that the file does not go through Jinja.
	Verbatim bool
	// Vars are what is known of the other variables.
	Vars *value.Map
	// Find returns the path and text of a template to import or include.
	Find func(name string) (path, source string, err error)
	Use  func(jinja.Use) any
}

// Stages returns the renderers that a file would go through.
func (o *Outliner) Stages(source string) ([]string, error) { return o.r.stages(source, Input{}) }

// Outline returns the lines that a file may come to.
func (o *Outliner) Outline(ctx context.Context, in Survey) ([]*jinja.Line, error) {
	syntax, vars := o.r.syntax, value.NewMap("salt", jinja.Functions(""), "ifelse", jinja.Functions("match.ifelse"))
	if in.SLS != "" {
		syntax = o.r.slsSyntax
		vars.Set("sls", in.SLS)
		setPaths(vars, in.Name, in.SLS)
	}
	vars.Update(in.Vars)
	t, err := o.template(in, &syntax)
	if err != nil {
		return nil, err
	}
	dir := vars.Text("tpldir") // which moves as a loader's does
	load := func(name string) (jinja.Loaded, error) {
		file, from := path.Clean(name), parent(name)
		if strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
			file, from = path.Join(dir, name), dir
		}
		if file = strings.TrimPrefix(file, "/"); !fs.ValidPath(file) {
			return jinja.Loaded{}, fs.ErrNotExist
		}
		dir = from
		found, source, err := in.Find(file)
		if err != nil {
			return jinja.Loaded{}, err
		}
		t, err := o.parse(found, source, syntax)
		return jinja.Loaded{Template: t, Name: found, Globals: location(name, from)}, err
	}
	return t.Outline(ctx, jinja.Survey{Name: in.Name, Vars: vars, Load: load, Use: in.Use})
}

// DataFault returns why an SLS file cannot be read in a format, which is yaml or json.
// It returns nil if the file can, or if only a render would give its text.
func (o *Outliner) DataFault(ctx context.Context, in Survey, format string) error {
	syntax := o.r.slsSyntax
	if t, _ := o.template(in, &syntax); t != nil { // Outline tells why there is none
		if text, ok := t.Constant(); ok {
			_, err := o.r.runStage(ctx, format, Input{Name: in.Name}, text)
			return err
		}
	}
	return nil
}

// template parses a file, whose header may change syntax.
func (o *Outliner) template(in Survey, syntax *jinja.Syntax) (*jinja.Template, error) {
	if in.Verbatim {
		return o.r.env.Verbatim(in.Source), nil
	}
	body, err := o.r.applyHeader(syntax, in.Name, in.Source)
	if err != nil {
		return nil, err
	}
	if body != in.Source {
		body = "\n" + body // so that lines keep their numbers
	}
	return o.parse(in.Name, body, *syntax)
}

func (o *Outliner) parse(name, source string, syntax jinja.Syntax) (*jinja.Template, error) {
	key := cacheKey{source, syntax}
	if t, ok := o.cache.Get(key); ok {
		return t, nil
	}
	t, err := o.r.env.Parse(name, source, syntax)
	if err == nil {
		o.cache.Put(key, t, t.Size())
	}
	return t, err
}
