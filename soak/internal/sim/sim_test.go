package sim

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	Main()
	leakcheck.Main(m)
}

func TestFleetServesBrine(t *testing.T) { serves(t, fleet.Brine) }

// serves checks what a master sees of a fleet, before and after a restart.
func serves(t *testing.T, find func() (fleet.Impl, error)) {
	for _, transport := range []fleet.Transport{fleet.ZeroMQ, fleet.TCP} {
		t.Run(string(transport), func(t *testing.T) {
			f, ctx := fleettest.New(t), t.Context()
			impl := fleettest.Impl(t, find)
			master := f.StartMaster(impl, transport, Settings(impl, transport, nil))
			s, err := Start(ctx, f.Fleet, master, IDs("sim", 5))
			fleettest.Check(t, err)
			defer s.Close()
			fleettest.Check(t, s.WaitReady(ctx))

			id, got := s.IDs[3], map[string]map[string]string{}
			r, err := master.Run(ctx, "salt", "--out=json", "-t", "60", "-G", "machine_id:"+Grains(id).Text("machine_id"), "grains.item", "role")
			fleettest.Check(t, err)
			if fleettest.Check(t, r.JSON(&got)); len(got) != 1 || got[id]["role"] != Role(id) {
				t.Errorf("a grain target gave %s", r)
			}
			fleettest.Check(t, s.Wait(ctx, "signed in once, with one return in all", func(other string, c Counts) bool {
				return c.SignIns == 1 && c.Errors == 0 && (c.Returns == 1) == (other == id)
			}))

			fleettest.Check(t, master.Restart(ctx))
			fleettest.Check(t, s.Wait(ctx, "back", func(_ string, c Counts) bool { return c.Ready && c.SignIns > 1 }))

			fleettest.Check(t, os.WriteFile(filepath.Join(master.FileRoot, "motd"), []byte("hello"), 0o644))
			m, err := NewMinion(master, "single")
			fleettest.Check(t, err)
			defer m.Close()
			file, err := pack.AsMap(m.Call(ctx, "_serve_file", value.NewMap("path", "motd", "saltenv", "base", "loc", 0)))
			if err != nil || file.Text("data") != "hello" {
				t.Errorf("_serve_file gave %v, %v", file, err)
			}
		})
	}
}

func TestGrainsAreAboutFourKilobytes(t *testing.T) {
	packed, err := pack.Encode(Grains("sim-00000"))
	if err != nil || len(packed) < 3800 || len(packed) > 4500 {
		t.Errorf("they are %d bytes, %v", len(packed), err)
	}
}

func TestJobs(t *testing.T) {
	keywords := value.NewMap("k", 2, "__kwarg__", true)
	for _, c := range []struct {
		fun  string
		args []any
		want string // empty for an error
	}{
		{"test.ping", nil, "True"},
		{"test.echo", []any{"hi"}, "'hi'"},
		{"test.arg", []any{1, keywords}, "{'args': [1], 'kwargs': {'k': 2}}"},
		{"grains.item", []any{"id", "none"}, "{'id': 'a', 'none': ''}"},
		{Sized, []any{3}, "'xxx'"},
		{Sized, []any{"3"}, ""},
		{"cmd.run", []any{"true"}, ""},
	} {
		got, err := answer("a", value.NewMap("fun", c.fun, "arg", value.NewList(c.args...)))
		if (err != nil) != (c.want == "") || err == nil && value.Repr(got) != c.want {
			t.Errorf("%s%v gave %v, %v", c.fun, c.args, got, err)
		}
	}
}

func TestTargets(t *testing.T) {
	for kind, targets := range map[string][2]any{
		"glob":  {"w*", "d*"},
		"list":  {value.NewList("db", "web"), "db,we"},
		"grain": {"os:deb*", "absent:*"},
	} {
		for i, target := range targets {
			if got, err := matches("web", value.NewMap("tgt_type", kind, "tgt", target)); err != nil || got != (i == 0) {
				t.Errorf("%s %v gave %v, %v", kind, target, got, err)
			}
		}
	}
	if _, err := matches("web", value.NewMap("tgt_type", "compound", "tgt", "*")); err == nil {
		t.Error("an unknown type of target was taken")
	}
}
