package fileserver

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/framing/value"
)

// FuzzPaths holds that no environment or path reaches what lies outside the roots,
// and that no upload lands outside the minion's own folder.
func FuzzPaths(f *testing.F) {
	s := newSite(f, "{file_recv: true, file_roots: {base: [ROOT/site/a], __env__: [ROOT/site/envs/__env__]}}",
		"site/a/d/f", "open", "site/envs/dev/f", "open", "site/secret", "secret", "site/a-secret/f", "secret")
	for _, path := range []string{
		"d/f", "../secret", "d/../../secret", "..", "../a-secret/f", s.dir + "/site/secret", "/" + s.dir + "/site/secret", "|../secret",
		"secret?saltenv=..", "f?saltenv=dev", "f?saltenv=../a-secret", `..\secret`, "d/f\x00", "secret", "", strings.Repeat("d/", 3000),
	} {
		for _, env := range []string{"base", "..", "dev/../..", "", ".", "/", "\x00"} {
			f.Add(env, path)
		}
	}
	f.Fuzz(func(t *testing.T, env, path string) {
		s := s
		s.t = t
		if got := s.content(env, path); got != noFile && got != "open" {
			t.Errorf("served %q", got)
		}
		if list := value.Repr(must(s.try("_file_list", "saltenv", env))); strings.Contains(list, "secret") {
			t.Errorf("listed %s", list)
		}
		if s.Receive(env, value.NewMap("path", strings.Split(path, "/"), "loc", 0, "data", "pushed")) == nil {
			minions := must(os.ReadDir(s.common.CacheDir + "/minions"))
			if len(minions) != 1 || minions[0].Name() != env {
				t.Fatalf("an upload made %v", minions)
			}
			must(os.OpenInRoot(s.common.CacheDir+"/minions/"+env+"/files", filepath.Clean(path))).Close()
		}
		must(0, os.RemoveAll(s.common.CacheDir))
	})
}

func TestUploads(t *testing.T) {
	s := newSite(t, "{file_recv: true, file_recv_max_size: 1}", "outside/", "", "var/cache/salt/master/minions/web/files/link", "-> ROOT/outside")
	dir := s.common.CacheDir + "/minions/web/files"
	must(0, syscall.Mkfifo(dir+"/fifo", 0o600))
	push := func(pairs ...any) error {
		load := value.NewMap("path", []string{"etc", "f"}, "loc", 0, "data", "")
		load.Update(value.NewMap(pairs...))
		return s.Receive("web", load)
	}
	must(0, push("data", make([]byte, 1<<20)))
	must(0, push("data", "ab"))
	for range 2 { // a minion resends after a timeout
		must(0, push("loc", 2, "data", []byte{0xff}))
	}
	for _, bad := range [][]any{
		{"path", "etc/f"}, {"path", []string{}}, {"path", []string{"..", "..", "db", "files", "f"}}, {"path", []string{s.dir, "outside", "f"}},
		{"path", []string{"link", "f"}}, {"path", []string{"fifo"}}, {"path", []string{"etc"}},
		{"loc", -1}, {"loc", 4}, {"loc", "0"}, {"loc", int64(1<<63 - 1), "data", "x"}, {"data", 7},
		{"data", make([]byte, 1<<20+1)}, {"loc", 3, "data", make([]byte, 1<<20-2)}, {"size", 1<<20 + 1},
	} {
		if push(bad...) == nil {
			t.Errorf("%.60s is accepted", value.NewMap(bad...))
		}
	}
	if got := must(os.ReadFile(dir + "/etc/f")); string(got) != "ab\xff" || len(must(os.ReadDir(s.dir+"/outside"))) > 0 {
		t.Errorf("the file holds %.20q, or one was written outside", got)
	}
	if s = newSite(t, ""); push() == nil {
		t.Error("an upload is accepted without file_recv")
	}
}
