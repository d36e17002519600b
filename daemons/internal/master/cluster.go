package master

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/monitor"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/framing/value"
)

const (
	pruneInterval = 5 * time.Second
	// publishPatience is less than a client's, so that it is told what became of its job.
	publishPatience = 20 * time.Second
)

// joinCluster returns the root of the session keys.
func (m *master) joinCluster(ctx context.Context, key *crypt.PrivateKey) (*crypt.Secret, error) {
	err := cluster.Patiently(ctx, func() error {
		unused, err := m.cluster.Unused(ctx)
		if err != nil {
			return err
		}
		// Every minion would be a stranger, and under auto_accept anyone could take its id.
		if left, _ := pki.NewDir(m.cfg.PKIDir).List(pki.Accepted); unused && len(left) > 0 {
			return fmt.Errorf("the database is empty, and %s has %d accepted keys: run brine move-store first", m.cfg.PKIDir, len(left))
		}
		return m.cluster.Join(ctx, key, m.cfg.IPCWriteBuffer, m.log)
	})
	if err != nil {
		return nil, err
	}
	return m.cluster.SessionRoot(), nil
}

func (m *master) clusterKey(ctx context.Context) (key *crypt.Secret, err error) {
	err = cluster.Patiently(ctx, func() (err error) {
		key, err = m.cluster.SharedKey(ctx)
		return err
	})
	return key, err
}

func (m *master) startCluster(ctx context.Context) error {
	node := m.cluster
	if node == nil {
		return nil
	}
	m.scope.Go("cluster's follower", func(ctx context.Context) error { return node.Follow(ctx, &clusterFollower{m: m}) })
	m.scope.Go("cluster's outbox", node.Write)
	m.every("presence report", cluster.ReportInterval, func(ctx context.Context) error { return node.Report(ctx, m.subscribersHere()) })
	m.everyOnOne("outbox", pruneInterval, func(ctx context.Context) error { return errors.Join(m.settleKey(ctx), node.Prune(ctx)) })
	m.clusterLoss.dropped = append(m.clusterLoss.dropped, node.Unsent.Load)
	monitor.Counter(m.monitor, "brine_master_outbox_missed_total", "Jobs and batches of events of other masters that were read too late.", node.Missed.Load)
	monitor.Gauge(m.monitor, "brine_master_leads", "1 on the master that runs the cluster's schedule and upkeep.", func() int {
		if node.Leads() {
			return 1
		}
		return 0
	})
	if err := m.follow("cluster", &m.clusterLoss.missed, node.Forward); err != nil {
		return err
	}
	return node.Await(ctx)
}

// leads reports whether this master does what only one of a cluster may.
func (m *master) leads() bool { return m.cluster == nil || m.cluster.Leads() }

// everyOnOne is every, for the master that leads.
func (m *master) everyOnOne(name string, interval time.Duration, fn func(context.Context) error) {
	m.every(name, interval, func(ctx context.Context) error {
		if !m.leads() {
			return nil
		}
		return fn(ctx)
	})
}

func (m *master) settleKey(ctx context.Context) error {
	if !m.cfg.RotateAESKey {
		return nil
	}
	return m.cluster.Settle(ctx)
}

func (m *master) publishToCluster(ctx context.Context, j *job, only []string) error {
	if err := m.settleKey(ctx); err != nil {
		return err
	}
	err := m.cluster.Publish(ctx, j.load(), only)
	if errors.Is(err, cluster.ErrUncertain) {
		return fmt.Errorf("%w; look for returns of %s", err, j.jid)
	}
	return err
}

// clusterFollower implements cluster.Follower.
type clusterFollower struct {
	m      *master
	hasKey bool
}

func (f *clusterFollower) Key(shared *crypt.Secret) error {
	if err := f.m.channel.Adopt(shared); err != nil {
		return err
	}
	if f.hasKey {
		f.m.rotated.Store(true)
		f.m.log.Info("Replaced the shared key")
	}
	f.hasKey = true
	return nil
}

func (f *clusterFollower) Job(serial int64, load *value.Map, only []string) error {
	payload, err := f.m.channel.Wrap(load, serial)
	if err != nil {
		return err
	}
	return f.m.subscribers.Publish(payload, only)
}

func (f *clusterFollower) Event(body []byte) error { return f.m.events.Relay(body) }
