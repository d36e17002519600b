package site

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	roles       = 8 // state files in gitfs, each with two files that it manages
	pillarUsers = 50
	motd        = "This host is managed by Salt.\n" // the one file in file_roots
	password    = "the database's password"
	// Besides a state for each of gitFiles, a run has those of commonStates.
	commonCount = 6
)

// inRoot begins a state file. Every path that it manages is under root.
const inRoot = "{% set root = opts['root_dir'] ~ '/managed' %}\n"

// The certificate is always near its end, so every run has a new one signed.
const commonStates = inRoot + `
motd:
  file.managed:
    - name: {{ root }}/motd
    - source: salt://motd
    - makedirs: true
mine:
  module.run:
    - mine.send:
      - run
      - mine_function: test.echo
      - text: {{ grains['id'] }} {{ pillar['run'] }}
{% for name in ['settings', 'peers'] %}
{{ name }}:
  file.managed:
    - name: {{ root }}/{{ name }}
    - source: salt://{{ name }}.jinja
    - template: jinja
    - mode: '0600'
{% endfor %}
key:
  x509.private_key_managed:
    - name: {{ root }}/key
    - algo: ec
certificate:
  x509.certificate_managed:
    - name: {{ root }}/certificate
    - ca_server: ` + authorityID + `
    - signing_policy: site
    - private_key: {{ root }}/key
    - CN: {{ grains['id'] }}
    - days_remaining: 7
    - require:
      - x509: key
`

const authorityStates = `{% set root = opts['root_dir'] %}
key:
  x509.private_key_managed:
    - name: {{ root }}/ca.key
    - algo: ec
certificate:
  x509.certificate_managed:
    - name: {{ root }}/ca.crt
    - signing_private_key: {{ root }}/ca.key
    - CN: The site's authority
    - basicConstraints: critical, CA:true
    - keyUsage: critical, keyCertSign
    - days_valid: 365
`

const settingsTemplate = `# revision {{ pillar['revision'] }}
{% for name, user in pillar['users'].items() -%}
{{ name }}:{{ user['uid'] }}:{{ user['shell'] }}
{% endfor -%}
{{ pillar['host'] }}: {{ pillar['password'] }}
`

// settingsOf is what settingsTemplate renders to on a minion.
func settingsOf(id string) file {
	var body strings.Builder
	for n := range pillarUsers {
		fmt.Fprintf(&body, "user%d:%d:/bin/bash\n", n, 2000+n)
	}
	return file{fmt.Sprintf("%s%s.example.com: %s\n", &body, id, password), true}
}

const peersTemplate = "{% for id, entry in salt['mine.get']('*', 'run') | dictsort %}{{ entry }}\n{% endfor %}end\n"

// A file is one that the minions manage. Each commit stamps the moving ones with
// its revision.
type file struct {
	body   string
	moving bool
}

func (f file) at(revision int64) string {
	if f.moving {
		return fmt.Sprintf("# revision %d\n", revision) + f.body
	}
	return f.body
}

// revisionOf reads the stamp of a file. It is 0 without one.
func revisionOf(content string) (revision int64) {
	_, _ = fmt.Sscanf(content, "# revision %d\n", &revision)
	return revision
}

// gitFiles are copied from the gitfs remote. A file's path there is its path
// under root and the id of its state, and its folder is the role that manages it.
var gitFiles = func() map[string]file {
	// The bundle takes two chunks to serve. Were its lines all alike, the diff of a
	// change to its stamp would be the whole file, as in Salt.
	var bundle strings.Builder
	for n := range 18_000 {
		fmt.Fprintf(&bundle, "%076d\n", n)
	}
	files := map[string]file{"role0/bundle": {bundle.String(), true}}
	for n := range roles {
		for _, name := range []string{"steady", "moving"} {
			path := fmt.Sprintf("role%d/%s", n, name)
			files[path] = file{strings.Repeat("path = "+path+"\n", 100), name == "moving"}
		}
	}
	return files
}()

// stateTree returns the files of the gitfs remote at a revision.
func stateTree(revision int64) map[string]string {
	tree := map[string]string{
		"top.sls": "base:\n  '*':\n    - common\n", "common.sls": commonStates, "authority.sls": authorityStates,
		"settings.jinja": settingsTemplate, "peers.jinja": peersTemplate,
	}
	for n := range roles {
		tree["top.sls"] += fmt.Sprintf("    - role%d\n", n)
		tree[fmt.Sprintf("role%d/init.sls", n)] = inRoot
	}
	for _, path := range slices.Sorted(maps.Keys(gitFiles)) {
		role, _, _ := strings.Cut(path, "/")
		tree[path] = gitFiles[path].at(revision)
		tree[role+"/init.sls"] += fmt.Sprintf("%[1]s:\n  file.managed:\n    - name: {{ root }}/%[1]s\n    - source: salt://%[1]s\n    - makedirs: true\n", path)
	}
	return tree
}

// pillarTree returns the files of the git_pillar remote at a revision.
func pillarTree(revision int64, ciphertext string) map[string]string {
	return map[string]string{
		"top.sls": "base:\n  '*':\n    - site\n    - secrets\n",
		"site.sls": fmt.Sprintf(`revision: %d
host: {{ grains['id'] }}.example.com
users:
{%% for n in range(%d) %%}
  user{{ n }}: {uid: {{ 2000 + n }}, shell: /bin/bash}
{%% endfor %%}
`, revision, pillarUsers),
		"secrets.sls": "#!yaml|gpg\npassword: |\n  " + strings.ReplaceAll(strings.TrimSpace(ciphertext), "\n", "\n  ") + "\n",
	}
}
