package master

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

type presenceState struct {
	// A recent answer of connected, so that a storm of sign-ins shares one.
	headcount struct {
		sync.Mutex
		present map[string]string
		at      time.Time
	}
}

func (m *master) startPresence(context.Context) error {
	if !m.cfg.PresenceEvents {
		return nil
	}
	var before map[string]string
	m.every("presence", m.cfg.LoopInterval, func(ctx context.Context) error {
		now, err := m.connected(ctx)
		if err != nil {
			return err
		}
		if !m.leads() { // it keeps up, for when it does
			before = now
			return nil
		}
		if came, went := without(now, before), without(before, now); len(came)+len(went) > 0 {
			m.fire("salt/presence/change", value.NewMap("new", came, "lost", went))
		}
		m.fire("salt/presence/present", value.NewMap("present", without(now, nil)))
		before = now
		return nil
	})
	return nil
}

func without(a, b map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(id string) bool { _, ok := b[id]; return ok })
}

// connected returns the address of each accepted minion on the publish port.
// A TCP subscriber proves its id. A ZeroMQ one says nothing, so it is taken to
// be every minion whose cached grains hold its address, as Salt takes it.
func (m *master) connected(ctx context.Context) (map[string]string, error) {
	all := m.subscribersHere()
	if m.cluster != nil {
		if err := m.cluster.AddOthers(ctx, all); err != nil {
			return nil, err
		}
	}
	present, anonymous := all.Proven, all.Anonymous
	if len(anonymous) > 0 {
		if err := m.matchAddresses(ctx, anonymous, present); err != nil {
			return nil, err
		}
	}
	accepted, err := m.roster.Keys.List(pki.Accepted)
	slices.Sort(accepted)
	maps.DeleteFunc(present, func(id, _ string) bool { _, ok := slices.BinarySearch(accepted, id); return !ok })
	return present, err
}

func (m *master) subscribersHere() cluster.Subscribers {
	here := cluster.Subscribers{Proven: map[string]string{}, Anonymous: map[string]bool{}}
	for _, peer := range m.subscribers.Peers() {
		host, _, _ := net.SplitHostPort(peer.Remote.String())
		if peer.ID != "" {
			here.Proven[peer.ID] = host
		} else {
			here.Anonymous[host] = true
		}
	}
	return here
}

func (m *master) matchAddresses(ctx context.Context, addresses map[string]bool, present map[string]string) error {
	for entry, err := range m.store.EachData(ctx, store.Grains) {
		if err != nil {
			return err
		}
		var own []string
		for _, grain := range []string{"ipv4", "ipv6"} {
			list, _ := pack.Decode(entry.Packed.Field(grain), pack.Limits{}) // a minion may lack the grain
			own = append(own, value.NewMap(grain, list).Strings(grain)...)
		}
		if addr, ok := connectedFrom(own, addresses); ok {
			present[entry.ID] = addr
		}
	}
	return nil
}

// connectedFrom picks the address among a minion's own that has a subscriber.
// Every host has the loopback addresses, so those count only for a minion whose
// other addresses are this host's.
func connectedFrom(own []string, subscribers map[string]bool) (string, bool) {
	var loopback string
	var others []string
	for _, addr := range own {
		switch ip := net.ParseIP(addr); {
		case !ip.IsLoopback() && subscribers[addr]:
			return addr, true
		case !ip.IsLoopback():
			others = append(others, addr)
		case subscribers[addr]:
			loopback = addr
		}
	}
	return loopback, loopback != "" && (len(others) == 0 || isOwnAddress(others[0]))
}

func isOwnAddress(addr string) bool {
	own, _ := net.InterfaceAddrs() // on failure nothing is ours
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.String() == addr
	})
}

// hasRoom applies max_minions, which counts connected minions.
func (m *master) hasRoom(ctx context.Context, id string) bool {
	if m.cfg.MaxMinions == 0 {
		return true
	}
	h := &m.headcount
	h.Lock()
	defer h.Unlock()
	if time.Since(h.at) > 5*time.Second {
		present, err := m.connected(ctx)
		if err != nil {
			m.log.Error("Cannot count minions for max_minions", "error", err)
			return false
		}
		h.present, h.at = present, time.Now()
	}
	if _, ok := h.present[id]; !ok && len(h.present) >= m.cfg.MaxMinions {
		return false
	}
	if m.roster.Keys.Accepted(id) != nil || m.cfg.AutoAccept {
		h.present[id] = "" // it is about to connect
	}
	return true
}
