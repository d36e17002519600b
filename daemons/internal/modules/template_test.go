package modules

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/framing/value"
)

// slowGrains notes whether anyone waited for fqdn.
type slowGrains struct{ waited bool }

func (g *slowGrains) All(ctx context.Context) *value.Map { return g.Having(ctx, "fqdn") }

func (g *slowGrains) Having(_ context.Context, names ...string) *value.Map {
	m := value.NewMap("os", "Debian", "roles", value.NewList("web"))
	if slices.Contains(names, "fqdn") {
		g.waited = true
		m.Set("fqdn", "a.example")
	}
	return m
}

func TestTemplatesWaitOnlyForTheGrainsThatTheyRead(t *testing.T) {
	env := newEnv(t)
	env.Renderer = must(render.New(render.Options{}))
	for _, c := range []struct {
		source, want string
		waits        bool
	}{
		{`{{ grains.os }} {{ grains['os'] }} {{ grains.get('os') }} {{ grains.get('x', 1) }} {{ 'os' in grains }}`, "Debian Debian Debian 1 True", false},
		{`{{ salt['grains.get']('os') }} {{ salt['match.compound']('G@os:Deb*') }} {{ opts.get('none') }}`, "Debian True None", false},
		{`{{ grains['fq' ~ 'dn'] }}`, "a.example", true},
		{`{{ grains.get('fqdn') }}`, "a.example", true},
		{`{{ 'fqdn' in grains }}`, "True", true},
		{`{{ grains | length }}`, "3", true},
		{`{{ opts.grains.fqdn }}`, "a.example", true},
		{`{{ salt['match.grain']('fqdn:a.*') }}`, "True", true},
		{`{{ show_full_context().grains.fqdn }}`, "a.example", true},
		{`{% do grains.get('roles').append('db') %}{{ grains }}`, "{'os': 'Debian', 'roles': ['web', 'db'], 'fqdn': 'a.example'}", true},
	} {
		grains := new(slowGrains)
		env.Grains = grains
		if got, err := env.renderText(t.Context(), "jinja", "base", "t", []byte(c.source), nil); got != c.want || grains.waited != c.waits {
			t.Errorf("%s gave %q, %v; waited: %v", c.source, got, err, grains.waited)
		}
	}
}

func TestTheMineTellsTheMasterWhoMayRead(t *testing.T) {
	env := newEnv(t)
	env.Opts.Set("mine_functions", value.NewMap(
		"guarded", value.NewList(value.NewMap("mine_function", "test.echo"), "a", value.NewMap("allow_tgt", "web*")),
		"no.such", nil, "test.exception", nil))
	var sent *value.Map
	env.Master = func(_ context.Context, _ string, load *value.Map) (any, error) {
		sent = load
		return true, nil
	}
	wantRepr(t, call(t, env, "mine.valid"), "{'guarded': {'test.echo': ['a']}, 'test.exception': None}")
	wantRepr(t, call(t, env, "mine.update"), "True")
	wantRepr(t, sent, "{'data': {'guarded': {'__data__': 'a', '__saltmine_acl__': 1, 'allow_tgt': 'web*'}}, 'clear': False}")
	wantRepr(t, call(t, env, "mine.send", "no.such"), "False")
}

func TestWhatAMinionCannotDoIsAnError(t *testing.T) {
	env := newEnv(t)
	env.Opts.Set("secrets", value.NewMap("driver", "vault"))
	env.Opts.Set("password", "sdb://secrets/key")
	wantFailure(t, runJob(t.Context(), env, "saltutil.sync_all"), "which is not available here")
	wantFailure(t, runJob(t.Context(), env, "saltutil.runner", "jobs.active"), "only in what the master renders")
	wantFailure(t, runJob(t.Context(), env, "config.get", "password"), "driver 'vault'")
}

func TestVariablesLastForTheRunOrTheMinion(t *testing.T) {
	t.Setenv("BRINE_GONE", "here")
	env := newEnv(t)
	env.Overlay = new(Overlay)
	run := env.ForRun()
	call(t, run, "environ.setenv", value.NewMap("BRINE_RUN", "1", "BRINE_GONE", false), true)
	call(t, run, "environ.setenv", value.NewMap("BRINE_KEPT", "2"), false, false, true)
	const show = `echo "$BRINE_RUN,$BRINE_KEPT,${BRINE_GONE-unset}"`
	wantRepr(t, call(t, run, "cmd.shell", show), "'1,2,unset'")
	wantRepr(t, call(t, env.ForRun(), "cmd.shell", show), "',2,here'")
	wantRepr(t, os.Getenv("BRINE_KEPT"), "''")
	wantFailure(t, runJob(t.Context(), run, "environ.setval", "", "c"), "cannot be the name")
}

func TestDigAsksTheServerThatItIsGiven(t *testing.T) {
	server := must(net.ListenPacket("udp", "127.0.0.1:0"))
	var wg sync.WaitGroup
	defer wg.Wait()
	defer server.Close()
	wg.Go(func() {
		for buf := make([]byte, 1500); ; {
			n, from, err := server.ReadFrom(buf)
			if err != nil {
				return
			}
			const header, typeAndClass = 12, 4
			reply := slices.Clone(buf[:header+slices.Index(buf[header:n], 0)+1+typeAndClass])
			copy(reply[2:], "\x81\x80\x00\x01\x00\x00\x00\x00\x00\x00") // an answer, with no records
			if binary.BigEndian.Uint16(reply[len(reply)-typeAndClass:]) == 1 {
				reply[7] = 1
				reply = append(reply, "\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x3c\x00\x04\xc0\x00\x02\x07"...)
			}
			_, _ = server.WriteTo(reply, from)
		}
	})
	env := newEnv(t)
	wantRepr(t, call(t, env, "dig.A", "web.example.", server.LocalAddr().String()), "['192.0.2.7']")
	wantRepr(t, call(t, env, "dig.AAAA", "web.example.", server.LocalAddr().String()), "[]")
}

func TestAZonesSerialOnlyGrows(t *testing.T) {
	env := newEnv(t)
	first := value.Str(call(t, env, "dnsutil.serial", "zone", true))
	second := value.Str(call(t, env, "dnsutil.serial", "zone", true))
	if len(first) != len("YYYYMMDDnn") || second <= first || call(t, env, "dnsutil.serial", "zone") != second {
		t.Errorf("got %s and then %s", first, second)
	}
}

func TestMinionListReadsTheMastersKeys(t *testing.T) {
	env, pki := newEnv(t), t.TempDir()
	env.Opts.Set("pki_dir", pki+"/minion")
	keys := pki + "/master/minions/"
	if err := errors.Join(os.MkdirAll(keys+"folder", 0o700), os.WriteFile(keys+"Web", nil, 0o600), os.WriteFile(keys+"db", nil, 0o600), os.WriteFile(keys+".draft", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	wantRepr(t, call(t, env, "minion.list"), "{'minions': ['db', 'Web'], 'minions_pre': [], 'minions_rejected': [], 'minions_denied': []}")
}
