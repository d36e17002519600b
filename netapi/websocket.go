package netapi

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// greeting is what a client sends when it is ready for events.
	greeting     = "websocket client ready"
	acknowledged = "server received message"
	// maxMessage bounds what a client sends, which is only ever the greeting.
	maxMessage = 4096
)

func (s *Server) getWebSocket(r *request) error {
	if r.Request.URL.Query().Has("format_events") {
		return badRequest("format_events is not implemented; leave it out to get the events as they are.")
	}
	st, err := s.openStream(r, cmp.Or(r.Param("token"), r.presented()))
	if err != nil {
		return err
	}
	defer s.streams.remove(st)
	// A browser adds the cookie for any page, so only then does the page's origin matter.
	byCookie := r.Param("token") == "" && r.GetHeader(tokenHeader) == ""
	options := &websocket.AcceptOptions{InsecureSkipVerify: !byCookie || s.trusts(r.GetHeader("Origin"))}
	ws, err := websocket.Accept(r.Writer, r.Request, options)
	if err != nil {
		s.cfg.Log.Debug("Refused a WebSocket", "error", err) // Accept has answered
		return nil
	}
	ws.SetReadLimit(maxMessage)

	// The end of a read's context drops the connection without a goodbye, so it has its own.
	reading, stopReading := context.WithCancel(r.Request.Context())
	greeted := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		defer st.cancel()
		acknowledge(reading, ws, greeted)
	})
	defer reader.Wait()
	defer stopReading()
	status, reason := s.feedSocket(r, st, ws, greeted)
	if err := ws.Close(status, reason); err != nil {
		s.cfg.Log.Debug("A WebSocket ended without a goodbye", "error", err)
	}
	return nil
}

// acknowledge answers each message until the connection ends. It leaves the
// answer to the greeting to the caller, which first subscribes.
func acknowledge(ctx context.Context, ws *websocket.Conn, greeted chan<- struct{}) {
	for {
		_, message, err := ws.Read(ctx)
		if err != nil {
			return
		}
		if greeted != nil && string(message) == greeting {
			close(greeted)
			greeted = nil
		} else if ws.Write(ctx, websocket.MessageText, []byte(acknowledged)) != nil {
			return
		}
	}
}

// feedSocket sends events from the greeting on, and returns why it stopped.
func (s *Server) feedSocket(r *request, st *stream, ws *websocket.Conn, greeted <-chan struct{}) (websocket.StatusCode, string) {
	const ended = "the token has ended"
	select {
	case <-greeted:
	case <-st.ctx.Done():
		return websocket.StatusPolicyViolation, ended
	case <-time.After(s.cfg.IdleTimeout):
		return websocket.StatusPolicyViolation, "no '" + greeting + "' came within idle_timeout"
	}
	if !s.stands(st) { // the greeting may have been long in coming
		return websocket.StatusPolicyViolation, ended
	}
	sub, leave, err := s.subscribe(r, st)
	if err != nil {
		return websocket.StatusGoingAway, http.StatusText(statusOf(err))
	}
	defer leave()
	if ws.Write(st.ctx, websocket.MessageText, []byte(acknowledged)) == nil {
		s.pump(st, sub, func(frame []byte) error {
			_, data, _ := bytes.Cut(frame, []byte("\n"))
			return ws.Write(st.ctx, websocket.MessageText, data)
		}, func() {})
	}
	return websocket.StatusPolicyViolation, ended
}
