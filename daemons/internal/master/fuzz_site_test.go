package master

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/runner"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

// A role is whose credentials a fuzzed request may use.
type role uint8

const (
	asStranger role = iota // none
	asMinion               // the key of web
	asUser                 // the token of ann, who has few grants
	asAdmin                // the master's key, the password, and the token of boss
	roles
)

const siteSettings = `
id: m
root_dir: ROOT
interface: 127.0.0.1
ret_port: 0
publish_port: 0
transport: tcp
timeout: 0.005
gather_job_timeout: 0.005
file_roots: {base: [ROOT/states], __env__: [ROOT/states]}
pillar_roots: {base: [ROOT/pillar], __env__: [ROOT/pillar/envs/__env__]}
file_recv: true
file_recv_max_size: 1
nodegroups: {both: 'L@web,db', webs: 'G@role:web or N@both'}
whitelist_modules: [none]
on_demand_ext_pillar: []
peer: {web: [{web: ['test.*']}]}
peer_run: {web: [test.arg]}
sharedsecret: PASSWORD
external_auth:
  sharedsecret:
    ann: [{web: ['test.*']}, {'@runner': [test.arg]}, {'@wheel': [key.list_all]}]
    boss: ['.*', '@runner', '@wheel', '@jobs', '@events']
netapi_enable_clients: [local, local_async, local_batch, local_subset, runner, runner_async, wheel, wheel_async]
rest_timeout: 2
rest_cherrypy: {host: 127.0.0.1, port: 1, disable_ssl: true, static: ROOT/states, app: ROOT/states/top.sls}
`

// A site is a whole master, with the minions web and db, that takes the fuzzed
// requests of one role. Whatever happens on its bus is thus that role's doing.
//
// No request can make it run a command or reach an address: its templates are
// fixed and have no functions, it has no remote or external pillar, its minions
// only echo, and [site.fence] keeps back the runners that work on the host.
type site struct {
	rig
	role   role
	jail   string // holds the root, and bait beside it
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	bus    *event.Listener
	files  int // an inotify instance
	web    testMinion
	faults faultLog
	used   int

	// secret is in db's pillar, mine and return, which only an admin may read.
	secret, password, token string
	api                     apiState
}

// sites gives each role its site, and a new one before the store grows large.
type sites [roles]*site

func newSites(tb testing.TB) *sites {
	all := new(sites)
	tb.Cleanup(func() {
		for _, s := range all {
			s.close(tb)
		}
	})
	return all
}

func (all *sites) of(t *testing.T, who uint8) *site {
	r := role(who) % roles
	if s := all[r]; s == nil || s.used == 1000 {
		all[r] = nil
		s.close(t)
		all[r] = newSite(t, r)
	}
	s := all[r]
	s.t = t
	s.used++
	return s
}

func newSite(t *testing.T, r role) *site {
	s := &site{role: r, jail: must(os.MkdirTemp("", "fuzz")), secret: rand.Text(), password: rand.Text()}
	s.t, s.root = t, filepath.Join(s.jail, "root")
	s.ctx, s.stop = context.WithCancel(context.Background())
	for name, content := range map[string]string{
		"master":                         strings.NewReplacer("ROOT", s.root, "PASSWORD", s.password).Replace(siteSettings),
		"etc/salt/pki/master/master.pem": string(masterKey.PEM()),
		"states/top.sls":                 "base: {'*': [a]}\n",
		"states/a/init.sls":              strings.Repeat("# filler\n", 100),
		"pillar/top.sls":                 "base: {'*': [all], db: [db], 'G@role:web and not I@a:b': [{match: compound}, all]}\n",
		"pillar/all.sls":                 "role: {{ grains.get('role') | json }}\nenv: {{ saltenv | json }}\na: {b: [c]}\n",
		"pillar/db.sls":                  "secret: " + s.secret + "\n",
		"pillar/envs/dev/top.sls":        "dev: {}\n",
		"bait/top.sls":                   "bait: " + s.secret + "\n",
		"../bait/top.sls":                "bait: " + s.secret + "\n",
	} {
		s.write(name, content)
	}
	cfg := must(config.LoadMaster(s.root, nil))
	for _, dir := range []string{cfg.CacheDir + "/minions/db/files", cfg.SockDir} {
		s.check(os.MkdirAll(dir, 0o700))
	}
	s.master = must(start(s.ctx, cfg, slog.New(slog.NewTextHandler(&s.faults, nil))))
	s.fence()
	s.restore()
	s.web = s.minion("web", "role", "web", "ipv4", []string{"127.0.0.1"})
	s.web.call("_mine", "data", value.NewMap("f", 1))
	db := s.minion("db", "role", "db")
	db.call("_mine", "data", value.NewMap("f", value.NewMap("__saltmine_acl__", 1, "__data__", s.secret, "allow_tgt", "db")))
	s.command("publish", "tgt", "db", "fun", "f", "jid", "1")
	db.call("_return", "jid", "1", "fun", "f", "return", s.secret)
	s.bus = must(s.events.Subscribe("checks"))
	jobs := must(s.events.Subscribe("web"))
	s.tasks.Go(func() { s.echo(jobs) })
	s.watchFiles()
	return s
}

func (s *site) close(tb testing.TB) {
	if s == nil {
		return
	}
	s.stop()
	s.tasks.Wait()
	s.bus.Close()
	if err := errors.Join(s.scope.Close(), s.faults.take(), unix.Close(s.files), os.RemoveAll(s.jail)); err != nil {
		tb.Error(err)
	}
}

// fuzzedRunners are those that touch only the master's own data. The wheel's
// functions all do, but to make a key takes long and cannot be cancelled.
var (
	fuzzedRunners = slices.DeleteFunc(runner.NewTable().Names(), func(name string) bool {
		return !regexp.MustCompile(`^((cache|doc|event|fileserver|git_pillar|jobs|manage|match|mine|pillar)\.|(salt\.execute|test\.(arg|get_opts))$)`).MatchString(name)
	})
	fuzzedWheel = slices.DeleteFunc(wheel.Table().Names(), func(name string) bool { return strings.HasPrefix(name, "key.gen") })
)

func (s *site) fence() {
	only := func(routes map[string]channel.Route, cmd string, funs []string) {
		route := routes[cmd]
		handle := route.Handle
		route.Handle = func(ctx context.Context, req *channel.Request) (any, error) {
			if !slices.Contains(funs, req.Load.Text("fun")) {
				return refusal("SaltInvocationError", "That function is not fuzzed."), nil
			}
			return handle(ctx, req)
		}
		routes[cmd] = route
	}
	only(s.clear, "runner", fuzzedRunners)
	only(s.sealed, "minion_runner", fuzzedRunners)
	only(s.clear, "wheel", fuzzedWheel)
}

// echo is web at work. It returns each job's arguments, and db never returns.
func (s *site) echo(jobs *event.Listener) {
	defer jobs.Close()
	for {
		e, err := jobs.Next(s.ctx)
		if err != nil {
			return
		}
		job, _ := e.Decode() // an admin may fire anything
		if isNew(e.Tag, "job") && slices.Contains(job.Data.Strings("minions"), "web") {
			ret := value.NewMap("jid", job.Data.Get("jid"), "fun", job.Data.Get("fun"), "return", job.Data.Get("arg"), "retcode", 0)
			if job.Data.Text("fun") == "saltutil.find_job" {
				ret.Set("return", value.NewMap())
			}
			_, _ = s.web.Call(s.ctx, "_return", ret) // its key may just have been deleted
		}
	}
}

func isNew(tag, kind string) bool {
	parts := strings.Split(tag, "/")
	return len(parts) == 4 && parts[0] == "salt" && parts[1] == kind && parts[3] == "new"
}

// restore gives back the keys and the token, which some roles may remove.
func (s *site) restore() {
	for _, id := range []string{"web", "db"} {
		if s.roster.Keys.Accepted(id) == nil {
			s.check(s.roster.Keys.Put(pki.Accepted, id, minionKey.Public().PEM()))
			s.check(s.roster.Keys.Vacate(id, pki.Accepted))
		}
	}
	if _, err := s.tokens.Get(s.ctx, s.token); err != nil {
		s.token = must(s.tokens.Make(s.ctx, value.NewMap("name", s.userName(), "eauth", "sharedsecret"), nil)).Text("token")
	}
}

func (s *site) userName() string {
	if s.role == asAdmin {
		return "boss"
	}
	return "ann"
}

// fill puts in the credentials that the role has, and what differs from site to site.
func (s *site) fill(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	pairs := []string{"$BAIT", s.jail + "/bait", "$PUB", minionKey.Public().PEM(), "$OTHERPUB", masterKey.Public().PEM()}
	if s.role >= asUser {
		pairs = append(pairs, "$TOKEN", s.token)
	}
	if s.role == asAdmin {
		pairs = append(pairs, "$PASSWORD", s.password, "$KEY", string(s.userKeys[s.superuser]))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// watchFiles has the kernel report any use of the bait, and any change in the
// folders that no request may write to.
func (s *site) watchFiles() {
	const changes = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVE
	s.files = must(unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC))
	for _, dir := range []string{"..", ".", "states", "pillar", "etc/salt/pki", "var/cache/salt", "var/cache/salt/master/minions/db/files"} {
		must(unix.InotifyAddWatch(s.files, filepath.Join(s.root, dir), changes))
	}
	for _, dir := range []string{"../bait", "bait"} {
		must(unix.InotifyAddWatch(s.files, filepath.Join(s.root, dir), changes|unix.IN_OPEN))
	}
}

// mayWait finds what lets a request take long by design: a time of the caller's
// choice, a password, whose refusal is slow, or an escape that could spell either.
var mayWait = regexp.MustCompile(`timeout|tmo|wait|eauth|mk_token|%[0-9a-fA-F]|\\[xuU]|!!`)

// patience returns the context of a request. The caller of one that may wait
// hangs up early, and in one case of sixteen only after a refusal has had time.
func (s *site) patience(who uint8, request string) (context.Context, context.CancelFunc) {
	switch {
	case !mayWait.MatchString(request):
		return context.WithTimeoutCause(s.ctx, time.Minute, errHung)
	case who >= 240:
		return context.WithTimeout(s.ctx, 400*time.Millisecond)
	}
	return context.WithTimeout(s.ctx, 20*time.Millisecond)
}

var errHung = errors.New("the request hung")

// verdict returns what has gone wrong by the time that a request has its answer.
func (s *site) verdict(ctx context.Context, answer string) error {
	var errs []error
	if errors.Is(context.Cause(ctx), errHung) {
		errs = append(errs, errHung)
	}
	if crash.MatchString(answer) {
		errs = append(errs, errors.New("the answer tells of a panic"))
	}
	if s.role != asAdmin && (strings.Contains(answer, s.secret) || strings.Contains(answer, s.password) ||
		strings.Contains(answer, string(s.userKeys[s.superuser]))) || strings.Contains(answer, string(masterKey.PEM()[100:140])) {
		errs = append(errs, errors.New("the answer holds a secret"))
	}
	var report [4096]byte
	if n, _ := unix.Read(s.files, report[:]); n > 0 {
		errs = append(errs, fmt.Errorf("a file out of bounds was used: %q", bytes.ReplaceAll(report[unix.SizeofInotifyEvent:n], []byte{0}, nil)))
	}
	if ids := must(s.roster.Keys.List(pki.Accepted)); s.role != asAdmin && !slices.Equal(ids, []string{"db", "web"}) &&
		(s.role != asMinion || !slices.Equal(ids, []string{"db"})) {
		errs = append(errs, fmt.Errorf("the accepted keys are now %q", ids))
	}
	s.restore()
	return errors.Join(append(errs, s.stillServes(), s.checkEvents(), s.faults.take())...)
}

func (s *site) stillServes() error {
	ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
	defer cancel()
	// An admin's runner may still be deleting keys.
	if s.role != asAdmin {
		if _, err := s.web.Call(ctx, "_mine_get", value.NewMap("tgt", "web", "fun", "f")); err != nil {
			return fmt.Errorf("a minion is no longer served: %w", err)
		}
	}
	reply, err := channel.CallClear(ctx, s, value.NewMap("cmd", "get_token", "token", s.token))
	if token, _ := reply.(*value.Map); err != nil || token.Text("name") != s.userName() {
		return errors.Join(errors.New("a client is no longer served"), err)
	}
	return nil
}

// checkEvents reads the bus up to now, and waits a little for runners that have begun.
func (s *site) checkEvents() (err error) {
	end := "end/" + s.secret
	s.fire(end, value.NewMap())
	ctx, running := s.ctx, 0
	for ctx == s.ctx || running > 0 {
		e, lost := s.bus.Next(ctx)
		switch {
		case lost != nil && ctx.Err() == nil:
			return lost
		case lost != nil:
			return err
		case e.Tag == end:
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(s.ctx, 50*time.Millisecond)
			defer cancel()
			continue
		case isNew(e.Tag, "run"):
			running++
		case strings.HasPrefix(e.Tag, "salt/run/"):
			running--
		}
		if decoded, _ := e.Decode(); crash.Match(e.Data) || !s.mayCause(e.Tag, decoded.Data) {
			err = errors.Join(err, fmt.Errorf("the event %q should not be: %.3000s", e.Tag, value.Repr(decoded.Data)))
		}
	}
	return err
}

// mayCause says again, and more simply, what the settings allow the role.
func (s *site) mayCause(tag string, data *value.Map) bool {
	switch {
	case s.role == asAdmin:
		return true
	case tag == "salt/auth":
		return data.Text("act") != "accept" || data.Text("id") == "web" || data.Text("id") == "db"
	case s.role == asStranger:
		return false
	case isNew(tag, "job"):
		if s.role == asUser && data.Text("fun") == "saltutil.find_job" {
			return true
		}
		funs, several := value.Items(data.Get("fun"))
		if !several {
			funs = []any{data.Get("fun")}
		}
		return !slices.ContainsFunc(funs, func(fun any) bool {
			onWeb := slices.Equal(data.Strings("minions"), []string{"web"}) && strings.HasPrefix(value.Str(fun), "test")
			return !onWeb && (s.role != asUser || fun != "saltutil.find_job")
		})
	case isNew(tag, "run"):
		return data.Text("fun") == "runner.test.arg"
	case isNew(tag, "wheel"):
		return s.role == asUser && data.Text("fun") == "wheel.key.list_all"
	}
	return data.Text("id") != "db" && (!strings.HasPrefix(tag, "salt/job/") || !strings.HasSuffix(tag, "/ret/db") || strings.Count(tag, "/") != 4)
}

// crash finds a panic that was recovered, as a pool, a function, a template or
// the HTTP server reports it.
var crash = regexp.MustCompile(`panic in |panicked|panic serving|runtime error|internal error: `)

// faultLog keeps the records of panics, and the latest error to explain a failure with.
type faultLog struct {
	mu        sync.Mutex
	panics    error
	lastError string
}

func (l *faultLog) Write(record []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if crash.Match(record) {
		l.panics = errors.Join(l.panics, errors.New(string(record)))
	} else if bytes.Contains(record, []byte("level=ERROR")) {
		l.lastError = string(record)
	}
	return len(record), nil
}

func (l *faultLog) take() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err, l.panics = l.panics, nil
	return err
}

func (l *faultLog) last() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastError
}
