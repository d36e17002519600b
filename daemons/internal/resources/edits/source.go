package edits

import (
	"context"
	"errors"
	"io/fs"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

type templateVars struct {
	Defaults *value.Map `salt:"defaults" doc:"Variables for the template."`
	Context  *value.Map `salt:"context" doc:"Variables that win over defaults."`
}

// A source is a file that gives a state its text.
type source struct {
	url, hash, hashName string
	saltenv             string
	template            string
	templateVars
}

func (s source) text(ctx context.Context, env *modules.Env) (string, error) {
	if s.template != "" && s.template != "jinja" {
		return "", module.Failf("The template engine '%s' is not supported; Brine has jinja", s.template)
	}
	var o modules.FetchOptions
	if s.hash != "" {
		var err error
		if o.Sum, err = env.SourceSum(ctx, s.hash, s.url, s.hashName, "", s.saltenv); err != nil {
			return "", err
		}
	}
	path, err := env.Fetch(ctx, s.url, s.saltenv, o)
	if err != nil {
		return "", err
	}
	content, err := hostfile.Read(path, hostfile.MaxText)
	if err != nil || s.template == "" {
		return string(content), err
	}
	in, err := env.Template(ctx, s.saltenv, path, content)
	if err != nil {
		return "", err
	}
	in.Vars.Update(s.Defaults)
	in.Vars.Update(s.Context)
	return env.Renderer.Text(ctx, in)
}

// sourced is the arguments of a state whose text may come from templates.
type sourced struct {
	Source   string   `salt:"source" doc:"A file that holds the text."`
	Hash     string   `salt:"source_hash" doc:"The hash that source must have."`
	Template string   `salt:"template" default:"jinja" doc:"jinja, or None to take the sources as they are."`
	Sources  []string `salt:"sources" doc:"Several files, in place of source."`
	Hashes   []string `salt:"source_hashes" doc:"The hashes that sources must have, in their order."`
	templateVars
}

// fetch returns the text of each source.
func (s sourced) fetch(ctx context.Context, c *state.Call) ([]string, error) {
	switch {
	case s.Source != "" && len(s.Sources) > 0:
		return nil, module.Failf("source and sources are mutually exclusive")
	case s.Hash != "" && len(s.Hashes) > 0:
		return nil, module.Failf("source_hash and source_hashes are mutually exclusive")
	case s.Source != "":
		s.Sources = []string{s.Source}
	}
	if s.Hash != "" {
		s.Hashes = []string{s.Hash}
	}
	var all []string
	for i, url := range s.Sources {
		from := source{url: url, hash: at(s.Hashes, i), saltenv: c.Saltenv(), template: s.Template, templateVars: s.templateVars}
		text, err := from.text(ctx, c.Env)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, module.Failf("Failed to load template file %s", web.Redact(url))
		} else if err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return all, nil
}
