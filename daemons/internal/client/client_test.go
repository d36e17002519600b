package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fake is a master whose minions do what a test's hooks say. It runs on the
// client's goroutine, so no test depends on how fast anything is.
type fake struct {
	*Client
	t        *testing.T
	bus      *event.Server
	listener *event.Listener // the client's latest
	python   bool
	refuse   map[string]any // by command
	down     int            // requests that are still to fail
	stored   *value.Map
	loads    []*value.Map
	probes   int
	onJob    func()
	onProbe  func()
}

func newFake(t *testing.T) *fake {
	dir := must(os.MkdirTemp("", "client")) // t.TempDir is too long for a socket's path
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	pub, pull := event.MasterPaths(dir)
	log := slog.New(slog.DiscardHandler)
	f := &fake{t: t, stored: value.NewMap(), onJob: func() {}, onProbe: func() {}}
	f.bus = must(event.Listen(event.Config{PubPath: pub, PullPath: pull, Log: log, MaxEventSize: 4096}))
	t.Cleanup(f.bus.Close)
	f.Client = &Client{
		Conn: f, User: "ann", Timeout: time.Millisecond, GatherTimeout: 100 * time.Millisecond, Log: log,
		Key: func() (string, error) { return "secret", nil },
		Listen: func(context.Context) (l *event.Listener, err error) {
			f.listener, err = f.bus.Subscribe("client")
			return f.listener, err
		},
	}
	return f
}

func (f *fake) Request(_ context.Context, payload []byte) ([]byte, error) {
	if f.down > 0 {
		f.down--
		return nil, transport.ErrNotSent
	}
	load := must(pack.AsMap(pack.Decode(payload, pack.Limits{}))).Map("load")
	f.loads = append(f.loads, load)
	if answer, ok := f.refuse[load.Text("cmd")]; ok {
		return pack.Encode(answer)
	}
	switch load.Text("cmd") {
	case "job_returns": // a page of one
		id, page := load.Strings("minions")[0], value.NewMap()
		if f.stored.Has(id) {
			page.Set(id, f.stored.Get(id))
		}
		return pack.Encode(value.NewMap("returns", page, "searched", 1))
	case "runner":
		f.fire("salt/run/9/ret", "return", value.NewMap("Result", f.stored))
		return pack.Encode(value.NewMap("tag", "salt/run/9", "jid", "9"))
	}
	if load.Get("fun") == findJob {
		f.probes++
		f.onProbe()
	} else {
		f.onJob()
	}
	reply := value.NewMap("load", value.NewMap("jid", "1", "minions", load.Get("tgt")))
	if !f.python {
		reply.Set("server", "brine")
	}
	return pack.Encode(reply)
}

func (f *fake) fire(tag string, pairs ...any) {
	if err := f.bus.Fire(tag, value.NewMap(pairs...)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fake) store(id string, ret any) { f.stored.Set(id, value.NewMap("return", ret)) }

func (f *fake) returns(id string, ret any) {
	f.store(id, ret)
	f.fire("salt/job/1/ret/"+id, "return", ret)
}

func (f *fake) stillWorking(id, jid string) {
	f.fire("salt/job/2/ret/"+id, "fun", findJob, "return", value.NewMap("jid", jid))
}

func request(minions ...string) Request {
	return Request{Target: roster.Target{Expr: value.Of(minions), Type: "list"}, Fun: "test.ping"}
}

func (f *fake) start(minions ...string) *Job {
	job := must(f.Start(f.t.Context(), request(minions...)))
	f.t.Cleanup(job.Close)
	return job
}

// expect reads a job to its end. None stands for a minion that did not return.
func (f *fake) expect(job *Job, want string) {
	f.t.Helper()
	var got []string
	for ret, err := range job.Returns(f.t.Context()) {
		got = append(got, must(ret, err).Minion+"="+value.Str(ret.Load.Get("return")))
	}
	if text := strings.Join(got, " "); text != want {
		f.t.Errorf("got %.200s, want %.200s", text, want)
	}
}

func TestReturnsEndAsSoonAsAllHaveCome(t *testing.T) {
	f := newFake(t)
	f.Timeout = time.Hour
	f.onJob = func() { // before the reply, so only a client that listens first sees them
		f.fire("salt/job/11/ret/a", "return", "another job's")
		f.fire("salt/job/1/prog/a/0", "return", "no return")
		f.returns("stranger", 0)
		f.returns("a", 1)
		f.returns("a", "again")
		f.returns("b", 2)
	}
	f.expect(f.start("a", "b"), "stranger=0 a=1 b=2")
	want := "[{'client': 'brine', 'tgt': ['a', 'b'], 'tgt_type': 'list', 'fun': 'test.ping', 'arg': [], 'ret': '', 'jid': '', " +
		"'kwargs': {}, 'key': 'secret', 'user': 'ann', 'cmd': 'publish'}]"
	if got := fmt.Sprint(f.loads); got != want {
		t.Errorf("the master got %s", got)
	}
}

func TestAWorkingMinionIsAwaitedThroughOneLostAnswer(t *testing.T) {
	f := newFake(t)
	f.onProbe = func() {
		switch f.probes {
		case 1, 3:
			f.stillWorking("slow", "1")
		case 5:
			f.returns("slow", true)
		}
	}
	f.expect(f.start("slow", "dead"), "slow=True dead=None")
}

func TestASilentMinionIsAskedOnceAndGivenUp(t *testing.T) {
	f := newFake(t)
	f.onProbe = func() { f.stillWorking("a", "another job") }
	if f.expect(f.start("a"), "a=None"); f.probes != 1 {
		t.Errorf("it was asked %d times", f.probes)
	}
}

func TestTheStoreIsSearchedBeforeGivingUp(t *testing.T) {
	f := newFake(t)
	f.store("b", "never announced")
	f.expect(f.start("a", "b"), "b=never announced a=None")
}

func TestASlowReaderUsesNoneOfTheWait(t *testing.T) {
	f := newFake(t)
	f.python, f.Timeout = true, 200*time.Millisecond
	f.onJob = func() { f.returns("a", 1) }
	job := f.start("a")
	time.Sleep(2 * f.Timeout) // the slowness under test
	if f.expect(job, "a=1"); f.probes != 0 {
		t.Error("the minion was asked about a return that was waiting to be read")
	}
}

func TestReturnsMissedInAnOutageAreRecovered(t *testing.T) {
	for _, python := range []bool{false, true} {
		f := newFake(t)
		f.python = python
		job := f.start("a", "b", "late")
		f.listener.Close()
		f.store("a", 1)
		f.store("b", 2)
		f.down = 2
		f.onProbe = func() {
			if f.probes == graceRounds { // it has only now found the master again
				f.returns("late", 3)
			}
		}
		f.expect(job, "a=1 b=2 late=3")
	}
}

func TestALostMasterEndsTheWaitWithAnError(t *testing.T) {
	f := newFake(t)
	job := f.start("a")
	f.down, job.lostAt = 1000, time.Now().Add(-masterPatience)
	if ret, err := job.Poll(t.Context(), time.Hour); !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v, %v", ret, err)
	}
}

func TestATrimmedReturnIsFetchedWhole(t *testing.T) {
	f, large := newFake(t), strings.Repeat("x", 10_000)
	f.Timeout, f.onJob = time.Hour, func() { f.returns("a", large) }
	f.expect(f.start("a"), "a="+large)
	f.refuse = map[string]any{"job_returns": value.NewMap("error", "no")}
	f.expect(f.start("a"), "a="+trimmed)
}

func TestExtendAwaitsMoreMinionsUnderTheSameID(t *testing.T) {
	f := newFake(t)
	f.Timeout = time.Hour
	job := f.start("a")
	if _, err := job.Poll(t.Context(), time.Millisecond); !errors.Is(err, ErrNotYet) {
		t.Errorf("got %v before any return", err)
	}
	f.returns("a", 1)
	f.expect(job, "a=1")
	if err := job.Extend(t.Context(), []string{"b"}); err != nil || f.loads[1].Text("jid") != "1" {
		t.Fatalf("got %v, and the master %v", err, f.loads)
	}
	f.returns("b", 2)
	f.expect(job, "b=2")
	if _, err := job.Poll(t.Context(), time.Hour); !errors.Is(err, io.EOF) {
		t.Errorf("got %v at the end", err)
	}
}

func TestFailuresToPublishNameTheirCause(t *testing.T) {
	f := newFake(t)
	f.Key = func() (string, error) { return "", fs.ErrPermission }
	for want, answer := range map[string]any{
		"Go away. (permission denied)":  value.NewMap("error", value.NewMap("name", "AuthenticationError", "message", "Go away.")),
		"refused the command: ''":       "",
		"did not publish":               value.NewMap(),
		"no minions matched the target": value.NewMap("load", value.NewMap("jid", nil, "minions", value.NewList())),
	} {
		f.refuse = map[string]any{"publish": answer}
		if _, err := f.Start(t.Context(), request("a")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	f.down = 1
	if _, err := f.Start(t.Context(), request("a")); !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v from a master that is down", err)
	}
	if n := f.bus.Stats().Subscribers; n != 0 {
		t.Errorf("%d listeners are left", n)
	}
}

func TestRetcodeIsTheHighest(t *testing.T) {
	for _, code := range []any{3, []any{0, 3}, value.NewMap("a", 3, "b", 1)} {
		if got := (Return{Load: value.NewMap("retcode", code)}).Retcode(); got != 3 {
			t.Errorf("%v gives %d", code, got)
		}
	}
}

func TestIdentity(t *testing.T) {
	for _, c := range [][5]string{
		{"root", "", "", "root", "root"},
		{"root", "", "salt", "root", "salt"},
		{"root", "ann", "salt", "sudo_ann", "salt"},
		{"bob", "ann", "salt", "bob", "bob"},
	} {
		if name, owner := identity(c[0], c[1], c[2]); name != c[3] || owner != c[4] {
			t.Errorf("%q gives %s with the key of %s", c[:3], name, owner)
		}
	}
}
