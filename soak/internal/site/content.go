package site

import (
	"fmt"
	"strings"
)

const (
	roles    = 8 // state files in gitfs, each with two files that it manages
	bigFile  = "files/bundle.txt"
	rootFile = "files/motd" // the one file in file_roots
	motd     = "This host is managed by Salt.\n"
	password = "the database's password"
)

// bundle takes two chunks to serve.
var bundle = strings.Repeat("a line of a large file\n", 60_000)

// gitFiles are the files of the gitfs remote. Each commit stamps the moving ones
// with its revision.
var gitFiles = func() map[string]gitFile {
	files := map[string]gitFile{bigFile: {bundle, true}}
	top := "base:\n  '*':\n"
	for n := range roles {
		role, states := fmt.Sprint("role", n), ""
		for _, name := range []string{"steady.conf", "moving.conf"} {
			files[role+"/files/"+name] = gitFile{strings.Repeat(role+" = "+name+"\n", 100), name == "moving.conf"}
			states += fmt.Sprintf("/etc/%[1]s/%[2]s:\n  file.managed:\n    - source: salt://%[1]s/files/%[2]s\n", role, name)
		}
		files[role+"/init.sls"] = gitFile{states, false}
		top += "    - " + role + "\n"
	}
	files["top.sls"] = gitFile{top, true}
	return files
}()

type gitFile struct {
	body   string
	moving bool
}

func (f gitFile) at(revision int64) string {
	if f.moving {
		return fmt.Sprintf("# revision %d\n", revision) + f.body
	}
	return f.body
}

// stateTree returns the files of the gitfs remote at a revision.
func stateTree(revision int64) map[string]string {
	tree := map[string]string{}
	for path, f := range gitFiles {
		tree[path] = f.at(revision)
	}
	return tree
}

// revisionOf reads the stamp of a file of the state tree. It is 0 without one.
func revisionOf(content string) (revision int64) {
	_, _ = fmt.Sscanf(content, "# revision %d\n", &revision)
	return revision
}

const pillarUsers = 50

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
