package minion

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
)

const (
	// freshSenders matches the connections that a transport.Client makes.
	freshSenders = 4
	// maxStrikes is how often a large return may fail, while its master is well,
	// before it is taken for too large.
	maxStrikes = 5
)

// route is the part of the outbox that sends on one line.
type route struct {
	outbox *outbox
	line   *line
	fresh  chan *parcel
	nudge  chan struct{}
	acks   atomic.Int64
}

// wake has the held results looked at.
func (r *route) wake() {
	select {
	case r.nudge <- struct{}{}:
	default:
	}
}

// sendFresh runs until the queue is closed. Once ctx has ended, it holds what comes.
func (r *route) sendFresh(ctx context.Context) {
	for p := range r.fresh {
		r.outbox.tried(p, r.send(ctx, p))
	}
}

// sendHeld sends one result at a time, which keeps them in order and spares a
// master that has just come back to a whole fleet.
func (r *route) sendHeld(ctx context.Context) {
	o := r.outbox
	retry := newBackoff(o.cfg.ReconDefault, o.cfg.ReconMax, true)
	for ctx.Err() == nil {
		o.trim()
		var p *parcel
		if r.line.up.Load() {
			p = o.claim(r)
		}
		switch {
		case p == nil:
			retry.reset()
			select {
			case <-ctx.Done():
			case <-r.nudge:
			case <-time.After(min(o.cfg.HeldReturnsMaxAge, time.Minute)):
			}
		case r.resend(ctx, p):
			retry.reset()
			o.discard(p)
		default:
			o.release(p)
			sleep(ctx, retry.next())
		}
	}
}

// resend reports whether the master took a claimed parcel.
func (r *route) resend(ctx context.Context, p *parcel) bool {
	size := p.entry.Size()
	if p.killed.Swap(false) {
		p.replace(fmt.Errorf("the job was killed while its return of %d bytes waited for the master to take it", size))
	}
	err := r.send(ctx, p)
	if err == nil {
		return true
	}
	if p.entry.Size() <= smallReturn || !r.isOwnFault(ctx, p, err) {
		return false
	}
	if p.strikes++; p.strikes >= maxStrikes {
		why := fmt.Sprintf("the job ran, but the master would not take its return of %d bytes (see the master's max_request_size)", size)
		if path := p.entry.SetAside(); path != "" && p.saved {
			why += "; it is set aside on the minion as " + path
		}
		r.outbox.log.Error("Gave up a return that the master will not take", "jid", p.jid, "outcome", why, "error", err)
		p.replace(errors.New(why))
	}
	return false
}

// isOwnFault reports whether a parcel failed although its master is well. A
// master does not say that a request is too large: it hangs up. One whose disk is
// nearly full does answer, and may still take smaller returns.
func (r *route) isOwnFault(ctx context.Context, p *parcel, err error) bool {
	before := p.acks
	p.acks = r.acks.Load()
	switch {
	case ctx.Err() != nil, !r.line.up.Load(), errors.Is(err, transport.ErrNotSent), errors.Is(err, channel.ErrFailed):
		return false
	case p.acks > before:
		return true
	}
	return errors.Is(err, transport.ErrNoReply) && r.line.current().ping(ctx) == nil
}

func (r *route) send(ctx context.Context, p *parcel) error {
	load, err := p.load()
	if err != nil {
		return fmt.Errorf("%w: %w", transport.ErrNotSent, err)
	}
	reply, err := r.line.once(ctx, (*channel.Client).Call, "_return", load)
	if reply == false {
		r.outbox.log.Error("The master refused a return; its log says why", "jid", p.jid)
	} else if err == nil {
		r.acks.Add(1)
	}
	return err
}
