package pillar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/mine"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

const everyoneGetsA = `base: {"*": [a]}`

func TestEachMinionGetsOnlyItsOwn(t *testing.T) {
	s := newSite(t, "base/top.sls", `base: {"*": [a, "hosts.{{ grains.id }}"]}`, "base/a.sls", `
{% do opts.update({"seen": opts.get("seen", []) + [grains.id]}) %}{% do pillar.update({grains.id: 1}) %}
{% do opts.site.append(grains.id) %}
ids: [{{ grains.id }}, {{ opts.id }}, {{ salt["grains.get"]("id") }}]
traces: {{ opts.seen | length + pillar | length + opts.site | length }}`)
	c := s.compiler(`{site: []}`)
	claim := parse(t, `{id: db1}`)
	var wg sync.WaitGroup
	for i := range 8 {
		id := fmt.Sprint("web", i)
		s.write("base/hosts/"+id+".sls", "secret: "+id)
		wg.Go(func() {
			for range 5 {
				s.expect(c, Request{ID: id, Grains: claim}, fmt.Sprintf("{ids: [%s, %[1]s, %[1]s], traces: 3, secret: %[1]s}", id))
			}
		})
	}
	wg.Wait()
	if claim.Text("id") != "db1" {
		t.Error("the request's grains were changed")
	}
}

func TestAnEditCountsAtOnce(t *testing.T) {
	s := newSite(t, "base/top.sls", `base: {"*": ["g.*"]}`, "base/g/a.sls", `{% import_yaml "n.yaml" as n %}a: {{ n }}`, "base/n.yaml", "1")
	c := s.compiler(`{}`)
	s.expect(c, Request{}, `{a: 1}`)
	info, err := os.Stat(s.path("base/n.yaml"))
	s.must(err)
	s.write("base/n.yaml", "2", "base/g/b.sls", "b: 1")
	s.must(os.Chtimes(s.path("base/n.yaml"), info.ModTime(), info.ModTime()))
	s.expect(c, Request{}, `{a: 2, b: 1}`)
}

func TestNamesStayInsideTheRoots(t *testing.T) {
	s := newSite(t, "envs/base/top.sls", `base: {"*": ["{{ grains.file }}"]}`, "outside/top.sls", `"{{ saltenv }}": {"*": [a]}`, "outside/a.sls", "secret: 1")
	c := s.compiler(`{pillar_roots: {__env__: [$DIR/envs/__env__]}}`)
	for _, env := range []string{"../outside", "base/../../outside", "/etc", ".", "-x", "a\nb", "a\x00", `a\b`, strings.Repeat("a", 256)} {
		s.expectFailure(c, Request{Pillarenv: env}, "Invalid pillarenv")
		s.expectFailure(c, Request{Saltenv: env}, "Invalid saltenv")
	}
	for _, name := range []string{"../../outside/a", s.path("outside/a"), s.path("outside/*"), "../../outside/*"} {
		if s.expectFailure(c, Request{Grains: value.NewMap("file", name)}, "is not available").Has("secret") {
			t.Errorf("%s was read", name)
		}
	}
}

// Top files and commands print saltenv bare, so a minion's choice must be one word to YAML and to a shell.
func TestAnEnvironmentsNameStaysAWord(t *testing.T) {
	s := newSite(t, "base/top.sls", `base: {db: [secret]}`, "base/secret.sls", "secret: 1",
		"any/top.sls", "{{ saltenv }}:\n  '*': [a]", "any/a.sls", "a: 1")
	c := s.compiler(`{pillar_roots: {base: [$DIR/base], eu (old): [$DIR/any], __env__: [$DIR/any]}}`)
	for _, env := range []string{"base: {'*': [secret]}\u2028x", "a;b", "$(a)", "a b", "a,b", "#a"} {
		s.expectFailure(c, Request{ID: "web", Saltenv: env}, "Invalid saltenv")
		s.expectFailure(c, Request{ID: "web", Pillarenv: env}, "Invalid pillarenv")
	}
	for _, env := range []string{"feature/x#12", "v1.2+b_3", "été", "eu (old)"} {
		s.expect(c, Request{ID: "web", Pillarenv: env}, "a: 1")
	}
}

func TestWhatAMinionClaimsPicksNoFiles(t *testing.T) {
	s := newSite(t, "base/top.sls", `base: {"I@role:db": [a]}`, "base/a.sls", "secret: 1")
	c := s.compiler(`{ext_pillar_first: true, ext_pillar: [extra_minion_data_in_pillar: "*"]}`)
	s.expect(c, Request{Override: parse(t, `role: db`)}, `role: db`)
	s.expect(c, Request{ExtraData: parse(t, `role: db`)}, `role: db`)
}

func TestWhatAMinionClaimsReadsNothingOfTheMasters(t *testing.T) {
	t.Setenv("MASTERS_OWN", "s3cret")
	s := newSite(t, "base/top.sls", `base: {"*": [a]}`, "private.yaml", "key: s3cret", "private.txt", "192.0.2.1 s3cret\n")
	c := s.compiler(`{ext_pillar_first: true, osenv: {driver: env}, configured: "sdb://osenv/MASTERS_OWN"}`)
	claims := Request{
		Grains:   value.NewMap("ntp", "sdb://osenv/MASTERS_OWN", "hosts.file", s.path("private.txt")),
		Override: parse(t, `{vault: {driver: yaml, files: [`+s.path("private.yaml")+`]}}`),
	}
	for call, shown := range map[string]bool{
		`config.get("configured")`:           true,
		`config.get("ntp")`:                  false,
		`config.get("ntp", merge="recurse")`: false,
		`sdb.get("sdb://vault/key")`:         false,
		`hosts.get_alias("192.0.2.1")`:       false,
	} {
		s.write("base/a.sls", "got: {{ salt."+call+" }}")
		if pillar := s.compile(c, claims); strings.Contains(pillar.String(), "s3cret") != shown {
			t.Errorf("%s gave %v", call, pillar)
		}
	}
}

func TestAMinionsOwnMessageIsNotDecrypted(t *testing.T) {
	keys, cipher := newKey(t)
	s := newSite(t)
	c := s.compiler(`{decrypt_pillar: [a], gpg_keydir: ` + keys + `, ext_pillar: [extra_minion_data_in_pillar: "*"]}`)
	sent := value.NewMap("a", []any{cipher})
	for _, req := range []Request{{Override: sent}, {ExtraData: sent}} {
		if pillar := s.expectFailure(c, req, "is refused"); strings.Contains(pillar.String(), "s3cret") {
			t.Errorf("got %v", pillar)
		}
	}
}

func TestCausesGoOnlyToTheLog(t *testing.T) {
	for _, broken := range []string{"base/top.sls", "base/a.sls"} {
		s := newSite(t, "base/top.sls", everyoneGetsA, broken, "key: hunter2\n{{ nothing }}")
		if pillar := s.expectFailure(s.compiler(`{}`), Request{}, seeLog); strings.Contains(pillar.String(), "hunter2") {
			t.Errorf("the minion got %v", pillar)
		}
		s.expectLogged(broken, "line 2", "nothing", "id=web1")
		s.expectFailure(s.compiler(`{pillar_safe_render_error: false}`), Request{}, "line 2")
	}
}

// Salt answers these with no pillar at all, or with a wrong one.
func TestMalformedFilesAreNamed(t *testing.T) {
	for _, tc := range []struct{ top, a, want string }{
		{`[base]`, ``, malformedTop},
		{`base: [a]`, ``, malformedTop},
		{`base: {"*": a}`, ``, malformedTop},
		{`include: a`, ``, malformedTop},
		{`base: {"%x": [{match: range}, a]}`, ``, "matcher 'range'"},
		{everyoneGetsA, `include: [1]`, "Include Declaration in SLS 'a'"},
		{everyoneGetsA, `include: [b: c]`, "Include Declaration in SLS 'a'"},
		{everyoneGetsA, `include: [b: {defaults: [1]}]`, "Include Declaration in SLS 'a'"},
		{everyoneGetsA, `{{ salt["slsutil.renderer"]("salt://a.sls") }}`, "Rendering SLS 'a' failed"},
		{everyoneGetsA, `{{ salt["slsutil.renderer"]("$DIR/base/a.sls") }}`, "Rendering SLS 'a' failed"},
		{everyoneGetsA, "#!py\n", "Rendering SLS 'a' failed"},
	} {
		s := newSite(t, "base/top.sls", tc.top, "base/a.sls", tc.a)
		s.expectFailure(s.compiler(`{}`), Request{}, tc.want)
	}
	s := newSite(t, "base/top.sls", `base: {db1: a}`)
	s.expect(s.compiler(`{}`), Request{}, `{}`)
}

func TestLinksAndPipes(t *testing.T) {
	s := newSite(t, "base/top.sls", `base: {"*": ["g.*", pipe]}`, "base/g/a.sls", "a: 1", "elsewhere/b.sls", "b: 1")
	s.must(os.Symlink(s.path("elsewhere"), s.path("base/g/linked")))
	s.must(os.Symlink(".", s.path("base/g/loop")))
	s.must(syscall.Mkfifo(s.path("base/pipe.sls"), 0o600))
	s.expect(s.compiler(`{}`), Request{}, `{a: 1, b: 1, _errors: ["Specified SLS 'pipe' in environment 'base' is not available on the salt master"]}`)
}

func TestBudgets(t *testing.T) {
	s := newSite(t, "base/top.sls", everyoneGetsA, "base/a.sls", `a: {{ salt["test.sleep"](600) }}`)
	if got := s.compile(s.compiler(`{render_timeout: 0.05}`), Request{}); !strings.Contains(got.String(), "longer than render_timeout") {
		t.Errorf("got %v", got)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.compiler(`{}`).Compile(ctx, Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled compilation gave %v", err)
	}
	c := s.compiler(`{render_max_size: 10000, pillar_safe_render_error: false}`)
	s.write("base/a.sls", "#!yaml\na: 1"+strings.Repeat(" ", 9989))
	s.expect(c, Request{}, `a: 1`)
	s.write("base/a.sls", "#!yaml\na: 1"+strings.Repeat(" ", 9990))
	s.expectFailure(c, Request{}, "render_max_size")
}

func TestPillarOptsHoldNoCredentials(t *testing.T) {
	s := newSite(t)
	c := s.compiler(`{pillar_opts: true, git_pillar_password: hunter2, git_pillar_passphrase: hunter2, mysql.pass: hunter2,
	  auth.ldap.bindpw: hunter2, s3.key: hunter2, gitfs_proxy: "me:hunter2@proxy.example", gitfs_remotes: ["https://hunter2@example.com/a"],
	  ext_pillar: [cmd_yaml: "true hunter2"], site: [{name: lab, api_token: hunter2, url: "https://me:hunter2@example.com/"}]}`)
	opts := s.compile(c, Request{}).Map("master")
	if strings.Contains(opts.String(), "hunter2") || opts.Text("id") != "web1" || opts.Int("ret_port") != 4506 ||
		value.Str(opts.Get("site")) != "[{'name': 'lab', 'url': 'https://example.com/'}]" {
		t.Errorf("got %v", opts)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		`ext_pillar: [vault: path, cmd_yaml: x, consul: {}]`:       "vault, consul: not supported",
		`ext_pillar: {cmd_yaml: x}`:                                "expected a list",
		`ext_pillar: [cmd_yaml]`:                                   "item 1",
		`ext_pillar: [cmd_yaml: ""]`:                               "empty",
		`ext_pillar: [file_tree: {root_dir: /a, colour: red}]`:     "colour",
		`ext_pillar: [file_tree: {root_dir: /a, keep_newline: 1}]`: "keep_newline",
		`ext_pillar: [git: ["master file:///a": [colour: red]]]`:   "colour",
		`decrypt_pillar: [a: nacl]`:                                "nacl",
		`decrypt_pillar: 1`:                                        "decrypt_pillar",
		`pillar_source_merging_strategy: blend`:                    "blend",
		`pillar_roots: {base: {a: b}}`:                             "pillar_roots",
	} {
		s := newSite(t)
		s.configure(parse(t, settings))
		if _, err := s.open(Host{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestTemplatesObeyTheModuleLists(t *testing.T) {
	s := newSite(t, "base/top.sls", everyoneGetsA, "base/a.sls", `a: {{ salt["cmd.run"]("echo 1") }}`)
	s.expect(s.compiler(`{}`), Request{}, `a: 1`)
	for _, settings := range []string{`disable_modules: [cmd]`, `whitelist_modules: [test]`} {
		s.expectFailure(s.compiler(settings), Request{}, "Rendering SLS 'a' failed")
	}
}

func TestTemplatesReadTheMineAsTheirMinion(t *testing.T) {
	s := newSite(t, "base/top.sls", everyoneGetsA, "etc/salt/pki/master/minions/web1", "key", "etc/salt/pki/master/minions/db1", "key",
		"base/a.sls", `{a: {{ salt["mine.get"]("*", "ip") }}, others: {{ salt["mine.get"]("*", "ip", exclude_minion=True) }} }`)
	s.configure(parse(t, `mine_get: {"web.*": [ip]}`))
	cfg, err := config.LoadMaster(s.path("etc"), nil)
	s.must(err)
	r, err := roster.Open(t.Context(), cfg)
	s.must(err)
	defer func() { s.must(r.Store.Close()) }()
	defer pyre.StopClock()
	data := mine.New(cfg, r)
	s.must(data.Put(t.Context(), "web1", parse(t, `ip: 1`), false))
	s.must(data.Put(t.Context(), "db1", parse(t, `ip: 2`), false))
	c, err := s.open(Host{Mine: data})
	s.must(err)
	s.expect(c, Request{}, `{a: {db1: 2, web1: 1}, others: {db1: 2}}`)
	s.expect(c, Request{ID: "db1"}, `{a: {}, others: {}}`)
}

func TestARunnerThatCompilesAgainEnds(t *testing.T) {
	s := newSite(t, "base/top.sls", everyoneGetsA, "base/a.sls", `a: {{ salt["saltutil.runner"]("again", ["web1"], {"x": 1}, y=2) | json }}`)
	s.configure(nil)
	var c *Compiler
	c, err := s.open(Host{Runner: func(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error) {
		if fun != "again" || kwargs.String() != "{'x': 1, 'y': 2}" {
			t.Errorf("called %s with %v", fun, kwargs)
		}
		return c.Compile(ctx, Request{ID: value.Str(args[0])})
	}})
	s.must(err)
	s.expect(c, Request{}, `a: {a: {a: {_errors: [More than 3 pillars are being compiled within one another]}}}`)
}

func TestViews(t *testing.T) {
	s := newSite(t)
	for _, tc := range []struct{ settings, saltenv, pillarenv, want string }{
		{`{}`, "dev", "", ""},
		{`{}`, "dev", "qa", "pillarenv=qa"},
		{`pillarenv: qa`, "", "", ""},
		{`pillarenv_from_saltenv: true`, "dev", "", "pillarenv=dev"},
		{`pillar_roots: {__env__: [/srv]}`, "dev", "", "saltenv=dev"},
		{`ext_pillar: [git: ["__env__ file:///a"]]`, "dev", "", "saltenv=dev"},
	} {
		if got := s.compiler(tc.settings).View(Request{Saltenv: tc.saltenv, Pillarenv: tc.pillarenv}); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func BenchmarkJinja200(b *testing.B) {
	s := newSite(b, "base/top.sls", everyoneGetsA, "base/a.sls", `users:
{% for i in range(200) %}
  user{{ i }}:
    uid: {{ 2000 + i }}
    home: /home/{{ grains.id }}/user{{ i }}
    groups: [staff, {{ salt['grains.get']('os') | lower }}]
{% endfor %}`)
	c, req := s.compiler(`{}`), Request{Grains: parse(b, `os: Debian`)}
	b.ReportAllocs()
	for b.Loop() {
		if pillar := s.compile(c, req); pillar.Map("users").Len() != 200 {
			b.Fatal(pillar)
		}
	}
}
