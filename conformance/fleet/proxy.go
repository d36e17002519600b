package fleet

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// Proxy relays TCP connections to a loopback port, and can break them.
type Proxy struct {
	Port int // where it listens

	target   int
	listener net.Listener
	running  sync.WaitGroup

	mu       sync.Mutex
	changed  sync.Cond // a link was resumed or cut
	links    map[*link]struct{}
	accepted int
	stalled  bool
	closed   bool
	delay    time.Duration
	fuse     int // bytes until a connection is cut; 0 for none
	limit    int // bytes that may still be recorded
	recorded []*Traffic
}

// Traffic is what one connection carried in each direction.
type Traffic struct{ FromClient, FromServer []byte }

// A link's other fields are guarded by the proxy's lock.
type link struct {
	client, server net.Conn
	traffic        *Traffic
	stalled, cut   bool
	deaf           bool
}

// Proxy starts a proxy in front of a loopback port. It lives until Close.
func (f *Fleet) Proxy(target int) (*Proxy, error) {
	port, err := f.Port()
	if err != nil {
		return nil, err
	}
	p := &Proxy{Port: port, target: target, links: map[*link]struct{}{}}
	p.changed.L = &p.mu
	if p.listener, err = net.Listen("tcp", Addr(port)); err != nil {
		return nil, err
	}
	p.running.Go(p.accept)
	return p, f.own(p)
}

// Cut closes the open connections. New ones are still accepted.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		p.cut(l)
	}
}

// Stall makes every connection silent until Resume, new ones too. Neither bytes
// nor closes pass, though the kernel still answers TCP keepalives.
func (p *Proxy) Stall() { p.setStalled(true, true) }

// Strand stalls the open connections but not new ones, as a firewall does that
// has lost its table.
func (p *Proxy) Strand() { p.setStalled(true, false) }

// Deafen leaves the open connections half open: the server still gets what the
// client sends, and the client gets nothing, not even a close.
func (p *Proxy) Deafen() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.deaf = true
	}
}

// Delay holds up each piece of traffic, of at most 32 KiB, for d.
func (p *Proxy) Delay(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = d
}

// CutAfter lets n more bytes pass, in either direction, and then closes the
// connection that carried the last of them.
func (p *Proxy) CutAfter(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fuse = n
}

// Resume undoes Stall and Strand, and delivers what was held back.
func (p *Proxy) Resume() { p.setStalled(false, false) }

func (p *Proxy) setStalled(open, future bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalled = future
	for l := range p.links {
		l.stalled = open
	}
	p.changed.Broadcast()
}

// Accepted counts the connections relayed so far.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

// Record keeps the first limit bytes, in all, of the connections made from now on.
func (p *Proxy) Record(limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = limit
}

// Recorded returns a copy of what was recorded, oldest connection first.
func (p *Proxy) Recorded() []Traffic {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []Traffic
	for _, t := range p.recorded {
		all = append(all, Traffic{bytes.Clone(t.FromClient), bytes.Clone(t.FromServer)})
	}
	return all
}

// Close stops listening, cuts every connection and waits for its relay.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	_ = p.listener.Close() // fails only when closed already
	p.Cut()
	p.running.Wait()
	return nil
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", Addr(p.target))
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{client: client, server: server}
		p.mu.Lock()
		p.links[l] = struct{}{}
		p.accepted++
		l.stalled = p.stalled
		if p.limit > 0 {
			l.traffic = new(Traffic)
			p.recorded = append(p.recorded, l.traffic)
		}
		if p.closed {
			p.cut(l)
		}
		p.mu.Unlock()
		p.running.Go(func() { p.relay(l, client, server) })
		p.running.Go(func() { p.relay(l, server, client) })
	}
}

// relay copies one direction. The end of either direction ends the link.
func (p *Proxy) relay(l *link, from, to net.Conn) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		n, delay, last := p.pass(l, from, buf[:n])
		if time.Sleep(delay); err == nil {
			_, err = to.Write(buf[:n])
		}
		if err != nil || last {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.cut(l)
			return
		}
	}
}

// pass waits out a stall, and says how much of data goes on, when, and whether the link ends with it.
func (p *Proxy) pass(l *link, from net.Conn, data []byte) (n int, delay time.Duration, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for (l.stalled || l.deaf && from == l.server) && !l.cut {
		p.changed.Wait()
	}
	if p.fuse > 0 && !l.cut {
		data = data[:min(len(data), p.fuse)]
		p.fuse -= len(data)
		last = p.fuse == 0
	}
	p.record(l, from, data)
	return len(data), p.delay, last
}

// record needs the lock held.
func (p *Proxy) record(l *link, from net.Conn, data []byte) {
	if l.traffic == nil || l.cut {
		return
	}
	data = data[:min(len(data), p.limit)]
	p.limit -= len(data)
	if from == l.client {
		l.traffic.FromClient = append(l.traffic.FromClient, data...)
	} else {
		l.traffic.FromServer = append(l.traffic.FromServer, data...)
	}
}

// cut needs the lock held.
func (p *Proxy) cut(l *link) {
	l.cut = true
	_ = l.client.Close()
	_ = l.server.Close()
	delete(p.links, l)
	p.changed.Broadcast()
}
