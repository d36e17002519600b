package channel

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var masterKey, minionKey, otherKey = must(crypt.GenerateKey(1280)), must(crypt.GenerateKey(1280)), must(crypt.GenerateKey(1280))

// rig is a server in memory, with a registry that gives one verdict to all.
type rig struct {
	*Server
	verdict Verdict
	keys    sync.Map
	signIns atomic.Int64
	// tamper, if set, may replace each reply.
	tamper func(reply []byte) []byte
}

func newRig(t *testing.T, change func(*ServerConfig)) *rig {
	workers := pool.New(pool.Config{Workers: 2})
	t.Cleanup(workers.Close)
	echo := func(_ context.Context, req *Request) (any, error) { return req.Load, nil }
	r := &rig{verdict: Accepted}
	cfg := ServerConfig{
		Key: masterKey, Registry: r, Log: slog.New(slog.DiscardHandler), SignInPool: workers,
		SessionRoot: crypt.NewSecret(), MinVersion: Version, PublishPort: 4505, SignPublishes: true,
		Clear: map[string]Route{"ping": {Pool: workers, Handle: echo}},
		Sealed: map[string]Route{
			"echo":    {Pool: workers, Handle: echo},
			"old":     {Pool: workers, Handle: echo, Unproven: true},
			"private": {Pool: workers, Handle: echo, Private: true},
			"signed":  {Pool: workers, Handle: func(_ context.Context, req *Request) (any, error) { return req.VerifySignature() == nil, nil }},
			"fail":    {Pool: workers, Handle: func(context.Context, *Request) (any, error) { return nil, errors.New("disk full") }},
		},
	}
	if change != nil {
		change(&cfg)
	}
	r.Server = must(NewServer(cfg))
	return r
}

func (r *rig) Admit(_ context.Context, a Applicant) (Verdict, error) {
	r.signIns.Add(1)
	if r.verdict == Accepted {
		r.keys.Store(a.ID, a.Key)
	}
	return r.verdict, nil
}

func (r *rig) Accepted(id string) *crypt.PublicKey {
	v, _ := r.keys.Load(id)
	key, _ := v.(*crypt.PublicKey)
	return key
}

func (r *rig) Request(ctx context.Context, payload []byte) ([]byte, error) {
	reply := r.Handle(ctx, payload, "test")
	if r.tamper != nil {
		reply = r.tamper(reply)
	}
	return reply, nil
}

func (r *rig) client(change func(*ClientConfig)) *Client {
	cfg := ClientConfig{ID: "web", Key: minionKey}
	if change != nil {
		change(&cfg)
	}
	return must(NewClient(cfg, r))
}

// send packs an envelope by hand and decodes the reply.
func (r *rig) send(envelope *value.Map) any {
	return must(pack.DecodeLoose(r.Handle(context.Background(), must(pack.Encode(envelope)), "test"), pack.Limits{}))
}

func (r *rig) publish(job *value.Map) (payload []byte) {
	if err := r.Publish(job, func(p []byte) error { payload = p; return nil }); err != nil {
		panic(err)
	}
	return payload
}
