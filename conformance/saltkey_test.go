//go:build conformance

package conformance

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/crypt"
)

// minionKeys returns the text of each minion key, by its path in the pki folder.
func minionKeys(t *testing.T, m *fleet.Master) map[string]string {
	paths, err := filepath.Glob(filepath.Join(m.PKIDir, "minions*", "*"))
	fleettest.Check(t, err)
	keys := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		fleettest.Check(t, err)
		keys[strings.TrimPrefix(path, m.PKIDir)] = string(text)
	}
	return keys
}

// Each step runs on two like folders, and must print the same and leave the same keys.
func TestSaltKeyMatchesPython(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	f := fleettest.New(t)
	var pems [2]string
	for i := range pems {
		key, err := crypt.GenerateKey(2048)
		fleettest.Check(t, err)
		pems[i] = key.Public().PEM() + "\n"
	}
	site := func() *fleet.Master {
		m, err := f.Master(brine, fleet.ZeroMQ, nil)
		fleettest.Check(t, err)
		fleettest.Check(t, os.MkdirAll(m.CacheDir, 0o700))
		for _, name := range strings.Fields("master.pub minions/web1 minions/Web2 minions/db1 minions_pre/new1 minions_pre/new2 minions_pre/odd minions_rejected/bad") {
			fleettest.Check(t, fleet.WriteFile(filepath.Join(m.PKIDir, name), pems[0]))
		}
		fleettest.Check(t, fleet.WriteFile(filepath.Join(m.PKIDir, "minions_denied/web1"), pems[1]))
		return m
	}
	ours, theirs := site(), site()
	for _, step := range []struct {
		python      fleet.Impl
		args, stdin string
	}{
		{current, "--force-color", ""},
		{current, "-L --out=json", ""},
		{current, "-l un --out=yaml", ""},
		{current, "-l nonsense", ""},
		{current, "-p web*,bad", ""},
		{old, "-F", ""}, // the fingerprint that minions report and check
		{current, "-a web1 --include-rejected", ""},
		{current, "-a new*,bad --include-all", "\n"},
		{current, "-R", "n\n"},
		{current, "-y -r odd,db1 --include-accepted", ""},
		{current, "-y -a web1 --include-denied", ""},
		{current, "-d new1", "\n"},
		{current, "-D", "Yes\n"},
	} {
		run := func(m *fleet.Master, impl fleet.Impl) fleet.Result {
			c := m.Command(impl, "salt-key", strings.Fields(step.args)...)
			c.Stdin = step.stdin
			r, err := f.Run(t.Context(), c)
			fleettest.Check(t, err)
			return r
		}
		got, want := run(ours, brine), run(theirs, step.python)
		if got.Stdout != want.Stdout || got.Code != want.Code {
			t.Errorf("salt-key %s\nBrine: %s\nPython: %s", step.args, got, want)
		}
		if got, want := minionKeys(t, ours), minionKeys(t, theirs); !maps.Equal(got, want) {
			t.Fatalf("salt-key %s left\n%v\nand Python's\n%v", step.args, got, want)
		}
	}
}

func TestSaltKeyServesAPythonMaster(t *testing.T) {
	t.Parallel()
	brine, current, _ := allImpls(t)
	x := startMix(t, fleet.ZeroMQ, mixOptions{master: fleet.Config{"auto_accept": false}}, current, brine)
	key := func(args ...string) { x.Output(x.master.Command(brine, "salt-key", args...)) }
	fleettest.Check(t, x.master.WaitKey(t.Context(), "minions_pre", "web1"))
	key("-y", "-a", "web1")
	x.Wait(t, "salt/key", "id", "web1", "act", "accepted")
	x.ready(t)
	cached := filepath.Join(x.master.CacheDir, "*", "web1.p")
	if files, _ := filepath.Glob(cached); len(files) == 0 {
		t.Error("the master has cached nothing")
	}
	key("-y", "-d", "web1")
	x.Wait(t, "key", "rotate_aes_key", true)
	if files, _ := filepath.Glob(cached); len(files) > 0 {
		t.Errorf("%v outlasted the key", files)
	}
}
