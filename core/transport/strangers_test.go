package transport

import (
	"context"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/brine/brine/framing/zmtp"
)

func vouching(_ context.Context, req Request) []byte {
	req.Vouch()
	return req.Payload
}

func TestANewcomerTakesThePlaceOfTheLongestUnheardStranger(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.server.MaxConnections = 3
		s.serve(t, func(_ context.Context, req Request) []byte {
			if string(req.Payload) == string(packed("known")) {
				req.Vouch()
			}
			return packed(req.Remote.String())
		})
		address := func(c *Client, say string) string {
			reply, err := c.Request(bounded(t), packed(say))
			check(t, err)
			return string(reply)
		}
		known, talker, quiet := s.newClient(t), s.newClient(t), s.newClient(t)
		knownAt, talkerAt, quietAt := address(known, "known"), address(talker, ""), address(quiet, "")
		address(talker, "")
		address(s.newClient(t), "")
		if address(known, "") != knownAt || address(talker, "") != talkerAt {
			t.Error("the wrong connection was closed")
		}
		if address(quiet, "") == quietAt {
			t.Error("no connection was closed")
		}
	})
}

func TestAStrangerThatWaitsForRoomEndsWhenItLosesItsPlace(t *testing.T) {
	s := plain(TCP)
	s.server.MaxConnections, s.server.MaxRequestBytes, s.server.MaxHeldBytes = 2, 1<<20, 1<<20 // room for one at a time
	held, large := make(chan struct{}), packed(make([]byte, 10_000))
	s.serve(t, func(ctx context.Context, req Request) []byte {
		if len(req.Payload) == len(large) {
			req.Vouch()
			close(held)
			<-ctx.Done()
		}
		return req.Payload
	})
	waits := func() bool {
		stacks := make([]byte, 1<<20)
		return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "(*Claim).Grow")
	}
	send(t, s.connect(t), s.request(large))
	<-held
	send(t, s.connect(t), s.request(large))
	eventually(t, "the stranger waits", waits)
	wantEcho(t, s.newClient(t), packed(1))
	eventually(t, "its wait has ended", func() bool { return !waits() })
}

func TestANewSubscriberTakesThePlaceOfAStrangerAndOfNoOther(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		strangerAt := net.IPv4(127, 0, 7, 1)
		s.server.MaxConnections = 2
		s.server.Known = func(remote net.Addr) bool { return !remote.(*net.TCPAddr).IP.Equal(strangerAt) }
		p, _ := s.publisher(t, PublishConfig{Filtering: true})
		first := s.subscribe(t, p, "first")
		stranger, err := net.DialTCP("tcp", &net.TCPAddr{IP: strangerAt}, &net.TCPAddr{IP: net.ParseIP(s.client.Host), Port: s.client.Port})
		check(t, err)
		defer stranger.Close()
		if s.client.Kind == ZeroMQ {
			send(t, stranger, zmtp.AppendReady(zmtp.AppendGreeting(nil), "SUB"))
		}
		eventually(t, "the stranger has subscribed", func() bool { return len(p.subscribers()) == 2 })
		second := s.subscribe(t, p, "second")
		eventually(t, "the stranger is gone", func() bool { return len(p.subscribers()) == 2 })
		wantDropped(t, s.connect(t))
		check(t, p.Publish(packed(1), nil))
		wantPublishes(t, first, 1)
		wantPublishes(t, second, 1)
	})
}
