//go:build conformance && formulas

package trees

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// formulaCase is a formula with one of its own pillars.
type formulaCase struct {
	formula, pillar string
	states          string
	override        string // merged over the pillar
	installs        string // a package that the first run must install
	daemon          string // a process that must then be running
	flawed          bool   // the pillar makes states fail, in Salt too
}

const (
	examplePillar = "pillar.example"
	testPillar    = "test/salt/pillar/default.sls"
	opensshStates = "openssh, openssh.config, openssh.client, openssh.banner, openssh.known_hosts, openssh.moduli"
	// Since Debian 12, ntp is an empty package that leads to this one.
	ntpsec = "ntp: {ng: {lookup: {package: ntpsec, service: ntpsec, ntp_conf: /etc/ntpsec/ntp.conf}}}"
)

var formulaCases = []formulaCase{
	{formula: "users", pillar: testPillar, states: "users", installs: "libpam-google-authenticator"},
	// The example names key files and pillar keys that do not exist.
	{formula: "users", pillar: examplePillar, states: "users", installs: "libpam-google-authenticator", flawed: true},
	{formula: "sudoers", pillar: testPillar, states: "sudoers, sudoers.included", installs: "sudo"},
	{formula: "sudoers", pillar: examplePillar, states: "sudoers, sudoers.included", installs: "sudo"},
	{formula: "openssh", pillar: testPillar, states: opensshStates, installs: "openssh-server", daemon: "sshd"},
	{formula: "openssh", pillar: examplePillar, states: opensshStates, installs: "openssh-server", daemon: "sshd"},
	// Salt cannot compile nginx with its example. Finding a prime of the pillar's 2048 bits can take minutes.
	{
		formula: "nginx", pillar: "test/salt/default/pillar/nginx.sls", states: "test_dep.create_dependency_file, nginx",
		override: "nginx: {dh_param: {mydhparam2.pem: {keysize: 512}}}", installs: "nginx", daemon: "nginx",
	},
	{formula: "logrotate", pillar: examplePillar, states: "logrotate", installs: "logrotate", daemon: "cron"},
	{formula: "ntp", pillar: testPillar, states: "ntp.ng", override: ntpsec, installs: "ntpsec", daemon: "ntpd"},
	{formula: "ntp", pillar: examplePillar, states: "ntp.ng", override: ntpsec, installs: "ntpsec", daemon: "ntpd"},
	{formula: "haproxy", pillar: testPillar, states: "haproxy", installs: "haproxy", daemon: "haproxy"},
	// HAProxy rejects the configuration that the example makes.
	{formula: "haproxy", pillar: examplePillar, states: "haproxy", installs: "haproxy", flawed: true},
}

const formulaPackages = "sudo openssh-server openssh-client bind9-dnsutils nginx logrotate cron ntpsec haproxy git bash libpam-google-authenticator"

// TestFormulasApplyAsInSalt installs real packages and starts real services.
func TestFormulasApplyAsInSalt(t *testing.T) {
	folder := formulasFolder(t)
	repository := downloadPackages(t)
	for _, c := range formulaCases {
		if !slices.ContainsFunc(formulaCases, func(o formulaCase) bool { return o.formula == c.formula && !o.flawed }) {
			t.Errorf("%s needs a pillar with which nothing fails", c.formula)
		}
		name := c.formula + "-test"
		if c.pillar == examplePillar {
			name = c.formula + "-example"
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkout := filepath.Join(folder, c.formula+"-formula")
			tree := keptFolder(t, filepath.Join("trees", name))
			c.writeTree(t, tree, checkout, repository)
			salt, brine := compareTree(t, tree, checkout, repository)
			c.checkWorked(t, "Salt", salt)
			c.checkWorked(t, "Brine", brine)
		})
	}
}

func (c formulaCase) writeTree(t *testing.T, tree, checkout, repository string) {
	read := func(path string) string {
		content, err := os.ReadFile(path)
		fleettest.Check(t, err)
		return string(content)
	}
	files := map[string]string{
		"salt/top.sls":        fmt.Sprintf("base: {'*': [%s]}\n", c.states),
		"pillar/top.sls":      "base: {'*': ['part*', override]}\n",
		"pillar/override.sls": c.override,
		"minion":              fmt.Sprintf("file_roots: {base: ['$TREE/salt', %q, %q]}\n", checkout, filepath.Join(checkout, "test/salt/default/states")),
		"setup.sh":            fmt.Sprintf("FORMULA=%s PACKAGES=%q\n%s", c.formula, repository, read("formulas.sh")),
		"differs":             read("formulas.differs"),
	}
	for i, part := range pillarParts(read(filepath.Join(checkout, c.pillar))) {
		files[fmt.Sprintf("pillar/part%03d.sls", i)] = part
	}
	for path, content := range files {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(tree, path), content))
	}
}

// checkWorked guards against two sides that agree because neither did anything.
func (c formulaCase) checkWorked(t *testing.T, side string, o *Outcome) {
	installed := false
	for key, result := range o.First.Results {
		changes, _ := result["changes"].(map[string]any)
		installed = installed || strings.HasPrefix(key, "pkg_|-") && changes[c.installs] != nil
	}
	if !installed {
		t.Errorf("%s did not install %s", side, c.installs)
	}
	for name, run := range map[string]Run{"first": o.First, "second": o.Second} {
		if c.daemon != "" && !slices.Contains(run.Running, c.daemon) {
			t.Errorf("%s: %s is not running after the %s run", side, c.daemon, name)
		}
		var failed []string
		for key, result := range run.Results {
			if result["result"] != true {
				failed = append(failed, fmt.Sprintf("%s: %.300s", key, show(result["comment"])))
			}
		}
		if c.flawed {
			t.Logf("%s: %d states fail in the %s run", side, len(failed), name)
		} else if len(failed) > 0 {
			t.Errorf("%s: failures in the %s run:\n%s", side, name, strings.Join(failed, "\n"))
		}
	}
}

// downloadPackages makes an apt repository, since a throwaway root has no
// network. One that an earlier run left in KEEP is used again.
func downloadPackages(t *testing.T) string {
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `
		[ ! -e Packages ] || exit 0
		mkdir -p partial
		apt-get install -qy --download-only --reinstall -o Debug::NoLocking=1 -o APT::Sandbox::User=root -o Dir::Cache::archives="$PWD" `+formulaPackages+`
		for deb in *%*; do [ ! -e "$deb" ] || mv "$deb" "$(echo "$deb" | tr % _)"; done
		dpkg-scanpackages . >index
		mv index Packages`)
	cmd.Dir = keptFolder(t, "apt")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("downloading packages: %v\n%s", err, out)
	}
	return cmd.Dir
}
