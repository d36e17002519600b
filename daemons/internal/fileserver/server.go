package fileserver

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/framing/value"
)

const (
	maxHashes       = 65536
	maxHashKeyBytes = 8 << 20
)

// Server puts the backends of fileserver_backend together. It has no goroutine
// and nothing to close, and is safe for concurrent use.
type Server struct {
	// Roots and Git are nil unless that backend is in use.
	Roots *Roots
	Git   *GitFS

	cfg      *config.FileServer
	common   *config.Common
	log      *slog.Logger
	backends []namedBackend
	hashes   *lru.Cache[string, knownHash]
}

type namedBackend struct {
	Backend
	name string
}

// New checks the settings and returns their server, without fetching anything.
// Git remotes are mirrored in a folder under stateDir.
func New(common *config.Common, cfg *config.FileServer, stateDir string, log *slog.Logger) (s *Server, err error) {
	s = &Server{cfg: cfg, common: common, log: log, hashes: lru.New[string, knownHash](maxHashes, maxHashKeyBytes)}
	for _, name := range cfg.FileserverBackend {
		switch {
		case name == "roots" && s.Roots == nil:
			s.Roots, err = NewRoots(cfg.FileRoots, Rules{
				IgnoreRegex: cfg.FileIgnoreRegex, IgnoreGlob: cfg.FileIgnoreGlob,
				ConfineLinks: !cfg.FollowSymlinks, HideLinks: cfg.IgnoreSymlinks,
			})
			s.backends = append(s.backends, namedBackend{s.Roots, name})
		case canonical(name) == "gitfs" && s.Git == nil:
			s.Git, err = newGitFS(filepath.Join(stateDir, "gitfs"), common.Opts)
			s.backends = append(s.backends, namedBackend{s.Git, name})
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func canonical(backend string) string {
	if backend == "git" {
		return "gitfs"
	}
	return backend
}

// pick returns the backends that a request names, in a list or between commas.
// Names that all begin with a minus are those to leave out.
func (s *Server) pick(names any) []namedBackend {
	if !value.Truthy(names) {
		return s.backends
	}
	list := gitrepo.Strings(names)
	except := !slices.ContainsFunc(list, func(name string) bool { return !strings.HasPrefix(name, "-") })
	return slices.DeleteFunc(slices.Clone(s.backends), func(b namedBackend) bool {
		return except == slices.ContainsFunc(list, func(name string) bool {
			if except {
				name = name[1:]
			}
			return canonical(name) == canonical(b.name)
		})
	})
}

// Uses reports whether a backend is in use and among names, which may be nil for all.
func (s *Server) Uses(names any, backend string) bool {
	return slices.ContainsFunc(s.pick(names), func(b namedBackend) bool { return canonical(b.name) == backend })
}

// Find returns the file that a path of salt:// stands for, and its backend's name.
// The path may end in ?saltenv=NAME, unless it begins with a bar, which makes
// the rest literal. If there is no such file the error matches fs.ErrNotExist.
func (s *Server) Find(ctx context.Context, env, path string) (*File, string, error) {
	if strings.HasPrefix(path, "|") {
		path = strings.TrimLeft(path, "|")
	} else if name, query, ok := strings.Cut(path, "?"); ok {
		query, _, _ = strings.Cut(query, "?")
		for option := range strings.SplitSeq(query, "&") {
			if named, ok := strings.CutPrefix(option, "saltenv="); ok {
				env = named
			}
		}
		path = name
	}
	if strings.Contains(path, "../") || len(env) > maxPathBytes {
		return nil, "", fs.ErrNotExist
	}
	for _, b := range s.backends {
		if f, err := b.Find(ctx, env, path); !errors.Is(err, fs.ErrNotExist) {
			return f, b.name, err
		}
	}
	return nil, "", fs.ErrNotExist
}

// A Command answers one kind of request from its fields.
type Command func(ctx context.Context, load *value.Map) (any, error)

// Commands returns, by Salt's names, the requests whose answers are the same
// for every minion.
func (s *Server) Commands() map[string]Command {
	return map[string]Command{
		"_file_envs":           s.fileEnvs,
		"_file_list":           s.fileList,
		"_file_list_emptydirs": s.emptyDirList,
		"_dir_list":            s.dirList,
		"_symlink_list":        s.symlinkList,
		"_file_find":           s.fileFind,
		"_file_hash":           s.fileHash,
		"_file_hash_and_stat":  s.fileHashAndStat,
		"_serve_file":          s.serveFile,
		"_master_opts":         s.masterOpts,
		"_master_tops":         func(context.Context, *value.Map) (any, error) { return value.NewMap(), nil },
	}
}

// masterOpts gives a minion the master's say in how states are compiled.
func (s *Server) masterOpts(_ context.Context, load *value.Map) (any, error) {
	envs, err := envsOf(s.backends)
	if err != nil {
		return nil, err
	}
	roots := value.MakeMap(len(envs))
	for _, env := range envs {
		roots.Set(env, value.NewList())
	}
	reply := value.NewMap("file_roots", roots)
	names := []string{"top_file_merging_strategy", "env_order", "default_top"}
	if !load.Bool("env_only") {
		names = append(names, "renderer", "failhard", "state_top", "state_top_saltenv", "nodegroups", "state_auto_order",
			"state_events", "state_aggregate", "jinja_env", "jinja_sls_env", "jinja_lstrip_blocks", "jinja_trim_blocks")
	}
	for _, name := range names {
		reply.Set(name, s.common.Opts.Get(name))
	}
	return reply, nil
}
