package render

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// builtIn reports whether a stage runs without Python.
func builtIn(stage string) bool {
	return slices.Contains([]string{"jinja", "yaml", "json", "gpg"}, stage)
}

func unsupported(file, stage string) error {
	return fmt.Errorf("%s: the renderer %q %w", file, stage, ErrUnsupported)
}

// TextWith is Text with the template engine of that name. One that does not
// exist gives ErrUnsupported.
func (r *Renderer) TextWith(ctx context.Context, engine string, in Input) (string, error) {
	if engine == "jinja" {
		return r.Text(ctx, in)
	}
	ctx, cancel, err := r.begin(ctx, in.Name)
	if err != nil {
		return "", err
	}
	defer cancel()
	result, err := python(ctx, in, pyhost.Render{Engine: engine, Data: string(in.Source), Template: true})
	switch text := result.(type) {
	case string:
		return text, err
	case []byte:
		return string(text), err
	}
	if err == nil {
		err = fmt.Errorf("%s: the template gave a %s, and not text", in.Name, value.TypeName(result))
	}
	return "", err
}

// python completes a request from in, and makes it.
func python(ctx context.Context, in Input, req pyhost.Render) (any, error) {
	if in.Python == nil {
		return nil, unsupported(in.Name, req.Engine)
	}
	req.Name, req.Saltenv, req.SLS, req.Vars = in.Name, in.Saltenv, in.SLS, variables(in)
	for _, own := range []string{"salt", "ifelse", "grains", "pillar", "opts"} { // Python has its own of these
		req.Vars.Delete(own)
	}
	result, err := in.Python(ctx, req)
	if errors.Is(err, pyhost.ErrNoRenderer) {
		return nil, unsupported(in.Name, req.Engine)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	return result, nil
}
