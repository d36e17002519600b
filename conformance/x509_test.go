//go:build conformance

package conformance

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/framing/value"
)

const authoritySLS = `
ROOT/ca.key:
  x509.private_key_managed: [{algo: ec}]
ROOT/ca.crt:
  x509.certificate_managed: [{signing_private_key: ROOT/ca.key}, {CN: Authority}, {basicConstraints: 'critical, CA:true'}]
`

// signedSLS has each pair of requester and signer that Brine is part of.
const signedSLS = `
{% for owner, ca in [('brine', 'brine'), ('brine', 'python'), ('python', 'brine')] if owner in pillar['owners'] %}
ROOT/{{ owner }}-{{ ca }}.key:
  x509.private_key_managed: [{passphrase: secret}, {algo: {{ 'ec' if owner == ca else 'rsa' }}}]
ROOT/{{ owner }}-{{ ca }}.crt:
  x509.certificate_managed:
    - ca_server: ca-{{ ca }}
    - signing_policy: hosts
    - private_key: ROOT/{{ owner }}-{{ ca }}.key
    - private_key_passphrase: secret
    - CN: {{ owner }}
    - O: Overridden
    - subjectAltName: DNS:{{ owner }}.example.com, IP:10.0.0.1
    - days_remaining: 7
{% endfor %}
`

func TestPeersSignForEachOtherAndKeepEachOthersCertificates(t *testing.T) {
	t.Parallel()
	brine, python := fleettest.Impl(t, fleet.Brine), fleettest.Impl(t, fleet.Python3008)
	x := &mix{Fleet: fleettest.New(t)}
	out, roots := filepath.Join(x.Root, "out"), filepath.Join(x.Root, "x509")
	fleettest.Check(t, os.Mkdir(out, 0o755))
	for name, text := range map[string]string{"authority.sls": authoritySLS, "signed.sls": signedSLS} {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(roots, name), strings.ReplaceAll(text, "ROOT", out)))
	}
	x.master = x.StartMaster(brine, fleet.ZeroMQ, fleet.Config{
		"file_roots": fleet.Config{"base": []string{roots}}, "peer": fleet.Config{".*": []string{"x509.sign_remote_certificate"}},
	})
	x.Operator = probe.NewOperator(t, x.Fleet, x.master)
	policy := func(minions string) fleet.Config {
		return fleet.Config{
			"minions": minions, "signing_private_key": out + "/ca.key", "signing_cert": out + "/ca.crt", "O": "Fixed", "days_valid": 30,
			"keyUsage": "critical keyEncipherment", "subjectKeyIdentifier": "hash", "authorityKeyIdentifier": "keyid,issuer:always",
		}
	}
	for id, impl := range map[string]fleet.Impl{"ca-brine": brine, "ca-python": python} {
		x.minions = append(x.minions, x.StartMinion(x.master, impl, id, fleet.Config{
			"x509_signing_policies": fleet.Config{"hosts": policy("ca-*"), "own": policy("ca-brine")},
		}))
	}
	x.ready(t)
	kwargs := func(pairs ...any) *value.Map { return value.NewMap(append(pairs, "__kwarg__", true)...) }
	apply := func(id, sls string, states int, changes bool, owners ...string) {
		t.Helper()
		ret := x.Run(t, id, "state.sls", sls, kwargs("pillar", value.NewMap("owners", owners)))[id]
		if ret.Int("retcode") != 0 || ret.Map("return").Len() != 2*states { // each reports its file too
			t.Fatalf("%s applied %s: %v", id, sls, ret)
		}
		for tag, result := range ret.Map("return").All() {
			if result.(*value.Map).Bool("changes") != changes {
				t.Errorf("%s, %s: %v", id, tag, result)
			}
		}
	}
	apply("ca-brine", "authority", 2, true)
	apply("ca-brine", "signed", 4, true, "brine")
	apply("ca-python", "signed", 2, true, "python")
	for _, id := range x.ids() {
		apply(id, "authority,signed", 8, false, "brine", "python")
	}
	for _, pair := range []string{"brine-brine", "brine-python", "python-brine"} {
		got := x.Run(t, "ca-brine", "x509.read_certificate", out+"/"+pair+".crt")["ca-brine"].Map("return")
		if got.Map("subject").Text("O") != "Fixed" || got.Text("issuer_str") != "CN=Authority" || got.Map("extensions").Len() != 4 {
			t.Errorf("%s: %v", pair, got)
		}
	}
	_, err := tls.LoadX509KeyPair(out+"/ca.crt", out+"/ca.key")
	fleettest.Check(t, err)
	for id, ret := range x.Run(t, "*", "x509.get_signing_policy", "own", "ca-brine") {
		if refused := strings.Contains(fmt.Sprint(ret.Get("return")), "not permitted"); refused != (id == "ca-python") {
			t.Errorf("%s asked for a policy that is only for ca-brine: %v", id, ret)
		}
	}
}
