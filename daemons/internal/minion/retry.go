package minion

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
)

// retryPolicy says how long a line waits after a round of its masters has failed.
type retryPolicy struct {
	cfg             *config.Minion
	outage, refusal *backoff
	started         bool // a master has been served, so the limits on start-up are past
	rounds, lookups int
}

func newRetryPolicy(c *config.Minion) *retryPolicy {
	return &retryPolicy{
		cfg:     c,
		outage:  newBackoff(c.ReconDefault, c.ReconMax, c.ReconRandomize),
		refusal: newBackoff(c.AcceptanceWaitTime, c.AcceptanceWaitTimeMax, true),
	}
}

// served notes a link that lasted so long.
func (r *retryPolicy) served(lasted time.Duration) {
	r.started = true
	r.refusal.reset()
	if lasted > r.cfg.ReconDefault { // a link that drops at once is no recovery
		r.outage.reset()
	}
}

// after takes each master's failure, and returns the wait or the reason to give up.
func (r *retryPolicy) after(failures []error) (time.Duration, error) {
	c, err := r.cfg, errors.Join(failures...)
	all := func(is func(error) bool) bool {
		return !slices.ContainsFunc(failures, func(err error) bool { return !is(err) })
	}
	switch {
	case all(rejected) && !c.RejectedRetry:
		return 0, &daemon.ExitError{Code: daemon.ExitNoPerm, Err: fmt.Errorf("%w; delete that key on the master with salt-key -d and start the minion again", err)}
	case all(turnedAway):
		return r.refusal.next(), nil
	case r.started:
		return r.outage.next(), nil
	}
	if r.rounds++; c.MasterTries > 0 && r.rounds >= c.MasterTries {
		return 0, fmt.Errorf("giving up after %d tries, as master_tries says: %w", r.rounds, err)
	}
	if !all(unresolved) || c.RetryDNS == 0 || c.Failover() {
		return r.outage.next(), nil
	}
	if r.lookups++; c.RetryDNSCount > 0 && r.lookups > c.RetryDNSCount {
		return 0, fmt.Errorf("giving up after %d tries, as retry_dns_count says: %w", r.lookups, err)
	}
	return max(c.RetryDNS, leastWait), nil
}

func rejected(err error) bool { return errors.Is(err, channel.ErrRejected) }

func turnedAway(err error) bool {
	return rejected(err) || errors.Is(err, channel.ErrPending) || errors.Is(err, channel.ErrFull) || errors.Is(err, channel.ErrMasterKey)
}

func unresolved(err error) bool {
	var dns *net.DNSError
	return errors.As(err, &dns)
}
