//go:build conformance

package conformance

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/framing/value"
)

// sitePassword reaches the minions only through a gpg-encrypted pillar.
const sitePassword = "correct horse"

// site is testdata/site, served to a 3008 and a 3006 minion, with a third
// minion, ca, that signs their certificates.
type site struct {
	*mix
	tree      string // the copy that the master serves
	out       string // holds a folder of managed files for each minion
	authority *x509.CertPool
}

func startSite(t *testing.T, master, current, old fleet.Impl) *site {
	ctx, f := t.Context(), fleettest.New(t)
	s := &site{mix: &mix{Fleet: f}, out: filepath.Join(f.Root, "out"), authority: x509.NewCertPool()}
	tree, keys := filepath.Join(f.Root, "site"), filepath.Join(f.Root, "gpg")
	s.tree = tree
	fleettest.Check(t, os.CopyFS(tree, os.DirFS("testdata/site")))
	fleettest.Check(t, f.Commit(ctx, tree+"/gitfs", nil))
	fleettest.Check(t, f.Commit(ctx, tree+"/git_pillar", nil))
	secret, err := f.Encrypt(ctx, keys, sitePassword)
	fleettest.Check(t, err)
	fleettest.Check(t, fleet.WriteFile(tree+"/pillar/secret.sls", "#!yaml|gpg\npassword: |\n  "+strings.ReplaceAll(secret, "\n", "\n  ")))
	s.master = f.StartMaster(master, fleet.ZeroMQ, fleet.Config{
		"file_roots": fleet.Config{"base": []string{tree + "/roots"}}, "pillar_roots": fleet.Config{"base": []string{tree + "/pillar"}},
		"fileserver_backend": []string{"roots", "gitfs"}, "gitfs_remotes": []string{"file://" + tree + "/gitfs"},
		"ext_pillar": []any{fleet.Config{"git": []string{"master file://" + tree + "/git_pillar"}}},
		"gpg_keydir": keys, "peer": fleet.Config{".*": []any{fleet.Config{"ca": []string{"x509.sign_remote_certificate"}}}},
	})
	s.Operator = probe.NewOperator(t, f, s.master)
	for _, n := range []struct {
		id, role string
		impl     fleet.Impl
	}{{"host-new", "web", current}, {"host-old1", "db", old}, {"ca", "db", current}} {
		s.minions = append(s.minions, f.StartMinion(s.master, n.impl, n.id, fleet.Config{
			"grains": fleet.Config{"role": n.role, "out": filepath.Join(s.out, n.id)}, "features": fleet.Config{"x509_v2": true},
			"x509_signing_policies": fleet.Config{"hosts": fleet.Config{
				"minions": "host-*", "signing_private_key": f.Root + "/ca.key", "signing_cert": f.Root + "/ca.crt", "days_valid": 30,
			}},
		}))
	}
	s.ready(t)
	kwargs := func(pairs ...any) *value.Map { return value.NewMap(append(pairs, "__kwarg__", true)...) }
	s.Run(t, "ca", "x509.create_private_key", kwargs("algo", "ec", "path", f.Root+"/ca.key"))
	s.Run(t, "ca", "x509.create_certificate", kwargs("path", f.Root+"/ca.crt", "signing_private_key", f.Root+"/ca.key",
		"CN", "Site authority", "basicConstraints", "critical, CA:true"))
	if pem, _ := os.ReadFile(f.Root + "/ca.crt"); !s.authority.AppendCertsFromPEM(pem) {
		t.Fatal("the authority has no certificate")
	}
	return s
}

// apply runs a highstate twice from nothing, with an address of each host in
// the mine. It returns the results and the files, less what varies by chance.
func (s *site) apply(t *testing.T) (first, second, files *value.Map) {
	fleettest.Check(t, os.RemoveAll(s.out))
	fleettest.Check(t, s.master.Wait(t.Context(), "the git remotes and the mine", func(context.Context) error {
		s.Run(t, "host-*", "mine.send", "address", value.NewMap("__kwarg__", true, "mine_function", "grains.get", "key", "id"))
		states := s.Run(t, "host-new", "cp.list_states")["host-new"].Strings("return")
		mine := s.Run(t, "host-new", "mine.get", "*", "address")["host-new"].Map("return")
		version := s.Run(t, "host-new", "pillar.items")["host-new"].Map("return").Map("app").Get("version")
		if len(states) != 5 || mine.Len() != 2 || version == nil {
			return fmt.Errorf("states %v, mine %v, version %v", states, mine, version)
		}
		return nil
	}))
	return s.highstate(t), s.highstate(t), s.files(t)
}

func (s *site) highstate(t *testing.T) *value.Map {
	results := value.NewMap()
	for id, ret := range s.Run(t, "host-*", "state.apply") {
		if ret.Int("retcode") != 0 || ret.Map("return").Len() < 6 {
			t.Fatalf("%s under %s: %v", id, s.master, ret.Get("return"))
		}
		for name, result := range ret.Map("return").All() {
			state := result.(*value.Map)
			state.Delete("start_time")
			state.Delete("duration")
			state.Map("changes").Delete("pid")
			results.Set(fmt.Sprint(id, " ", name), state)
		}
	}
	return results
}

func (s *site) files(t *testing.T) *value.Map {
	files := value.NewMap()
	fleettest.Check(t, filepath.Walk(s.out, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if dir, name := filepath.Split(path); name == "host.crt" || name == "host.key" {
			content = []byte(s.certificate(t, dir))
		}
		files.Set(strings.TrimPrefix(path, s.out+"/"), fmt.Sprint(info.Mode(), " ", string(content)))
		return err
	}))
	return files
}

// certificate checks a host's certificate against its key and the authority, and describes it.
func (s *site) certificate(t *testing.T, dir string) string {
	pair, err := tls.LoadX509KeyPair(dir+"host.crt", dir+"host.key")
	fleettest.Check(t, err)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: s.authority})
	fleettest.Check(t, err)
	return fmt.Sprint(pair.Leaf.Subject, " from ", pair.Leaf.Issuer, " for ", pair.Leaf.NotAfter.Sub(pair.Leaf.NotBefore).Round(time.Hour))
}

func TestHighstateIsTheSameUnderBothMasters(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	s := startSite(t, current, current, old)
	wantFirst, wantSecond, wantFiles := s.apply(t)
	for name, part := range map[string]string{
		"host-new/password": sitePassword, "host-old1/motd": "a back host.\nadmin listens on 9000\nhttp listens on 8009",
		"host-new/backends": "host-old1", "host-old1/conf/banner.txt": "Grüße", "host-old1/host.crt": "CN=host-old1 from CN=Site authority",
	} {
		if !strings.Contains(wantFiles.Text(name), part) {
			t.Errorf("under Python's master %s is %q", name, wantFiles.Text(name))
		}
	}
	s.Run(t, "*", "mine.flush") // so that the mine must work under Brine, and is not only imported
	fleettest.Check(t, s.master.Configure(fleet.Config{"worker_threads": 1}))
	s.handOver(t, brine)
	s.Reach(t, s.minions...)
	s.Run(t, "host-*", "saltutil.clear_cache")
	first, second, files := s.apply(t)
	for _, pair := range [][2]*value.Map{{first, wantFirst}, {second, wantSecond}, {files, wantFiles}} {
		got, want := pair[0], pair[1]
		if got.Len() != want.Len() {
			t.Errorf("Brine's master gives %v, Python's %v", got.Keys(), want.Keys())
		}
		for name, wanted := range want.All() {
			if !value.Equal(got.Get(name), wanted) {
				t.Errorf("%s:\nBrine:  %v\nPython: %v", name, got.Get(name), wanted)
			}
		}
	}
	t.Run("a broken pillar", s.brokenPillarHurtsOnlyItsMinion)
	t.Run("slow pillars", s.slowPillarsDelayNothingElse)
	t.Run("unreachable remotes", s.unreachableRemotesKeepTheirLastTree)
}

// withPillarFor serves one more pillar file to one minion, until the test ends.
func (s *site) withPillarFor(t *testing.T, id, text string) {
	top := s.tree + "/pillar/top.sls"
	before, err := os.ReadFile(top)
	fleettest.Check(t, err)
	fleettest.Check(t, fleet.WriteFile(s.tree+"/pillar/extra.sls", text))
	fleettest.Check(t, fleet.WriteFile(top, string(before)+"  "+id+": [extra]\n"))
	t.Cleanup(func() { fleettest.Check(t, fleet.WriteFile(top, string(before))) })
}

func (s *site) brokenPillarHurtsOnlyItsMinion(t *testing.T) {
	s.withPillarFor(t, "host-old1", "fine: 1\nbroken: {{ undefined.name }}\n")
	returns := s.Run(t, "host-*", "state.sls", "motd")
	if got := returns["host-old1"]; got.Int("retcode") == 0 || !strings.Contains(got.String(), "Rendering SLS 'extra' failed") {
		t.Errorf("the minion with the broken pillar: %v", got)
	}
	if got := returns["host-new"]; got.Int("retcode") != 0 {
		t.Errorf("the other minion: %v", got)
	}
	fleettest.Check(t, s.master.WaitLog(t.Context(), "extra.sls"))
}

// The master has one worker for pillars. One request holds it, and another waits.
func (s *site) slowPillarsDelayNothingElse(t *testing.T) {
	held, release := s.Root+"/held", s.Root+"/release"
	s.withPillarFor(t, "ca", fmt.Sprintf("slow: {{ salt['cmd.shell']('echo >>%s; until [ -e %s ]; do sleep 0.1; done; echo 1') }}\n", held, release))
	var slow []probe.Job
	for range 2 {
		slow = append(slow, s.Publish(t, "ca", "pillar.items"))
	}
	fleettest.Check(t, s.master.Wait(t.Context(), "the worker to be busy", func(context.Context) error {
		_, err := os.Stat(held)
		return err
	}))
	// A new shared key makes each minion sign in before it can fetch the file and return it.
	fleettest.Check(t, os.WriteFile(filepath.Join(s.master.CacheDir, ".dfn"), nil, 0o400))
	for id, ret := range s.Run(t, "host-*", "cp.get_file_str", "salt://app/conf/main.ini") {
		if ret.Get("return") != "workers = 4\n" {
			t.Errorf("%s: %v", id, ret)
		}
	}
	if s.Find(slow[0].ReturnTag("ca")) != nil {
		t.Error("the slow pillar ended before it was let go")
	}
	fleettest.Check(t, fleet.WriteFile(release, ""))
	for _, job := range slow {
		if got := s.Returns(t, job)["ca"]; !got.Map("return").Has("slow") {
			t.Errorf("the slow pillar: %v", got)
		}
	}
}

func (s *site) unreachableRemotesKeepTheirLastTree(t *testing.T) {
	for remote, runner := range map[string]string{"gitfs": "fileserver.update", "git_pillar": "git_pillar.update"} {
		fleettest.Check(t, os.RemoveAll(filepath.Join(s.tree, remote)))
		update, err := s.master.Run(t.Context(), "salt-run", runner)
		fleettest.Check(t, err)
		if !strings.Contains(update.Stdout+update.Stderr, s.tree+"/"+remote) {
			t.Errorf("%s does not name the remote that failed: %s", runner, update)
		}
	}
	for name, state := range s.highstate(t).All() {
		if state.(*value.Map).Bool("changes") {
			t.Errorf("%s changed: %v", name, state)
		}
	}
}
