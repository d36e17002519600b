package master

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

type rotationState struct {
	rotating sync.Mutex  // keeps a publish from slipping between a request's removal and the new key
	rotated  atomic.Bool // since the last round of upkeep
}

func (m *master) startRotation(context.Context) error {
	m.every("key rotation", time.Second, func(ctx context.Context) error {
		if err := m.rotateIfAsked(); err != nil || !m.rotated.Swap(false) {
			return err
		}
		m.dropDeletedSubscribers()
		if !m.leads() {
			return nil
		}
		if m.cluster != nil {
			m.fire("key", value.NewMap("rotate_aes_key", true))
		}
		if m.cfg.PingOnRotate {
			ping := &job{fun: "test.ping", arg: value.NewList(), target: roster.Target{Expr: "*", Type: "glob"}, user: m.superuser}
			if _, err := m.publish(ctx, ping); err != nil {
				return err
			}
		}
		return m.pruneMinionData(ctx)
	})
	return nil
}

// rotateIfAsked replaces the shared key if salt-key has asked for that. It runs
// before every publish, so a deleted minion reads no job that comes after.
func (m *master) rotateIfAsked() error {
	m.rotating.Lock()
	defer m.rotating.Unlock()
	if asked, err := pki.TakeRotationRequest(m.cfg.CacheDir); !asked {
		return err
	}
	if m.cluster != nil { // a program that knows only the file has asked
		if err := m.cluster.Keys().Rotate(); err != nil {
			return errors.Join(err, pki.RequestRotation(m.cfg.CacheDir, m.cfg.ID))
		}
		return nil
	}
	if err := m.channel.Rotate(); err != nil {
		return err
	}
	m.rotated.Store(true)
	m.log.Info("Replaced the shared key")
	m.fire("key", value.NewMap("rotate_aes_key", true))
	return nil
}

func (m *master) dropDeletedSubscribers() {
	for _, peer := range m.subscribers.Peers() {
		if peer.ID != "" && m.roster.Keys.Lacks(pki.Accepted, peer.ID) {
			m.subscribers.Disconnect(peer.ID)
		}
	}
}
