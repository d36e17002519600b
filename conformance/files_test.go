//go:build conformance

package conformance

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/value"
)

// fileTrees makes roots and git repositories in the folder $1.
const fileTrees = `set -e
cd "$1"
mkdir -p a/d/.git a/empty formula-1/d envs/qa outside repo/sub/deep mounted/files
echo a >a/top.sls; echo hidden >a/d/.git/config; echo swap >a/d/f.swp; : >a/nothing; echo größe >'a/d/ü ?.txt'
printf '\377\000binary and longer than one piece' >a/d/bin; echo outside >outside/f; echo qa >envs/qa/top.sls
echo shadowed >formula-1/top.sls; echo formula >formula-1/d/f
ln -s d/bin a/in; ln -s ../top.sls a/d/up; ln -s "$1/outside/f" a/out; ln -s ../outside a/outdir; ln -s gone a/broken; ln -s d a/indir
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
commit() { git add -A; git -c user.name=Test -c user.email=test@example.invalid commit -qm Change; }
cd repo; git init -qb master
echo v1 >id; echo git >top.sls; echo deep >sub/deep/f; printf '\377\000' >sub/run; chmod +x sub/run; ln -s ../id sub/link; ln -s deep/f sub/near; ln -s sub subdir
commit; git tag v1; git branch secret; echo dev >id; commit; git branch dev; git branch feature/x; echo master >id; commit
cd ../mounted; git init -qb main; echo mounted >files/f; echo unserved >README; commit
`

// fileRequests returns every file command for each environment and path. It
// leaves out sub/link: Python 3008 does not follow a link in git that begins
// with "..", and Brine does.
func fileRequests() (loads []*value.Map) {
	add := func(cmd string, fields ...any) {
		loads = append(loads, value.NewMap(append([]any{"cmd", cmd}, fields...)...))
	}
	add("_file_envs")
	add("_file_envs", "back", "roots", "sources", true)
	add("_master_opts")
	add("_master_opts", "env_only", true)
	add("_master_tops", "opts", value.NewMap())
	add("_file_list")
	add("_file_find", "path", "top.sls")
	add("_serve_file", "path", "top.sls", "saltenv", "base")
	add("_serve_file", "path", "d/bin", "saltenv", "base", "loc", 16)
	add("_serve_file", "path", "d/bin", "saltenv", "base", "loc", 99, "gzip", 5)
	add("_serve_file", "path", "d/bin", "saltenv", "base", "loc", 0, "gzip", 5)
	add("_file_recv", "path", []string{"etc", "f"}, "loc", 0, "data", "pushed")
	add("_file_recv", "path", []string{"etc", "f"}, "loc", 1<<20, "data", "too far")
	add("_file_recv", "path", []string{"..", "f"}, "loc", 0, "data", "")
	for env, paths := range map[string][]string{
		"base": {
			"top.sls", "d/f", "d//f", "./d/f", "d", "none", "nothing", "d/bin", "|d/ü ?.txt", "d/ü ?.txt", "d/f.swp", "d/.git/config",
			"in", "d/up", "out", "outdir/f", "indir/bin", "broken", "../outside/f", "d/../top.sls", "/top.sls",
			"id", "sub/run", "sub/near", "subdir/run", "m/n/f", "README",
		},
		"qa": {"top.sls"}, "dev": {"id"}, "v1": {"id"}, "feature/x": {"id"}, "master": {"id"}, "secret": {"id"}, "prod": {"p/deep/f", "id"},
	} {
		for _, cmd := range []string{"_file_list", "_dir_list", "_file_list_emptydirs"} {
			add(cmd, "saltenv", env)
			add(cmd, "saltenv", env, "prefix", "/d/")
		}
		add("_symlink_list", "saltenv", env, "fsbackend", "roots")
		add("_symlink_list", "saltenv", env, "fsbackend", "gitfs", "prefix", "")
		for _, path := range paths {
			for _, cmd := range []string{"_file_find", "_file_hash", "_file_hash_and_stat", "_serve_file"} {
				add(cmd, "saltenv", env, "path", path, "loc", 0)
			}
		}
	}
	add("_serve_file", "path", "id?saltenv=dev", "saltenv", "base", "loc", 0)
	return loads
}

// steady takes out of a reply what may differ between two right ones.
func steady(t *testing.T, cmd string, reply any) any {
	withoutAccessTime := func(stat any) {
		if items, _ := value.Items(stat); len(items) > 7 {
			items[7] = nil
		}
	}
	items, _ := value.Items(reply)
	m, _ := reply.(*value.Map)
	switch {
	case cmd == "_file_envs":
		slices.SortFunc(items, func(a, b any) int { return strings.Compare(value.Str(a), value.Str(b)) })
	case cmd == "_file_hash_and_stat" && len(items) == 2:
		withoutAccessTime(items[1])
	case m.Text("back") == "gitfs":
		m.Set("path", m.Bool("path"))
	case m.Has("gzip"):
		in, err := gzip.NewReader(bytes.NewReader(m.Bytes("data")))
		fleettest.Check(t, err)
		data, err := io.ReadAll(in)
		fleettest.Check(t, err)
		m.Set("data", data)
	default:
		withoutAccessTime(m.Get("stat"))
	}
	return reply
}

func TestFileCommandsMatchPython(t *testing.T) {
	t.Parallel()
	key, err := crypt.GenerateKey(2048)
	fleettest.Check(t, err)
	for name, rules := range map[string]fleet.Config{
		"links followed": {"hash_type": "sha512"},
		"links confined": {"fileserver_followsymlinks": false, "fileserver_backend": []string{"gitfs", "roots"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.New(t)
			dir := filepath.Join(f.Root, "trees")
			fleettest.Check(t, os.Mkdir(dir, 0o755))
			f.Output(fleet.Command{Path: "/bin/sh", Args: []string{"-c", fileTrees, "sh", dir}})
			settings := fleet.Config{
				"fileserver_backend": []string{"roots", "gitfs"}, "file_buffer_size": 16, "file_recv": true, "file_recv_max_size": 1,
				"file_roots":        fleet.Config{"base": []string{dir + "/a", dir + "/formula-*"}, "__env__": []string{dir + "/envs/__env__"}},
				"file_ignore_regex": `/\.git($|/)`, "file_ignore_glob": []string{"*.swp"}, "state_top": "site.sls",
				"gitfs_saltenv_blacklist": []string{"secret"}, "fileserver_list_cache_time": 0,
				"gitfs_remotes": []fleet.Config{
					{"file://" + dir + "/repo": []fleet.Config{{"saltenv": []fleet.Config{{"prod": []fleet.Config{{"ref": "dev"}, {"root": "sub"}, {"mountpoint": "p"}}}}}}},
					{"file://" + dir + "/mounted": []fleet.Config{{"base": "main"}, {"root": "files"}, {"mountpoint": "salt://m/n"}}},
				},
			}
			maps.Copy(settings, rules)
			var clients []*channel.Client
			for _, find := range []func() (fleet.Impl, error){fleet.Python3008, fleet.Brine} {
				m := f.StartMaster(fleettest.Impl(t, find), fleet.ZeroMQ, settings)
				c, err := channel.NewClient(channel.ClientConfig{ID: "web", Key: key}, probe.Dial(t, f, m))
				fleettest.Check(t, err)
				fleettest.Check(t, m.Wait(t.Context(), "the fetch of both remotes", func(ctx context.Context) error {
					for env, path := range map[string]string{"base": "m/n/f", "v1": "id"} {
						if reply, err := c.Call(ctx, "_file_hash", value.NewMap("path", path, "saltenv", env)); err != nil || reply == "" {
							return errors.Join(err, os.ErrNotExist)
						}
					}
					return nil
				}))
				clients = append(clients, c)
			}
			for _, load := range fileRequests() {
				var replies [2]any
				for i, c := range clients {
					reply, err := c.Call(t.Context(), load.Text("cmd"), load.Copy())
					if err != nil {
						t.Errorf("%v: master %d: %v", load, i, err)
					}
					replies[i] = steady(t, load.Text("cmd"), reply)
				}
				if !value.Equal(replies[0], replies[1]) {
					t.Errorf("%v\nPython: %s\n Brine: %s", load, value.Repr(replies[0]), value.Repr(replies[1]))
				}
			}
		})
	}
}

func TestFilesReachEveryMinion(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	x := startMix(t, fleet.ZeroMQ, mixOptions{master: fleet.Config{"file_recv": true, "file_buffer_size": 1000, "salt_cp_chunk_size": 2000}}, brine, brine, current, old)
	x.ready(t)
	binary := strings.Repeat("\xff\x00\r\n-", 1000)
	tree := map[string]string{"d/binary": binary, "d/short": "ab", "d/sub/nothing": ""}
	for name, content := range tree {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(x.master.FileRoot, name), content))
	}
	holds := func(t *testing.T, dir string, files map[string]string) {
		t.Helper()
		for name, want := range files {
			if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
				t.Errorf("%s/%s holds %d bytes, want %d: %v", dir, name, len(got), len(want), err)
			}
		}
	}
	saltCP := func(impl fleet.Impl, args ...string) {
		x.Output(x.master.Command(impl, "salt-cp", append([]string{"-t", "60"}, args...)...))
	}
	for _, n := range x.minions {
		saltCP(brine, "-C", n.ID, x.master.FileRoot+"/d", n.Dir+"/chunked")
		saltCP(brine, "-C", "-n", n.ID, x.master.FileRoot+"/d/short", n.Dir+"/raw")
		saltCP(brine, "-L", n.ID, x.master.FileRoot+"/d/short", n.Dir)
		holds(t, n.Dir+"/chunked", tree)
		holds(t, n.Dir, map[string]string{"raw": "ab", "short": "ab"})
	}
	web := x.minions[0]
	saltCP(current, "-C", web.ID, x.master.FileRoot+"/d", web.Dir+"/python")
	saltCP(current, web.ID, x.master.FileRoot+"/d/short", web.Dir+"/whole")
	holds(t, web.Dir+"/python", tree)
	holds(t, web.Dir, map[string]string{"whole": "ab"})

	for _, n := range x.minions[1:] {
		fleettest.Check(t, fleet.WriteFile(x.master.FileRoot+"/copy.sls", n.Dir+"/state/d:\n  file.recurse: [{source: 'salt://d'}]\n"))
		if ret := x.Run(t, n.ID, "state.apply", "copy")[n.ID]; ret.Get("retcode") != int64(0) {
			t.Errorf("%s: state.apply: %v", n, ret)
		}
		holds(t, n.Dir+"/state", tree)
		x.Run(t, n.ID, "cp.push", n.Dir+"/state/d/binary")
		holds(t, x.master.CacheDir+"/minions/"+n.ID+"/files"+n.Dir, map[string]string{"state/d/binary": binary})
	}
}
