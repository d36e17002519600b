package highstate

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

const (
	baseEnv = "base"
	// anyEnv, as the name of an environment, stands for all that are not listed.
	anyEnv = "__env__"

	// Past maxKeptBytes, an imported template is fetched each time it is used.
	maxKeptBytes = 64 << 20
	keptOverhead = 128
)

// source is one compilation's view of the file server.
type source struct {
	env  *modules.Env
	envs []string // in the order in which their top files are read

	listings  map[string][]string // the SLS names of each environment, once asked for
	kept      map[fileclient.Ref]fetched
	keptBytes int
}

type fetched struct {
	text []byte
	err  error
}

// newSource takes the environments that the file server offers.
func newSource(env *modules.Env, served []any) *source {
	s := &source{env: env, listings: map[string][]string{}, kept: map[fileclient.Ref]fetched{}}
	names := slices.Concat([]any{baseEnv}, env.Opts.Map("file_roots").Keys(), served)
	if order := env.Opts.List("env_order"); len(order) > 0 {
		names = slices.DeleteFunc(slices.Clone(order), func(name any) bool {
			return len(served) > 0 && !slices.Contains(served, any(value.Str(name)))
		})
	}
	s.envs = appendNew(nil, texts(names))
	return s
}

func (s *source) lists(saltenv string) bool {
	return saltenv == baseEnv || slices.Contains(s.envs, saltenv)
}

func (s *source) serves(saltenv string) bool { return s.lists(saltenv) || s.lists(anyEnv) }

// glob returns the environment's SLS names that match a pattern, in order.
func (s *source) glob(ctx context.Context, saltenv, pattern string) ([]string, error) {
	names, ok := s.listings[saltenv]
	if !ok {
		files, err := s.env.Files.Files(ctx, saltenv, "")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if name, ok := strings.CutSuffix(file, ".sls"); ok {
				names = append(names, strings.ReplaceAll(strings.TrimSuffix(name, "/init"), "/", "."))
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
		s.listings[saltenv] = names
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !pyre.Glob(pattern, name) }), nil
}

// expand is glob for a name that stands for itself if it matches nothing. A
// plain name thus needs no listing, which is costly in a large tree.
func (s *source) expand(ctx context.Context, saltenv, pattern string) ([]string, error) {
	if strings.ContainsAny(pattern, "*?[") {
		if names, err := s.glob(ctx, saltenv, pattern); len(names) > 0 || err != nil {
			return names, err
		}
	}
	return []string{pattern}, nil
}

// file is a top file, SLS or template, ready to render.
type file struct {
	saltenv string
	sls     string // empty for a file that is not an SLS
	path    string // on this host
	text    []byte
}

// open fetches a file. A missing one gives fs.ErrNotExist.
func (s *source) open(ctx context.Context, ref fileclient.Ref) (file, error) {
	path, err := s.env.Files.Path(ref)
	if err != nil {
		return file{}, err
	}
	text, err := s.read(ctx, ref)
	return file{saltenv: ref.Saltenv, path: path, text: text}, err
}

func (s *source) openSLS(ctx context.Context, saltenv, sls string) (file, error) {
	stem := strings.ReplaceAll(sls, ".", "/")
	f, err := s.open(ctx, fileclient.Ref{Saltenv: saltenv, Path: stem + ".sls"})
	if errors.Is(err, fs.ErrNotExist) {
		f, err = s.open(ctx, fileclient.Ref{Saltenv: saltenv, Path: stem + "/init.sls"})
	}
	f.sls = sls
	return f, err
}

// read asks the server once for each file, so that every SLS that imports a
// template sees the same one.
func (s *source) read(ctx context.Context, ref fileclient.Ref) ([]byte, error) {
	got, ok := s.kept[ref]
	if ok {
		return got.text, got.err
	}
	got.text, got.err = s.env.Files.Read(ctx, ref)
	size := len(got.text) + len(ref.Path) + keptOverhead
	if (got.err == nil || errors.Is(got.err, fs.ErrNotExist)) && s.keptBytes+size <= maxKeptBytes {
		s.kept[ref] = got
		s.keptBytes += size
	}
	return got.text, got.err
}

func (s *source) render(ctx context.Context, f file) (any, error) {
	in, err := s.env.Template(ctx, f.saltenv, f.path, f.text)
	if err != nil {
		return nil, err
	}
	in.SLS = f.sls
	in.Loader = func(ctx context.Context, name string) ([]byte, error) {
		return s.read(ctx, fileclient.Ref{Saltenv: f.saltenv, Path: name})
	}
	return s.env.Renderer.Render(ctx, in)
}

func texts(items []any) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = value.Str(item)
	}
	return out
}

// appendNew appends those of more that list does not hold yet.
func appendNew(list, more []string) []string {
	have := make(map[string]bool, len(list))
	for _, s := range list {
		have[s] = true
	}
	for _, s := range more {
		if !have[s] {
			have[s], list = true, append(list, s)
		}
	}
	return list
}
