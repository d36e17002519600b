package wheel

import (
	"context"
	"crypto"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var usualKey, otherKey = must(crypt.GenerateKey(1024)).Public().PEM(), must(crypt.GenerateKey(1024)).Public().PEM()

// site has web accepted and denied, db accepted, new pending and bad rejected.
type site struct {
	*Env
	t      *testing.T
	events []string
}

func newSite(t *testing.T, settings string) *site {
	root := t.TempDir()
	s := &site{t: t}
	s.check(os.WriteFile(filepath.Join(root, "master"), []byte("id: m\nroot_dir: "+root+"\n"+settings), 0o600))
	cfg := must(config.LoadMaster(root, nil))
	r := must(roster.Open(t.Context(), cfg))
	t.Cleanup(func() { s.check(r.Store.Close()) })
	s.Env = &Env{Keys: &Keys{Config: cfg, Roster: r, Fire: func(_ string, data *value.Map) {
		s.events = append(s.events, data.Text("act")+":"+data.Text("id"))
	}}}
	s.check(r.Keys.Init())
	for id, state := range map[string]pki.State{"web": pki.Accepted, "db": pki.Accepted, "new": pki.Pending, "bad": pki.Rejected} {
		s.check(r.Keys.Put(state, id, usualKey))
		if state == pki.Accepted {
			s.check(r.Store.PutData(t.Context(), store.Mine, id, pack.Raw("\x80"), time.Now()))
		}
	}
	s.check(r.Keys.Put(pki.Denied, "web", otherKey))
	s.check(os.WriteFile(filepath.Join(cfg.PKIDir, "m.pem"), nil, 0o600))
	s.check(os.WriteFile(filepath.Join(cfg.PKIDir, "m.pub"), []byte(otherKey), 0o600))
	s.check(os.Symlink("m.pub", filepath.Join(cfg.PKIDir, "master.pub")))
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) call(fun string, args ...any) (any, error) {
	return Call(s.t.Context(), s.Env, fun, value.NewList(args...).Items, nil)
}

// effects returns the events so far, whether a rotation is due, and who has cached data.
func (s *site) effects() string {
	var cached []string
	for id, err := range s.Roster.Store.DataIDs(s.t.Context(), store.Mine) {
		cached = append(cached, must(id, err))
	}
	return fmt.Sprint(s.events, must(pki.TakeRotationRequest(s.Config.CacheDir)), cached)
}

func TestKeyFunctions(t *testing.T) {
	const none = "[] false [db web]"
	dict := func(state string, ids ...string) *value.Map { return value.NewMap(state, ids) }
	for _, c := range []struct {
		fun           string
		args          []any
		want, effects string
	}{
		{"list", []any{"un"}, "{'minions_pre': ['new']}", none},
		{"list_all", nil, "{'minions_pre': ['new'], 'minions_rejected': ['bad'], 'minions': ['db', 'web'], " +
			"'minions_denied': ['web'], 'local': ['m.pem', 'm.pub', 'master.pub']}", none},
		{"name_match", []any{"?e?,nobody"}, "{'minions_pre': ['new'], 'minions': ['web'], 'minions_denied': ['web']}", none},
		{"key_str", []any{[]string{"db"}}, value.NewMap("minions", value.NewMap("db", usualKey)).String(), none},
		{"print", []any{"m*"}, "{}", none},
		{"master_key_str", nil, value.NewMap("local", value.NewMap("m.pub", otherKey)).String(), none},
		{"finger", []any{"db", "md5"}, "{'minions': {'db': '" + crypt.Fingerprint(crypto.MD5, usualKey) + "'}}", none},
		{"finger_master", nil, "{'local': {'master.pub': '" + crypt.Fingerprint(crypto.SHA256, otherKey) + "'}}", none},
		{"accept", []any{"new,bad"}, "{'minions_rejected': ['bad'], 'minions': ['new']}", "[accepted:new] false [db web]"},
		{"accept", []any{"bad", true}, "{'minions': ['bad']}", "[accepted:bad] false [db web]"},
		{"accept", []any{"web", false, true}, "{'minions': ['web']}", "[accepted:web] true [db web]"},
		{"accept_dict", []any{dict("minions_pre", "new", "*", "gone")}, "{'minions': ['new']}", "[accepted:new] false [db web]"},
		{"accept_dict", []any{dict("minions_rejected", "bad")}, "{'minions_rejected': ['bad']}", none},
		{"reject", []any{"new,db"}, "{'minions_rejected': ['new'], 'minions': ['db']}", "[rejected:new] false [db web]"},
		{"reject", []any{"web", false, true}, "{'minions_rejected': ['web']}", "[rejected:web] true [db]"},
		{"reject_dict", []any{dict("minions", "db"), true}, "{'minions_rejected': ['db']}", "[rejected:db] true [web]"},
		{"delete", []any{nil}, "{}", none},
		{"delete", []any{"db"}, "{}", "[delete:db] true [web]"},
		{"delete_dict", []any{dict("minions_denied", "web")}, "{'minions': ['web']}", "[delete:web] false [db web]"},
		{"gen_accept", []any{"new"}, "{}", none},
	} {
		s := newSite(t, "")
		got, err := s.call("key."+c.fun, c.args...)
		if effects := s.effects(); err != nil || value.Repr(got) != c.want || effects != c.effects {
			t.Errorf("%s%v: got %v, %s, %v; want %s, %s", c.fun, c.args, got, effects, err, c.want, c.effects)
		}
	}
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	s := newSite(t, "")
	for _, c := range [][]any{
		{"delete_dict", value.NewMap("minions", []string{"db", "../m.pem"}), "starts with a dot"},
		{"delete_dict", value.NewMap("", []string{"m.pem"}), "must have a list"},
		{"delete_dict", value.NewMap("minions", "db"), "must have a list"},
		{"delete_dict", "*", "must be a map"},
		{"delete", value.NewMap("minions", []string{"db"}), "must be a glob"},
		{"gen_accept", "a/../../m.pub", "slash"},
		{"gen", "x", 1024, "minimum"},
		{"gen", "x", 1 << 20, "maximum"},
		{"list", "some", "none of"},
		{"finger", "*", "crc", "unsupported"},
	} {
		last := len(c) - 1
		if got, err := s.call("key."+c[0].(string), c[1:last]...); err == nil || !strings.Contains(err.Error(), c[last].(string)) {
			t.Errorf("%v: got %v, %v", c, got, err)
		}
	}
	if got := s.effects(); got != "[] false [db web]" {
		t.Error(got)
	}
}

func TestAnInvalidKeyIsNotAcceptedButOthersAre(t *testing.T) {
	s := newSite(t, "")
	s.check(s.Roster.Keys.Put(pki.Pending, "junk", "not a key"))
	_, err := s.call("key.accept", "*")
	if got := s.effects(); err == nil || !strings.Contains(err.Error(), "junk: ") || got != "[accepted:new] false [db web]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnInterruptedDeletionStillRevokes(t *testing.T) {
	s := newSite(t, "")
	ctx, interrupt := context.WithCancel(t.Context())
	s.Fire = func(string, *value.Map) { interrupt() }
	done, err := s.Delete(ctx, pki.Selection{pki.Accepted: {"db", "web"}})
	if got := s.effects(); err == nil || len(done[pki.Accepted]) != 1 || got != "[] true [web]" {
		t.Errorf("got %v, %s, %v", done, got, err)
	}
}

func TestSettingsKeepTheSharedKeyAndTheData(t *testing.T) {
	s := newSite(t, "rotate_aes_key: false\npreserve_minion_cache: true")
	must(s.call("key.delete", "db"))
	if got := s.effects(); got != "[delete:db] false [db web]" {
		t.Error(got)
	}
}

func TestPreservedDataLastsUntilTheNextRemoval(t *testing.T) {
	s := newSite(t, "")
	for _, step := range []struct {
		id       string
		preserve bool
		want     string
	}{{"db", true, "true [db web]"}, {"web", false, "true []"}} {
		s.Preserve = step.preserve
		must(s.call("key.delete", step.id))
		s.check(s.Roster.Prune(t.Context()))
		if got := s.effects(); !strings.HasSuffix(got, step.want) {
			t.Errorf("after deleting %s: %s", step.id, got)
		}
	}
}

func TestGenAcceptReplacesAKeyOnlyByForce(t *testing.T) {
	s := newSite(t, "")
	pair := must(s.call("key.gen_accept", "db", 2048, true)).(*value.Map)
	if key := must(crypt.ParsePrivateKey(pair.Bytes("priv"))); !key.Public().Equal(s.Roster.Keys.Accepted("db")) {
		t.Error("the accepted key is not that of the pair")
	}
	if got := s.effects(); got != "[accepted:db] true [db web]" {
		t.Error(got)
	}
}

func TestConfigValuesHideSecrets(t *testing.T) {
	s := newSite(t, `
gitfs_password: SECRET
gitfs_passphrase: 12345678
gitfs_proxy: me:SECRET@proxy.example
gitfs_remotes:
  - https://me:SECRET@git.example/a.git
  - https://git.example/b.git?access=SECRET
  - https://me:word@git.example/c.git: [{password: SECRET}, {root: states}]
ext_pillar: [{cmd_json: fetch --with SECRET}]
schedule: {job: {function: http.query, args: [SECRET]}}
vault: {auth: {role_id: SECRET}}
auth.ldap.bindpw: SECRET
external_auth: {rest: {^api_key: SECRET, ops: ['@wheel']}}
saltgui_templates: {ping: {command: test.ping}}
nodegroups: {front: 'G@role:web'}
`)
	got := must(s.call("config.values")).(*value.Map)
	if text := got.String(); strings.Contains(text, "SECRET") || got.Get("gitfs_passphrase") != redacted {
		t.Errorf("a secret shows in %s", text)
	}
	for name, want := range map[string]string{
		"gitfs_remotes": "['https://REDACTED@git.example/a.git', " +
			"'https://git.example/b.git?REDACTED', {'https://REDACTED@git.example/c.git': [{'password': 'REDACTED'}, {'root': 'states'}]}]",
		"saltgui_templates": "{'ping': {'command': 'test.ping'}}", "nodegroups": "{'front': 'G@role:web'}",
		"token_expire": "43200", "key_pass": "None", "rotate_aes_key": "True", "id": "'m'",
	} {
		if text := value.Repr(got.Get(name)); text != want {
			t.Errorf("%s is %s, want %s", name, text, want)
		}
	}
	if s.Config.Opts.Text("gitfs_password") != "SECRET" {
		t.Error("the settings themselves were changed")
	}
}
