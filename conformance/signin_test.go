//go:build conformance

package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// TestKeyLifecycleAcrossImplementations takes each minion from pending to
// accepted, and then has it denied and rejected. Publishes are filtered by topic.
func TestKeyLifecycleAcrossImplementations(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	opts := mixOptions{
		master: fleet.Config{
			"auto_accept": false, "zmq_filtering": true, "minimum_auth_version": 2,
			"require_minion_sign_messages": true, "signing_algorithm": "PKCS1v15-SHA1",
		},
		minion: fleet.Config{"zmq_filtering": true, "minion_sign_messages": true},
	}
	for _, impls := range [][]fleet.Impl{{brine, current, old}, {current, brine, brine}, {old, brine, brine}} {
		t.Run(impls[0].Name, func(t *testing.T) {
			t.Parallel()
			x := startMix(t, fleet.ZeroMQ, opts, impls[0], impls[1:]...)
			for _, id := range x.ids() {
				x.Wait(t, "salt/auth", "id", id, "act", "pend", "result", true)
				fleettest.Check(t, x.master.WaitKey(t.Context(), "minions_pre", id))
			}
			x.key("-A")
			x.ready(t)
			for kind, target := range map[string]string{"glob": "web*", "grain": "role:web"} { // by topic, and by broadcast
				job, err := x.TryPublish(t.Context(), kind, target, "test.ping")
				fleettest.Check(t, err)
				x.Wait(t, job.ReturnTag("web1"), "return", true)
			}
			x.checkUnsignedReturn(t)
			x.checkOldVersions(t)

			for _, n := range x.minions {
				fleettest.Check(t, n.Stop(t.Context())) // a killed Python minion may not start again at once
				fleettest.Check(t, errors.Join(os.Remove(filepath.Join(n.PKIDir, "minion.pem")), os.Remove(filepath.Join(n.PKIDir, "minion.pub"))))
			}
			x.expectTurnedAway(t)
			for _, id := range x.ids() {
				x.Wait(t, "salt/auth", "id", id, "act", "denied", "result", false)
				fleettest.Check(t, x.master.WaitKey(t.Context(), "minions_denied", id))
			}
			x.key("-R", "--include-accepted")
			x.expectTurnedAway(t)
		})
	}
}

// expectTurnedAway starts the minions, which must exit as rejected ones do.
func (x *mix) expectTurnedAway(t *testing.T) {
	t.Helper()
	for _, n := range x.minions {
		fleettest.Check(t, n.Start())
	}
	for _, n := range x.minions {
		code, err := n.Process().Wait(t.Context())
		fleettest.Check(t, err)
		if !strings.Contains(n.LogTail(8), "has rejected this minion's") || n.Impl().Name == "brine" && code != 77 {
			t.Fatalf("%s ended with %d", n, code)
		}
	}
}

// checkUnsignedReturn shows that the master really demands signatures.
func (x *mix) checkUnsignedReturn(t *testing.T) {
	pem, err := os.ReadFile(filepath.Join(x.minions[0].PKIDir, "minion.pem"))
	fleettest.Check(t, err)
	key, err := crypt.ParsePrivateKey(pem)
	fleettest.Check(t, err)
	job := x.Publish(t, "db2", "test.ping")
	for _, signed := range []bool{false, true} {
		client, err := channel.NewClient(channel.ClientConfig{ID: "web1", Key: key, SignRequests: signed}, probe.Dial(t, x.Fleet, x.master))
		fleettest.Check(t, err)
		_, err = client.Call(t.Context(), "_return", value.NewMap("jid", job.JID, "fun", "test.ping", "return", signed))
		fleettest.Check(t, err)
	}
	if x.Wait(t, job.ReturnTag("web1")).Get("return") != true {
		t.Error("the master took a return without a signature")
	}
}

// checkOldVersions signs in at minimum_auth_version, and just below it.
func (x *mix) checkOldVersions(t *testing.T) {
	pub, err := os.ReadFile(filepath.Join(x.minions[0].PKIDir, "minion.pub"))
	fleettest.Check(t, err)
	for version, admitted := range map[int]bool{2: true, 1: false} {
		request, err := pack.Encode(value.NewMap("enc", "clear", "version", version, "load",
			value.NewMap("cmd", "_auth", "id", "web1", "pub", string(pub), "nonce", strings.Repeat("0", 32))))
		fleettest.Check(t, err)
		reply, err := probe.Dial(t, x.Fleet, x.master).Request(t.Context(), request)
		fleettest.Check(t, err)
		answer, _ := pack.Raw(reply).Field("load").Bytes()
		if refusal, _ := pack.Raw(reply).Bytes(); admitted && pack.Raw(answer).Field("aes") == nil || !admitted && string(refusal) != "bad load" {
			t.Errorf("a sign-in of version %d got %.200q", version, reply)
		}
	}
}
