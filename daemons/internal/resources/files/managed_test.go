package files

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

type host struct {
	*statetest.Host
	t *testing.T
}

func newHost(t *testing.T) host {
	t.Cleanup(pyre.StopClock)
	return host{statetest.New(t, Functions(), States()), t}
}

func (h host) path(rel string) string { return filepath.Join(h.Dir, rel) }

func (h host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// put makes files that hold "old", and for "name>target" a link.
func (h host) put(names ...string) {
	h.t.Helper()
	for _, name := range names {
		if link, target, ok := strings.Cut(name, ">"); ok {
			h.must(os.MkdirAll(filepath.Dir(h.path(link)), 0o755))
			h.must(os.Symlink(target, h.path(link)))
		} else {
			h.Write(h.path(name), "old")
		}
	}
}

func (h host) wantText(rel, want string) {
	h.t.Helper()
	if got, err := os.ReadFile(h.path(rel)); err != nil || string(got) != want {
		h.t.Errorf("%s holds %q (%v), want %q", rel, got, err, want)
	}
}

func (h host) wantMode(rel string, want int) {
	h.t.Helper()
	if got := lstat(h.path(rel)).attrs().Mode; got != want {
		h.t.Errorf("%s has the mode %o, want %o", rel, got, want)
	}
}

// wantTree compares all that Dir holds but folders.
func (h host) wantTree(want string) {
	h.t.Helper()
	var got []string
	h.must(filepath.WalkDir(h.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			got = append(got, path[len(h.Dir)+1:])
		}
		return err
	}))
	if strings.Join(got, " ") != want {
		h.t.Errorf("the files are %v, want %s", got, want)
	}
}

func (h host) wantFailure(fun, args, comment string) {
	h.t.Helper()
	if r := h.Apply(fun, args); r.Outcome != state.Failed || !strings.Contains(r.Comment, comment) {
		h.t.Errorf("%s %s gave %v, want a failure with %q", fun, args, r.Fields(nil), comment)
	}
}

func TestATestRunChangesNothing(t *testing.T) {
	h := newHost(t)
	h.put("d/f", "g")
	h.Write("tree/a", "new")
	for fun, args := range map[string]string{
		"managed":   "{name: $DIR/x/y, contents: a, makedirs: true, user: nobody-yet, check_cmd: touch $DIR/ran}",
		"directory": "{name: $DIR/d, clean: true, mode: 700, group: nobody-yet, recurse: [mode, group]}",
		"recurse":   "{name: $DIR/d, source: 'salt://tree', clean: true}",
		"absent":    "{name: $DIR/d}",
		"symlink":   "{name: $DIR/g, target: a, force: true}",
		"hardlink":  "{name: $DIR/g, target: $DIR/d/f, force: true}",
		"copy":      "{name: $DIR/g, source: $DIR/d, force: true}",
		"rename":    "{name: $DIR/h, source: $DIR/g}",
		"touch":     "{name: $DIR/h}",
		"serialize": "{name: $DIR/g, dataset: [1]}",
		"tidied":    "{name: $DIR/d}",
		"mknod":     "{name: $DIR/p, ntype: p}",
	} {
		if r := h.Test("file."+fun, args); r.Outcome != state.Pending {
			t.Errorf("%s: %v", fun, r.Fields(nil))
		}
	}
	h.wantTree("d/f g")
	h.wantText("g", "old")
	h.wantMode("d/f", 0o644)
}

func TestContents(t *testing.T) {
	for args, want := range map[string]string{
		"contents: a":                           "a\n",
		"contents: [a, 2]":                      "a\n2\n",
		"contents: !!binary /wAB":               "\xff\x00\x01",
		`contents: "a\n", contents_newline: no`: "a",
		"contents: é, encoding: latin-1":        "\xe9\n",
		"contents_pillar: 'a:b'":                "secret\n",
		"contents: '{{ x }}', template: jinja, x: 1, defaults: {x: 2}": "2\n",
		"contents: é, encoding: ascii, encoding_errors: replace":       "?\n",
	} {
		h := newHost(t)
		h.Pillar.Set("a", value.NewMap("b", "secret"))
		if r := h.Converge("file.managed", "{name: $DIR/f, "+args+"}"); len(r.Warnings) > 0 {
			t.Errorf("%s: %v", args, r.Warnings)
		}
		h.wantText("f", want)
	}
}

func TestBadArgumentsLeaveTheFile(t *testing.T) {
	h := newHost(t)
	h.put("f")
	h.Write("bad", "{{ missing }}")
	for args, comment := range map[string]string{
		"contents: a, mode: 999":                      "must be an octal mode",
		"contents: a, mode: 17777":                    "must be an octal mode",
		"contents: a, attrs: Z":                       "attrs has 'Z'",
		"contents: a, user: \"root\\0x\"":             "is not available",
		"contents: a, template: mako":                 "mako is not supported",
		"contents: a, context: [1]":                   "Context must be",
		"contents: []":                                "empty list",
		"contents: é, encoding: ascii":                "cannot be written in ascii",
		"contents: a, selinux: {setype: x}":           "'selinux' is not supported",
		"contents: a, check_cmd: 'grep -q b'":         "check_cmd execution failed",
		"contents: a, check_cmd: no-such-program":     "check_cmd execution failed",
		"source: 'salt://bad', template: jinja":       "missing",
		"source: 'salt://../minion'":                  "not found",
		"source: $DIR":                                "not a regular file",
		"source: $DIR/f, source_hash: " + md5OfServed: "does not match",
	} {
		h.wantFailure("file.managed", "{name: $DIR/f, tmp_dir: $DIR, "+args+"}", comment)
	}
	h.wantFailure("file.managed", "{name: $DIR/new, source: []}", "none of the specified sources")
	h.wantTree("f")
	h.wantText("f", "old")
}

func TestAnUnchangedFileCostsOneRequestAndNoWrite(t *testing.T) {
	h := newHost(t)
	h.Write("f", "new")
	const args = "{name: $DIR/f, source: 'salt://f', mode: 640}"
	h.Converge("file.managed", args)
	before := lstat(h.path("f"))
	sum := textContent("new").sum
	var asked []string
	h.Env.Files = fileclient.New(func(_ context.Context, cmd string, _ *value.Map) (any, error) {
		asked = append(asked, cmd)
		return value.NewList(value.NewMap("hsum", sum.Hex, "hash_type", sum.Type), nil), nil
	}, t.TempDir())
	r := h.Apply("file.managed", args)
	if after := lstat(h.path("f")); r.Outcome != state.Succeeded || len(asked) != 1 || !after.sameAs(before) || after.Ctim != before.Ctim {
		t.Errorf("asked %v for %v", asked, r.Fields(nil))
	}
}

func TestAFileIsReplacedWhole(t *testing.T) {
	h := newHost(t)
	h.put("f")
	h.must(os.Chmod(h.path("f"), 0o640))
	reader, err := os.Open(h.path("f"))
	h.must(err)
	defer reader.Close()
	r := h.Converge("file.managed", "{name: $DIR/f, contents: secret, backup: minion, show_diff: false}")
	if old, _ := io.ReadAll(reader); string(old) != "old" || r.Changes.Text("diff") != hiddenDiff {
		t.Errorf("an earlier reader got %q; the changes are %v", old, r.Changes)
	}
	h.wantMode("f", 0o640)
	backups := glob(filepath.Join(h.Env.Opts.Text("cachedir"), "file_backup", h.Dir, "f_*"))
	if len(backups) != 1 || stat(backups[0]).Size != 3 || stat(backups[0]).attrs().Mode != 0o640 {
		t.Errorf("the backups are %v", backups)
	}
}

func TestALargeFileIsStreamed(t *testing.T) {
	const size = 64 << 20
	h := newHost(t)
	h.put("f", "large")
	h.must(os.Truncate(h.path("large"), size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := h.Apply("file.managed", "{name: $DIR/f, source: $DIR/large}")
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; stat(h.path("f")).Size != size || spent > size/2 {
		t.Errorf("allocated %d bytes for %v", spent, r.Fields(nil))
	}
}

const md5OfServed = "ae0904f918a670cdf775318acb656b40"

func TestDownloadsAreVerified(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path != "/page" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, "served")
	}))
	defer server.Close()
	h := newHost(t)
	h.put("f")
	url := strings.Replace(server.URL, "//", "//me:password@", 1)
	for args, comment := range map[string]string{
		"/page'": "Unable to verify upstream hash",
		"/page', source_hash: md5=" + strings.Repeat("a", 32): "does not match actual checksum (" + md5OfServed,
		"/none', skip_verify: true":                           "Failed to cache",
	} {
		r := h.Apply("file.managed", "{name: $DIR/f, source: '"+url+args+"}")
		if r.Outcome != state.Failed || !strings.Contains(r.Comment, comment) || strings.Contains(r.Comment, "password") {
			t.Errorf("%s: %v", args, r.Fields(nil))
		}
	}
	h.wantText("f", "old")

	requests.Store(0)
	h.Converge("file.managed", fmt.Sprintf("{name: $DIR/f, source: [{'%s/page': %s}]}", url, md5OfServed))
	h.wantText("f", "served")
	if n := requests.Load(); n != 1 {
		t.Errorf("three runs made %d requests", n)
	}
	h.Converge("file.not_cached", fmt.Sprintf("{name: '%s/page'}", url))
	h.Converge("file.cached", fmt.Sprintf("{name: '%s/page', source_hash: %s}", url, md5OfServed))
}

func TestAnUnknownCertificateNeedsVerifySSLFalse(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{"/page": "served", "/sums": md5OfServed + "  page\r\n"}[r.URL.Path])
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	h := newHost(t)
	args := fmt.Sprintf("name: $DIR/f, source: '%[1]s/page', source_hash: '%[1]s/sums'", server.URL)
	h.wantFailure("file.managed", "{"+args+"}", "certificate")
	h.wantTree("")
	h.Converge("file.managed", "{"+args+", verify_ssl: false}")
	h.wantText("f", "served")
}

func TestKeepSourceSparesALocalSource(t *testing.T) {
	h := newHost(t)
	h.put("source")
	h.Write("f", "new")
	h.Converge("file.managed", "{name: $DIR/a, source: $DIR/source, keep_source: false}")
	h.Converge("file.managed", "{name: $DIR/b, source: 'salt://f', keep_source: false}")
	h.wantTree("a b source")
	if path, _ := h.Env.CachePath("salt://f", "base"); stat(path).exists() {
		t.Error("the cached copy is still there")
	}
}

func TestSerialize(t *testing.T) {
	h := newHost(t)
	h.Converge("file.serialize", "{name: $DIR/f, dataset: {b: {c: 1}, a: x}, serializer: toml}")
	h.wantText("f", "a = 'x'\n\n[b]\nc = 1\n\n")
	h.wantFailure("file.serialize", "{name: $DIR/f, dataset: {a: 1}, serializer: json, merge_if_exists: true}", "Failed to deserialize")
	h.wantFailure("file.serialize", "{name: $DIR/f, dataset_pillar: missing}", "Pillar missing does not exist")

	h.Write(h.path("f"), "a: 1\n")
	r := h.Converge("file.serialize", "{name: $DIR/f, dataset: {b: secret}, merge_if_exists: true, show_changes: false}")
	if h.wantText("f", "a: 1\nb: secret\n"); r.Changes.Get("diff") != hiddenDiff {
		t.Errorf("the changes are %v", r.Changes)
	}
}

func TestFlagLetters(t *testing.T) {
	const immutable, appendOnly, noCopyOnWrite, projectInherit = 0x10, 0x20, 0x800000, 0x20000000
	flags, err := parseFlags("PCaie")
	if err != nil || flags != immutable|appendOnly|noCopyOnWrite|projectInherit|extentsFlag {
		t.Errorf("got %#x, %v", flags, err)
	}
	if old := (flagChange{have: flags}).report("").Text("old"); old != "iaeCP" {
		t.Errorf("they read %q", old)
	}
}

func TestAUsersSetuidBitDoesNotPassToANewOwner(t *testing.T) {
	for _, c := range []struct {
		fun, args string
		want      int
	}{
		{"file.managed", "user: root, group: root", 0o755},
		{"file.managed", "user: root, group: root, contents: new", 0o755},
		{"file.managed", "user: root, mode: 4755", 0o4755},
		{"file.managed", "contents: new", 0o6755},
		{"file.copy", "source: $DIR/theirs, force: true", 0o755},
		{"file.copy", "source: $DIR/theirs, force: true, preserve: true", 0o6755},
	} {
		h := newHost(t)
		h.put("f", "theirs")
		if !h.GiveAway("f", "theirs") {
			return
		}
		for _, name := range []string{"f", "theirs"} {
			h.must(os.Chmod(h.path(name), 0o755|fs.ModeSetuid|fs.ModeSetgid))
		}
		r := h.Apply(c.fun, "{name: $DIR/f, "+c.args+"}")
		if got := lstat(h.path("f")).attrs().Mode; got != c.want || r.Outcome != state.Succeeded {
			t.Errorf("%s %s left the mode %o: %s", c.fun, c.args, got, r.Comment)
		}
	}
}
