package pillar

import (
	"bytes"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// A site is a scratch folder with a master's settings and pillar files.
type site struct {
	testing.TB
	dir string
	log lockedBuffer
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// newSite writes files, which are names and contents in turn.
func newSite(t testing.TB, files ...string) *site {
	s := &site{TB: t, dir: t.TempDir()}
	s.write(files...)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(files ...string) {
	s.Helper()
	for i := 0; i < len(files); i += 2 {
		s.must(os.MkdirAll(filepath.Dir(s.path(files[i])), 0o700))
		s.must(os.WriteFile(s.path(files[i]), []byte(strings.ReplaceAll(files[i+1], "$DIR", s.dir)), 0o600))
	}
}

func (s *site) run(stdin string, args ...string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "RES_OPTIONS=attempts:0")
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

// commit makes the folder git/REPO/BRANCH the head of that branch of REPO.git.
func (s *site) commit(repo, branch string) (id string) {
	s.Helper()
	bare := s.path(repo + ".git")
	if _, err := os.Stat(bare); err != nil {
		s.run("", "git", "init", "-q", "--bare", "--template=", bare)
	}
	git := func(args ...string) string {
		return s.run("", append([]string{
			"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false",
			"--git-dir", bare, "--work-tree", s.path("git/" + repo + "/" + branch),
		}, args...)...)
	}
	git("symbolic-ref", "HEAD", "refs/heads/"+branch)
	git("add", "-A")
	git("commit", "-q", "-m", "change")
	return strings.TrimSpace(git("rev-parse", "HEAD"))
}

func parse(t testing.TB, text string) *value.Map {
	t.Helper()
	v, err := yaml.Load([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	m, _ := v.(*value.Map)
	return m
}

// configure writes the settings for both roles, over those that every site has.
func (s *site) configure(settings *value.Map) {
	s.Helper()
	all := parse(s, `{root_dir: $DIR, id: host, master: 127.0.0.1, interface: 127.0.0.1, pillar_roots: {base: [$DIR/base], dev: [$DIR/dev]}}`)
	all.Update(settings)
	text, err := yaml.Dump(all, yaml.Options{})
	s.must(err)
	s.write("etc/master", string(text), "etc/minion", string(text))
}

func (s *site) open(host Host) (*Compiler, error) {
	cfg, err := config.LoadMaster(s.path("etc"), nil)
	if err != nil {
		return nil, err
	}
	return New(&cfg.Common, s.logger(), host)
}

func (s *site) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&s.log, nil)) }

func (s *site) compiler(settings string) *Compiler {
	s.Helper()
	s.configure(parse(s, settings))
	c, err := s.open(Host{})
	s.must(err)
	return c
}

func (s *site) compile(c *Compiler, req Request) *value.Map {
	s.Helper()
	if req.ID == "" {
		req.ID = "web1"
	}
	pillar, err := c.Compile(s.Context(), req)
	s.must(err)
	return pillar
}

// expect compiles a pillar and compares it with YAML.
func (s *site) expect(c *Compiler, req Request, want string) {
	s.Helper()
	if got := s.compile(c, req); !value.Equal(got, parse(s, want)) {
		s.Errorf("got %v\nwant %s\n%s", got, want, &s.log)
	}
}

// expectFailure checks that a pillar has one error, which holds part.
func (s *site) expectFailure(c *Compiler, req Request, part string) *value.Map {
	s.Helper()
	pillar := s.compile(c, req)
	if failures := pillar.Strings("_errors"); len(failures) != 1 || !strings.Contains(failures[0], part) {
		s.Errorf("got %v, want one error with %q", pillar, part)
	}
	return pillar
}

func (s *site) expectLogged(parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(s.log.String(), part) {
			s.Errorf("the log lacks %q:\n%s", part, &s.log)
		}
	}
}
