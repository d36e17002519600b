package edits

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

// host returns a host whose $DIR/f holds text, and is its hosts and aliases file too.
func host(t *testing.T, text string) (*statetest.Host, string) {
	h := statetest.New(t, Functions(), States())
	path := filepath.Join(h.Dir, "f")
	h.Write(path, text)
	h.Pillar.Update(value.NewMap("hosts.file", path, "aliases.file", path))
	return h, path
}

// standIn makes a script the only program on PATH.
func standIn(t *testing.T, name, script string) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755))
	t.Setenv("PATH", dir)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func named(args string) string {
	if strings.HasPrefix(args, "name:") {
		return "{" + args + "}"
	}
	return "{name: $DIR/f, " + args + "}"
}

func TestEditsConverge(t *testing.T) {
	standIn(t, "true", "")
	for _, c := range []struct{ fun, args, before, after string }{
		{"file.replace", `pattern: '^a=\d', repl: a=2`, "caf\xe9\r\na=1\r\n", "caf\xe9\r\na=2\r\n"},
		{"file.replace", `pattern: x, repl: z, flags: I, append_if_not_found: true`, "a", "a\nz\n"},
		{"file.append", `text: [a  b, c]`, "caf\xe9\n a b", "caf\xe9\n a b\nc\n"},
		{"file.append", `text: 'f(x) + 1', ignore_whitespace: false`, "", "f(x) + 1\n"},
		{"file.prepend", `text: b, header: true`, "a\nb\n", "b\na\nb\n"},
		{"file.comment", `regex: '(?i)^port', char: '*'`, "Port 1\n", "*Port 1\n"},
		{"file.uncomment", `regex: 'a|b'`, "#a\n#b\n#c\n", "a\nb\n#c\n"},
		{"file.line", `mode: ensure, content: b, after: a`, "  a\r\nc\r\n", "  a\r\n  b\r\nc\r\n"},
		{"file.line", `mode: insert, content: b, after: a, before: c`, "a\nc\n", "a\nb\nc\n"},
		{"file.line", `mode: ensure, content: b, before: a`, "a", "b\na"},
		{"file.keyvalue", `key: k, value: 1, append_if_not_found: true, count: -1`, "a=1", "a=1\nk=1\n"},
		{"file.keyvalue", `key: k, value: b`, "k=a\r\nk=c\r\n", "k=b\r\n"},
		{"file.blockreplace", `marker_start: '<', marker_end: '>', content: x, insert_after_match: a`, "a", "a\n<\nx\n>\n"},
		{"ini.options_present", `sections: {s: {b: 2}}`, "[s]\r\n#a=0\r\na=1\r\na=2\r\n[s]\r\nb=1\r\n", "[s]\r\n#a=0\r\na = 1\r\na = 2\r\n\r\n[s]\r\nb = 2\r\n"},
		{"ini.options_present", `sections: {s: {a: "1\n  2"}}`, "[s]\n# note\n  a = 0\n", "[s]\n# note\na = 1\n  2\n"},
		{"ini.options_absent", `sections: {top: null, s: [empty]}`, "top=1\n[s]\nempty=\n", "[s]\n"},
		{"ini.sections_present", `sections: [a, b]`, "[a]\n", "[a]\n\n[b]\n"},
		{"ini.sections_absent", `sections: [a]`, "[a]\n[b]\n", "[b]\n"},
		{"host.present", `name: a, ip: 192.0.2.1, comment: new`, "192.0.2.1 a # old\n", "192.0.2.1\t\ta\t\t# new\n"},
		{"host.absent", `name: a, ip: 192.0.2.1`, "192.0.2.1 a b # x # y\n", "192.0.2.1\t\tb # x # y\n"},
		{"host.only", `name: 192.0.2.1, hostnames: []`, "192.0.2.1 a\n::1 b\n192.0.2.1 c\n", "::1 b\n"},
		{"alias.present", `name: b, target: [x, z]`, "a: one,\n  two\nb: old,\n  older\n", "a: one,\n  two\nb: x, z\n"},
		{"alias.absent", `name: a`, "a: one,\n  two\n# b\n", "# b\n"},
	} {
		t.Run(c.fun, func(t *testing.T) {
			h, path := host(t, c.before)
			h.Test(c.fun, named(c.args))
			holds(t, path, c.before)
			h.Converge(c.fun, named(c.args))
			holds(t, path, c.after)
		})
	}
}

func TestBadEditsChangeNothing(t *testing.T) {
	const text = "a\na\n<\n"
	for _, c := range []struct{ fun, args, want string }{
		{"file.replace", `name: f, pattern: a, repl: b`, "not an absolute path"},
		{"file.replace", `name: $DIR/pipe, pattern: a, repl: b`, "not a regular file"},
		{"file.replace", `name: $DIR/binary, pattern: a, repl: b`, "binary file"},
		{"file.replace", `pattern: '(', repl: b`, "invalid regular expression"},
		{"file.replace", `pattern: a, repl: b, flags: [odd]`, "odd"},
		{"file.replace", `pattern: a, repl: b, backup: /../x`, "slash"},
		{"file.replace", `pattern: a, repl: b, encoding: utf-16`, "utf-8"},
		{"file.append", `text: null`, "no text"},
		{"file.append", `source: 'salt://none'`, "Failed to load"},
		{"file.append", `source: $DIR/f, source_hash: md5=0123456789abcdef0123456789abcdef`, "0123456789abcdef"},
		{"file.append", `source: $DIR/f, template: mako`, "mako"},
		{"file.line", `mode: ensure, content: b, after: a`, "more than expected"},
		{"file.line", `mode: insert, content: b, location: middle`, "start or end"},
		{"file.line", `mode: delete, match: a, user: no-such-user`, "no-such-user"},
		{"file.keyvalue", `key: k, value: "1\nroot=yes", append_if_not_found: true`, "line break"},
		{"file.blockreplace", `marker_start: '<', marker_end: '>'`, "Unterminated"},
		{"file.blockreplace", `marker_end: END, content: THE END, append_if_not_found: true`, "holds the marker"},
		{"file.blockreplace", `content: x`, "Markers were not found"},
		{"file.patch", `source: $DIR/f, options: --out=x -sr y`, "not allowed: --out=x, -sr"},
		{"ini.options_present", `sections: {s: {k: "1\n[admin]"}}`, "read back"},
		{"ini.options_present", `sections: {s: {k=x: 1}}`, "read back"},
		{"ini.sections_present", `sections: ["a]\n[b"]`, "line break"},
		{"host.present", `name: "a\n::1 b", ip: 192.0.2.1`, "white space"},
		{"host.present", `name: a, ip: nowhere`, "Invalid IP Address"},
		{"alias.present", `name: a, target: "b\nroot: c"`, "cannot be written"},
		{"alias.present", `name: 'a:b', target: c`, "cannot be written"},
	} {
		h, path := host(t, text)
		h.Write(filepath.Join(h.Dir, "binary"), "a\x00")
		must(t, syscall.Mkfifo(filepath.Join(h.Dir, "pipe"), 0o600))
		if r := h.Apply(c.fun, named(c.args)); r.Outcome != state.Failed || !strings.Contains(r.Comment, c.want) {
			t.Errorf("%s %s gave %v, want a failure with %q", c.fun, c.args, r.Fields(nil), c.want)
		}
		holds(t, path, text)
	}
}

func TestEditKeepsModeAndLinkAndBackupFollowsNone(t *testing.T) {
	h, path := host(t, "old\n")
	other, link := filepath.Join(h.Dir, "other"), filepath.Join(h.Dir, "link")
	h.Write(other, "other\n")
	must(t, os.Chmod(path, 0o640))
	must(t, os.Symlink("f", link))
	must(t, os.Symlink(other, path+".bak"))
	h.Converge("file.replace", "{name: $DIR/link, pattern: old, repl: new}")
	holds(t, path, "new\n")
	holds(t, path+".bak", "old\n")
	holds(t, other, "other\n")
	for name, want := range map[string]os.FileMode{path: 0o640, path + ".bak": 0o640, link: os.ModeSymlink | 0o777} {
		if info, err := os.Lstat(name); err != nil || info.Mode() != want {
			t.Errorf("%s is %v (%v), want mode %v", name, info, err, want)
		}
	}
}

func TestEditYieldsToAnotherWriter(t *testing.T) {
	h, path := host(t, "old\n")
	c := &state.Call{Env: h.Env.ForRun(), States: h.States}
	plan, err := c.Plan(t.Context(), "file.append", h.Args(named("text: ours")))
	must(t, err)
	h.Write(path, "theirs\n")
	if _, err := c.Carry(t.Context(), plan); err == nil {
		t.Error("the edit succeeded")
	}
	holds(t, path, "theirs\n")
}

func TestLineCreatesAndSetsMode(t *testing.T) {
	h, path := host(t, "")
	h.Converge("file.line", "{name: $DIR/new, mode: delete, match: x, create: true}")
	holds(t, filepath.Join(h.Dir, "new"), "")
	h.Converge("file.line", named("mode: delete, match: x, file_mode: 600"))
	if info, err := os.Stat(path); err != nil || hostfile.AttrsOf(info).Mode != 0o600 {
		t.Errorf("the file is %v (%v)", info, err)
	}
}

func TestAccumulatorsLastForOneRun(t *testing.T) {
	h, path := host(t, "")
	env := h.Env.ForRun()
	run := func(fun, args string) *state.Call {
		c := &state.Call{Env: env, States: h.States, Low: h.Args(args)}
		if r := c.Run(t.Context(), fun, c.Low); r.Outcome != state.Succeeded {
			t.Fatal(r.Comment)
		}
		return c
	}
	run("file.accumulated", "{name: a, filename: $DIR/f, text: [x, z, x], require_in: [file: mine]}")
	run("file.accumulated", "{name: b, filename: $DIR/f, text: w, watch_in: [file: other]}")
	c := run("file.blockreplace", named("__id__: mine, marker_start: '<', marker_end: '>', append_if_not_found: true"))
	holds(t, path, "<\nx\nz\n>\n")
	if got := Accumulated(c, path).String(); got != "{'a': ['x', 'z'], 'b': ['w']}" {
		t.Errorf("the run has %s", got)
	}
	if got := Accumulated(&state.Call{Env: h.Env.ForRun()}, path); got != nil {
		t.Errorf("another run has %s", got)
	}
}

func TestPatchAppliesWhollyOrNotAtAll(t *testing.T) {
	h, path := host(t, "a\n")
	const first = "--- f\n+++ f\n@@ -1 +1 @@\n-a\n+{{ to }}\n"
	h.Write(filepath.Join(h.Dir, "g"), "c\n")
	h.Write("good", first)
	h.Write("bad", first+"--- g\n+++ g\n@@ -1 +1 @@\n-x\n+z\n")
	const bad = "{name: $DIR, source: 'salt://bad', reject_file: $DIR/rejects}"
	if r := h.Test("file.patch", bad); r.Outcome != state.Failed {
		t.Errorf("a test run gave %v", r.Fields(nil))
	}
	if left, _ := os.ReadDir(h.Dir); len(left) != 2 {
		t.Errorf("a test run left %v", left)
	}
	if r := h.Apply("file.patch", bad); r.Outcome != state.Failed || !strings.Contains(r.Comment, "would not apply cleanly") {
		t.Errorf("a run gave %v", r.Fields(nil))
	}
	holds(t, path, "a\n")
	holds(t, filepath.Join(h.Dir, "rejects"), "--- g\n+++ g\n@@ -1 +1 @@\n-x\n+z\n")
	h.Converge("file.patch", "{name: $DIR, source: ['salt://none', 'salt://good'], template: jinja, context: {to: b}}")
	holds(t, path, "b\n")
}

func TestAliasWarnsIfNewaliasesFails(t *testing.T) {
	standIn(t, "newaliases", "echo no database >&2; exit 1")
	h, _ := host(t, "")
	if r := h.Converge("alias.present", "{name: a, target: b}"); len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "no database") {
		t.Errorf("the warnings are %q", r.Warnings)
	}
}

func TestEditingFunctions(t *testing.T) {
	for _, c := range []struct{ fun, args, before, result, after string }{
		{"file.append", "path: $DIR/f, args: [b, 1]", "a", `Wrote 2 lines to "$DIR/f"`, "a\nb\n1\n"},
		{"file.prepend", "path: $DIR/f, args: b", "a", `Prepended 1 lines to "$DIR/f"`, "b\na"},
		{"file.replace", "path: $DIR/f, pattern: a, repl: b, show_changes: false", "a", "True", "b"},
		{"file.replace", "path: $DIR/f, pattern: a, repl: b, search_only: true", "a", "True", "a"},
		{"file.line", "path: $DIR/f, mode: delete, content: x", "a\n", "False", "a\n"},
		{"file.line", "path: $DIR/f, mode: delete, content: a, show_changes: false", "a\nb\n", "True", "b\n"},
		{"file.blockreplace", "path: $DIR/f, marker_start: '<', marker_end: '>', content: x, show_changes: false", "<\n>\n", "True", "<\nx>\n"},
		{"file.comment", "path: $DIR/f, regex: b", "a\nb\n", "--- \n+++ \n@@ -1 +1 @@\n-b\n+#b\n", "a\n#b\n"},
		{"file.comment_line", "path: $DIR/f, regex: a, cmnt: false", "a\n", "False", "a\n"},
		{"ini.set_option", "file_name: $DIR/f, sections: {k: 2}", "k=1", "{'k': {'before': '1', 'after': '2'}}", "k = 2\n"},
		{"ini.remove_option", "file_name: $DIR/f, section: s, option: k", "[s]\nk=1", "1", "[s]\n"},
		{"ini.remove_section", "file_name: $DIR/f, section: t", "[s]\nk=1", "None", "[s]\nk=1"},
		{"hosts.list_hosts", "", "# c\n::1 a # d\n", "{'comment-0': ['# c'], '::1': {'aliases': ['a'], 'comment': 'd'}}", "# c\n::1 a # d\n"},
		{"hosts.set_host", "ip: '::1', alias: a b", "# c", "True", "# c\n::1\t\ta b\n"},
		{"hosts.has_pair", "ip: '::1', alias: [a, c]", "::1 a b", "False", "::1 a b"},
		{"aliases.list_aliases", "", "a: \"|b #c\" # d\n", `{'a': '"|b #c"'}`, "a: \"|b #c\" # d\n"},
	} {
		h, path := host(t, c.before)
		got, err := h.Call(c.fun, "{"+c.args+"}")
		if want := strings.ReplaceAll(c.result, "$DIR", h.Dir); err != nil || value.Str(got) != want {
			t.Errorf("%s %s = %q, %v; want %q", c.fun, c.args, value.Str(got), err, want)
		}
		holds(t, path, c.after)
	}
}

func TestGrepTakesAPatternAsText(t *testing.T) {
	h, _ := host(t, "a\n--help\n")
	got, err := h.Call("file.grep", "{path: $DIR/*, pattern: --help}")
	if m, _ := got.(*value.Map); err != nil || m.Text("stdout") != "--help" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEditsFollowNoLinkOfAUserToAnothersFile(t *testing.T) {
	h, path := host(t, "a=1\n")
	h.Write("p", "--- f\n+++ f\n@@ -1 +1 @@\n-a=1\n+a=2\n")
	must(t, os.Mkdir(h.Dir+"/home", 0o755))
	must(t, os.Symlink("..", h.Dir+"/home/up"))
	must(t, os.Symlink(path, h.Dir+"/home/rc"))
	if !h.GiveAway("home", "home/up", "home/rc") {
		return
	}
	for _, name := range []string{"$DIR/home/rc", "$DIR/home/up/f"} {
		for fun, args := range map[string]string{
			"file.append": "text: b", "file.replace": "pattern: a, repl: b", "ini.options_present": "sections: {a: 2}",
			"file.line": "mode: delete, match: z, user: 4321", "file.patch": "source: 'salt://p'",
		} {
			args = "{name: " + name + ", " + args + "}"
			for _, r := range []state.Result{h.Test(fun, args), h.Apply(fun, args)} {
				if !strings.Contains(r.Comment, "refusing to follow") || r.Changes.Len() > 0 {
					t.Errorf("%s %s gave %v", fun, args, r.Fields(nil))
				}
			}
		}
		for _, fun := range []string{"file.append", "file.prepend"} {
			if _, err := h.Call(fun, "{path: "+name+", args: b}"); err == nil {
				t.Errorf("%s wrote to %s", fun, name)
			}
		}
		if found, err := h.Call("file.search", "{path: "+name+", pattern: a}"); found != true {
			t.Errorf("a search of %s gave %v, %v", name, found, err)
		}
	}
	holds(t, path, "a=1\n")
}
