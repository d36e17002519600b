package master

import (
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
	"github.com/brine/brine/framing/value"
)

func (n testMinion) download(path string) string {
	return string(n.call("_serve_file", "path", path, "saltenv", "base", "loc", 0).(*value.Map).Bytes("data"))
}

func TestFilesAreServedAndAnnounced(t *testing.T) {
	o := gittest.New(t, "git.sls", "one")
	r := newRig(t, "{fileserver_backend: [roots, gitfs], gitfs_remotes: ["+o.Dir+"], gitfs_update_interval: 0.05,"+
		" roots_update_interval: 0.05, fileserver_events: true, file_recv: true, failhard: true}")
	n := r.minion("web")
	r.want(n.download("git.sls"), "'one'")
	r.want(n.call("_master_opts").(*value.Map).Get("failhard"), "True")
	r.want(n.call("_master_tops"), "{}")
	for backend, change := range map[string]func(){
		"gitfs": func() { o.Commit("git.sls", "two") },
		"roots": func() { r.write("states/top.sls", "") },
	} {
		next := r.listen()
		change()
		r.until(backend+" has changed", func() bool {
			e := next("salt/fileserver/" + backend + "/update")
			return e.Data.Bool("changed") && e.Data.Text("backend") == backend
		})
	}
	r.until("the commit is served", func() bool { return n.download("git.sls") == "two" })
	r.want(n.call("_file_list", "saltenv", "base"), "['git.sls', 'top.sls']")

	r.want(n.call("_file_recv", "path", []string{"etc", "f"}, "loc", 0, "data", "pushed"), "True")
	r.want(n.call("_file_recv", "path", []string{"..", "..", "db", "files", "f"}, "loc", 0, "data", "pushed"), "False")
	r.want(must(os.ReadFile(r.cfg.CacheDir+"/minions/web/files/etc/f")), "b'pushed'")
	if r.sealed["_file_recv"].Unproven || !r.sealed["_serve_file"].Unproven {
		t.Error("an upload needs proof of its sender, and a download from an old minion has none")
	}
}

func TestEachDownloadIsItsOwnFileAsLastSaved(t *testing.T) {
	r := newRig(t, "{}")
	var minions sync.WaitGroup
	for _, id := range []string{"a", "b", "c", "d"} {
		conn := transport.NewClient(transport.ClientConfig{Kind: transport.TCP, Host: "127.0.0.1", Port: r.requestListener.Addr().(*net.TCPAddr).Port})
		defer conn.Close()
		n := testMinion{must(channel.NewClient(channel.ClientConfig{ID: id, Key: minionKey}, conn)), r}
		r.write("states/"+id, "")
		minions.Go(func() {
			for i := range 20 {
				// Each is shorter than the last, in a buffer of the same size.
				content := strings.Repeat(id+string(rune('A'+i)), 32<<10-100*i)
				must(0, os.WriteFile(r.root+"/states/"+id, []byte(content), 0o600))
				if got := n.download(id); got != content {
					t.Errorf("version %d of %s came as %d bytes: %.20q", i, id, len(got), got)
				}
			}
		})
	}
	minions.Wait()
}

func TestFileserverRunner(t *testing.T) {
	o := gittest.New(t, "d/f", "one", "link", "-> d/f")
	r := newRig(t, "{fileserver_backend: [roots, gitfs], gitfs_remotes: [{"+o.Dir+": [{name: states}]}]}")
	n := r.minion("web")
	run := func(want, fun string, arg ...any) {
		t.Helper()
		got := value.Repr(r.run(r.ctx, "fileserver."+fun, arg, nil, "test").Get("return"))
		if got = strings.ReplaceAll(got, o.Dir, "URL"); !strings.Contains(got, want) {
			t.Errorf("%s %v: got %s, want %s", fun, arg, got, want)
		}
	}
	r.write("states/own", "")
	run("['base']", "envs")
	run("['d/f', 'link', 'own']", "file_list")
	run("['own']", "file_list", "base", "roots")
	run("['d']", "dir_list")
	run("[]", "empty_dir_list")
	run("{'link': 'd/f'}", "symlink_list")
	run("{}", "clear_file_list_cache")
	run("leaves none", "update", "s3fs")
	run("no gitfs remote is called", "update", "remotes=other")

	o.Commit("d/f", "two")
	run("No locks were set", "lock", "remote=other*")
	run(`{'locked': ["Set update lock for gitfs remote 'URL'"]}`, "lock")
	run("updates are locked", "update")
	r.want(n.download("d/f"), "'one'")
	run(`{'cleared': ["Removed update lock for gitfs remote 'URL'"]}`, "clear_lock")
	run("No locks were removed", "clear_lock")
	run("True", "update", "remotes=states")
	r.want(n.download("d/f"), "'two'")

	run("successfully cleared", "clear_cache")
	r.want(n.call("_file_hash", "path", "d/f", "saltenv", "base"), "''")
	run("True", "update")
	r.want(n.download("d/f"), "'two'")
}

func TestGitFSRemotesThatServeNothingAreNamed(t *testing.T) {
	o := gittest.New(t, "states/a.sls", "one")
	r := newRig(t, strings.ReplaceAll(`{fileserver_backend: [gitfs], gitfs_update_interval: 0.02, fileserver_events: true, gitfs_remotes: [
  {URL: [base: main]}, {URL: [root: salt]}, {URL: [root: states, saltenv: [dev: [ref: next]]]}, {URL: [base: main, saltenv_blacklist: [base]]}]}`, "URL", o.Dir))
	next := r.listen()
	for range 3 {
		next("salt/fileserver/gitfs/update")
	}
	for _, fault := range []string{"base: it has no branch or tag main", "base: master has no files under salt", "dev: it has no branch or tag next"} {
		r.until("the log says "+fault, func() bool { return strings.Contains(r.logs.String(), fault) })
	}
	r.want(strings.Count(r.logs.String(), "serves nothing"), "3")
}
