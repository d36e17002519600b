package minion

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

// maxSignInWait caps how far auth_timeout is stretched for a busy master.
const maxSignInWait = time.Minute

// stayConnected serves the master, and comes back to it whenever the link is lost.
func (m *minion) stayConnected(ctx context.Context) error {
	c := m.cfg
	if c.RandomStartupDelay > 0 {
		sleep(ctx, rand.N(c.RandomStartupDelay))
	}
	outage := newBackoff(c.ReconDefault, c.ReconMax, c.ReconRandomize)
	refusal := newBackoff(c.AcceptanceWaitTime, c.AcceptanceWaitTimeMax, true)
	for failures := 0; ; {
		sub, err := m.connect(ctx)
		if err == nil {
			failures = 0
			refusal.reset()
			since := time.Now()
			err = m.serve(ctx, sub)
			if time.Since(since) > c.ReconDefault { // a link that drops at once is no recovery
				outage.reset()
			}
		}
		var wait time.Duration
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, channel.ErrRejected) && !c.RejectedRetry:
			return &daemon.ExitError{Code: daemon.ExitNoPerm, Err: fmt.Errorf("%w; delete that key on the master with salt-key -d and start the minion again", err)}
		case turnedAway(err):
			wait = refusal.next()
			m.log.Error("The master turned this minion away", "master", c.Masters[0], "reason", err, "retry_in", wait.Round(time.Millisecond))
		default:
			if failures++; c.MasterTries > 0 && failures >= c.MasterTries && !m.announced {
				return fmt.Errorf("giving up after %d tries, as master_tries says: %w", failures, err)
			}
			wait = outage.next()
			m.log.Warn("No link to the master", "master", c.Masters[0], "error", err, "retry_in", wait.Round(time.Millisecond))
		}
		sleep(ctx, wait)
	}
}

func turnedAway(err error) bool {
	return errors.Is(err, channel.ErrPending) || errors.Is(err, channel.ErrRejected) ||
		errors.Is(err, channel.ErrFull) || errors.Is(err, channel.ErrMasterKey)
}

// connect signs in and subscribes. Jobs published from then on wait in the
// subscription while the first pillar is fetched.
func (m *minion) connect(ctx context.Context) (*transport.Subscription, error) {
	port, err := patiently(ctx, m.cfg.AuthTimeout, m.master.SignIn)
	if err != nil {
		return nil, err
	}
	sub, err := m.master.subscribe(ctx, port)
	if err != nil {
		return nil, err
	}
	if !m.announced {
		if err := m.refreshPillar(ctx); err != nil {
			sub.Close()
			return nil, err
		}
		m.announce(ctx)
		m.announced = true
	}
	m.log.Info("Connected to the master", "master", m.cfg.Masters[0])
	return sub, nil
}

// patiently calls a step that may sign in, doubling its time limit whenever that
// runs out. In a storm the master is slow but getting there, and a fleet that
// kept giving up would waste the work done for it.
func patiently[T any](ctx context.Context, limit time.Duration, step func(context.Context) (T, error)) (T, error) {
	for ; ; limit *= 2 {
		limited, cancel := context.WithTimeout(ctx, limit)
		result, err := step(limited)
		cancel()
		if !errors.Is(err, transport.ErrNoReply) || !errors.Is(err, context.DeadlineExceeded) || limit*2 > maxSignInWait {
			return result, err
		}
	}
}

// announce fires the start events. They are not fired again after an outage,
// since sites hang a highstate on them.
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
	if _, err := m.env.Master(ctx, "_minion_event", load); err != nil && ctx.Err() == nil {
		m.log.Error("Cannot send an event to the master", "tag", load.Get("tag"), "error", err)
	}
}

// serve takes jobs until the link is lost, and closes sub.
func (m *minion) serve(ctx context.Context, sub *transport.Subscription) error {
	defer sub.Close()
	link := value.NewMap("master", m.cfg.Masters[0].Host)
	m.fire("__master_connected", link)
	defer m.fire("__master_disconnected", link)
	m.outbox.wake()
	for {
		payload, err := sub.Recv(ctx)
		if err != nil {
			return err
		}
		job, err := patiently(ctx, m.cfg.AuthTimeout, func(ctx context.Context) (*value.Map, error) {
			return m.master.OpenPublish(ctx, payload)
		})
		switch {
		case errors.Is(err, channel.ErrBadPublish):
			m.log.Warn("Ignored a publish", "reason", err)
		case err != nil:
			return err
		default:
			m.take(ctx, job)
		}
	}
}
