//go:build conformance

package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

func TestCommandsLogInToEitherMaster(t *testing.T) {
	t.Parallel()
	brine, current, _ := allImpls(t)
	for _, pair := range [][2]fleet.Impl{{brine, brine}, {brine, current}, {current, brine}} {
		client, master := pair[0], pair[1]
		t.Run(client.Name+"-to-"+master.Name, func(t *testing.T) {
			t.Parallel()
			tokenFile := filepath.Join(t.TempDir(), "token")
			x := startMix(t, fleet.ZeroMQ, mixOptions{master: fleet.Config{
				"sharedsecret": "pw", "token_file": tokenFile,
				"external_auth": fleet.Config{"sharedsecret": fleet.Config{"ann": []string{"test.echo", "@jobs"}}},
			}}, master, brine)
			x.ready(t)
			expect := func(program, line, stdin string, passes bool, text string) {
				t.Helper()
				c := x.master.Command(client, program, strings.Fields("-a sharedsecret "+line)...)
				c.Stdin = stdin
				r, err := x.Fleet.Run(t.Context(), c)
				wrongCode := (r.Code == 0) != passes && client == brine // Python's exits with 0 when refused
				if err != nil || wrongCode || !strings.Contains(r.Stdout+r.Stderr, text) {
					t.Errorf("%s %s: want %q, got %s (%v)", program, line, text, r, err)
				}
			}
			expect("salt", "--username ann --password pw web1 test.echo hello", "", true, "hello")
			expect("salt", "--username ann --password no web1 test.echo hello", "", false, "Authentication error occurred")
			expect("salt", "--username ann --password pw web1 test.ping", "", false, "Authorization error occurred")
			expect("salt-run", "--username ann --password pw jobs.list_jobs", "", true, "test.echo")
			expect("salt", "-T --username ann --password pw web1 test.echo again", "", true, "again")
			info, err := os.Stat(tokenFile)
			fleettest.Check(t, err)
			if info.Mode() != 0o600 {
				t.Errorf("the token file has mode %v", info.Mode())
			}
			if client != brine { // Python's prefers root's key to a kept token
				return
			}
			expect("salt", "web1 test.echo kept", "", true, "kept")
			expect("salt-run", "manage.up", "", false, `type "token" occurred for user ann`)
			expect("salt", "-T web1 test.echo asked", "ann\nno\n", false, "Authentication error occurred")
			fleettest.Check(t, os.WriteFile(tokenFile, []byte("stale"), 0o600))
			expect("salt", "web1 test.echo typed", "ann\npw\n", true, "typed")
		})
	}
}
