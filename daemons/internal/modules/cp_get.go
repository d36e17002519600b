package modules

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

func cpGetModule() module.Module[*Env] {
	return module.New("cp",
		module.Func("get_file", "Copy a file from the file server. Return its new path, or an empty string if there is no such file.", cpGetFile).
			Positional("path dest saltenv makedirs template gzip"),
		module.Func("get_dir", "Copy a folder from the file server into another, and return the new paths.", cpGetDir),
		module.Func("get_url", "Copy what a URL names. Return the new path, or False if there is no such file.", cpGetURL),
		module.Func("get_template", "Render a template into a file, and return its path.", cpGetTemplate),
		module.Func("get_file_str", "Return the text of a file or URL, or False if there is none.", cpGetFileStr),
		module.Func("cache_file", "Copy a file or URL into the cache. Return its path there, or False if there is no such file.", cpCacheFile),
		module.Func("cache_files", "Copy several files into the cache, and return their paths there.", cpCacheFiles),
		module.Func("cache_dir", "Copy a folder of the file server into the cache, and return the paths there.", cpCacheDir),
	)
}

type saltenvArg struct {
	Saltenv string `salt:"saltenv" doc:"The environment; by default the minion's, or else base."`
}

func (s saltenvArg) in(env *Env) string { return cmp.Or(s.Saltenv, env.Opts.Text("saltenv"), "base") }

type sourceArg struct {
	Path string `salt:"path,required" doc:"The file's URL."`
}

type makedirsArg struct {
	Makedirs bool `salt:"makedirs" default:"false" doc:"Make the missing folders above dest."`
}

// orAbsent gives a file that is not there the result that Salt has for it, and logs it.
func orAbsent(env *Env, found any, err error, absent any) (any, error) {
	if errors.Is(err, fs.ErrNotExist) {
		env.Log.Error("Cannot get a file", "error", err)
		return absent, nil
	}
	return found, err
}

// place puts a copy of local at dest or, if that is a folder, in it as name.
func place(ctx context.Context, local, dest, name string, makedirs bool) (string, error) {
	if dest == "" {
		return local, nil
	}
	if info, err := os.Stat(dest); strings.HasSuffix(dest, "/") || err == nil && info.IsDir() {
		dest = filepath.Join(dest, name)
	}
	in, err := hostfile.Open(local)
	if err != nil {
		return "", err
	}
	defer in.Close()
	return dest, writeDest(ctx, dest, makedirs, hostfile.Same, in)
}

func writeDest(ctx context.Context, dest string, makedirs bool, attrs hostfile.Attrs, content io.Reader) error {
	if makedirs {
		if err := os.MkdirAll(filepath.Dir(dest), 0o777&^fs.FileMode(hostfile.Umask(ctx))); err != nil {
			return err
		}
	}
	return hostfile.Replace(ctx, dest, attrs, func(w io.Writer) error { return hostfile.Copy(ctx, w, content) })
}

// renderText renders a template with the engine that a function's argument names.
func (e *Env) renderText(ctx context.Context, engine, saltenv, name string, source []byte, vars *value.Map) (string, error) {
	in, err := e.Template(ctx, saltenv, name, source)
	if err != nil {
		return "", err
	}
	in.Vars.Update(vars)
	text, err := e.Renderer.TextWith(ctx, engine, in)
	if errors.Is(err, render.ErrUnsupported) {
		err = module.Invalidf("The template engine '%s' is not supported; only jinja and py are", engine)
	}
	return text, err
}

type copyArgs struct {
	sourceArg
	Dest string `salt:"dest,required" doc:"Where to put it."`
	saltenvArg
	Template string `salt:"template" doc:"jinja, to render path and dest first."`
	Gzip     any    `salt:"gzip" doc:"Has no effect: files are sent as they are."`
}

func (a *copyArgs) renderNames(ctx context.Context, env *Env) (err error) {
	for _, name := range []*string{&a.Path, &a.Dest} {
		if a.Template != "" && err == nil {
			*name, err = env.renderText(ctx, a.Template, a.in(env), "", []byte(*name), nil)
		}
	}
	return err
}

type getFileArgs struct {
	copyArgs
	makedirsArg
}

func cpGetFile(ctx context.Context, env *Env, a getFileArgs) (any, error) {
	if err := a.renderNames(ctx, env); err != nil {
		return nil, err
	}
	if _, ok := fileclient.Parse(a.Path, ""); !ok {
		return nil, unsupportedPath(a.Path)
	}
	local, err := env.Fetch(ctx, a.Path, a.in(env), FetchOptions{})
	if err != nil {
		return orAbsent(env, nil, err, "")
	}
	dest, err := place(ctx, local, a.Dest, filepath.Base(local), a.Makedirs)
	return orAbsent(env, dest, err, false)
}

func unsupportedPath(url string) error {
	return module.Invalidf("Unsupported path: %s", web.Redact(url))
}

// folder returns what is under a salt:// folder: the files, and the empty folders.
func (e *Env) folder(ctx context.Context, url, saltenv string) (ref fileclient.Ref, files, empty []string, err error) {
	ref, ok := fileclient.Parse(url, saltenv)
	if !ok {
		return ref, nil, nil, unsupportedPath(url)
	}
	client, err := e.files()
	if err != nil {
		return ref, nil, nil, err
	}
	ref.Path = strings.Trim(ref.Path, "/")
	outside := func(name string) bool {
		return !filepath.IsLocal(name) || ref.Path != "" && !strings.HasPrefix(name, ref.Path+"/")
	}
	if files, err = client.Files(ctx, ref.Saltenv, ref.Path); err == nil {
		empty, err = client.EmptyDirs(ctx, ref.Saltenv, ref.Path)
	}
	return ref, slices.DeleteFunc(files, outside), slices.DeleteFunc(empty, outside), err
}

func cpGetDir(ctx context.Context, env *Env, a copyArgs) ([]string, error) {
	if err := a.renderNames(ctx, env); err != nil {
		return nil, err
	}
	ref, files, empty, err := env.folder(ctx, a.Path, a.in(env))
	if err != nil {
		return nil, err
	}
	above, _ := path.Split(ref.Path)
	var made []string
	for i, name := range slices.Concat(files, empty) {
		dest := a.Dest + "/" + strings.TrimPrefix(name, above)
		var local string
		if i >= len(files) {
			err = os.MkdirAll(dest, 0o777&^fs.FileMode(hostfile.Umask(ctx)))
		} else if local, err = env.Files.Cache(ctx, fileclient.Ref{Saltenv: ref.Saltenv, Path: name}); err == nil {
			dest, err = place(ctx, local, dest, path.Base(name), true)
		}
		if err != nil {
			return nil, err
		}
		made = append(made, dest)
	}
	slices.Sort(made)
	return made, nil
}

type sourceHashArg struct {
	SourceHash string `salt:"source_hash" doc:"The hash that the file must have. A cached copy that has it is not downloaded again."`
}

func (s sourceHashArg) fetch(ctx context.Context, env *Env, source, saltenv string, o FetchOptions) (local string, err error) {
	if s.SourceHash != "" { // never a file of hashes, since a mismatch would quote it
		if o.Sum, err = literalSum(s.SourceHash); err != nil {
			return "", module.Invalidf("source_hash must be a hash, or <hash_type>=<hash>")
		}
	}
	return env.Fetch(ctx, source, saltenv, o)
}

func cpGetURL(ctx context.Context, env *Env, a struct {
	sourceArg
	Dest module.Opt[string] `salt:"dest" default:"" doc:"Where to put it; by default in the cache. None returns the text instead."`
	saltenvArg
	makedirsArg
	sourceHashArg
}) (any, error) {
	local, err := a.fetch(ctx, env, a.Path, a.in(env), FetchOptions{})
	if _, refused := errors.AsType[web.StatusError](err); refused {
		return nil, err
	} else if err != nil {
		return orAbsent(env, nil, err, false)
	}
	if a.Dest.Given && !a.Dest.Set {
		return readText(local)
	}
	dest, err := place(ctx, local, a.Dest.Value, filepath.Base(local), a.Makedirs)
	return orAbsent(env, dest, err, "")
}

func readText(path string) (any, error) {
	content, err := hostfile.Read(path, hostfile.MaxText)
	return textOrBytes(content), err
}

func textOrBytes(content []byte) any {
	if utf8.Valid(content) {
		return string(content)
	}
	return content
}

func cpGetTemplate(ctx context.Context, env *Env, a struct {
	sourceArg
	Dest     string `salt:"dest,required" doc:"Where to put it. Other keyword arguments become variables."`
	Template string `salt:"template" default:"jinja" doc:"The engine: jinja or py."`
	saltenvArg
	makedirsArg
	Vars *value.Map `salt:"kwargs,kwargs"`
}) (any, error) {
	local, source, err := env.fetchContent(ctx, a.Path, a.in(env))
	if err != nil {
		return orAbsent(env, nil, err, "")
	}
	text, err := env.renderText(ctx, a.Template, a.in(env), local, source, a.Vars)
	if err != nil {
		return nil, err
	}
	if a.Dest == "" {
		a.Dest, a.Makedirs = filepath.Join(env.Opts.Text("cachedir"), "extrn_files", "rendered", local), true
	}
	private := hostfile.Attrs{UID: hostfile.Keep, GID: hostfile.Keep, Mode: 0o600} // as in Salt: it may hold the pillar's secrets
	return orAbsent(env, a.Dest, writeDest(ctx, a.Dest, a.Makedirs, private, strings.NewReader(text)), "")
}

func cpGetFileStr(ctx context.Context, env *Env, a struct {
	sourceArg
	saltenvArg
}) (any, error) {
	_, content, err := env.fetchContent(ctx, a.Path, a.in(env))
	return orAbsent(env, textOrBytes(content), err, false)
}
