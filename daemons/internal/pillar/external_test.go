package pillar

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

func TestAnIDNeverBecomesCode(t *testing.T) {
	s := newSite(t)
	c := s.compiler(`ext_pillar: [cmd_yaml: "cd $DIR; sh -c 'echo id: %s'"]`)
	s.expect(c, Request{ID: "wéb-1.example.com"}, `id: wéb-1.example.com`)
	for _, id := range []string{"a;touch made", "$(touch made)", "`touch made`", "a';touch made;'", "a\ntouch made", "a>made", "a b", "*", "-n", "..", "a\n"} {
		s.expectFailure(c, Request{ID: id}, "Failed to load ext_pillar cmd_yaml")
	}
	if _, err := os.Stat(s.path("made")); err == nil {
		t.Error("an ID ran as a command")
	}
	s.expect(s.compiler(`ext_pillar: [cmd_yaml: "echo a: 1"]`), Request{ID: "a b"}, `a: 1`)
}

func TestAFailingExternalIsAnError(t *testing.T) {
	for settings, logged := range map[string]string{
		`ext_pillar: [cmd_yaml: "echo hunter2 >&2; exit 3"]`:                   "status 3: hunter2",
		`ext_pillar: [cmd_yaml: "echo '[hunter2'"]`:                            "reading the command's output",
		`ext_pillar: [cmd_json: "echo [1]"]`:                                   "not a dictionary",
		`{ext_pillar: [cmd_yaml: "echo b: 123456789"], max_command_output: 8}`: "max_command_output",
		`ext_pillar: [file_tree: {root_dir: $DIR/none}]`:                       "no such file",
	} {
		s := newSite(t, "base/top.sls", everyoneGetsA, "base/a.sls", "a: 1")
		pillar := s.expectFailure(s.compiler(settings), Request{}, "Failed to load ext_pillar")
		if pillar.Len() != 2 || !pillar.Has("a") || strings.Contains(pillar.String(), "hunter2") {
			t.Errorf("%s: got %v", settings, pillar)
		}
		s.expectLogged(logged)
	}
}

func TestOnDemandNeedsLeave(t *testing.T) {
	s := newSite(t)
	c := s.compiler(`on_demand_ext_pillar: [cmd_json, git, libvirt]`)
	for ext, want := range map[string]string{
		`{cmd_yaml: "touch $DIR/made"}`:                     "not allowed on demand",
		`{cmd_json: "touch $DIR/made", cmd_yaml: "true"}`:   "not allowed on demand",
		`{git: ["master file://$DIR/one.git"]}`:             "never served on demand",
		`{libvirt: _}`:                                      "libvirt: not supported",
		`{cmd_json: {command: "touch $DIR/made", more: 1}}`: "more",
	} {
		s.expectFailure(c, Request{Ext: parse(t, strings.ReplaceAll(ext, "$DIR", s.dir))}, want)
	}
	s.expectFailure(c, Request{Ext: "cmd_json"}, "not formatted as a dictionary")
	if _, err := os.Stat(s.path("made")); err == nil {
		t.Error("a refused request ran a command")
	}
}

func TestFileTreeStaysInTheMinionsFolder(t *testing.T) {
	s := newSite(t, "tree/hosts/web1/a", "1", "tree/hosts/db1/b", "2", "linked/c", "3")
	s.must(os.Symlink(s.path("linked"), s.path("tree/hosts/web1/link")))
	s.must(os.Symlink(".", s.path("tree/hosts/web1/loop")))
	for follow, want := range map[string]string{
		"false": "{'a': b'1', 'link': {}, 'loop': {}}",
		"true":  "{'a': b'1', 'link': {'c': b'3'}, 'loop': {}}",
	} {
		c := s.compiler(`ext_pillar: [file_tree: {root_dir: $DIR/tree, follow_dir_links: ` + follow + `}]`)
		if got := s.compile(c, Request{}).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for _, id := range []string{".", "..", "x/../db1"} {
			s.expectFailure(c, Request{ID: id}, "file_tree")
		}
	}
}

func gitSite(t *testing.T) (s *site, firstCommit string) {
	s = newSite(t, "git/one/master/top.sls", `"{{ saltenv }}": {"*": [a]}`, "git/one/master/a.sls", "a: 1")
	return s, s.commit("one", "master")
}

func (s *site) startUpdater(c *Compiler) {
	update := c.Updater()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- update(ctx) }()
	s.Cleanup(func() {
		cancel()
		s.must(<-done)
	})
}

func (s *site) waitFor(what string, ready func() bool) {
	s.Helper()
	for end := time.Now().Add(time.Minute); !ready(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestGitFollowsTheRemoteAndOutlastsIt(t *testing.T) {
	s, _ := gitSite(t)
	const settings = `{git_pillar_update_interval: 0.02, ext_pillar: [git: ["master file://$DIR/one.git"]]}`
	c := s.compiler(settings)
	s.startUpdater(c)
	s.expect(c, Request{}, `a: 1`)

	s.write("git/one/master/a.sls", "a: 2")
	s.commit("one", "master")
	s.waitFor("the new commit", func() bool { return s.compile(c, Request{}).Int("a") == 2 })

	s.must(os.Rename(s.path("one.git"), s.path("gone.git")))
	s.waitFor("a failed fetch", func() bool { return strings.Contains(s.log.String(), "Cannot fetch") })
	s.expect(c, Request{}, `a: 2`)
	s.expect(s.compiler(settings), Request{}, `a: 2`)
}

func TestABadRemoteFailsOnlyItsEnvironment(t *testing.T) {
	s, _ := gitSite(t)
	c := s.compiler(`ext_pillar: [git: ["master file://$DIR/one.git", "dev file://$DIR/none.git": [name: lost],
	  "qa file://$DIR/one.git", "master file://$DIR/one.git": [env: prod, root: none]]]`)
	s.startUpdater(c)
	s.expect(c, Request{Pillarenv: "base"}, `a: 1`)
	s.expectFailure(c, Request{Pillarenv: "dev"}, "remote lost has never been fetched")
	s.expectFailure(c, Request{Pillarenv: "qa"}, "remote 3 has no such branch or tag")
	s.expectFailure(c, Request{Pillarenv: "prod"}, "remote 4 cannot be read")
	if all := s.compile(c, Request{}); all.Int("a") != 1 || len(all.List("_errors")) != 3 || strings.Contains(all.String(), s.dir) {
		t.Errorf("got %v", all)
	}
}

func TestASilentRemoteHoldsUpNobody(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = silent.Close() })
	s := newSite(t, "base/top.sls", everyoneGetsA, "base/a.sls", "a: 1")
	c := s.compiler(`ext_pillar: [git: ["dev git://` + silent.Addr().String() + `/one.git"]]`)
	s.startUpdater(c)
	s.expect(c, Request{Pillarenv: "base"}, `a: 1`)
	c.graceEnd = time.Now().Add(20 * time.Millisecond)
	s.expectFailure(c, Request{}, "has never been fetched")
}

func TestAMinionCannotAskForACommit(t *testing.T) {
	s, old := gitSite(t)
	s.write("git/one/master/a.sls", "a: 2")
	s.commit("one", "master")
	c := s.compiler(`ext_pillar: [git: ["__env__ file://$DIR/one.git"]]`)
	s.startUpdater(c)
	s.expect(c, Request{}, `a: 2`)
	for _, ref := range []string{old, old[:10]} {
		s.expect(c, Request{Pillarenv: ref}, `{}`)
	}
	for _, ref := range []string{"master~1", "master^"} {
		s.expectFailure(c, Request{Pillarenv: ref}, "Invalid pillarenv")
	}
	s.expect(s.compiler(`ext_pillar: [git: ["`+old+` file://$DIR/one.git"]]`), Request{}, `a: 1`)
}

func TestGitGlobsFollowLinks(t *testing.T) {
	s := newSite(t, "git/one/master/top.sls", `base: {"*": ["g.*"]}`, "git/one/master/g/a.sls", "a: 1", "git/one/master/h/b.sls", `b: {{ sls }}`)
	s.must(os.Symlink("../h", s.path("git/one/master/g/linked")))
	s.must(os.Symlink("../g", s.path("git/one/master/h/back")))
	s.must(os.Symlink("..", s.path("git/one/master/g/top")))
	s.commit("one", "master")
	c := s.compiler(`ext_pillar: [git: ["master file://$DIR/one.git"]]`)
	s.startUpdater(c)
	s.expect(c, Request{}, `{a: 1, b: g.linked.b}`)
}

func TestAMinionWithoutAMasterFetchesForItself(t *testing.T) {
	s, _ := gitSite(t)
	s.write("base/top.sls", `base: {"*": [b]}`, "base/b.sls", "b: {{ opts.file_client }}")
	s.configure(parse(t, `{file_client: local, ext_pillar: [git: ["master file://$DIR/one.git"]]}`))
	cfg, err := config.LoadMinion(s.path("etc"), nil)
	s.must(err)
	c, err := New(&cfg.Common, s.logger(), Host{})
	s.must(err)
	s.expect(c, Request{Override: value.NewMap("c", 3)}, `{a: 1, b: local, c: 3}`)
}
