package netapi

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/bus"
)

const hang = `{"fun": "hang"}`

func padded(body string, size int) string { return body + strings.Repeat(" ", size-len(body)) }

func TestBodySize(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{MaxBodyBytes: 1000}})
	r.call("POST /run", padded("[]", 1000)).want(200)
	r.call("POST /run", padded("[]", 1001)).want(413, "max_request_body_size")
	r.dial().write("POST /run HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000000\r\n\r\n").answer().want(413)
	for size, status := range map[int]int{1000: 200, 1001: 413} {
		r.dial().write(fmt.Sprintf("POST /run HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", size, padded("[]", size))).
			answer().want(status)
	}
}

func TestHeldBodies(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{MaxBodyBytes: 100, MaxHeldBytes: 150}})
	holder := r.dial().send("POST /run", padded(hang, 100))
	eventually(t, "the body is held", func() bool { return r.heldBytes.inUse() == 100 })
	r.call("POST /run", padded("[]", 51)).want(503, "max_held_body_size")
	r.call("POST /run", padded("[]", 50)).want(200)
	holder.Close()
	eventually(t, "the body is let go", func() bool { return r.heldBytes.inUse() == 0 })
}

func TestConcurrentJobsAndHangingUp(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{MaxJobs: 2}})
	guests := []*caller{r.dial().send("POST /run", hang), r.dial().send("POST /run", hang)}
	eventually(t, "two guests are at work", func() bool { return r.guestJobs.inUse() == 2 })
	r.call("POST /run", "[]").want(503, "max_concurrent_jobs", "Retry-After: 1")
	users := []*caller{r.dial().send("POST /", hang, auth), r.dial().send("POST /", hang, auth)}
	eventually(t, "two users are at work too", func() bool { return r.userJobs.inUse() == 2 })
	r.call("GET /jobs", "", auth).want(503, "max_concurrent_jobs")
	for _, c := range append(guests, users...) {
		c.Close()
	}
	eventually(t, "all is freed", func() bool { return r.userJobs.inUse()+r.guestJobs.inUse()+r.conns.count() == 0 })
	r.call("GET /jobs", "", auth).want(200)
}

func TestCallerThatClosesItsHalfGetsNoAnswer(t *testing.T) {
	r := newRig(t, Config{})
	c := r.dial().send("POST /run", hang)
	eventually(t, "it is at work", func() bool { return r.guestJobs.inUse() == 1 })
	must(t, c.Conn.(*net.TCPConn).CloseWrite())
	if got, _ := io.ReadAll(c.in); len(got) > 0 {
		t.Errorf("it was told %q", got)
	}
	eventually(t, "all is freed", func() bool { return r.guestJobs.inUse()+r.conns.count() == 0 })
}

func TestConnections(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{MaxConnections: 2}})
	idle := r.dial()
	first := r.dial().send("POST /run", hang)
	eventually(t, "one is at work", func() bool { return r.guestJobs.inUse() == 1 })
	second := r.dial().send("POST /run", hang)
	idle.awaitEnd()
	eventually(t, "two are at work", func() bool { return r.guestJobs.inUse() == 2 })
	r.call("GET /", "").want(503, "max_connections")
	eventually(t, "the third is gone", func() bool { return r.conns.count() == 2 })

	for range spareConnections {
		defer r.dial().Close()
	}
	r.dial().awaitEnd()
	if n := r.conns.count(); n != 2+spareConnections {
		t.Errorf("%d connections are open", n)
	}
	first.Close()
	second.Close()
}

func TestABodyThatIsOwedKeepsNobodyOut(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{MaxConnections: 1}})
	slow := r.dial().write("POST /run HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n[")
	eventually(t, "its body has begun", func() bool { return r.heldBytes.inUse() == 1 })
	r.call("GET /", "").want(200)
	slow.awaitEnd()
}

func TestSlowCallers(t *testing.T) {
	const short = 200 * time.Millisecond
	r := newRig(t, Config{Limits: Limits{HeaderTimeout: short, IdleTimeout: short}, Bus: bus.Config{WriteTimeout: short}})
	waiting := r.dial().send("POST /run", hang)
	headers := r.dial().write("GET / HTTP/1.1\r\nHo")
	body := r.dial().write("POST /run HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n[")
	unread := r.dial().write("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n[")
	silent, idle := r.dial(), r.dial()
	r.dial().send("POST /run", `{"fun": "huge"}`) // and never reads
	idle.send("GET /", "").answer().want(200)

	headers.answer().want(408, "header_timeout")
	body.answer().want(408, "io_progress_timeout")
	unread.answer().want(401)
	silent.awaitEnd()
	if rest, err := idle.in.Peek(1); err == nil {
		t.Errorf("an idle connection was sent %q", rest)
	}
	eventually(t, "only the caller who waits for a job is left", func() bool { return r.conns.count() == 1 && r.guestJobs.inUse() == 1 })
	waiting.Close()
}

func TestHeaderSize(t *testing.T) {
	r := newRig(t, Config{})
	r.call("GET /", "", "X-Pad: "+strings.Repeat("x", maxHeaderBytes-200)).want(200)
	r.call("GET /", "", "X-Pad: "+strings.Repeat("x", maxHeaderBytes+8192)).want(431)
}

func TestStoppingEndsEverything(t *testing.T) {
	r := newRig(t, Config{})
	callers := []*caller{r.dial(), r.dial().send("POST /run", hang), r.follow(auth)}
	greeted, mute := r.socket("/ws/"+r.session, nil), r.socket("/ws/"+r.session, nil)
	greeted.greet()
	eventually(t, "the job is at work", func() bool { return r.guestJobs.inUse() == 1 })
	r.stop()
	for _, c := range callers {
		c.awaitEnd()
	}
	t.Log("the sockets ended with:", greeted.awaitEnd(), mute.awaitEnd())
}
