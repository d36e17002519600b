package transport

import (
	"context"
	"testing"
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
