package master

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// storeWorkers is the size of a pool whose work is mostly waiting for a
	// commit. The more wait together, the more share one write to disk.
	storeWorkers = 32
	// envelopeBytes is room for a publish's serial, encryption and signature.
	envelopeBytes = 4096
)

var (
	errNotAllowed = errors.New("the job is not allowed")
	errBadJob     = errors.New("the job is not valid")
)

type jobState struct {
	publishers *pool.Pool
}

// published says what became of a job. With no minions it was not sent.
type published struct {
	minions, missing []string
}

func (m *master) startJobs(context.Context) error {
	m.publishers = m.newPool("publish", storeWorkers)
	m.clear["publish"] = channel.Route{Pool: m.publishers, Handle: m.clientPublish}
	m.clear["job_returns"] = channel.Route{Pool: m.newPool("stored returns", m.cfg.WorkerThreads), Handle: m.storedReturns}
	m.clear["ping"] = channel.Route{Pool: m.publishers, Handle: func(_ context.Context, req *channel.Request) (any, error) {
		return req.Load, nil
	}}
	return nil
}

func (m *master) clientPublish(ctx context.Context, req *channel.Request) (any, error) {
	who, err := m.authenticate(ctx, req.Load, req.Load.Map("kwargs"))
	if err != nil {
		return unauthenticated(err), nil
	}
	j, kwargs := parseJob(req.Load), req.Load.Map("kwargs")
	j.user, j.restricted, j.grants = who.name, who.restricted, who.grants
	j.stockClient = req.Load.Text("client") != "brine"
	j.target.Delimiter = kwargs.Text("delimiter")
	if id := req.Load.Get("jid"); value.Truthy(id) {
		j.jid = value.Str(id)
	}
	for _, name := range passedOptions {
		if v, ok := kwargs.Lookup(name); ok {
			j.options.Set(name, v)
		}
	}
	p, err := m.publish(ctx, j)
	switch {
	case errors.Is(err, errNotAllowed):
		m.log.Warn("Refused a job", "user", j.user, "reason", err)
		return refusal("AuthorizationError", "Authorization error occurred."), nil
	case errors.Is(err, errBadJob), errors.Is(err, roster.ErrTarget):
		return refusal("SaltInvocationError", err.Error()), nil
	case errors.Is(err, cluster.ErrUncertain):
		m.log.Error("Cannot publish a job", "error", err)
		return refusal("SaltMasterError", err.Error()), nil
	case err != nil:
		m.log.Error("Cannot publish a job", "error", err)
		return refusal("SaltMasterError", "The job was not published: "+err.Error()), nil
	case len(p.minions) == 0:
		return value.NewMap("enc", "clear", "load", value.NewMap("jid", nil, "minions", value.NewList(), "missing", p.missing,
			"error", "Master could not resolve minions for target "+value.Str(j.target.Expr))), nil
	}
	// The server field tells Brine's client that it may ask for job_returns.
	return value.NewMap("enc", "clear", "load", value.NewMap("jid", j.jid, "minions", p.minions, "missing", p.missing), "server", "brine"), nil
}

// publish checks a job, stores it, announces it and sends it, in that order, so
// that no return can arrive before its job. It sets j.jid.
func (m *master) publish(ctx context.Context, j *job) (p published, err error) {
	if m.cluster != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, publishPatience, errors.New("the database is too slow"))
		defer cancel()
	}
	calls, err := j.calls()
	if err == nil && j.jid != "" {
		err = checkJID(j.jid)
	}
	if err == nil {
		j.target.Expr, j.target.Type, err = target.ExpandNodegroup(j.target.Expr, j.target.Type, m.cfg.Nodegroups)
	}
	if err != nil {
		return p, fmt.Errorf("%w: %w", errBadJob, err)
	}
	if m.blacklisted(j.user, calls) {
		return p, fmt.Errorf("%w by publisher_acl_blacklist", errNotAllowed)
	}
	// A minion with nothing in the cache has never connected, and is not waited
	// for. Without a cache, any minion may be the one that matches.
	if p.minions, p.missing, err = m.roster.Select(ctx, j.target, !m.cfg.MinionDataCache); err != nil {
		return p, err
	}
	if err := m.authorize(ctx, j, calls, p.minions); err != nil || len(p.minions) == 0 {
		return p, err
	}
	if err := m.checkSize(j); err != nil {
		return p, err
	}
	if err := m.saveJob(ctx, j, p); err != nil {
		return p, err
	}
	if j.stockClient {
		if err := m.showJobToStockClient(j, p); err != nil {
			return p, err
		}
	}
	return p, m.send(ctx, j, p)
}

// authorize holds a restricted job to its grants.
func (m *master) authorize(ctx context.Context, j *job, calls []acl.Call, minions []string) error {
	if !j.restricted {
		return nil
	}
	covers := func(scope string) bool {
		ok, err := m.roster.Covers(ctx, roster.Target{Expr: scope, Type: "compound"}, minions...)
		if err != nil {
			m.log.Error("A grant's target cannot be used", "target", scope, "error", err)
		}
		return ok && len(minions) > 0
	}
	for _, call := range calls {
		if call.Fun == "saltutil.find_job" && j.peer == "" && len(j.grants) > 0 {
			continue // clients need it to wait for the jobs that they may run
		}
		switch j.grants.Publish(call, covers) {
		case acl.Nowhere:
			return fmt.Errorf("%w: no grant covers %.80s on this target", errNotAllowed, call.Fun)
		case acl.Selected:
			// Minions match targets themselves, on data that may be newer than the
			// cache. Without one, minions already holds all that could match.
			if m.cfg.MinionDataCache {
				j.target = roster.Target{Expr: value.Of(minions), Type: "list"}
			}
		}
	}
	return nil
}

func (m *master) checkSize(j *job) error {
	packed, err := pack.Encode(j.load())
	if limit := m.subscribers.MaxPayload() - envelopeBytes; err == nil && len(packed) > limit {
		err = fmt.Errorf("it is %d bytes and the limit is %d, a quarter of ipc_write_buffer", len(packed), limit)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errBadJob, err)
	}
	return nil
}

func (m *master) newJID() string {
	if m.cfg.UniqueJID {
		return fmt.Sprintf("%s_%d", jid.New(), os.Getpid())
	}
	return jid.New()
}

func (m *master) saveJob(ctx context.Context, j *job, p published) error {
	chosen := j.jid != ""
	for {
		if !chosen {
			j.jid = m.newJID()
		}
		err := m.store.SaveJob(ctx, store.Job{JID: j.jid, Load: j.load(), Minions: p.minions, Publisher: j.peer})
		switch {
		case !errors.Is(err, store.ErrExists):
			return err
		case chosen:
			return m.mayContinue(ctx, j) // a resent request, or the next part of a batch; minions run a jid once
		}
	}
}

// mayContinue keeps a restricted caller from the id of another's job, whose
// returns their client would take for its own, and whose record they would add to.
func (m *master) mayContinue(ctx context.Context, j *job) error {
	if !j.restricted {
		return nil
	}
	stored, err := m.store.Job(ctx, j.jid)
	if err == nil && stored.Load.Text("user") != j.user {
		return fmt.Errorf("%w: the id %s belongs to another user's job", errNotAllowed, j.jid)
	}
	return err
}

func (m *master) send(ctx context.Context, j *job, p published) (err error) {
	if err := m.rotateIfAsked(); err != nil {
		return err
	}
	load := j.load()
	m.fire("salt/job/"+j.jid+"/new", value.NewMap("jid", j.jid, "tgt_type", j.target.Type, "tgt", j.target.Expr,
		"user", j.user, "fun", j.fun, "arg", j.arg, "minions", p.minions, "missing", p.missing))
	m.fire("salt/job/"+j.jid+"/publish", load)
	var only []string // nil goes to all: only the minions know their present grains and pillar
	if slices.Contains([]string{"glob", "pcre", "list"}, j.target.Type) {
		only = p.minions
	}
	if m.cluster != nil {
		err = m.publishToCluster(ctx, j, only)
	} else {
		err = m.channel.Publish(load, func(payload []byte) error { return m.subscribers.Publish(payload, only) })
	}
	if err == nil {
		m.jobsPublished.Add(1)
	}
	return err
}
