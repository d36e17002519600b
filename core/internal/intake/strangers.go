package intake

import (
	"container/list"
	"sync"
)

// strangers are the guests of one port that may be closed to make room. A limit for
// each address would not do, since NAT puts a whole fleet behind one.
type strangers struct {
	mu     sync.Mutex
	guests list.List // of *Guest, the longest unheard first
}

func (s *strangers) add(g *Guest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g.place = s.guests.PushBack(g)
}

// remove reports whether g was still a stranger.
func (s *strangers) remove(g *Guest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.place == nil {
		return false
	}
	s.guests.Remove(g.place)
	g.place = nil
	return true
}

// takeOldest returns the guest to close, or nil if all are known.
func (s *strangers) takeOldest() *Guest {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.guests.Len() > 0 {
		g := s.guests.Remove(s.guests.Front()).(*Guest)
		if g.place = nil; g.known == nil || !g.known() {
			return g
		}
	}
	return nil
}

// Vouch keeps the guest from being closed to make room, and reports whether that is news.
func (g *Guest) Vouch() bool { return g.strangers.remove(g) }

// VouchIf is Vouch, if known says so when the guest is next to be closed. It must be quick.
func (g *Guest) VouchIf(known func() bool) {
	g.strangers.mu.Lock()
	defer g.strangers.mu.Unlock()
	g.known = known
}

// Heard notes a whole message, which makes a stranger the last to be closed.
func (g *Guest) Heard() {
	g.strangers.mu.Lock()
	defer g.strangers.mu.Unlock()
	if g.place != nil {
		g.strangers.guests.MoveToBack(g.place)
	}
}
