package master

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestEachCommandIsServedOnOneSideOnly(t *testing.T) {
	r := newRig(t, "")
	web := r.minion("web")
	var unproven, private []string
	for name, route := range r.sealed {
		r.want([]any{name, r.command(name, "id", "web")}, "['"+name+"', {}]")
		if _, isDownload := r.files.Commands()[name]; route.Unproven && !isDownload {
			unproven = append(unproven, name)
		}
		if route.Private {
			private = append(private, name)
		}
	}
	for name := range r.clear {
		r.want([]any{name, web.call(name, "key", r.userKeys[r.superuser], "user", r.superuser)}, "['"+name+"', {}]")
	}
	r.want([]any{unproven, private}, "[['_return'], ['_pillar']]")
}

// recorder keeps the last request that it passes on.
type recorder struct {
	*rig
	last []byte
}

func (c *recorder) Request(ctx context.Context, payload []byte) ([]byte, error) {
	c.last = slices.Clone(payload)
	return c.rig.Request(ctx, payload)
}

func TestARequestPastItsTTLIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "request_server_ttl: 3")
	conn := &recorder{rig: r}
	web := must(channel.NewClient(channel.ClientConfig{ID: "web", Key: minionKey}, conn))
	must(web.Call(r.ctx, "_mine_flush", nil))
	r.until("the request is stale", func() bool {
		return must(pack.Decode(must(r.Request(r.ctx, conn.last)), pack.Limits{})) == "bad load"
	})
	r.want(strings.Contains(r.logs.String(), "beyond request_server_ttl"), "True")
}

func TestAnOlderProtocolNeedsTheSetting(t *testing.T) {
	load := value.NewMap("cmd", "_auth", "id", "old", "nonce", strings.Repeat("a", 32), "pub", minionKey.Public().PEM())
	signIn := must(pack.Encode(value.NewMap("enc", "clear", "version", 2, "load", load)))
	for settings, refused := range map[string]bool{"": true, "minimum_auth_version: 2": false} {
		r := newRig(t, settings)
		if reply := must(pack.Decode(must(r.Request(r.ctx, signIn)), pack.Limits{})); (reply == "bad load") != refused {
			t.Errorf("with %q: %v", settings, reply)
		}
	}
}

func TestSlowPillarsAndRunnersDelayNothingElse(t *testing.T) {
	r := newRig(t, "{worker_threads: 1, runner_workers: 1, peer_run: {slow: [test.sleep]}, render_timeout: 600}")
	slow, next := r.minion("slow"), r.listen()
	r.write("states/a.sls", "one")
	r.write("pillar/top.sls", `{% do salt.saltutil.runner("event.send", tag="rendering") %}{% do salt.test.sleep(600) %}`)
	ctx, cancel := context.WithCancel(r.ctx)
	var held sync.WaitGroup
	defer held.Wait()
	defer cancel()
	hold := func(call func(context.Context, string, *value.Map) (any, error), cmd string, pairs ...any) {
		held.Go(func() {
			if _, err := call(ctx, cmd, value.NewMap(pairs...)); ctx.Err() == nil {
				t.Errorf("%s ended early: %v", cmd, err)
			}
		})
	}
	hold(slow.CallPrivate, "_pillar", "grains", value.NewMap())
	next("rendering")
	hold(slow.Call, "minion_runner", "fun", "test.sleep", "arg", []any{600})
	next("salt/run/")
	r.command("runner", "fun", "test.sleep", "arg", []any{600})
	next("salt/run/")

	web := testMinion{must(channel.NewClient(channel.ClientConfig{ID: "web", Key: minionKey}, r)), r}
	r.want(web.download("a.sls"), "'one'")
	web.call("_return", "jid", "1", "return", "done")
	r.want(next("salt/job/1/ret/web").Data.Get("return"), "'done'")
}
