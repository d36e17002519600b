package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/brine/brine/daemons/internal/fileserver"
	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

func fileserverModule() module.Module[*Env] {
	return module.New("fileserver",
		module.Func("envs", "Return the environments of the file server.", fileserverEnvs),
		module.Func("file_list", "Return the files of an environment.", fileserverList("_file_list")),
		module.Func("dir_list", "Return the folders of an environment.", fileserverList("_dir_list")),
		module.Func("empty_dir_list", "Return the empty folders of an environment.", fileserverList("_file_list_emptydirs")),
		module.Func("symlink_list", "Return the links of an environment, with their targets.", fileserverList("_symlink_list")),
		module.Func("update", "Fetch the gitfs remotes now. The master serves the result at once.", fileserverUpdate),
		module.Func("clear_cache", "Delete the mirrors of the gitfs remotes, which serve nothing until the next update.", fileserverClearCache),
		module.Func("clear_file_list_cache", "Return an empty map: lists are never stale, so there is nothing to clear.", fileserverClearLists),
		module.Func("lock", "Keep gitfs remotes from being updated.", fileserverLock),
		module.Func("clear_lock", "Let locked gitfs remotes be updated again.", fileserverClearLock),
	)
}

type backendArg struct {
	Backend any `salt:"backend" doc:"The backends to use, or, each after a minus, to leave out."`
}

// server returns a file server of the runner's own. It shares the master's
// mirrors through the disk.
func (a backendArg) server(env *Env) (*fileserver.Server, error) {
	s, err := fileserver.New(&env.Config.Common, &env.Config.FileServer, roster.StateDir(env.Config), env.Log)
	if err == nil && value.Truthy(a.Backend) && !s.Uses(a.Backend, "roots") && !s.Uses(a.Backend, "gitfs") {
		err = module.Invalidf("backend=%s leaves none of those in fileserver_backend", value.Str(a.Backend))
	}
	return s, err
}

func fileserverEnvs(ctx context.Context, env *Env, a struct {
	backendArg
	Sources bool `salt:"sources" default:"false" doc:"Return them for each backend."`
}) (any, error) {
	s, err := a.server(env)
	if err != nil {
		return nil, err
	}
	return s.Commands()["_file_envs"](ctx, value.NewMap("back", a.Backend, "sources", a.Sources))
}

type fileListArgs struct {
	Saltenv string `salt:"saltenv" default:"base" doc:"The environment."`
	backendArg
}

func fileserverList(command string) func(context.Context, *Env, fileListArgs) (any, error) {
	return func(ctx context.Context, env *Env, a fileListArgs) (any, error) {
		s, err := a.server(env)
		if err != nil {
			return nil, err
		}
		return s.Commands()[command](ctx, value.NewMap("saltenv", a.Saltenv, "fsbackend", a.Backend))
	}
}

func fileserverClearLists(_ context.Context, env *Env, a fileListArgs) (*value.Map, error) {
	_, err := a.server(env)
	return value.NewMap(), err
}

func fileserverUpdate(ctx context.Context, env *Env, a struct {
	backendArg
	Remotes any `salt:"remotes,keyword" doc:"The names or URLs of the remotes to fetch; by default all."`
}) (bool, error) {
	s, err := a.server(env)
	if err != nil || !s.Uses(a.Backend, "gitfs") {
		return true, err
	}
	mirrors := s.Git.Mirrors()
	if names := gitrepo.Strings(a.Remotes); len(names) > 0 {
		for _, name := range names {
			if !slices.ContainsFunc(mirrors, func(m fileserver.Mirror) bool { return name == m.Name || name == m.URL }) {
				return false, module.Invalidf("no gitfs remote is called '%s'", name)
			}
		}
		mirrors = slices.DeleteFunc(mirrors, func(m fileserver.Mirror) bool {
			return !slices.Contains(names, m.Name) && !slices.Contains(names, m.URL)
		})
	}
	changed, err := s.Git.Update(ctx, mirrors)
	if env.Config.FileserverEvents {
		env.announce(ctx, fileserver.GitUpdateTag, fileserver.GitUpdateEvent(changed))
	}
	return true, err
}

func fileserverClearCache(ctx context.Context, env *Env, a backendArg) (any, error) {
	cleared, err := remoteArgs{backendArg: a}.each(env, func(m fileserver.Mirror) (bool, error) { return true, m.Repo.Clear(ctx) })
	if err != nil || len(cleared) == 0 {
		return "No cache was cleared", err
	}
	return value.NewMap("cleared", []string{"The gitfs fileserver cache was successfully cleared"}), nil
}

type remoteArgs struct {
	backendArg
	Remote string `salt:"remote" doc:"A glob for the URLs of the remotes; by default all."`
}

// each returns the URLs of the chosen remotes for which do reports true.
func (a remoteArgs) each(env *Env, do func(fileserver.Mirror) (bool, error)) (urls []string, err error) {
	s, err := a.server(env)
	if err != nil || !s.Uses(a.Backend, "gitfs") {
		return nil, err
	}
	for _, m := range s.Git.Mirrors() {
		if a.Remote == "" || pyre.Glob(a.Remote, m.URL) {
			done, doErr := do(m)
			if err = errors.Join(err, doErr); done {
				urls = append(urls, m.URL)
			}
		}
	}
	return urls, err
}

func lockReport(urls []string, key, verb, none string) any {
	if len(urls) == 0 {
		return none
	}
	lines := value.NewList()
	for _, url := range urls {
		lines.Append(fmt.Sprintf("%s update lock for gitfs remote '%s'", verb, url))
	}
	return value.NewMap(key, lines)
}

func fileserverLock(_ context.Context, env *Env, a remoteArgs) (any, error) {
	urls, err := a.each(env, func(m fileserver.Mirror) (bool, error) {
		return true, errors.Join(os.MkdirAll(m.Repo.Dir(), 0o700), os.WriteFile(m.Repo.HoldFile(), nil, 0o600))
	})
	return lockReport(urls, "locked", "Set", "No locks were set"), err
}

func fileserverClearLock(_ context.Context, env *Env, a remoteArgs) (any, error) {
	urls, err := a.each(env, func(m fileserver.Mirror) (bool, error) {
		if err := os.Remove(m.Repo.HoldFile()); !errors.Is(err, fs.ErrNotExist) {
			return true, err
		}
		return false, nil
	})
	return lockReport(urls, "cleared", "Removed", "No locks were removed"), err
}
