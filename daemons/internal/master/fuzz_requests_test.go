package master

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/runner"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

const nonceField = `"nonce": "0123456789abcdef0123456789abcdef", "enc_algo": "OAEP-SHA1", "sig_algo": "PKCS1v15-SHA1"`

// goodRequests has each command as it is meant to be sent, and a part of its answer.
var goodRequests = []struct {
	role         role
	load, answer string
}{
	{asStranger, `{"cmd": "_auth", "id": "new", "pub": "$PUB", "autosign_grains": {"a": 1}, ` + nonceField + `}`, `\xa3ret\xc3`},
	{asStranger, `{"cmd": "_auth", "id": "web", "pub": "$PUB", "token": "t", ` + nonceField + `}`, "publish_port"},
	{asStranger, `{"cmd": "_auth", "id": "web", "pub": "$OTHERPUB", ` + nonceField + `}`, `\xa3ret\xc2`},
	{asStranger, `{"cmd": "ping", "a": 1}`, "'a': 1"},
	{asStranger, `{"cmd": "publish", "key": "$KEY", "tgt": "*", "fun": "test.ping", "kwargs": {}}`, "AuthenticationError"},
	{asStranger, `{"cmd": "runner", "token": "$TOKEN", "fun": "cache.pillar"}`, "AuthenticationError"},
	{asStranger, `{"cmd": "wheel", "eauth": "sharedsecret", "username": "boss", "password": "$PASSWORD", "fun": "key.accept", "match": "*"}`, "AuthenticationError"},
	{asStranger, `{"cmd": "job_returns", "key": "", "jid": "1", "minions": ["db"]}`, "AuthenticationError"},
	{asUser, `{"cmd": "publish", "tgt": "G@role:web and w*", "tgt_type": "compound", "fun": ["test.a", "test.b"], "arg": [[], [1]], "kwargs": {"token": "$TOKEN"}}`, "['web']"},
	{asUser, `{"cmd": "publish", "tgt": "web", "fun": "test.ping", "jid": "2", "client": "brine", "kwargs": {"token": "$TOKEN"}}`, "['web']"},
	{asUser, `{"cmd": "job_returns", "token": "$TOKEN", "jid": "1", "minions": ["db"]}`, "AuthorizationError"},
	{asUser, `{"cmd": "runner", "token": "$TOKEN", "fun": "test.arg", "kwarg": {"arg": [1], "kwarg": {"a": 2}}}`, "salt/run/"},
	{asUser, `{"cmd": "wheel", "token": "$TOKEN", "fun": "key.list_all"}`, "['db', 'web']"},
	{asUser, `{"cmd": "get_token", "token": "$TOKEN"}`, "'ann'"},
	{asUser, `{"cmd": "rm_token", "token": "$TOKEN"}`, "{}"},
	{asAdmin, `{"cmd": "mk_token", "eauth": "sharedsecret", "username": "boss", "password": "$PASSWORD"}`, "'expire'"},
	{asAdmin, `{"cmd": "job_returns", "key": "$KEY", "jid": "1", "minions": ["db", "web"]}`, "'searched': 2"},
	{asAdmin, `{"cmd": "publish", "key": "$KEY", "user": "root", "tgt": "a|b", "tgt_type": "pillar", "fun": "f", "ret": "", "kwargs": {"delimiter": "|", "metadata": 1}}`, "'jid'"},
	{asAdmin, `{"cmd": "publish", "key": "$KEY", "tgt": "webs", "tgt_type": "nodegroup", "fun": "f", "arg": [{"__kwarg__": true, "a": 1}]}`, "['db', 'web']"},
	{asMinion, `{"cmd": "_pillar", "ver": "2", "grains": {"role": "web"}, "saltenv": "base", "pillar_override": {"a": {"d": 1}}, "extra_minion_data": {}}`, "'role': 'web'"},
	{asMinion, `{"cmd": "_pillar", "ver": "2", "grains": {"role": "web", "ipv4": ["127.0.0.1"]}, "pillarenv": "dev", "ext": {"none": 1}}`, "not allowed on demand"},
	{asMinion, `{"cmd": "_return", "jid": "req", "fun": "state.sls", "fun_args": [], "retcode": 2, "return": {"a_|-b_|-c_|-d": {"result": false}}}`, "None"},
	{asMinion, `{"cmd": "_syndic_return"}`, "could not carry out"},
	{asMinion, `{"cmd": "_register_resources", "resources": {}}`, "{}"},
	{asMinion, `{"cmd": "_minion_event", "tag": "salt/beacon/web/a", "data": {"id": "db"}}`, "None"},
	{asMinion, `{"cmd": "_minion_event", "pretag": "salt", "events": [{"tag": "job/1/ret/db", "data": {"id": "db"}}]}`, "None"},
	{asMinion, `{"cmd": "_mine", "clear": false, "data": {"g": {"__saltmine_acl__": 1, "__data__": 1, "allow_tgt": "web", "allow_tgt_type": "glob"}}}`, "True"},
	{asMinion, `{"cmd": "_mine_get", "tgt": "*", "tgt_type": "glob", "fun": ["f", "g"]}`, "'g': {'web': 1}"},
	{asMinion, `{"cmd": "_mine_delete", "fun": "g"}`, "True"},
	{asMinion, `{"cmd": "_mine_flush"}`, "True"},
	{asMinion, `{"cmd": "minion_pub", "tgt": "web", "tgt_type": "glob", "fun": "test.a,test.b", "arg": ["1", "a=2"], "no_parse": ["a"]}`, "['web']"},
	{asMinion, `{"cmd": "minion_publish", "tgt": "web", "fun": "test.echo", "arg": ["hello"], "tmo": 60, "form": "full"}`, "hello"},
	{asMinion, `{"cmd": "pub_ret", "jid": "1"}`, "{}"},
	{asMinion, `{"cmd": "minion_runner", "fun": "test.arg", "arg": ["a=1"]}`, "{'a': 1}"},
	{asMinion, `{"cmd": "_file_envs", "sources": true}`, "base"},
	{asMinion, `{"cmd": "_file_list", "saltenv": "base", "prefix": "a"}`, "a/init.sls"},
	{asMinion, `{"cmd": "_dir_list", "saltenv": "dev", "prefix": ""}`, "'a'"},
	{asMinion, `{"cmd": "_file_list_emptydirs", "saltenv": "base"}`, "[]"},
	{asMinion, `{"cmd": "_symlink_list", "saltenv": "base"}`, "{}"},
	{asMinion, `{"cmd": "_file_hash", "saltenv": "base", "path": "top.sls"}`, "hsum"},
	{asMinion, `{"cmd": "_file_hash_and_stat", "saltenv": "base", "path": "top.sls"}`, "hsum"},
	{asMinion, `{"cmd": "_file_find", "saltenv": "base", "path": "a/init.sls"}`, "'rel': 'a/init.sls'"},
	{asMinion, `{"cmd": "_serve_file", "saltenv": "base", "path": "a/init.sls", "loc": 9, "gzip": 0}`, "filler"},
	{asMinion, `{"cmd": "_file_recv", "path": ["etc", "f"], "loc": 0, "data": "pushed"}`, "True"},
	{asMinion, `{"cmd": "_master_opts", "env_only": false}`, "file_roots"},
	{asMinion, `{"cmd": "_master_tops", "opts": {}, "grains": {}}`, "{}"},
	{asMinion, `{"cmd": "revoke_auth"}`, "True"},
}

// callsOf returns the fields of a call for each function, with a value for each argument that it needs.
func callsOf[E any](table *module.Table[E], names []string) (calls []string) {
	usual := map[string]any{
		"tgt": "web", "minion": "web", "minion_id": "web", "expr": "G@role:web", "jid": "1", "fun": "f", "tag": "a", "count": 1,
		"match": "new", "match_dict": value.NewMap("minions_pre", []string{"new"}), "search_function": "f", "start_time": "2020-01-02 03:04",
	}
	for _, name := range names {
		f, _ := table.Lookup(name)
		kwarg := value.NewMap()
		for _, p := range f.Params {
			if v, ok := usual[p.Name]; ok {
				kwarg.Set(p.Name, v)
			}
		}
		if f.AliasOf == "" {
			calls = append(calls, fmt.Sprintf(`"fun": %q, "arg": [], "kwarg": %s`, name, must(pyjson.Dump(kwarg, pyjson.Options{}))))
		}
	}
	return calls
}

// FuzzRequests sends a whole master sign-ins, clear commands, and an accepted
// minion's encrypted ones. Text that is no JSON map is sent as it is.
func FuzzRequests(f *testing.F) {
	for _, good := range goodRequests {
		f.Add(uint8(good.role), good.load, []byte{})
	}
	for _, call := range callsOf(runner.NewTable(), fuzzedRunners) {
		f.Add(uint8(asAdmin), `{"cmd": "runner", "key": "$KEY", `+call+`}`, []byte{})
	}
	for _, call := range callsOf(wheel.Table(), fuzzedWheel) {
		f.Add(uint8(asAdmin), `{"cmd": "wheel", "key": "$KEY", `+call+`}`, []byte{})
	}
	all := newSites(f)
	f.Fuzz(func(t *testing.T, who uint8, text string, edits []byte) {
		s := all.of(t, who)
		parsed, _ := pyjson.Load([]byte(text))
		load, ok := edit(parsed, edits).(*value.Map)
		if ok {
			text = value.Repr(load)
		}
		ctx, cancel := s.patience(who, text)
		defer cancel()
		var answer string
		if ok {
			answer = s.ask(ctx, load)
		} else {
			answer = string(s.handle(ctx, []byte(text), "fuzz"))
		}
		if err := s.verdict(ctx, answer); err != nil {
			t.Fatalf("%v\nrole %d sent %.3000s\nand got %.3000s", err, s.role, text, answer)
		}
	})
}

func (s *site) ask(ctx context.Context, load *value.Map) string {
	s.fillAll(load)
	var reply any
	var err error
	switch route, sealed := s.sealed[load.Text("cmd")]; {
	case s.role != asMinion || !sealed:
		reply, err = channel.CallClear(ctx, s, load)
	case route.Private:
		reply, err = s.web.CallPrivate(ctx, load.Text("cmd"), load)
	default:
		reply, err = s.web.Call(ctx, load.Text("cmd"), load)
	}
	if err != nil {
		return err.Error()
	}
	return value.Repr(reply)
}

func TestFuzzingStartsFromEveryCommand(t *testing.T) {
	all := newSites(t)
	sent := map[string]bool{}
	for _, good := range goodRequests {
		s, load := all.of(t, uint8(good.role)), must(pyjson.Load([]byte(good.load))).(*value.Map)
		sent[load.Text("cmd")] = true
		ctx, cancel := s.patience(0, "")
		if answer := s.ask(ctx, load); !strings.Contains(answer, good.answer) {
			t.Errorf("%s: got %s, want %s in it", good.load, answer, good.answer)
		}
		s.check(s.verdict(ctx, ""))
		cancel()
	}
	s := all[asAdmin]
	for _, cmd := range slices.AppendSeq(slices.Collect(maps.Keys(s.clear)), maps.Keys(s.sealed)) {
		if !sent[cmd] {
			t.Errorf("goodRequests lacks the command %s", cmd)
		}
	}
}

func TestFuzzingNoticesPlantedFaults(t *testing.T) {
	s := newSites(t).of(t, uint8(asStranger))
	for want, fault := range map[string]func() any{
		"A request panicked": func() any { panic("planted") },
		"holds a secret":     func() any { return s.secret },
		`used: "top.sls"`:    func() any { return len(must(os.ReadFile(s.jail + "/bait/top.sls"))) },
		`used: "planted"`:    func() any { return os.Mkdir(s.jail+"/planted", 0o700) == nil },
		"should not be":      func() any { return s.callWheel(s.ctx, "nobody", parseWheelCall(value.NewMap("fun", "key.list_all"))) },
	} {
		s.clear["planted"] = channel.Route{Pool: s.publishers, Handle: func(context.Context, *channel.Request) (any, error) { return fault(), nil }}
		if err := s.verdict(s.ctx, s.ask(s.ctx, value.NewMap("cmd", "planted"))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s; got %v", want, err)
		}
	}
}
