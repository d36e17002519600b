package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

// maxPeerWait bounds how long one minion can hold a worker.
const maxPeerWait = time.Minute

func (m *master) startPeers(context.Context) error {
	workers := m.newPool("peers", storeWorkers)
	m.sealed["minion_pub"] = channel.Route{Pool: workers, Handle: m.peerPublish}
	m.sealed["pub_ret"] = channel.Route{Pool: workers, Handle: m.peerReturns}
	m.sealed["minion_publish"] = channel.Route{Pool: m.newPool("peer waits", m.cfg.WorkerThreads), Handle: m.peerPublishAndWait}
	return nil
}

// peerPublish answers with the job's id and minions, or, as Salt does, with an
// empty map if the job is refused.
func (m *master) peerPublish(ctx context.Context, req *channel.Request) (any, error) {
	j, p, err := m.publishAsPeer(ctx, req)
	if j == nil {
		return value.NewMap(), err
	}
	return value.NewMap("jid", j.jid, "minions", p.minions), nil
}

// publishAsPeer returns no job if none was sent.
func (m *master) publishAsPeer(ctx context.Context, req *channel.Request) (*job, published, error) {
	j := parseJob(req.Load)
	j.user, j.peer, j.restricted, j.grants = m.superuser, req.ID, true, acl.ForMinion(m.cfg.Peer, req.ID)
	var p published
	err := m.preparePeerJob(ctx, j, req.Load.Strings("no_parse"))
	if err == nil {
		p, err = m.publish(ctx, j)
	}
	switch {
	case errors.Is(err, errNotAllowed), errors.Is(err, errBadJob), errors.Is(err, roster.ErrTarget):
		m.log.Warn("Refused a minion's job", "id", req.ID, "reason", err)
		return nil, p, nil
	case err != nil || len(p.minions) == 0:
		return nil, p, err
	}
	return j, p, nil
}

// preparePeerJob reads a peer's arguments, which are words as on a command line,
// and applies the rules that hold for peers alone.
func (m *master) preparePeerJob(ctx context.Context, j *job, noParse []string) (err error) {
	if len(j.grants) == 0 {
		return fmt.Errorf("%w: the peer setting grants it nothing", errNotAllowed)
	}
	fun, _ := j.fun.(string)
	words, _ := value.Items(j.arg)
	funs := strings.Split(fun, ",")
	if slices.ContainsFunc(funs, func(name string) bool { return strings.HasPrefix(name, "publish") }) {
		return fmt.Errorf("%w: a peer may not publish a publish", errNotAllowed)
	}
	j.fun, j.arg = fun, value.Of(args.Join(args.ParseValues(words, noParse)))
	if len(funs) > 1 {
		lists := value.NewList()
		for _, line := range words {
			lists.Append(args.Join(args.Parse(strings.Fields(value.Str(line)), noParse)))
		}
		j.fun, j.arg = value.Of(funs), lists
	}
	if j.target.Expr, j.target.Type, err = target.ExpandNodegroup(j.target.Expr, j.target.Type, m.cfg.Nodegroups); err != nil {
		return fmt.Errorf("%w: %w", errBadJob, err)
	}
	// Who answers would tell the peer whose pillar fits a pattern, so such a
	// target is resolved here, literally.
	matcher, err := target.Compile(j.target.Expr, j.target.Type, "", nil)
	if err != nil {
		return fmt.Errorf("%w: %w", errBadJob, err)
	}
	if matcher.NeedsPillar() {
		minions, _, err := m.roster.Select(ctx, j.target.Exact(), false)
		j.target = roster.Target{Expr: value.Of(minions), Type: "list"}
		return err
	}
	return nil
}

// peerReturns gives a minion the returns so far of a job that it published.
func (m *master) peerReturns(ctx context.Context, req *channel.Request) (any, error) {
	answer := value.NewMap()
	j, err := m.store.Job(ctx, req.Load.Text("jid"))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if j.Publisher != req.ID {
		m.log.Warn("A minion asked for the returns of a job that it did not publish", "id", req.ID)
		return answer, nil
	}
	for ret, err := range m.store.Returns(ctx, j.JID) {
		if err != nil {
			return nil, err
		}
		if !slices.Contains(j.Minions, ret.Minion) {
			continue // any minion can send a return for any job
		}
		entry := value.NewMap("ret", ret.Load.Get("return"))
		if out, ok := ret.Load.Lookup("out"); ok {
			entry.Set("out", out)
		}
		answer.Set(ret.Minion, entry)
	}
	return answer, nil
}

// peerPublishAndWait publishes and collects the returns within one request.
func (m *master) peerPublishAndWait(ctx context.Context, req *channel.Request) (any, error) {
	listener, err := m.events.Subscribe("peer job of " + req.ID)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	answer := value.NewMap()
	j, p, err := m.publishAsPeer(ctx, req)
	if j == nil {
		return answer, err
	}
	wait := cmp.Or(time.Duration(cmp.Or(req.Load.Int("timeout"), req.Load.Int("tmo")))*time.Second, m.cfg.Timeout)
	waiting, cancel := context.WithTimeout(ctx, min(wait, maxPeerWait))
	defer cancel()
	for left := len(p.minions); left > 0; {
		e, err := listener.Next(waiting)
		if err != nil {
			break // the store has whatever has arrived
		}
		if id, ok := strings.CutPrefix(e.Tag, "salt/job/"+j.jid+"/ret/"); ok && slices.Contains(p.minions, id) {
			left--
		}
	}
	full := req.Load.Text("form") == "full"
	for ret, err := range m.store.Returns(ctx, j.jid) {
		switch {
		case err != nil:
			return nil, err
		case !slices.Contains(p.minions, ret.Minion):
		case full:
			result, _ := ret.Load.Delete("return")
			ret.Load.Set("ret", result)
			answer.Update(value.NewMap("__jid__", j.jid, ret.Minion, ret.Load))
		default:
			answer.Set(ret.Minion, ret.Load.Get("return"))
		}
	}
	return answer, nil
}
