package master

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func (n testMinion) pillar(pairs ...any) any {
	load := value.NewMap("grains", value.NewMap(), "ver", "2")
	load.Update(value.NewMap(pairs...))
	return must(n.CallPrivate(n.r.ctx, "_pillar", load))
}

func newPillarRig(t *testing.T) *rig {
	r := newRig(t, "{pillar_roots: {base: [ROOT/base], __env__: [ROOT/other]}, on_demand_ext_pillar: [cmd_yaml]}")
	for _, dir := range []string{"base", "other"} {
		r.write(dir+"/top.sls", `{{ saltenv }}: {"*": [a]}`)
		r.write(dir+"/a.sls", "env: {{ saltenv }}")
	}
	return r
}

func (r *rig) wantCachedPillar(id, want string) {
	r.t.Helper()
	r.want(must(r.roster.Data(r.ctx, store.Pillar, id)), want)
}

func TestPillarIsOfTheProvenMinion(t *testing.T) {
	r := newRig(t, "")
	r.write("pillar/top.sls", `base: {web: [a], "G@id:db": [secret]}`)
	r.write("pillar/a.sls", "id: {{ grains.id }}")
	r.write("pillar/secret.sls", "secret: 1")
	web := r.minion("web")
	r.want(web.pillar("grains", value.NewMap("id", "db")), "{'id': 'web'}")
	r.want(must(r.roster.Data(r.ctx, store.Grains, "web")), "{'id': 'web'}")
	r.want(web.pillar("pillarenv", "../pillar"), `{'_errors': ['Invalid pillarenv "../pillar"']}`)
	r.want(web.pillar("ext", value.NewMap("cmd_yaml", "echo a: 1")),
		`{'id': 'web', '_errors': ['The ext_pillar "cmd_yaml" is not allowed on demand; see on_demand_ext_pillar']}`)
}

func TestOneJobsPillarIsNotCached(t *testing.T) {
	r := newPillarRig(t)
	web := r.minion("web")
	for _, request := range [][]any{
		{"pillarenv", "dev"},
		{"saltenv", "dev"},
		{"pillar_override", value.NewMap("env", "dev")},
		{"ext", value.NewMap("cmd_yaml", "echo env: dev")},
	} {
		r.want(web.pillar(request...), "{'env': 'dev'}")
		r.wantCachedPillar("web", "{'env': 'base'}")
	}
	r.want(must(r.roster.Covers(r.ctx, roster.Target{Expr: "env:base", Type: "pillar"}, "web")), "True")
}

func TestAMinionsOwnPillarenvIsCached(t *testing.T) {
	r := newPillarRig(t)
	web := r.minion("web")
	r.check(r.store.DeleteMinion(r.ctx, "web"))
	web.pillar("pillarenv", "dev")
	r.wantCachedPillar("web", "{'env': 'dev'}")
	web.pillar("pillarenv", "qa")
	r.wantCachedPillar("web", "{'env': 'dev'}")

	r.write("other/a.sls", "edited: {{ saltenv }}")
	web.pillar("pillarenv", "dev")
	r.wantCachedPillar("web", "{'edited': 'dev'}")
	web.pillar("pillarenv", "qa", "clean_cache", true)
	r.wantCachedPillar("web", "{'edited': 'qa'}")
	web.pillar()
	r.wantCachedPillar("web", "{'env': 'base'}")
}

type fullStore struct{ store.Store }

func (fullStore) PutData(context.Context, string, string, pack.Raw, time.Time) error {
	return errors.New("the disk is full")
}

func TestAFullStoreDeniesNoPillar(t *testing.T) {
	r := newPillarRig(t)
	m := &master{cfg: r.cfg, log: r.log, store: fullStore{r.store}, pillarState: r.pillarState}
	req := &channel.Request{ID: "web", Load: value.NewMap("grains", value.NewMap())}
	r.want(must(m.servePillar(r.ctx, req)), "{'env': 'base'}")
	r.want(strings.Contains(r.logs.String(), "the disk is full"), "True")
}

func TestPillarTemplatesCallRunnersOnOneWorker(t *testing.T) {
	r := newRig(t, "{worker_threads: 1, runner_workers: 1}")
	r.write("pillar/top.sls", `base: {web: [web], db: [db]}`)
	r.write("pillar/db.sls", "os: {{ grains.os }}")
	r.write("pillar/web.sls", `db: {{ salt["saltutil.runner"]("pillar.show_pillar", minion="db") }}`)
	r.minion("db", "os", "Debian")
	r.want(r.minion("web").pillar(), "{'db': {'os': 'Debian'}}")
}

func TestPillarRunners(t *testing.T) {
	r := newPillarRig(t)
	r.write("base/a.sls", "os: {{ grains.os }}")
	r.minion("web", "os", "Debian")
	call := func(fun string, kwargs ...any) any {
		return must(r.callRunner(r.ctx, fun, nil, value.NewMap(kwargs...)))
	}
	r.want(call("pillar.show_top"), "{'base': {'*': ['a']}}")
	r.want(call("pillar.show_pillar", "minion", "web"), "{'os': 'Debian'}")
	r.want(call("pillar.show_pillar", "os", "Arch"), "{'os': 'Arch'}")
	r.want(call("pillar.show_pillar", "pillarenv", "dev"), "{'env': 'dev'}")
	r.want(call("pillar.show_pillar_cache"), "{'web': {'os': 'Debian'}}")
	r.want(call("pillar.clear_pillar_cache", "minion", "w*"), "True")
	r.want(call("pillar.show_pillar_cache"), "{}")
	r.write("base/top.sls", "base:")
	r.want(call("pillar.show_top"), "['Error encountered while rendering pillar top file.']")
}

func TestGitPillarRunner(t *testing.T) {
	repo := t.TempDir()
	r := newRig(t, "ext_pillar: [git: ['master file://"+repo+"': [name: site]]]")
	web := r.minion("web")
	update := func(kwargs ...any) any {
		return r.run(r.ctx, "git_pillar.update", nil, value.NewMap(kwargs...), "root").Get("return")
	}
	r.want(update(), "{'master file://"+repo+"': False}")

	r.write("work/top.sls", `base: {"*": [a]}`)
	r.write("work/a.sls", "a: 1")
	for _, args := range [][]string{{"init", "-b", "master"}, {"add", "-A"}, {"commit", "-m", "first"}} {
		git := exec.CommandContext(r.ctx, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}, args...)...)
		git.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + repo, "GIT_WORK_TREE=" + filepath.Join(r.root, "work")}
		r.check(git.Run())
	}
	r.want(update("repo", "site"), "{'master file://"+repo+"': True}")
	r.want(web.pillar(), "{'a': 1}")
	r.want(update("branch", "master"), "{'master file://"+repo+"': None}")
	r.want(update("branch", "dev"), "'Exception occurred in runner git_pillar.update: Specified git branch/repo not found in ext_pillar config'")
}
