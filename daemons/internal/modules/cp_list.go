package modules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

func cpListModule() module.Module[*Env] {
	return module.New("cp",
		module.Func("list_master", "List the file server's files.", listing((*fileclient.Client).Files)),
		module.Func("list_master_dirs", "List the file server's folders.", listing((*fileclient.Client).Dirs)),
		module.Func("list_master_symlinks", "Return the targets of the file server's symbolic links.", listing((*fileclient.Client).Links)),
		module.Func("list_states", "List the file server's SLS files, by the names that state.apply takes.", cpListStates),
		module.Func("list_minion", "List the cached copies of the file server's files.", cpListMinion),
		module.Func("envs", "List the file server's environments.", cpEnvs),
		module.Func("is_cached", "Return the path of a file's cached copy, or an empty string.", cpIsCached),
		module.Func("cache_dest", "Return the path that a file's cached copy has, or would have.", cpCacheDest),
		module.Func("hash_file", "Return the hash of a file on the file server or on this host.", cpHashFile),
		module.Func("stat_file", "Return the mode of a file on the file server or on this host.", cpStatFile),
		module.Func("push", "Send a file to the master, which needs file_recv, and report whether it arrived.", cpPush),
	)
}

type listArgs struct {
	saltenvArg
	Prefix string `salt:"prefix" default:"" doc:"List only the paths that begin with this."`
}

func listing[R any](list func(*fileclient.Client, context.Context, string, string) (R, error)) func(context.Context, *Env, listArgs) (R, error) {
	return func(ctx context.Context, env *Env, a listArgs) (none R, _ error) {
		client, err := env.files()
		if err != nil {
			return none, err
		}
		return list(client, ctx, a.in(env), a.Prefix)
	}
}

func cpListStates(ctx context.Context, env *Env, a saltenvArg) ([]string, error) {
	files, err := listing((*fileclient.Client).Files)(ctx, env, listArgs{saltenvArg: a})
	var states []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".sls"); ok {
			states = append(states, strings.ReplaceAll(strings.TrimSuffix(name, "/init"), "/", "."))
		}
	}
	slices.Sort(states)
	return slices.Compact(states), err
}

func cpListMinion(_ context.Context, env *Env, a saltenvArg) (copies []string, err error) {
	inside, err := env.CachePath("salt://any", a.in(env))
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(filepath.Dir(inside), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			copies = append(copies, path)
		}
		return ignoreMissing(err)
	})
	slices.Sort(copies)
	return copies, err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func cpEnvs(ctx context.Context, env *Env, _ module.None) ([]string, error) {
	client, err := env.files()
	if err != nil {
		return nil, err
	}
	return client.Envs(ctx)
}

type fileArgs struct {
	sourceArg
	saltenvArg
}

func cpIsCached(_ context.Context, env *Env, a fileArgs) (string, error) {
	if !strings.Contains(a.Path, "://") {
		a.Path = "salt://" + a.Path
	}
	local, err := env.CachePath(a.Path, a.in(env))
	if err == nil {
		_, err = os.Stat(local)
	}
	if err != nil {
		return "", ignoreMissing(err)
	}
	return local, nil
}

func cpCacheDest(_ context.Context, env *Env, a struct {
	URL string `salt:"url,required" doc:"The file's URL."`
	saltenvArg
}) (string, error) {
	return env.CachePath(a.URL, a.in(env))
}

func (a fileArgs) stat(ctx context.Context, env *Env) (fileclient.Info, error) {
	if ref, ok := fileclient.Parse(a.Path, a.in(env)); ok {
		client, err := env.files()
		if err != nil {
			return fileclient.Info{}, err
		}
		return client.Stat(ctx, ref)
	}
	info, err := os.Stat(a.Path)
	if err != nil {
		return fileclient.Info{}, err
	}
	sum, err := hostfile.Hash(ctx, a.Path, cmp.Or(env.Opts.Text("hash_type"), "sha256"))
	return fileclient.Info{Sum: sum, Mode: int(sys.StatOf(info).Mode & 0o7777)}, err
}

func cpHashFile(ctx context.Context, env *Env, a fileArgs) (any, error) {
	info, err := a.stat(ctx, env)
	switch {
	case err == nil:
		return value.NewMap("hsum", info.Hex, "hash_type", info.Type), nil
	case strings.HasPrefix(a.Path, "salt://"):
		return "", ignoreMissing(err)
	}
	return value.NewMap(), ignoreMissing(err)
}

func cpStatFile(ctx context.Context, env *Env, a struct {
	fileArgs
	Octal bool `salt:"octal" default:"true" doc:"Return text such as 0644, and not the number st_mode."`
}) (any, error) {
	switch info, err := a.stat(ctx, env); {
	case err != nil || info.Mode == hostfile.Keep:
		return nil, ignoreMissing(err)
	case a.Octal:
		return fmt.Sprintf("%04o", info.Mode), nil
	default:
		return sys.S_IFREG | info.Mode, nil
	}
}

func cpPush(ctx context.Context, env *Env, a struct {
	Path         string `salt:"path,required" doc:"The file's absolute path."`
	KeepSymlinks bool   `salt:"keep_symlinks" default:"false" doc:"Store it under this path, not the one that its links lead to."`
	UploadPath   string `salt:"upload_path" doc:"Another path to store it under."`
	RemoveSource bool   `salt:"remove_source" default:"false" doc:"Delete the file once the master has it."`
}) (bool, error) {
	if env.Master == nil {
		return false, lacks("a master")
	}
	if !filepath.IsAbs(a.Path) || strings.Contains(a.Path, "../") || strings.Contains(a.UploadPath, "../") || !isFile(a.Path) {
		env.Log.Error("Only a file that exists can be pushed, by an absolute path without ../", "path", a.Path)
		return false, nil
	}
	if !a.KeepSymlinks {
		a.Path = hostfile.Resolve(a.Path)
	}
	sent, err := push(ctx, env, a.Path, cmp.Or(a.UploadPath, a.Path))
	if sent && a.RemoveSource {
		err = os.Remove(a.Path)
	}
	return sent, err
}

func push(ctx context.Context, env *Env, path, name string) (bool, error) {
	f, err := hostfile.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	parts := strings.Split(filepath.Clean("/" + name)[1:], "/")
	buf := make([]byte, cmp.Or(env.Opts.Int("file_buffer_size"), 256<<10))
	for loc := 0; ; {
		n, err := io.ReadFull(f, buf)
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return false, err
		}
		reply, err := env.Master(ctx, "_file_recv", value.NewMap("path", parts, "size", info.Size(), "loc", loc, "data", buf[:n]))
		if err != nil {
			return false, err
		}
		if !value.Truthy(reply) {
			env.Log.Error("The master refused a file; see its settings file_recv and file_recv_max_size", "path", path)
			return false, nil
		}
		if loc += n; last {
			return true, nil
		}
	}
}
