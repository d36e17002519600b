package netapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

// recheckTimeout is how long a stream pauses for a master that is slow to confirm its token.
const recheckTimeout = 2 * time.Second

// Publish passes an event to every stream, without waiting for any. Events
// from one goroutine keep their order.
func (s *Server) Publish(e event.Packed) {
	if s.streams.count() == 0 {
		return
	}
	decoded, err := e.Decode()
	if err == nil {
		err = s.publish(e.Tag, decoded.Data)
	}
	if err != nil && !errors.Is(err, bus.ErrClosed) {
		s.cfg.Log.Warn("An event is streamed without its data", "tag", fmt.Sprintf("%.200s", e.Tag), "error", err)
		if err := s.publish(e.Tag, value.NewMap("_error", "VALUE_TRIMMED")); err != nil {
			s.cfg.Log.Error("An event cannot be streamed", "error", err)
		}
	}
}

// publish makes one frame for all: a line with the tag, then what a WebSocket gets too.
func (s *Server) publish(tag string, data *value.Map) error {
	text, err := s.cfg.JSON.Encode(value.NewMap("data", data, "tag", tag))
	if err != nil {
		return err
	}
	oneLine := strings.ReplaceAll(strings.ReplaceAll(tag, "\n", " "), "\r", " ")
	return s.events.Publish(fmt.Appendf(make([]byte, 0, len(tag)+len(text)+16), "tag: %s\ndata: %s\n\n", oneLine, text))
}

// A stream is one reader of events. Its context ends when its token does.
type stream struct {
	ctx    context.Context
	cancel context.CancelFunc
	token  string
	conn   *conn // may be nil
	// leaving is set once the stream ends by itself, so that it can say goodbye.
	leaving atomic.Bool
}

// openStream admits the holder of a session, or of a master's token, who may read events.
func (s *Server) openStream(r *request, id string) (*stream, error) {
	token := id
	session, isSession := s.sessions.open(id)
	if isSession {
		token = session.token
	} else if session.token != "" || !isToken(id) {
		return nil, errNoSession
	}
	t, err := s.backend.Lookup(r.Request.Context(), token)
	if err != nil {
		return nil, err
	}
	if !t.Events {
		s.cfg.Log.Warn("Refused events to a user who is not granted @events", "user", t.Data.Text("name"))
		return nil, errNoSession
	}
	st := &stream{token: token, conn: connOf(r.Request.Context())}
	st.ctx, st.cancel = context.WithDeadline(r.Request.Context(), t.expiry())
	if !s.streams.add(st) {
		st.cancel()
		return nil, busy("max_streams", s.cfg.MaxStreams, "streams are open")
	}
	// A logout since the first check would not have found this stream.
	if _, still := s.sessions.open(id); isSession && !still {
		s.streams.remove(st)
		return nil, errNoSession
	}
	return st, nil
}

func (s *Server) subscribe(r *request, st *stream) (sub *bus.Subscriber, leave func(), err error) {
	sub, err = s.events.Subscribe("stream to "+r.Request.RemoteAddr, nil, func() {
		if st.conn != nil && !st.leaving.Load() {
			st.conn.cut()
		}
	})
	if err != nil {
		return nil, nil, &Error{http.StatusServiceUnavailable, "The API is stopping."}
	}
	return sub, func() {
		st.leaving.Store(true)
		sub.Close()
	}, nil
}

// pump sends frames until the stream, its token or its subscription ends.
func (s *Server) pump(st *stream, sub *bus.Subscriber, send func([]byte) error, flush func()) {
	for s.pumpAWhile(st, sub, send, flush) {
		if !s.stands(st) {
			return
		}
	}
}

// stands asks the master whether a stream may go on. A master that cannot say
// has no events to give either, and is asked again.
func (s *Server) stands(st *stream) bool {
	ctx, cancel := context.WithTimeout(st.ctx, recheckTimeout)
	defer cancel()
	t, err := s.backend.Lookup(ctx, st.token)
	if err != nil {
		return statusOf(err) != http.StatusUnauthorized
	}
	return t.Events
}

// pumpAWhile reports whether it stopped only because the token is due to be checked.
func (s *Server) pumpAWhile(st *stream, sub *bus.Subscriber, send func([]byte) error, flush func()) bool {
	ctx, cancel := context.WithTimeout(st.ctx, s.cfg.TokenInterval)
	defer cancel()
	for ctx.Err() == nil {
		frames, _ := sub.Next(ctx) // the cause is in ctx or in sub
		for _, frame := range frames {
			if st.ctx.Err() != nil || send(frame) != nil {
				return false
			}
		}
		if flush(); sub.Err() != nil {
			return false
		}
	}
	return st.ctx.Err() == nil
}

func (s *Server) getEvents(r *request) error {
	if r.Request.URL.RawQuery != "" {
		return badRequest("The /events endpoint takes no query parameters; give the token in X-Auth-Token or in the session cookie.")
	}
	st, err := s.openStream(r, r.presented())
	if err != nil {
		return err
	}
	defer s.streams.remove(st)
	sub, leave, err := s.subscribe(r, st)
	if err != nil {
		return err
	}
	defer leave()
	r.Header("Content-Type", "text/event-stream;charset=utf-8")
	r.Header("Cache-Control", "no-cache")
	r.Header("X-Accel-Buffering", "no")
	send := func(frame []byte) error {
		_, err := r.Writer.Write(frame)
		return err
	}
	if r.Request.Method != http.MethodHead && send([]byte("retry: 400\n")) == nil {
		r.Writer.Flush()
		s.pump(st, sub, send, r.Writer.Flush)
	}
	return nil
}

// A streamSet bounds the open streams, and finds those of a token.
type streamSet struct {
	limit int

	mu  sync.Mutex
	all map[*stream]struct{}
}

func (s *streamSet) add(st *stream) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.all) >= s.limit {
		return false
	}
	if s.all == nil {
		s.all = map[*stream]struct{}{}
	}
	s.all[st] = struct{}{}
	return true
}

func (s *streamSet) remove(st *stream) {
	st.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, st)
}

func (s *streamSet) endAll(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for st := range s.all {
		if st.token == token {
			st.cancel()
		}
	}
}

func (s *streamSet) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.all)
}
