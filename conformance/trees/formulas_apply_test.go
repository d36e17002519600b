//go:build conformance && formulas

package trees

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// appliedFormulas gives each formula's states, and the pillar files to try it with.
var appliedFormulas = []struct{ name, states, pillars string }{
	{"users", "users", "pillar.example test/salt/pillar/default.sls"},
	{"sudoers", "sudoers sudoers.included", "pillar.example test/salt/pillar/default.sls"},
	{"openssh", "openssh openssh.config openssh.client openssh.banner", "pillar.example test/salt/pillar/default.sls"},
	{"nginx", "nginx", "pillar.example test/salt/default/pillar/nginx.sls"},
	{"logrotate", "logrotate", "pillar.example"},
	{"ntp", "ntp.ng", "test/salt/pillar/default.sls"},
	{"haproxy", "haproxy", "pillar.example test/salt/pillar/default.sls"},
}

const formulaPackages = "sudo openssh-server openssh-client nginx logrotate cron ntpsec haproxy git bash libpam-google-authenticator"

// formulaSetup leads apt to the downloaded packages, and the pillars' hosts to loopback.
const formulaSetup = `
rm -rf /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:%s ./' >/etc/apt/sources.list
dpkg --remove --force-depends systemd-timesyncd # it excludes ntp
echo 127.0.0.1 0.pool.ntp.org 1.pool.ntp.org 2.pool.ntp.org 3.pool.ntp.org importanthost \
	server1 server2 web1.example.com web2.example.com web3.example.com apiserver1.example.com apiserver2.example.com >>/etc/hosts
ip route add local default dev lo
`

// TestFormulasApplyAsInSalt installs real packages and starts real services.
func TestFormulasApplyAsInSalt(t *testing.T) {
	folder, err := filepath.Abs(os.Getenv("BRINE_FORMULAS"))
	fleettest.Check(t, err)
	repository := downloadPackages(t)
	differs, err := os.ReadFile("formulas.differs")
	fleettest.Check(t, err)
	for _, f := range appliedFormulas {
		formula := filepath.Join(folder, f.name+"-formula")
		for _, pillar := range strings.Fields(f.pillars) {
			name := f.name + "-" + strings.TrimSuffix(filepath.Base(pillar), ".sls")
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				data, err := os.ReadFile(filepath.Join(formula, pillar))
				fleettest.Check(t, err)
				tree := filepath.Join(t.TempDir(), name)
				for path, content := range map[string]string{
					"salt/top.sls":   fmt.Sprintf("base: {'*': [%s]}\n", strings.ReplaceAll(f.states, " ", ", ")),
					"pillar/top.sls": "base: {'*': [data]}\n", "pillar/data.sls": string(data),
					"minion":   fmt.Sprintf("file_roots: {base: ['$TREE/salt', '%s']}\n", formula),
					"setup.sh": fmt.Sprintf(formulaSetup, repository),
					"differs":  string(differs),
				} {
					fleettest.Check(t, fleet.WriteFile(filepath.Join(tree, path), content))
				}
				salt, _ := compareTree(t, tree, formula, repository)
				failed := 0
				for _, result := range salt.First.Results {
					if result["result"] == false {
						failed++
					}
				}
				t.Logf("%d fail in Salt too", failed)
			})
		}
	}
}

// downloadPackages makes an apt repository, since a throwaway root has no network.
func downloadPackages(t *testing.T) string {
	folder := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `
		mkdir partial
		for name in `+formulaPackages+`; do
			apt-get install -qy --download-only --reinstall -o Debug::NoLocking=1 -o APT::Sandbox::User=root -o Dir::Cache::archives="$PWD" $name
		done
		apt-get download -o APT::Sandbox::User=root ntp # apt will not choose it over another time daemon
		for deb in *%*; do [ ! -e "$deb" ] || mv "$deb" "$(echo "$deb" | tr % _)"; done
		dpkg-scanpackages . >Packages`)
	cmd.Dir = folder
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("downloading packages: %v\n%s", err, out)
	}
	return folder
}
