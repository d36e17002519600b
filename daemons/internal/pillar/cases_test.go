package pillar

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

const recordedFile = "testdata/recorded.tsv"

// A treeCase is an entry of cases.yaml, written out.
type treeCase struct {
	*site
	name string
	spec *value.Map
}

// newKey returns a folder with a new gpg key, and s3cret encrypted to that key.
func newKey(t *testing.T) (dir, cipher string) {
	s := newSite(t)
	// The agent's socket needs a short path.
	dir, err := os.MkdirTemp("", "gpg")
	s.must(err)
	t.Cleanup(func() {
		s.must(exec.Command("gpgconf", "--homedir", dir, "--kill", "all").Run()) // the test's context has ended
		s.must(os.RemoveAll(dir))
	})
	s.run("", "gpg", "--homedir", dir, "--batch", "--passphrase", "", "--quick-gen-key", "test@example.com", "future-default")
	return dir, s.run("s3cret", "gpg", "--homedir", dir, "--batch", "--auto-key-locate", "clear", "--armor", "-e", "-r", "test@example.com")
}

func writeCases(t *testing.T) []treeCase {
	text, err := os.ReadFile("testdata/cases.yaml")
	if err != nil {
		t.Fatal(err)
	}
	keys, cipher := newKey(t)
	secrets := strings.NewReplacer("$CIPHER", strings.ReplaceAll(cipher, "\n", `\n`), "$BLOCK", strings.ReplaceAll(cipher, "\n", "\n  "))
	// Cases with the same files share their repositories, which are slow to make.
	repos := map[*value.Map]string{}
	var cases []treeCase
	all := parse(t, string(text))
	for name := range all.All() {
		c := treeCase{newSite(t), value.Str(name), all.Map(value.Str(name)).Copy()}
		files := c.spec.Map("files")
		for name, content := range files.All() {
			c.write(value.Str(name), secrets.Replace(value.Str(content)))
		}
		branches, _ := filepath.Glob(c.path("git/*/*"))
		for _, dir := range branches {
			repo := filepath.Base(filepath.Dir(dir))
			if first := repos[files]; first == "" {
				c.commit(repo, filepath.Base(dir))
			} else if _, err := os.Stat(c.path(repo + ".git")); err != nil {
				c.must(os.Symlink(filepath.Join(first, repo+".git"), c.path(repo+".git")))
			}
		}
		if repos[files] == "" {
			repos[files] = c.dir
		}
		settings := value.NewMap("gpg_keydir", keys)
		settings.Update(c.spec.Map("config"))
		c.configure(settings)
		c.spec.Set("grains", parse(t, `{id: web1, os: Debian, roles: [web, cache], ipv4: [10.1.2.3]}`))
		cases = append(cases, c)
	}
	return cases
}

// result is Brine's outcome of the case.
func (c treeCase) result() string {
	compiler, err := c.open(Host{})
	c.must(err)
	compiler.fetchAll(c.Context())
	pillar := c.compile(compiler, Request{
		ID: c.spec.Map("grains").Text("id"), Grains: c.spec.Map("grains"),
		Saltenv: c.spec.Text("saltenv"), Pillarenv: c.spec.Text("pillarenv"),
		Override: c.spec.Map("override"), ExtraData: c.spec.Map("extra"), Ext: c.spec.Get("ext"),
	})
	failures := pillar.Strings("_errors")
	pillar.Delete("_errors")
	return outcome(pillar.String(), failures)
}

// cause matches the part of an error that each implementation words for itself.
var cause = regexp.MustCompile(`(?s)(render error|Failed to decrypt pillar key '[^']*'):.*`)

// outcome is a pillar, in order, and its distinct errors, on one line.
func outcome(pillar string, failures []string) string {
	var distinct []string
	for _, text := range failures {
		if text = cause.ReplaceAllString(text, "$1"); !slices.Contains(distinct, text) {
			distinct = append(distinct, text)
		}
	}
	return strings.Join(append([]string{pillar}, distinct...), "\t")
}

func TestTreesCompileAsRecordedFromSalt(t *testing.T) {
	text, err := os.ReadFile(recordedFile)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	cases := writeCases(t)
	defer pyre.StopClock()
	if len(lines) != len(cases) {
		t.Fatalf("%d results are recorded for %d cases", len(lines), len(cases))
	}
	for i, c := range cases {
		if got := c.name + "\t" + c.result(); got != lines[i] {
			t.Errorf("\n got %s\nwant %s", got, lines[i])
		}
	}
}
