package fileserver

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestRootsAndEnvironments(t *testing.T) {
	s := newSite(t, `file_roots: {base: [ROOT/a, ROOT/none, "ROOT/f-*"], 7: [ROOT/f-1], __env__: [ROOT/envs/__env__, ROOT/f-2]}`,
		"a/top", "a", "a/d/x", "x", "a/empty/", "", "a/q?saltenv=7", "literal",
		"f-1/top", "1", "f-1/one", "1", "f-2/one", "2", "envs/dev/top", "dev", "envs/.git/config", "password")
	s.want("['7', '__env__', 'base']", "_file_envs")
	s.want("{'roots': ['7', '__env__', 'base']}", "_file_envs", "sources", true)
	s.want("['d/x', 'one', 'q?saltenv=7', 'top']", "_file_list")
	s.want("['d/x']", "_file_list", "prefix", "/d/")
	s.want("[]", "_file_list", "fsbackend", "-roots")
	s.want("['one', 'top']", "_file_list", "saltenv", 7)
	s.want("['d', 'empty']", "_dir_list")
	s.want("['empty']", "_file_list_emptydirs")
	s.serves("base", "top", "a", "one", "1", "./d//x", "x", "d", noFile, "top?x&saltenv=7", "1", "|q?saltenv=7", "literal")
	s.serves("dev", "top", "dev", "one", "2")
	s.serves(".git", "config", noFile, "one", "2")
	s.want("{'file_roots': {'7': [], '__env__': [], 'base': []}, 'top_file_merging_strategy': 'merge', 'env_order': [], 'default_top': 'base'}",
		"_master_opts", "env_only", true)
}

func TestContent(t *testing.T) {
	s := newSite(t, "{file_buffer_size: 4, hash_type: md5}", "a/f", "abcdef")
	s.want("{'hash_type': 'md5', 'hsum': 'e80b5017098950fc58aad83c8c14978e'}", "_file_hash", "path", "f")
	s.want("''", "_file_hash", "path", "none")
	s.want("['', None]", "_file_hash_and_stat", "path", "none")
	s.want("{'path': '', 'rel': ''}", "_file_find", "path", "none")
	for loc, want := range map[int]string{0: "abcd", 4: "ef", 6: "", 1 << 62: ""} {
		s.want("{'data': b'"+want+"', 'dest': 'f'}", "_serve_file", "path", "f", "loc", loc)
	}
	// The reply's buffer is not for bytes that the reply will not hold.
	packed := must(s.ServeFile(t.Context(), value.NewMap("saltenv", "base", "path", "f", "loc", 1, "gzip", 5), nil)).(*value.Map)
	if got := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed.Bytes("data")))))); string(got) != "bcde" || packed.Int("gzip") != 5 {
		t.Errorf("with gzip: %q in %v", got, packed)
	}
	for _, bad := range [][]any{{"loc", -1}, {"loc", "0"}, {"loc", 0, "gzip", 10}, {"loc", 0, "gzip", "yes"}} {
		if reply, err := s.try("_serve_file", append(bad, "path", "f")...); err == nil {
			t.Errorf("%v is answered with %v", bad, reply)
		}
	}
}

func TestEditsAreServedAtOnce(t *testing.T) {
	s := newSite(t, "file_roots: {base: [ROOT/a, ROOT/later]}", "a/d/e/f", "one", "a/link", "-> ../elsewhere/target", "elsewhere/", "")
	file := s.dir + "/a/d/e/f"
	wantHash := func(content string) {
		t.Helper()
		s.want(fmt.Sprintf("{'hash_type': 'sha256', 'hsum': '%x'}", sha256.Sum256([]byte(content))), "_file_hash", "path", "d/e/f")
	}
	s.settle()
	wantHash("one")
	s.write("a/d/e/f", "two")
	s.settle()
	wantHash("two")
	if n, _ := s.hashes.Size(); n != 1 {
		t.Errorf("%d hashes are cached", n)
	}
	mtime := must(os.Stat(file)).ModTime()
	for i := range 50 { // many within one tick of the clock
		content := fmt.Sprintf("%03d", i)
		s.write("a/d/e/f", content)
		must(0, os.Chtimes(file, mtime, mtime))
		wantHash(content)
	}
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() { s.write("a/d/e/g", "") }, "['d/e/f', 'd/e/g', 'link']"},
		{func() { must(0, os.Rename(file, file+"2")) }, "['d/e/f2', 'd/e/g', 'link']"},
		{func() { must(0, os.RemoveAll(s.dir+"/a/d")) }, "['link']"},
		{func() { s.write("elsewhere/target/x", "") }, "['link/x']"},
		{func() { s.write("later/y", "") }, "['link/x', 'y']"},
	} {
		s.settle()
		if first := must(s.Roots.List(t.Context(), "base")); first != must(s.Roots.List(t.Context(), "base")) {
			t.Error("an unchanged tree is walked again")
		}
		step.change()
		s.want(step.want, "_file_list")
	}
	for i := range 20 {
		name := fmt.Sprintf("z%02d", i)
		s.write("a/"+name, "")
		s.want("['"+name+"']", "_file_list", "prefix", name)
	}
}

func TestIgnorePatterns(t *testing.T) {
	s := newSite(t, `{file_ignore_regex: '/\.git($|/)', file_ignore_glob: ["*.swp"]}`, "a/d/.git/config", "x", "a/d/f.swp", "x", "a/d/f", "f")
	s.want("['d/f']", "_file_list")
	s.want("['d']", "_dir_list")
	s.serves("base", "d/f", "f", "d/.git/config", noFile, "d//.git/./config", noFile, "d/f.swp", noFile, "d/f.swp/.", noFile)
	if _, err := trySite(t, "file_ignore_regex: ['(']"); err == nil || !strings.Contains(err.Error(), "file_ignore_regex") {
		t.Errorf("a broken pattern gives %v", err)
	}
}

func TestSymlinkRules(t *testing.T) {
	files := []string{
		"a/d/f", "f", "a/in", "-> d/f", "a/abs", "-> ROOT/a/d/f", "a/out", "-> ROOT/secret/s", "a/outdir", "-> ROOT/secret",
		"a/d/loop", "-> .", "secret/s", "s",
	}
	s := newSite(t, "", files...)
	s.want("['abs', 'd/f', 'in', 'out', 'outdir/s']", "_file_list")
	s.want("{'abs': 'ROOT/a/d/f', 'd/loop': '.', 'in': 'd/f'}", "_symlink_list")
	s.serves("base", "in", "f", "out", "s", "outdir/s", "s")

	s = newSite(t, "fileserver_followsymlinks: false", files...)
	s.want("['abs', 'd/f', 'in', 'out']", "_file_list")
	s.want("{'out': 'ROOT/secret/s', 'outdir': 'ROOT/secret'}", "_symlink_list", "prefix", "out")
	s.serves("base", "in", "f", "abs", "f", "out", noFile, "outdir/s", noFile)
	found := must(s.Roots.Find(t.Context(), "base", "d/f"))
	must(0, os.Remove(s.dir+"/a/d/f"))
	s.write("a/d/f", "-> ../../secret/s")
	if content, err := found.Read(t.Context(), 10); err == nil {
		t.Errorf("a link made after the check gave %q", content)
	}

	s = newSite(t, "fileserver_ignoresymlinks: true", files...)
	s.want("['d/f', 'outdir/s']", "_file_list")
	s.want("{}", "_symlink_list")
}

func TestSpecialFilesAreNotRead(t *testing.T) {
	s := newSite(t, "", "a/f", "f", "a/null", "-> "+os.DevNull)
	found := must(s.Roots.Find(t.Context(), "base", "f"))
	if _, err := found.Read(t.Context(), 0); err == nil {
		t.Error("Read passes its limit")
	}
	must(0, os.Remove(s.dir+"/a/f"))
	must(0, syscall.Mkfifo(s.dir+"/a/f", 0o600))
	s.serves("base", "f", noFile, "null", noFile)
	s.want("''", "_file_hash", "path", "f")
	if _, err := found.Read(t.Context(), 10); err == nil {
		t.Error("a FIFO made after the check is read")
	}
}

func TestSurvey(t *testing.T) {
	s := newSite(t, "", "a/kept", "", "a/edited", "", "a/removed", "")
	before := must(s.Roots.Survey(t.Context()))
	if before.Event(before).Bool("changed") {
		t.Error("nothing has changed")
	}
	s.settle()
	s.write("a/edited", "x", "a/added", "")
	must(0, os.Remove(s.dir+"/a/removed"))
	got := strings.ReplaceAll(must(s.Roots.Survey(t.Context())).Event(before).String(), s.dir+"/a/", "")
	if got != "{'changed': True, 'files': {'changed': ['edited'], 'removed': ['removed'], 'added': ['added']}, 'backend': 'roots'}" {
		t.Error(got)
	}
}
