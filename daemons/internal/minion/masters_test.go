package minion

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

// newPair returns two masters, each with its name in its pillar. The first has the minion's configuration.
func newPair(t *testing.T, settings string) (a, b *rig) {
	a, b = newMaster(t), newMaster(t)
	a.pillar.Store(value.NewMap("from", "a"))
	b.pillar.Store(value.NewMap("from", "b"))
	a.configure("pillar_mask_output: false\n"+settings, a.addr, b.addr)
	return a, b
}

// wantServed checks that this master's jobs see its pillar, files, bus and address.
func (r *rig) wantServed(name string) {
	r.t.Helper()
	r.publish("pillar.get", []any{"from"}, "tgt", "from:"+name, "tgt_type", "pillar")
	r.want(r.next(r.returns).Get("return"), "'"+name+"'")
	r.want(r.run("pillar.items"), "{'from': '"+name+"'}")
	r.want(r.run("cp.list_master"), "['"+r.addr+"']")
	r.want(fmt.Sprint(r.run("config.get", "master"), ":", r.run("config.get", "master_port")), "'"+r.addr+"'")
	r.run("event.send", "to/"+name)
	r.want(r.next(r.events).Get("tag"), "'to/"+name+"'")
}

func TestMastersAllAtOnce(t *testing.T) {
	a, b := newPair(t, "")
	a.start()
	b.untilStarted()
	a.wantServed("a")
	b.wantServed("b")

	long := a.publish("cmd.run", []any{"sleep 600"})
	a.run("test.ping")
	b.publish("test.echo", []any{"twice"}, "jid", long)
	b.wantPart(value.Str(b.run("saltutil.kill_job", long)), "Signal 9 sent")
	a.wantPart(a.collect(1)[long], "killed")

	b.pillar.Store(value.NewMap("from", "new"))
	a.run("saltutil.refresh_pillar")
	b.until("the other pillar is new too", func() bool { return b.run("pillar.get", "from") == "new" })
	a.local("event.fire", value.NewMap("tag", "all", "data", 1), "fire_master")
	a.want([]any{a.next(a.events).Get("tag"), b.next(b.events).Get("tag")}, "['all', 'all']")
}

func TestAMasterThatIsStuckHoldsUpNoOther(t *testing.T) {
	a, b := newPair(t, "")
	a.start()
	b.untilStarted()
	a.frozen.Store(true)
	for range 2 * freshSenders {
		a.publish("test.ping", nil)
	}
	b.run("saltutil.refresh_pillar")
	b.wantServed("b")
	a.frozen.Store(false)
}

func TestAJobThatWaitsForAnothersPillarCanBeKilled(t *testing.T) {
	r := newRig(t, "")
	m := r.open()
	r.frozen.Store(true)
	m.refreshAllBut(nil)
	r.until("the master is asked", func() bool { return r.refusals.Load() > 0 })
	ctx, kill := context.WithCancel(r.ctx)
	kill()
	if err := m.env.RefreshPillar(ctx); !errors.Is(err, context.Canceled) || r.ctx.Err() != nil {
		t.Errorf("got %v, and the master has stopped: %v", err, r.ctx.Err() != nil)
	}
}

func TestAMinionExitsOnlyWhenEveryMasterRejectsIt(t *testing.T) {
	for _, kind := range []string{"str", "failover"} {
		a, b := newPair(t, "master_type: "+kind)
		a.verdict.Store(int64(channel.Rejected))
		stop := a.launch()
		b.untilStarted()
		b.wantServed("b")
		stop()
		b.verdict.Store(int64(channel.Rejected))
		var exit *daemon.ExitError
		if err := Run(a.ctx, a.cfg, quiet); !errors.As(err, &exit) || exit.Code != daemon.ExitNoPerm {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

func TestFailoverAndFailback(t *testing.T) {
	a, b := newPair(t, "master_type: failover\nmaster_failback: true\nmaster_failback_interval: 0.05")
	a.start()
	a.wantServed("a")
	a.want(len(b.subscribers.Peers()), "0")
	pub, _, err := event.MinionPaths(a.cfg.SockDir, "web", "sha256")
	a.check(err)
	bus := must(event.Dial(a.ctx, pub))
	defer bus.Close()

	a.diskFull.Store(true)
	held := a.hold("test.echo", "kept")
	a.turnAway()
	b.untilStarted()
	b.want(b.collect(1)[held], "'kept'")
	b.wantServed("b")
	b.want(b.run("config.get", "master_list"), fmt.Sprintf("['%s', '%s']", a.addr, b.addr))

	a.until("no return is on its way", func() bool { return len(a.files("*.job")) == 0 })
	a.diskFull.Store(false)
	a.readmit()
	a.untilStarted()
	a.wantServed("a")
	var tags []any
	for len(tags) < 5 {
		if tag := must(bus.Next(a.ctx)).Tag; tag[0] == '_' {
			tags = append(tags, tag)
		}
	}
	a.want(tags, "['__master_disconnected', '__master_connected', '__master_failback', '__master_disconnected', '__master_connected']")
}

func TestAMasterThatStopsAnsweringIsLeft(t *testing.T) {
	a, b := newPair(t, "master_type: failover\nmaster_alive_interval: 0.05\nrequest_channel_timeout: 2")
	a.start()
	a.frozen.Store(true)
	id := a.publish("test.echo", []any{"kept"})
	b.untilStarted()
	b.want(b.collect(1)[id], "'kept'")
}

func TestAMinionKeepsItsPlaceInTheQueueOfItsOnlyMaster(t *testing.T) {
	patient, hasty := newMaster(t), newMaster(t)
	patient.configure("auth_timeout: 0.01\nauth_tries: 6000", patient.addr)
	hasty.configure("auth_timeout: 0.01\nauth_tries: 1", hasty.addr)
	for i, r := range []*rig{patient, hasty} {
		r.frozen.Store(true)
		r.launch()
		r.until("the minion has asked to sign in", func() bool { return r.refusals.Load() > int64(4*i) })
	}
	patient.want(patient.refusals.Load(), "1")
}

func TestSaltCallTriesTheMastersInTurn(t *testing.T) {
	slow, pending, good := newMaster(t), newMaster(t), newMaster(t)
	slow.frozen.Store(true)
	pending.turnAway()
	good.configure("auth_timeout: 0.2", slow.addr, pending.addr, good.addr)
	c := must(NewCaller(good.ctx, good.cfg, quiet))
	defer func() { good.check(c.Close()) }()
	_, load := c.Call(good.ctx, "config.get", []any{"master_port"}, nil)
	good.check(c.Report(good.ctx, load))
	good.want(fmt.Sprint("127.0.0.1:", good.next(good.returns).Get("return")), "'"+good.addr+"'")
}

func TestMastersWithDifferentKeysNeedASignature(t *testing.T) {
	otherKey, signer := must(crypt.GenerateKey(1024)), must(crypt.GenerateKey(1024))
	master := func(key *crypt.PrivateKey, signed bool) *rig {
		return newMaster(t, func(c *channel.ServerConfig, _ *transport.ServerConfig) {
			if c.Key = key; signed {
				c.Endorse = func(s crypt.Signing) ([]byte, error) { return signer.Sign(s, []byte(key.Public().PEM())) }
			}
		})
	}
	a, b := master(masterKey, true), master(otherKey, true)
	a.configure("verify_master_pubkey_sign: true", a.addr, b.addr)
	a.check(os.WriteFile(filepath.Join(a.cfg.PKIDir, "master_sign.pub"), []byte(signer.Public().PEM()), 0o600))
	for range 2 { // the second time, one of the keys is the saved one
		stop := a.start()
		b.untilStarted()
		a.want([]any{a.run("test.ping"), b.run("test.ping")}, "[True, True]")
		stop()
	}

	// A minion that has never met a master trusts the first, and not then the second.
	a, b = master(masterKey, false), master(otherKey, false)
	a.configure("master_type: failover", a.addr, b.addr)
	a.start()
	a.turnAway()
	a.until("it has been round the masters", func() bool { return a.refusals.Load() >= 2 })
	a.want(len(b.events), "0")
	a.want(string(must(os.ReadFile(filepath.Join(a.cfg.PKIDir, "minion_master.pub")))) == masterKey.Public().PEM(), "True")
}

func settings(t *testing.T, pairs ...any) *config.Minion {
	return must(config.LoadMinion(t.TempDir(), value.NewMap(append([]any{"id", "web", "recon_randomize", false}, pairs...)...)))
}

func TestOrderOfMasters(t *testing.T) {
	for _, c := range []struct {
		pairs []any
		place int
		want  string // the masters that come in that place
	}{
		{[]any{"master_type", "failover"}, 0, "a"},
		{[]any{"master_type", "failover", "master_shuffle", true}, 0, "abc"},
		{[]any{"master_type", "failover", "random_master", true, "master_failback", true}, 1, "bc"},
		{[]any{"master_type", "distributed", "id", "db4"}, 0, "b"},
	} {
		cfg := settings(t, c.pairs...)
		var got []byte
		for range 200 {
			got = append(got, preferred(cfg, []byte("abc"))[c.place])
		}
		if slices.Sort(got); string(slices.Compact(got)) != c.want {
			t.Errorf("%v: got %s, want %s", c.pairs, got, c.want)
		}
	}
}

func TestLimitsOnStartingUp(t *testing.T) {
	down, unknown := errors.New("refused"), fmt.Errorf("resolving: %w", &net.DNSError{})
	for _, c := range []struct {
		pairs   []any
		started bool
		round   []error
		want    string
	}{
		{[]any{"master_tries", 3}, false, []error{down, channel.ErrRejected}, "1s 2s gave up"},
		{[]any{"master_tries", 1}, true, []error{down}, "1s 2s 4s "},
		{nil, false, []error{unknown}, "30s 30s 30s "},
		{nil, true, []error{unknown}, "1s 2s 4s "},
		{[]any{"retry_dns", 7, "retry_dns_count", 2}, false, []error{unknown}, "7s 7s gave up"},
		{[]any{"retry_dns", 0}, false, []error{unknown}, "1s 2s 4s "},
		{[]any{"master_type", "failover"}, false, []error{unknown, unknown}, "1s 2s 4s "},
	} {
		policy, got := newRetryPolicy(settings(t, c.pairs...)), ""
		if c.started {
			policy.served(time.Hour)
		}
		for range 3 {
			if wait, err := policy.after(c.round); err != nil {
				got += "gave up"
			} else {
				got += wait.String() + " "
			}
		}
		if got != c.want {
			t.Errorf("%v, %v: got %q, want %q", c.pairs, c.round, got, c.want)
		}
	}
}
