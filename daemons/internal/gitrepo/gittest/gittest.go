// Package gittest makes git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const date = "2020-01-01T00:00:00Z"

// Isolate keeps the host's git configuration and proxies from this process and
// its children. Call it from TestMain.
func Isolate() {
	for name, v := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "no_proxy": "*", "NO_PROXY": "*"} {
		_ = os.Setenv(name, v) // fails only for a malformed name
	}
}

// Origin is a repository with a work tree, on the branch master.
type Origin struct {
	Dir string
	t   testing.TB
}

// New returns a repository whose first commit holds files; see Write.
func New(t testing.TB, files ...string) *Origin {
	o := &Origin{Dir: t.TempDir(), t: t}
	o.Git("init", "--quiet", "--template=", "--initial-branch=master")
	o.Commit(files...)
	return o
}

// Git runs git in the repository and returns what it prints.
func (o *Origin) Git(args ...string) string {
	o.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = o.Dir
	// With the dates fixed, a test gets the same commit ids on every run.
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	out, err := cmd.CombinedOutput()
	if err != nil {
		o.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files and commits the whole work tree.
func (o *Origin) Commit(files ...string) {
	o.t.Helper()
	Write(o.t, o.Dir, files...)
	o.Git("add", "--all")
	o.Git("commit", "--quiet", "--allow-empty", "--message=Change")
}

// Write takes names and contents in turn. A content that begins with "-> " makes
// a link, one that begins with "#!" an executable, and a name that ends in a
// slash a folder.
func Write(t testing.TB, dir string, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		path, content := dir+"/"+files[i], files[i+1]
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		target, isLink := strings.CutPrefix(content, "-> ")
		switch {
		case err != nil, strings.HasSuffix(path, "/"):
		case isLink:
			err = os.Symlink(target, path)
		case strings.HasPrefix(content, "#!"):
			err = os.WriteFile(path, []byte(content), 0o755)
		default:
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
