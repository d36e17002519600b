package master

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

// wheelEnvelope lists the fields of a wheel request that are not arguments.
var wheelEnvelope = []string{
	"cmd", "fun", "arg", "kwarg", "client", "user", "key", "token", "eauth", "username", "password", "sharedsecret",
	"timeout", "print_event", "full_return",
}

type wheelState struct {
	wheelEnv *wheel.Env
}

func (m *master) startWheel(context.Context) error {
	m.wheelEnv = &wheel.Env{Keys: &wheel.Keys{Config: m.cfg, Roster: m.roster, Fire: m.fire}, Connected: m.connected}
	m.clear["wheel"] = channel.Route{Pool: m.newPool("wheel", m.cfg.WorkerThreads), Handle: m.clientWheel}
	return nil
}

func (m *master) clientWheel(ctx context.Context, req *channel.Request) (any, error) {
	who, err := m.authenticate(ctx, req.Load, req.Load)
	if err != nil {
		return who.refusal(err), nil
	}
	call := parseWheelCall(req.Load)
	if who.restricted && !who.grants.OnMaster("wheel", call) {
		m.log.Warn("Refused a wheel call", "user", who.name, "fun", fmt.Sprintf("%.80s", call.Fun), "reason", "no grant covers it")
		return who.refusal(nil), nil
	}
	data := m.callWheel(ctx, who.name, call)
	return value.NewMap("tag", data.Get("tag"), "data", data), nil
}

// parseWheelCall reads a request, or a reactor's low data. Keyword arguments
// may be in arg, in kwarg, or beside fun.
func parseWheelCall(load *value.Map) acl.Call {
	call := acl.Call{Fun: load.Text("fun"), Kwargs: value.NewMap()}
	items, isList := value.Items(load.Get("arg"))
	if !isList && load.Get("arg") != nil {
		items = []any{load.Get("arg")}
	}
	positional, marked := args.Split(items)
	call.Args = positional
	take := func(from *value.Map, skip []string) {
		for key, v := range from.All() {
			if name := value.Str(key); !slices.Contains(skip, name) && !strings.HasPrefix(name, "__") {
				call.Kwargs.Set(name, v)
			}
		}
	}
	take(load, wheelEnvelope)
	take(marked, nil)
	take(load.Map("kwarg"), nil)
	return call
}

// callWheel runs a wheel function as a job of user's, whose right to it the
// caller has checked. It returns fun, jid, tag, user, return and success. Only
// that result, and no event or stored job, holds a private key that was made.
func (m *master) callWheel(ctx context.Context, user string, call acl.Call) *value.Map {
	id := m.newJID()
	tag := "salt/wheel/" + id
	data := value.NewMap("fun", fmt.Sprintf("wheel.%.200s", call.Fun), "jid", id, "user", user)
	public := data.Copy()
	public.Set("fun_args", wheel.PublicArgs(call.Fun, call.Args, call.Kwargs))
	m.fire(tag+"/new", public)

	ret, err := wheel.Call(ctx, m.wheelEnv, call.Fun, call.Args, call.Kwargs)
	if err != nil {
		ret = fmt.Sprintf("Exception occurred in wheel %.200s: %v", call.Fun, err)
	}
	public.Update(value.NewMap("return", wheel.PublicReturn(call.Fun, ret), "success", err == nil))
	if m.cfg.JobCache {
		load := value.NewMap("id", m.cfg.ID, "tgt", m.cfg.ID, "jid", id, "fun", public.Get("fun"), "user", user, "return", public)
		if _, err := m.store.SaveReturn(context.WithoutCancel(ctx), store.Return{JID: id, Minion: m.cfg.ID, Load: load}); err != nil {
			m.log.Error("Cannot store a wheel job", "jid", id, "error", err)
		}
	}
	m.fire(tag+"/ret", public)
	data.Update(value.NewMap("tag", tag, "return", ret, "success", err == nil))
	return data
}
