package netapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

func (r *rig) fire(tag string, n any) {
	body, err := event.Encode(event.Event{Tag: tag, Data: value.NewMap("n", n)}, time.Now(), 0)
	must(r.t, err)
	packed, err := event.Parse(body)
	must(r.t, err)
	r.Publish(packed)
}

// follow opens /events. HTTP/1.0 keeps chunk headers out of the stream, and closes it at its end.
func (r *rig) follow(header string) *caller {
	r.t.Helper()
	c := r.dial().write("GET /events HTTP/1.0\r\n" + header + "\r\n\r\n")
	c.wantLine("HTTP/1.0 200 OK")
	for c.line() != "retry: 400" {
	}
	return c
}

func (c *caller) line() string {
	c.rig.t.Helper()
	line, err := c.in.ReadString('\n')
	must(c.rig.t, err)
	return strings.TrimSpace(line)
}

func (c *caller) wantLine(prefix string) {
	c.rig.t.Helper()
	if line := c.line(); !strings.HasPrefix(line, prefix) {
		c.rig.t.Fatalf("want %.80q; got %.80q", prefix, line)
	}
}

type socket struct {
	*websocket.Conn
	t   *testing.T
	ctx context.Context
	err error // of the dial
}

func (r *rig) socket(path string, header http.Header) *socket {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	ws, _, err := websocket.Dial(ctx, "ws://"+r.addr+path, &websocket.DialOptions{HTTPClient: client, HTTPHeader: header}) //nolint:bodyclose // Dial does
	if err == nil {
		r.t.Cleanup(func() { ws.CloseNow() }) //nolint:errcheck // it may be closed already
	}
	return &socket{ws, r.t, ctx, err}
}

func (s *socket) greet() {
	s.t.Helper()
	must(s.t, s.err)
	must(s.t, s.Write(s.ctx, websocket.MessageText, []byte(greeting)))
	s.want(acknowledged)
}

func (s *socket) want(prefix string) {
	s.t.Helper()
	if _, message, err := s.Read(s.ctx); err != nil || !strings.HasPrefix(string(message), prefix) {
		s.t.Fatalf("want %q; got %q, %v", prefix, message, err)
	}
}

func (s *socket) awaitEnd() (err error) {
	s.t.Helper()
	for err == nil {
		_, _, err = s.Read(s.ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		s.t.Fatal("the socket stayed open")
	}
	return err
}

func TestStreamsGetEveryEventInOrder(t *testing.T) {
	r := newRig(t, Config{})
	readers := []*caller{r.follow(auth), r.follow("Cookie: session_id=SESSION"), r.follow("X-Auth-Token: abc1")}
	ws := r.socket("/ws/"+r.session, nil)
	must(t, ws.err)
	r.fire("before the greeting", -1)
	ws.greet()
	for n := range 100 {
		r.fire("a\ndata: b", n)
	}
	for _, c := range readers {
		for range 3 {
			c.line()
		}
	}
	for n := range 100 {
		data := fmt.Sprintf("data: {'data': {'n': %d, ", n)
		ws.want(data)
		for _, c := range readers {
			c.wantLine("tag: a data: b")
			c.wantLine(data)
			c.line()
		}
	}
	for _, c := range readers {
		c.Close()
	}
	must(t, ws.Close(websocket.StatusNormalClosure, ""))
	eventually(t, "the streams are freed", func() bool { return r.streams.count()+r.events.Stats().Subscribers+r.conns.count() == 0 })
}

func TestStreamRefusals(t *testing.T) {
	r := newRig(t, Config{Origins: []string{"https://gui.example"}})
	deaf := r.login("deaf")
	r.call("GET /events", "", "X-Auth-Token: "+deaf).want(401)
	r.call("GET /ws/"+deaf, "").want(401)
	r.call("GET /events?token=abc1", "").want(400, "no query parameters")
	r.call("GET /ws?format_events", "", auth).want(400, "format_events is not implemented")
	r.call("GET /ws", "", auth).want(426)
	for origin, allowed := range map[string]bool{"https://other.example": false, "https://gui.example": true, "http://" + r.addr: true} {
		ws := r.socket("/ws", http.Header{"Origin": {origin}, "Cookie": {"session_id=" + r.session}})
		if (ws.err == nil) != allowed {
			t.Errorf("a page from %s with the cookie: %v", origin, ws.err)
		}
	}
	ws := r.socket("/ws/abc1", http.Header{"Origin": {"https://other.example"}})
	ws.greet()
	must(t, ws.Write(ws.ctx, websocket.MessageText, make([]byte, maxMessage)))
	ws.want(acknowledged)
	must(t, ws.Write(ws.ctx, websocket.MessageText, make([]byte, maxMessage+1)))
	if err := ws.awaitEnd(); websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
		t.Error(err)
	}
}

func TestStreamCount(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{MaxStreams: 2}})
	first := r.follow(auth)
	r.socket("/ws/abc1", nil).greet()
	r.call("GET /events", "", auth).want(503, "max_streams")
	first.Close()
	eventually(t, "a place is free", func() bool { return r.streams.count() == 1 })
	r.follow(auth)
}

func TestStalledStreamsAreCut(t *testing.T) {
	r := newRig(t, Config{Bus: bus.Config{SubscriberBytes: 256 << 10}})
	stalled, keen := r.follow(auth), r.follow(auth)
	r.socket("/ws/abc1", nil).greet()
	for sent := 0; r.events.Stats().Drops.Slow < 2; sent++ {
		if sent > 5000 {
			t.Fatal("the stalled streams were never cut")
		}
		r.fire("big", strings.Repeat("x", 32<<10))
		keen.wantLine("tag: big")
		keen.wantLine("data: {'data': {'n': 'xxx")
		keen.line()
	}
	eventually(t, "both are freed, though neither reads", func() bool { return r.streams.count() == 1 && r.conns.count() == 1 })
	stalled.awaitEnd()

	r.fire("too big", strings.Repeat("x", 64<<10))
	keen.wantLine("tag: too big")
	keen.wantLine("data: {'data': {'_error': 'VALUE_TRIMMED'}")
}

func TestStreamEndsWithItsToken(t *testing.T) {
	for name, c := range map[string]struct {
		lifetime, interval time.Duration
		end                func(*rig)
	}{
		"expiry":     {time.Second, time.Hour, func(*rig) {}},
		"logout":     {time.Hour, time.Hour, func(r *rig) { r.call("POST /logout", "", auth).want(200) }},
		"revocation": {time.Hour, 10 * time.Millisecond, func(r *rig) { r.fake.with(func() { delete(r.fake.tokens, "abc2") }) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{Limits: Limits{TokenInterval: c.interval}})
			bystander := r.follow(auth)
			r.fake.with(func() { r.fake.lifetime, r.fake.keeps = c.lifetime, true })
			r.session = r.login("bo")
			sse, ws := r.follow(auth), r.socket("/ws/"+r.session, nil)
			ws.greet()
			c.end(r)
			sse.awaitEnd()
			if err := ws.awaitEnd(); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
				t.Error(err)
			}
			r.fire("after", 1)
			bystander.wantLine("tag: after")
		})
	}
}

func TestStreamOutlastsTheMaster(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{TokenInterval: time.Millisecond}})
	c := r.follow(auth)
	r.fake.with(func() { r.fake.down = true })
	for range 50 {
		r.call("GET /events", "", auth).want(503)
	}
	r.fire("back", 1)
	c.wantLine("tag: back")
}

func TestLateGreetingDoesNotOutliveTheToken(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{TokenInterval: time.Hour}})
	ws := r.socket("/ws/"+r.session, nil)
	must(t, ws.err)
	r.fake.with(func() { clear(r.fake.tokens) })
	must(t, ws.Write(ws.ctx, websocket.MessageText, []byte(greeting)))
	if _, message, err := ws.Read(ws.ctx); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("got %q, %v", message, err)
	}
}
