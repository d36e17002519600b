package netapi

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/framing/value"
)

type stats struct {
	start                    time.Time
	requests, active         atomic.Int64
	bytesWritten, timeWorked atomic.Int64
}

// record counts a request, and writes its line in the access log.
func (s *Server) record(c *gin.Context) {
	began := time.Now()
	s.stats.requests.Add(1)
	s.stats.active.Add(1)
	defer s.stats.active.Add(-1)
	c.Next()
	size := max(c.Writer.Size(), 0)
	s.stats.bytesWritten.Add(int64(size))
	s.stats.timeWorked.Add(int64(time.Since(began)))
	s.cfg.OnAnswer(c.FullPath(), c.Writer.Status())
	if s.cfg.AccessLog == nil {
		return
	}
	// Neither the query nor the rest of a socket's path is logged: either may hold a token.
	path := c.Request.URL.Path
	if _, ok := below(path, "/ws"); ok {
		path = "/ws"
	}
	_, err := fmt.Fprintf(s.cfg.AccessLog, "%s - - [%s] %q %d %d %q %q\n", (&request{Context: c}).from(), began.Format("02/Jan/2006:15:04:05"),
		c.Request.Method+" "+path+" "+c.Request.Proto, c.Writer.Status(), size, c.Request.Referer(), c.Request.UserAgent())
	if err != nil {
		s.cfg.Log.Error("Cannot write the access log", "error", err)
	}
}

// StreamStats describes what feeds the event streams.
func (s *Server) StreamStats() bus.Stats { return s.events.Stats() }

// getStats keeps the names under which Salt's clients look for these counts.
func (s *Server) getStats(r *request) error {
	seconds := func(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
	uptime, requests, events := time.Since(s.stats.start).Seconds(), s.stats.requests.Load(), s.events.Stats()
	return r.reply(http.StatusOK, value.NewMap(
		"CherryPy Applications", value.NewMap(
			"Enabled", true, "Start Time", seconds(s.stats.start), "Current Time", seconds(time.Now()), "Uptime", uptime,
			"Current Requests", s.stats.active.Load(), "Total Requests", requests, "Requests/Second", float64(requests)/uptime,
			"Total Bytes Written", s.stats.bytesWritten.Load(), "Total Time", time.Duration(s.stats.timeWorked.Load()).Seconds()),
		"Brine", value.NewMap(
			"Connections", s.conns.count(), "Jobs", s.userJobs.inUse()+s.guestJobs.inUse(), "Body Bytes Held", s.heldBytes.inUse(),
			"Streams", s.streams.count(), "Stream Bytes Queued", events.QueuedBytes, "Streams Cut", events.Drops.Slow+events.Drops.Evicted),
	))
}
