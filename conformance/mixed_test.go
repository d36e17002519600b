//go:build conformance

package conformance

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

// mix is a running master and its minions. The first, web1, has the role web in
// its grains and pillar; the others, db2 and so on, have the role db.
type mix struct {
	*fleettest.Fleet
	*probe.Operator
	master  *fleet.Master
	minions []*fleet.Minion
}

// mixOptions are settings for both ends. prepare, if set, runs for each minion
// between the master's start and its own.
type mixOptions struct {
	master, minion fleet.Config
	prepare        func(t *testing.T, x *mix, n *fleet.Minion)
}

// allImpls returns Brine and the two Python releases.
func allImpls(t *testing.T) (brine, current, old fleet.Impl) {
	return fleettest.Impl(t, fleet.Brine), fleettest.Impl(t, fleet.Python3008), fleettest.Impl(t, fleet.Python3006)
}

// startMix starts the daemons, and does not wait for the minions.
func startMix(t *testing.T, transport fleet.Transport, opts mixOptions, master fleet.Impl, minions ...fleet.Impl) *mix {
	x := &mix{Fleet: fleettest.New(t)}
	// A Python master looks for a request to rotate its key once a loop_interval.
	settings := fleet.Config{"nodegroups": fleet.Config{"front": "G@role:web and web*"}, "loop_interval": 1}
	settings["file_recv"], settings["peer"] = true, fleet.Config{".*": []string{"test.echo"}}
	settings["peer_run"] = fleet.Config{".*": []string{"test.arg"}}
	maps.Copy(settings, opts.master)
	x.master = x.StartMaster(master, transport, settings)
	for name, text := range map[string]string{
		"top.sls": "base:\n  'web*': [web]\n  'db*': [db]\n", "web.sls": "tier: web\n", "db.sls": "tier: db\n",
	} {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(x.master.PillarRoot, name), text))
	}
	x.Operator = probe.NewOperator(t, x.Fleet, x.master)
	for i, impl := range minions {
		role := "db"
		if i == 0 {
			role = "web"
		}
		settings := fleet.Config{"grains": fleet.Config{"role": role}}
		if impl.Name != "brine" {
			settings["max_event_size"] = 8 << 20 // its returns cross its own bus
		}
		maps.Copy(settings, opts.minion)
		n, err := x.master.Minion(impl, role+string(rune('1'+i)), settings)
		fleettest.Check(t, err)
		if opts.prepare != nil {
			opts.prepare(t, x, n)
		}
		fleettest.Check(t, n.Start())
		x.minions = append(x.minions, n)
	}
	return x
}

// ready waits until every minion has started and answers.
func (x *mix) ready(t *testing.T) {
	t.Helper()
	for _, n := range x.minions {
		x.Wait(t, "salt/minion/"+n.ID+"/start")
	}
	x.Reach(t, x.minions...)
}

func (x *mix) ids() (ids []string) {
	for _, n := range x.minions {
		ids = append(ids, n.ID)
	}
	return ids
}

// key runs the master's own salt-key.
func (x *mix) key(args ...string) string {
	return x.Output(x.master.Command(x.master.Impl(), "salt-key", append([]string{"-y"}, args...)...)).Stdout
}

// vouched has the master sign its key and its publishes, and minions check both
// and the key's fingerprint. Session keys are replaced several times in a run.
var vouched = mixOptions{
	master: fleet.Config{"master_sign_pubkey": true, "publish_session": 5},
	minion: fleet.Config{"verify_master_pubkey_sign": true, "always_verify_signature": true, "sign_pub_messages": true},
	prepare: func(t *testing.T, x *mix, n *fleet.Minion) {
		signer, err := os.ReadFile(filepath.Join(x.master.PKIDir, "master_sign.pub"))
		fleettest.Check(t, err)
		fleettest.Check(t, fleet.WriteFile(filepath.Join(n.PKIDir, "master_sign.pub"), string(signer)))
		// What 3008's salt-key prints is not the fingerprint that minions check.
		listing := x.Output(x.master.Command(fleettest.Impl(t, fleet.Brine), "salt-key", "-F", "--no-color"))
		_, rest, _ := strings.Cut(listing.Stdout, "master.pub:")
		finger, _, _ := strings.Cut(strings.TrimSpace(rest), "\n")
		if finger == "" {
			t.Fatal("salt-key -F shows no fingerprint of master.pub")
		}
		fleettest.Check(t, n.Configure(fleet.Config{"master_finger": finger}))
	},
}

// strict uses the other algorithms, and signs every message. Its sessions last,
// since a Python minion's signature does not verify on a request that it resends.
var strict = mixOptions{
	master: fleet.Config{
		"publish_signing_algorithm":    "PKCS1v15-SHA224",
		"require_minion_sign_messages": true, "drop_messages_signature_fail": true,
		"signing_algorithm": "PKCS1v15-SHA224", // a 3006 master checks returns by this one
	},
	minion: fleet.Config{
		"encryption_algorithm": "OAEP-SHA224", "signing_algorithm": "PKCS1v15-SHA224",
		"sign_pub_messages": true, "minion_sign_messages": true,
	},
}

// ZeroMQ, which most sites use, runs on default settings.
var mixTransports = []struct {
	transport fleet.Transport
	opts      mixOptions
}{{fleet.ZeroMQ, mixOptions{}}, {fleet.TCP, strict}, {fleet.TLS, vouched}}

func TestBrineMasterServesEveryMinion(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	for _, c := range mixTransports {
		t.Run(string(c.transport), func(t *testing.T) {
			t.Parallel()
			startMix(t, c.transport, c.opts, brine, current, brine, old).runJobCases(t)
		})
	}
}

func TestBrineMinionsUseTheMineFilesAndPeersOfBrinesMaster(t *testing.T) {
	t.Parallel()
	brine := fleettest.Impl(t, fleet.Brine)
	x := startMix(t, fleet.ZeroMQ, mixOptions{}, brine, brine, brine)
	x.ready(t)
	x.checkServices(t)
	x.checkStates(t)
}

func TestBrineMinionServesPythonMasters(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	for _, master := range []fleet.Impl{current, old} {
		for _, c := range mixTransports {
			t.Run(master.Name+"-"+string(c.transport), func(t *testing.T) {
				t.Parallel()
				x := startMix(t, c.transport, c.opts, master, brine, brine)
				if c.transport == fleet.ZeroMQ {
					x.ready(t)
					if master.Name == current.Name {
						x.checkServices(t)
					}
					x.checkStates(t)
				}
				x.runJobCases(t)
			})
		}
	}
}
