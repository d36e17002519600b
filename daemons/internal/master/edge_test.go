package master

import (
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestJobLimitsAtTheirEdges(t *testing.T) {
	r := newRig(t, "ipc_write_buffer: 400000")
	web := r.minion("web")
	next := web.subscribe()
	text := func(size int) string { return strings.Repeat("x", size) }

	jid := text(128)
	r.want(errorName(r.ping("jid", jid+"x")), "'SaltInvocationError'")
	r.ping("jid", jid)
	r.want(must(next()).Text("jid") == jid, "True")

	// The job's other fields are measured on one whose argument has as long a head.
	r.ping("jid", "1", "arg", []any{text(70000)})
	stored := must(r.store.Job(r.ctx, "1"))
	room := r.subscribers.MaxPayload() - envelopeBytes - (len(must(pack.Encode(stored.Load))) - 70000)
	must(next())
	r.want(errorName(r.ping("jid", "2", "arg", []any{text(room + 1)})), "'SaltInvocationError'")
	if reply := r.ping("jid", "3", "arg", []any{text(room)}); reply.Has("error") || room < 95000 || room > 100000 {
		t.Fatalf("a job with %d bytes, about a quarter of the buffer: %v", room, reply)
	}
	r.want(must(next()).Text("jid"), "'3'")

	for asked, want := range map[int]string{999: "999", 1000: "1000", 1001: "1000"} {
		r.want(r.command("job_returns", "jid", "1", "minions", slices.Repeat([]any{"web"}, asked)).Get("searched"), want)
	}

	events := r.listen()
	web.call("_minion_event", "tag", text(4097))
	web.call("_minion_event", "tag", text(4096))
	r.want(len(events("x").Tag), "4096")
}

func TestSignInLimitsAtTheirEdges(t *testing.T) {
	r := newRig(t, "")
	filed := func(id string, size int) bool {
		load := value.NewMap("cmd", "_auth", "id", id, "pub", minionKey.Public().PEM(), "nonce", strings.Repeat("0", 32),
			"enc_algo", "OAEP-SHA1", "sig_algo", "PKCS1v15-SHA1", "padding", strings.Repeat("x", 1000))
		unpadded := len(must(pack.Encode(load))) - 1000
		load.Set("padding", strings.Repeat("x", size-unpadded))
		_, _ = channel.CallClear(r.ctx, r, load) // a refusal takes several forms
		return r.roster.Keys.Accepted(id) != nil
	}
	r.want([]any{filed(strings.Repeat("a", 255), 2000), filed(strings.Repeat("b", 256), 2000)}, "[True, False]")
	r.want([]any{filed("at", 64<<10), filed("past", 64<<10+1)}, "[True, False]")
}
