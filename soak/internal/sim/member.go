package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// As in Brine's minion with default settings.
const (
	signInTimeout  = 7 * 5 * time.Second // auth_tries times auth_timeout
	longestSignIn  = 75 * time.Second
	requestTimeout = time.Minute
	firstRetry     = time.Second
	longestRetry   = 10 * time.Second
)

// Counts is what a minion has done.
type Counts struct {
	Ready   bool // it has its pillar, and is subscribed
	Refused bool // the master turned its last sign-in away
	SignIns int  // sent, whether or not they were answered
	GivenUp int  // sign-ins that got no answer, as when auth_timeout ran out in the master's queue
	Jobs    int  // that it matched
	Returns int  // that the master acknowledged
	Errors  int  // lost and refused connections included

	LastError string
}

// A member is a minion of a simulated fleet. It keeps its link as Brine's minion
// does with default settings, but runs one job at a time.
type member struct {
	*Minion
	crew    *crew
	greeted bool

	mu     sync.Mutex
	counts Counts
}

func (m *member) count(change func(*Counts)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.counts)
}

func (m *member) fault(err error) {
	m.count(func(c *Counts) {
		c.Errors++
		c.LastError = err.Error()
	})
}

// run calls started once its first attempt to connect has ended.
func (m *member) run(ctx context.Context, started func()) {
	defer m.Close()
	started = sync.OnceFunc(started)
	for retry := firstRetry; ; {
		jobs, err := m.connect(ctx)
		started()
		if err == nil {
			m.count(func(c *Counts) { c.Ready, c.Refused = true, false })
			since := time.Now()
			err = m.serve(ctx, jobs)
			jobs.close()
			if time.Since(since) > firstRetry {
				retry = firstRetry
			}
		}
		refused := errors.Is(err, channel.ErrPending) || errors.Is(err, channel.ErrRejected)
		m.count(func(c *Counts) { c.Ready, c.Refused = false, refused })
		m.fault(err)
		if refused {
			retry = longestRetry
		}
		if !backOff(ctx, &retry) {
			return
		}
	}
}

// backOff sleeps for between half and all of wait, and doubles it.
func backOff(ctx context.Context, wait *time.Duration) bool {
	jittered := *wait - rand.N(*wait/2)
	*wait = min(2**wait, longestRetry)
	return sleep(ctx, jittered)
}

// patiently calls a step that may sign in, with twice the time whenever that runs out.
func patiently[T any](ctx context.Context, step func(context.Context) (T, error)) (T, error) {
	for limit := signInTimeout; ; limit *= 2 {
		limited, cancel := context.WithTimeout(ctx, limit)
		result, err := step(limited)
		slow := err != nil && limited.Err() != nil && ctx.Err() == nil
		cancel()
		if !slow || 2*limit > longestSignIn {
			return result, err
		}
	}
}

func (m *member) connect(ctx context.Context) (*wire, error) {
	port, err := patiently(ctx, m.SignIn)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	hello, err := m.Hello(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := m.line.subscribe(ctx, port, hello)
	if err == nil && !m.greeted {
		if err = m.greet(ctx); err != nil {
			jobs.close()
		}
	}
	return jobs, err
}

// greet fetches the pillar and fires the start events.
func (m *member) greet(ctx context.Context) error {
	if _, err := m.Pillar(ctx); err != nil {
		return fmt.Errorf("fetching the pillar: %w", err)
	}
	text := fmt.Sprintf("Minion %s started at %s", m.ID, time.Now().Format(time.ANSIC))
	for _, tag := range []string{"minion_start", "salt/minion/" + m.ID + "/start"} {
		if _, err := m.Call(ctx, "_minion_event", value.NewMap("pretag", nil, "data", text, "tag", tag)); err != nil {
			return err
		}
	}
	m.greeted, m.Grains = true, nil // they are made again when a job needs them
	return nil
}

// serve takes jobs until the link is lost.
func (m *member) serve(ctx context.Context, jobs *wire) error {
	for {
		payload, err := jobs.receive(ctx)
		if err != nil {
			return err
		}
		// On TCP, 3006 sends the envelope itself, and 3008 sends it packed into bytes.
		if inner, packed := pack.Raw(payload).Bytes(); packed && m.line.at.Transport == fleet.TCP {
			payload = inner
		}
		job, err := patiently(ctx, func(ctx context.Context) (*value.Map, error) { return m.OpenPublish(ctx, payload) })
		if err != nil && !errors.Is(err, channel.ErrBadPublish) {
			return err
		}
		if err == nil {
			err = m.crew.verify(payload)
		}
		if err == nil {
			err = m.take(ctx, job)
		}
		if err != nil {
			m.fault(err)
		}
	}
}

// take runs a job that matches, and sends its return until that is acknowledged.
func (m *member) take(ctx context.Context, job *value.Map) error {
	if mine, err := matches(m.ID, job); !mine {
		return err
	}
	m.count(func(c *Counts) { c.Jobs++ })
	result, err := answer(m.ID, job)
	if err != nil {
		return err
	}
	for retry := firstRetry; ; {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		err := m.Return(limited, job.Text("jid"), job.Text("fun"), job.List("arg"), result)
		cancel()
		if err == nil {
			m.count(func(c *Counts) { c.Returns++ })
			return nil
		}
		if m.fault(err); !backOff(ctx, &retry) {
			return ctx.Err()
		}
	}
}
