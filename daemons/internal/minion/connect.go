package minion

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/value"
)

// confirmLimit bounds the wait for a confirmation that not every master gives.
const confirmLimit = time.Second

var errFailback = errors.New("the first master is back")

// stayConnected serves every line, and fails only once all have been given up.
func (m *minion) stayConnected(ctx context.Context) error {
	if m.cfg.RandomStartupDelay > 0 {
		sleep(ctx, rand.N(m.cfg.RandomStartupDelay))
	}
	errs := make([]error, len(m.lines))
	var keepers sync.WaitGroup
	for i, l := range m.lines {
		keepers.Go(func() {
			k := &keeper{minion: m, line: l, order: slices.Clone(l.masters)}
			if errs[i] = k.run(onLine(ctx, l)); ctx.Err() == nil && len(m.lines) > 1 {
				m.log.Error("Gave up one of the masters", "master", l.current().at, "reason", errs[i])
			}
		})
	}
	keepers.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(errs...)
}

// keeper keeps one line connected.
type keeper struct {
	*minion
	line    *line
	order   []*uplink // in which to try the masters next
	greeted *uplink   // the master that last gave the pillar and was told of the start
}

// run serves a master, and finds one again whenever the link is lost.
func (k *keeper) run(ctx context.Context) error {
	retry := newRetryPolicy(k.cfg)
	for {
		var sub *transport.Subscription
		failures := inTurn(ctx, k.order, k.firstLimit(), func(u *uplink, limit time.Duration) (err error) {
			sub, err = k.connect(ctx, u, limit)
			return err
		})
		if failures == nil {
			since := time.Now()
			err := k.serve(ctx, sub)
			retry.served(time.Since(since))
			if errors.Is(err, errFailback) {
				k.order = slices.Clone(k.line.masters)
				continue
			}
			lost := k.line.current()
			lost.conn.CloseIdle() // they may be as silent as the subscription was
			k.order = append(slices.DeleteFunc(k.order, func(u *uplink) bool { return u == lost }), lost)
			failures = []error{err}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		k.line.fault.Store(new(errors.Join(failures...)))
		wait, err := retry.after(failures)
		if err != nil {
			return err
		}
		k.logFailures(failures, wait.Round(time.Millisecond))
		sleep(ctx, wait)
	}
}

// firstLimit is the time for a first try at a sign-in. With nowhere else to go, a
// minion that gave up in a storm would only join the back of the master's queue.
func (k *keeper) firstLimit() time.Duration {
	if len(k.order) > 1 {
		return k.cfg.AuthTimeout
	}
	return k.cfg.AuthTimeout * time.Duration(k.cfg.AuthTries)
}

func (k *keeper) logFailures(failures []error, wait time.Duration) {
	log := k.log.With("retry_in", wait)
	if len(failures) == 1 { // several name their masters themselves
		log = log.With("master", k.line.current().at)
	}
	for _, err := range failures {
		if turnedAway(err) {
			log.Error("The master turned this minion away", "reason", err)
		} else {
			log.Warn("No link to the master", "error", err)
		}
	}
}

// connect makes u the current master. Jobs that it publishes wait in the
// subscription while the pillar is fetched.
func (k *keeper) connect(ctx context.Context, u *uplink, limit time.Duration) (*transport.Subscription, error) {
	sub, err := u.join(ctx, limit)
	if err != nil {
		return nil, err
	}
	k.line.moveTo(u)
	if k.greeted != u {
		if err := k.refreshPillar(ctx); err != nil {
			sub.Close()
			return nil, err
		}
		// A job that the start event sets off must find the minion subscribed.
		select {
		case <-sub.Confirmed():
		case <-time.After(confirmLimit):
		case <-ctx.Done():
		}
		k.announce(ctx)
		k.greeted = u
	}
	k.log.Info("Connected to the master", "master", u.at)
	return sub, nil
}

// announce fires the start events. They are not fired again on coming back to
// the same master, since sites hang a highstate on them.
func (m *minion) announce(ctx context.Context) {
	tags := []string{"salt/minion/" + m.cfg.ID + "/start"}
	if m.cfg.EnableLegacyStartupEvents {
		tags = []string{"minion_start", tags[0]}
	}
	text := fmt.Sprintf("Minion %s started at %s", m.cfg.ID, time.Now().Format(time.ANSIC))
	for _, tag := range tags {
		load := value.NewMap("pretag", nil, "data", text, "tag", tag)
		if len(m.cfg.StartEventGrains) > 0 {
			load.Set("grains", m.someGrains(ctx, m.cfg.StartEventGrains))
		}
		m.tellMaster(ctx, load)
	}
}

func (m *minion) tellMaster(ctx context.Context, load *value.Map) {
	if m.env.Master == nil {
		return
	}
	if _, err := m.env.Master(ctx, "_minion_event", load); err != nil && ctx.Err() == nil {
		m.log.Error("Cannot send an event to the master", "tag", load.Get("tag"), "error", err)
	}
}

// serve takes jobs until the link is lost or the master is to be left, and closes sub.
func (k *keeper) serve(ctx context.Context, sub *transport.Subscription) error {
	defer sub.Close()
	u := k.line.current()
	k.line.up.Store(true)
	k.outbox.routes[k.line].wake()
	k.fire("__master_connected", value.NewMap("master", u.at.Host))
	k.becomeReady()
	k.newPillar.raise() // this may now be the main line
	if k.line.stale.Load() {
		k.chore(k.line, "pillar_refresh", k.refresh)
	}

	serving, leave := context.WithCancelCause(ctx)
	var watchers sync.WaitGroup
	watchers.Go(func() { k.keepMine(serving, k.line) })
	if every := k.cfg.MasterAliveInterval; every > 0 {
		watchers.Go(func() { leave(untilSilent(serving, u, every)) })
	}
	if every := k.cfg.FailbackInterval(); every > 0 && u != k.line.masters[0] {
		watchers.Go(func() { leave(k.untilBack(serving, k.line.masters[0], every)) })
	}
	leave(k.takeJobs(serving, u, sub))
	watchers.Wait()

	if ctx.Err() == nil { // at a shutdown, the last returns still use the line
		k.line.up.Store(false)
	}
	k.fire("__master_disconnected", value.NewMap("master", u.at.Host))
	return context.Cause(serving)
}

func (k *keeper) takeJobs(ctx context.Context, u *uplink, sub *transport.Subscription) error {
	for {
		payload, err := sub.Recv(ctx)
		if err != nil {
			return err
		}
		job, err := patiently(ctx, k.firstLimit(), func(ctx context.Context) (*value.Map, error) {
			return u.OpenPublish(ctx, payload)
		})
		switch {
		case errors.Is(err, channel.ErrBadPublish):
			k.log.Warn("Ignored a publish", "reason", err)
		case err != nil:
			return err
		default:
			k.line.taking.Begin()
			k.take(ctx, k.line, job)
			k.line.taking.End()
		}
	}
}

// untilSilent returns once a master fails to answer.
func untilSilent(ctx context.Context, u *uplink, every time.Duration) error {
	for {
		sleep(ctx, every)
		if err := u.ping(ctx); err != nil {
			return fmt.Errorf("it failed the check of master_alive_interval: %w", err)
		}
	}
}

// untilBack returns errFailback once a master would serve this minion. To answer
// is not enough: the minion would leave a working master for one that turns it away.
func (k *keeper) untilBack(ctx context.Context, u *uplink, every time.Duration) error {
	for sleep(ctx, every); ctx.Err() == nil; sleep(ctx, every) {
		sub, err := u.join(ctx, k.cfg.AuthTimeout)
		if err == nil {
			sub.Close()
			k.fire("__master_failback", value.NewMap("master", u.at.Host))
			return errFailback
		}
		k.log.Debug("Cannot go back to the first master yet", "master", u.at, "error", err)
	}
	return ctx.Err()
}
