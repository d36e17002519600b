package master

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

func (m *master) startReturns(context.Context) error {
	workers := m.newPool("returns", storeWorkers)
	m.sealed["_return"] = channel.Route{Pool: workers, Handle: m.takeReturn, Unproven: true}
	m.sealed["_syndic_return"] = channel.Route{Pool: workers, Handle: func(context.Context, *channel.Request) (any, error) {
		return nil, errors.New("syndics are not supported")
	}}
	m.sealed["_register_resources"] = channel.Route{Pool: workers, Handle: func(_ context.Context, req *channel.Request) (any, error) {
		if req.Load.Bool("resources") {
			m.log.Warn("Resources are not supported, and cannot be targeted", "id", req.ID)
		}
		return value.NewMap(), nil
	}}
	return nil
}

// takeReturn stores a return, then announces it. Its reply is the
// acknowledgement, so it gives one only once the return is on disk. It answers
// False, as Salt does, to a return that sending again would not help.
func (m *master) takeReturn(ctx context.Context, req *channel.Request) (any, error) {
	load := req.Load
	if err := m.checkReturn(req); err != nil {
		m.log.Error("Refused a return", "id", req.ID, "reason", err)
		return false, nil
	}
	id := load.Text("jid")
	keep := m.cfg.JobCache && id != "nocache" && !load.Bool("nocache")
	if id == "req" { // from salt-call or a minion's schedule: the job begins here
		id = m.newJID()
		load.Update(value.NewMap("jid", id, "tgt_type", "glob", "tgt", req.ID))
		if !load.Has("arg") {
			load.Set("arg", load.List("fun_args"))
		}
	}
	if keep {
		fresh, ret := false, store.Return{JID: id, Minion: req.ID, Load: load, Stored: time.Now()}
		err := cluster.Patiently(ctx, func() (err error) { // Python's minions do not send a failed one again
			fresh, err = m.store.SaveReturn(ctx, ret)
			return err
		})
		if err != nil {
			m.returnsFailed.Add(1)
			return nil, err
		}
		if !fresh { // a resent return is acknowledged, but announced once
			return nil, nil
		}
		m.returnsStored.Add(1)
	}
	m.fire("salt/job/"+id+"/ret/"+req.ID, load)
	if fun := load.Text("fun"); load.Bool("retcode") && (fun == "state.highstate" || fun == "state.sls") {
		m.fireFailedStates(req.ID, load)
	}
	return nil, nil
}

func (m *master) checkReturn(req *channel.Request) error {
	switch {
	case req.ID == "" || !req.Load.Has("return"):
		return errors.New("it lacks id or return")
	case req.Load.Has("resource_id"):
		return errors.New("a minion may return only for itself; resources are not supported")
	}
	if req.Load.Has("sig") || m.cfg.RequireMinionSignMessages {
		if err := req.VerifySignature(); err != nil {
			if m.cfg.RequireMinionSignMessages || m.cfg.DropMessagesSignatureFail {
				return fmt.Errorf("its signature: %w", err)
			}
			m.log.Warn("A return's signature does not verify", "id", req.ID)
		}
	}
	return checkJID(req.Load.Text("jid"))
}

// fireFailedStates fires the two events that Salt has for each failed state.
func (m *master) fireFailedStates(id string, load *value.Map) {
	for key, item := range load.Map("return").All() {
		state, _ := item.(*value.Map)
		if state.Get("result") != false {
			continue
		}
		parts := strings.Split(value.Str(key), "_|-")
		name := parts[0] + "." + parts[len(parts)-1]
		data := state.Copy()
		data.Set("retcode", load.Get("retcode"))
		m.fireAsMinion(id, name, data)
		data.Update(value.NewMap("jid", load.Get("jid"), "id", id, "success", false, "return", "Error: "+name, "fun", load.Get("fun")))
		if user, ok := load.Lookup("user"); ok {
			data.Set("user", user)
		}
		m.fire("salt/job/"+load.Text("jid")+"/sub/"+id+"/error/"+load.Text("fun"), data)
	}
}
