package modules

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

func slsutilFilesModule() module.Module[*Env] {
	files, dirs := (*fileclient.Client).Files, (*fileclient.Client).Dirs
	exists := func(name, doc string, lists ...lister) module.Function[*Env] {
		return module.Func(name, doc, func(ctx context.Context, env *Env, a struct {
			Path string `salt:"path,required" doc:"The path, without salt://."`
			baseEnvArg
		}) (bool, error) {
			return served(ctx, env, a.Saltenv, a.Path, lists...)
		})
	}
	return module.New("slsutil",
		module.Func("renderer", "Render a file or a text, with any further keyword arguments as variables.", slsutilRenderer),
		exists("file_exists", "Report whether the file server has a file.", files),
		exists("dir_exists", "Report whether the file server has a folder.", dirs),
		exists("path_exists", "Report whether the file server has a file or a folder.", files, dirs),
		module.Func("findup", "Return the nearest path with one of these names, in a folder of the file server or above it.", slsutilFindup),
		module.Func("banner", "Return a comment block which says that a file is managed.", slsutilBanner),
		module.Func("boolstr", "Return one of two texts, as a value is true or not.", slsutilBoolstr).Default("true", "true").Default("false", "false"),
	)
}

type baseEnvArg struct {
	Saltenv string `salt:"saltenv" default:"base" doc:"The environment."`
}

type lister = func(*fileclient.Client, context.Context, string, string) ([]string, error)

func served(ctx context.Context, env *Env, saltenv, name string, lists ...lister) (bool, error) {
	for _, list := range lists {
		if names, err := listing(list)(ctx, env, listArgs{saltenvArg{saltenv}, name}); err != nil || slices.Contains(names, name) {
			return err == nil, err
		}
	}
	return false, nil
}

func slsutilFindup(ctx context.Context, env *Env, a struct {
	Start string   `salt:"startpath,required" doc:"The folder to start in."`
	Names []string `salt:"filenames,required" doc:"A name, or a list."`
	baseEnvArg
}) (string, error) {
	exists := func(name string) (bool, error) {
		return served(ctx, env, a.Saltenv, name, (*fileclient.Client).Files, (*fileclient.Client).Dirs)
	}
	dir := path.Clean(a.Start)
	if ok, err := exists(dir); !ok && dir != "." {
		return "", cmp.Or(err, module.Invalidf("Starting path not found in the state tree: %s", dir))
	}
	for ; ; dir = path.Dir(dir) {
		for _, name := range a.Names {
			if ok, err := exists(path.Join(dir, name)); ok || err != nil {
				return path.Join(dir, name), err
			}
		}
		if dir == path.Dir(dir) {
			return "", module.Failf("File pattern(s) not found in path ancestry")
		}
	}
}

func slsutilRenderer(ctx context.Context, env *Env, a struct {
	Path     string     `salt:"path" doc:"A URL, or the absolute path of a file on this host."`
	String   string     `salt:"string" doc:"The text, in place of a file."`
	Pipeline string     `salt:"default_renderer" default:"jinja|yaml" doc:"The pipeline, unless there is a shebang line."`
	Vars     *value.Map `salt:"kwargs,kwargs"`
}) (_ any, err error) {
	if (a.Path == "") == (a.String == "") {
		return nil, module.Invalidf("Must pass either path or string")
	}
	name, source, saltenv := "<string>", []byte(a.String), cmp.Or(a.Vars.Text("saltenv"), "base")
	if a.Path != "" {
		name, source, err = env.fetchContent(ctx, a.Path, saltenv)
		if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(a.Path, "salt://") {
			env.Log.Error("There is no file to render", "path", web.Redact(a.Path))
			return value.NewMap(), nil
		} else if err != nil {
			return nil, err
		}
	}
	in, err := env.Template(ctx, saltenv, name, source)
	if err != nil {
		return nil, err
	}
	in.Pipeline, in.SLS = a.Pipeline, a.Vars.Text("sls")
	in.Vars.Update(a.Vars)
	return env.Renderer.Render(ctx, in)
}

func slsutilBoolstr(_ context.Context, _ *Env, a struct {
	Value any `salt:"value,required"`
	True  any `salt:"true" doc:"The result for a true value."`
	False any `salt:"false" doc:"The result for any other."`
}) (any, error) {
	if value.Truthy(a.Value) {
		return a.True, nil
	}
	return a.False, nil
}

const maxBannerWidth = 4096

func slsutilBanner(ctx context.Context, env *Env, a struct {
	Width   int                `salt:"width" default:"72" doc:"The length of each line."`
	Comment string             `salt:"commentchar" default:"#" doc:"What starts and ends each line."`
	Border  string             `salt:"borderchar" default:"#" doc:"What fills the first and last lines."`
	Start   module.Opt[string] `salt:"blockstart" doc:"A line to put before the block."`
	End     module.Opt[string] `salt:"blockend" doc:"A line to put after it."`
	Title   module.Opt[string] `salt:"title" doc:"The heading, which is centred."`
	Text    module.Opt[string] `salt:"text" doc:"The text under it."`
	Newline bool               `salt:"newline" default:"false" doc:"End with a newline."`
}) (string, error) {
	count := utf8.RuneCountInString
	mark := a.Comment
	left, right := strings.TrimRight(mark, " \t"), strings.TrimSpace(mark)
	inner := a.Width - count(left) - count(right)
	if inner <= 2 || a.Width > maxBannerWidth {
		return "", module.Invalidf("Width is too small to render banner, or is over %d", maxBannerWidth)
	}
	// Jinja's filters wrap and centre as Python does.
	const layout = `{{ border }}
{{ spacer }}
{% for line in (title|wordwrap(width)).splitlines() %}{{ left }} {{ line|center(width) }} {{ right }}
{% endfor %}{{ spacer }}
{% for line in (text|wordwrap(width)).splitlines() %}{{ left }} {{ line.ljust(width) }} {{ right }}
{% endfor %}{{ border }}`
	flat := strings.NewReplacer("\n", " ", "\t", " ").Replace
	fill := []rune(a.Border)
	block, err := env.renderText(ctx, "jinja", "base", "", []byte(layout), value.NewMap(
		"left", left, "right", right, "width", inner-2,
		"border", mark+strings.Repeat(string(fill[:min(len(fill), 1)]), inner)+right,
		"spacer", mark+strings.Repeat(" ", max(a.Width-2*count(mark), 0))+mark,
		"title", flat(a.Title.Or("THIS FILE IS MANAGED BY SALT - DO NOT EDIT")),
		"text", flat(a.Text.Or("The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning."))))
	if a.Start.Set {
		block = a.Start.Value + "\n" + block
	}
	if a.End.Set {
		block += "\n" + a.End.Value
	}
	if a.Newline {
		block += "\n"
	}
	return block, err
}
