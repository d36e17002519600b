package channel

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

var ping = value.NewMap("fun", "test.ping")

func TestPublishesLeaveInSerialOrder(t *testing.T) {
	r := newRig(t, nil)
	var sent [][]byte
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if err := r.Publish(ping, func(p []byte) error { sent = append(sent, p); return nil }); err != nil {
				t.Error(err)
			}
		})
		// One that fails early must not let the next overtake the last.
		wg.Go(func() {
			if r.Publish(value.NewMap("arg", struct{}{}), nil) == nil {
				t.Error("a job that cannot be packed was published")
			}
		})
	}
	wg.Wait()
	c := r.client(nil)
	for _, payload := range sent {
		if job, err := c.OpenPublish(t.Context(), payload); err != nil || !value.Equal(job, ping) {
			t.Fatalf("%v, %v", job, err)
		}
	}
}

func TestRotationWaitsForAPublishOnItsWay(t *testing.T) {
	r := newRig(t, nil)
	old := r.shared.Load()
	var rotation sync.WaitGroup
	err := r.Publish(ping, func([]byte) error {
		rotation.Go(func() { must(0, r.Rotate()) })
		for r.shared.Load() == old && r.publishing.TryLock() { // until Rotate has the lock
			r.publishing.Unlock()
			runtime.Gosched()
		}
		if r.shared.Load() != old {
			t.Error("the key was replaced before a job under it had been sent")
		}
		return nil
	})
	if rotation.Wait(); err != nil || r.shared.Load() == old {
		t.Errorf("the key was not replaced: %v", err)
	}
}

func TestReplayedPublishesAreDropped(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(nil)
	payload := r.publish(ping)
	must(c.OpenPublish(t.Context(), payload))
	must(c.SignIn(t.Context()))
	if _, err := c.OpenPublish(t.Context(), payload); !errors.Is(err, ErrBadPublish) {
		t.Errorf("got %v", err)
	}
}

func TestRotationCostsOneSignInAndShutsOutADeletedMinion(t *testing.T) {
	r := newRig(t, nil)
	kept, deleted := r.client(nil), r.client(func(cfg *ClientConfig) { cfg.ID = "db" })
	must(kept.SignIn(t.Context()))
	must(deleted.SignIn(t.Context()))
	if err := r.Rotate(); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		must(kept.OpenPublish(t.Context(), r.publish(ping)))
	}
	if n := r.signIns.Load(); n != 3 {
		t.Errorf("%d sign-ins", n)
	}
	r.verdict = Pending
	if _, err := deleted.OpenPublish(t.Context(), r.publish(ping)); !errors.Is(err, ErrPending) {
		t.Errorf("got %v", err)
	}
}

// Every minion holds the shared key, so only the signature tells the master's
// publishes from another minion's.
func TestUnsignedAndClearPublishesAreDropped(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(func(cfg *ClientConfig) { cfg.VerifyPublishes = true })
	must(c.OpenPublish(t.Context(), r.publish(ping)))
	sealed := must(seal(c.session.Load().shared, "", value.NewMap("fun", "cmd.run", "serial", 1000)))
	signed, _ := sealed.Bytes()
	for _, envelope := range []*value.Map{
		value.NewMap("enc", "aes", "load", sealed),
		value.NewMap("enc", "aes", "load", sealed, "sig", must(otherKey.Sign("", signed))),
		value.NewMap("enc", "clear", "load", ping),
	} {
		if _, err := c.OpenPublish(t.Context(), must(pack.Encode(envelope))); !errors.Is(err, ErrBadPublish) {
			t.Errorf("%v: %v", envelope.Keys(), err)
		}
	}
	must(c.OpenPublish(t.Context(), r.publish(ping))) // the forged serial did not count
}

func TestSubscribersProveTheirID(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(nil)
	if id, ok := r.Identify(must(c.Hello(t.Context()))); id != "web" || !ok {
		t.Errorf("%q, %v", id, ok)
	}
	r.keys.Store("db", otherKey.Public())
	c.cfg.ID = "db"
	if id, ok := r.Identify(must(c.Hello(t.Context()))); ok {
		t.Errorf("web passed for %q", id)
	}
}
