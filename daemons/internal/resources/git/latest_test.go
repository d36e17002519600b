package git

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	leakcheck.Main(m)
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// snapshot returns the name and content of everything in a folder.
func snapshot(t *testing.T, dir string) string {
	t.Helper()
	var b strings.Builder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		b.WriteString(path + "\n" + read(path))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestLocalWorkNeedsForce(t *testing.T) {
	h, o := newHost(t), gittest.New(t, "f", "one", ".gitignore", "ignored")
	args := func(more string) string { return "{name: " + o.Dir + ", target: $DIR, " + more + "}" }
	h.Converge("git.latest", args(""))
	o.Commit("f", "two", "untracked", "theirs", "ignored", "theirs", ".gitignore", "")
	o.Git("tag", "v2")

	before := snapshot(t, h.Dir)
	if r := h.Test("git.latest", args("force_reset: true")); r.Outcome != state.Pending || snapshot(t, h.Dir) != before {
		t.Errorf("a test run changed the clone, or foresaw nothing: %s", r.Comment)
	}
	for _, name := range []string{"untracked", "ignored", "f"} {
		h.Write(h.Dir+"/"+name, "mine")
		for _, c := range [][2]string{{"latest", ""}, {"latest", "rev: v2"}, {"latest", "branch: other"}, {"detached", "rev: v2"}} {
			if r := h.Apply("git."+c[0], args(c[1])); r.Outcome != state.Failed || read(h.Dir+"/"+name) != "mine" {
				t.Fatalf("%v lost %s: %s", c, name, r.Comment)
			}
		}
		if name != "f" {
			_ = os.Remove(h.Dir + "/" + name) // or the next round fails
		}
	}
	h.Converge("git.latest", args("force_reset: remote-changes"))
	h.Write(h.Dir+"/f", "mine")
	if h.Apply("git.latest", args("force_reset: remote-changes")); read(h.Dir+"/f") != "mine" {
		t.Error("a change was discarded though the remote had none")
	}
	if h.Converge("git.latest", args("force_reset: true")); read(h.Dir+"/f") != "two" {
		t.Error("force_reset kept the change")
	}
}

func TestDamagedCloneLeavesItsParentAlone(t *testing.T) {
	h, o, outer := newHost(t), gittest.New(t, "f", "one"), gittest.New(t, "f", "outer")
	gittest.Write(t, outer.Dir, "inner/.git/", "")
	r := h.Apply("git.latest", fmt.Sprintf("{name: %s, target: %s/inner, force_reset: true, force_clone: true}", o.Dir, outer.Dir))
	wantFailure(t, r, "not a git repository")
}

func TestDetachedSettles(t *testing.T) {
	h, o := newHost(t), gittest.New(t, "f", "one")
	o.Git("tag", "-a", "-m", "v1", "v1")
	h.Converge("git.detached", "{name: "+o.Dir+", target: $DIR, rev: v1}")
	o.Commit("f", "two")
	h.Converge("git.detached", "{name: "+o.Dir+", target: $DIR, rev: '"+o.Git("rev-parse", "--short", "HEAD")+"'}")
}

func TestTextNeverBecomesAnOption(t *testing.T) {
	h := newHost(t)
	for _, args := range []string{"name: --help", "name: /a, rev: --help", "name: /a, branch: -f", "name: /a, remote: -v", `name: "/a\nb"`} {
		wantFailure(t, h.Apply("git.latest", "{target: $DIR, "+args+"}"), "must not begin with '-'")
	}
	if _, err := h.Call("git.revision", "{cwd: $DIR, rev: --all}"); err == nil || !strings.Contains(err.Error(), "must not begin") {
		t.Errorf("git.revision: %v", err)
	}
}

func TestPasswordsStayOutOfSight(t *testing.T) {
	h, o, site := newHost(t), gittest.New(t, "f", "one"), t.TempDir()
	program, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + o.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
	s := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "hunter2 $x@" {
			backend.ServeHTTP(w, r)
		} else {
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "wrong: "+password, http.StatusUnauthorized)
		}
	}))
	defer s.Close()
	gittest.Write(t, site, "ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})),
		"git", "#!/bin/sh\necho \"$*\" >>"+h.Dir+"/calls\nexec "+program+` "$@"`)
	t.Setenv("GIT_SSL_CAINFO", site+"/ca")
	t.Setenv("PATH", site+":"+os.Getenv("PATH"))

	address := s.URL + "/.git"
	given := "{name: " + address + ", target: $DIR/a, https_user: me, https_pass: 'hunter2 $x@'}"
	results := []state.Result{h.Converge("git.latest", given)}
	o.Commit("f", "two")
	results = append(results, h.Converge("git.latest", given),
		h.Converge("git.cloned", "{name: '"+strings.Replace(address, "//", "//me:hunter2%20$x%40@", 1)+"', target: $DIR/b}"),
		h.Apply("git.latest", "{name: '"+strings.Replace(address, "//", "//me:hunter2@", 1)+"', target: $DIR/c}"))
	wantFailure(t, results[3], "Failed to check remote refs")
	seen := snapshot(t, h.Dir)
	for _, r := range results {
		seen += value.Repr(r.Fields("hunter2"))
	}
	if strings.Contains(seen, "hunter2") || !strings.Contains(seen, "ls-remote") {
		t.Error("the password is in a result, a file or a command line")
	}
	wantFailure(t, h.Apply("git.latest", strings.Replace(given, "https:", "http:", 1)), "only supported for HTTPS")
}

func TestIdentitiesAreTriedInTurn(t *testing.T) {
	h, o, site, scratch := newHost(t), gittest.New(t, "f", "one"), t.TempDir(), t.TempDir()
	gittest.Write(t, site, "wrong", "wrong", "ssh", `#!/bin/sh
for arg; do [ "$last" = -i ] && key=$arg; last=$arg; done
[ "$(cat "$key") $(stat -c %a "$key")" = "right 600" ] && exec sh -c "$last"`)
	h.Write("key", "right")
	t.Setenv("PATH", site+":"+os.Getenv("PATH"))
	t.Setenv("TMPDIR", scratch)
	args := "{name: 'localhost:" + o.Dir + "', target: $DIR, identity: [" + site + "/wrong, salt://none"
	wantFailure(t, h.Apply("git.latest", args+"]}"), "identity 'salt://none' does not exist")
	h.Converge("git.latest", args+", salt://key]}")
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestForceSparesWhatIsBehindALink(t *testing.T) {
	h, o := newHost(t), gittest.New(t, "f", "one")
	h.Write(h.Dir+"/data/precious", "mine")
	h.Write(h.Dir+"/home/f", "")
	if err := errors.Join(os.Symlink("data", h.Dir+"/link"), os.Symlink("../data", h.Dir+"/home/link")); err != nil {
		t.Fatal(err)
	}
	h.Converge("git.present", "{name: $DIR/link/, force: true}")
	if h.GiveAway("home", "home/link") {
		wantFailure(t, h.Apply("git.latest", "{name: "+o.Dir+", target: $DIR/home/link, force_clone: true}"), "refusing to follow")
	}
	if read(h.Dir+"/data/precious") != "mine" {
		t.Error("the folder behind the link was emptied")
	}
}

func TestAPasswordWithASlashIsRefusedUnseen(t *testing.T) {
	r := newHost(t).Apply("git.latest", "{name: 'https://127.0.0.1:hun/ter2@127.0.0.1/a', target: $DIR}")
	wantFailure(t, r, "%2F")
	if seen := value.Repr(r.Fields(nil)); strings.Contains(seen, "ter2") {
		t.Errorf("the password is in %s", seen)
	}
}

func TestCommitsOnNoBranchNeedForce(t *testing.T) {
	h, o := newHost(t), gittest.New(t, "f", "one")
	args := "{name: " + o.Dir + ", target: $DIR, rev: v1"
	o.Git("tag", "v1")
	first := o.Git("rev-parse", "HEAD")
	h.Converge("git.detached", args+"}")
	for _, content := range []string{"two", "three"} { // the remote's own commits may be left behind
		o.Git("reset", "--hard", first)
		o.Commit("f", content)
		o.Git("tag", "--force", "v1")
		h.Converge("git.detached", args+"}")
	}
	o.Git("-C", h.Dir, "commit", "--allow-empty", "-m", "mine")
	wantFailure(t, h.Apply("git.detached", args+"}"), "on no branch")
	wantFailure(t, h.Apply("git.latest", args+", branch: other}"), "on no branch")
	h.Converge("git.detached", args+", force_checkout: true}")
}
