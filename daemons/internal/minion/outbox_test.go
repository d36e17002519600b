package minion

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/minion/journal"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

func (r *rig) files(pattern string) []string {
	return must(filepath.Glob(filepath.Join(journalDir(r.cfg), pattern)))
}

// local calls a function as salt-call does, which needs no master.
func (r *rig) local(fun string, arg ...any) any {
	cfg := *r.cfg
	cfg.FileClient = "local"
	c := must(NewCaller(r.ctx, &cfg, quiet))
	defer func() { r.check(c.Close()) }()
	result, _ := c.Call(r.ctx, fun, arg, nil)
	return result.Return
}

// hold publishes a job, and waits until the minion has nothing but its result.
func (r *rig) hold(fun string, arg ...any) string {
	r.t.Helper()
	id := r.publish(fun, arg)
	r.until("the result is held", func() bool {
		job, _ := r.local("saltutil.find_job", id).(*value.Map)
		return job.Text("fun") == fun && value.Repr(r.local("saltutil.running")) == "[]"
	})
	return id
}

func (r *rig) collect(n int) map[string]string {
	r.t.Helper()
	got := map[string]string{}
	for range n {
		ret := r.next(r.returns)
		got[ret.Text("jid")] = value.Str(ret.Get("return"))
	}
	return got
}

func (r *rig) wantPart(got, part string) {
	r.t.Helper()
	if !strings.Contains(got, part) {
		r.t.Errorf("want %q in %.300q", part, got)
	}
}

func TestHeldResultsAndSeenJobsOutliveARestart(t *testing.T) {
	r := newRig(t, "")
	stop := r.start()
	answered := r.publish("test.ping", nil)
	r.next(r.returns)
	r.diskFull.Store(true)
	held := r.hold("test.echo", "kept")
	stop()
	files := r.files("*.job")
	if len(files) != 1 || must(os.Stat(files[0])).Mode() != 0o600 {
		t.Fatalf("the journal has %v", files)
	}

	r.start()
	r.diskFull.Store(false) // only now, so that a request which the stop cut off is not taken late
	ret := r.next(r.returns)
	r.want([]any{ret.Text("jid") == held, ret.Get("return"), ret.Get("fun_args")}, "[True, 'kept', ['kept']]")
	for _, id := range []string{answered, held} {
		r.publish("test.echo", []any{"again"}, "jid", id)
	}
	r.want(r.run("test.ping"), "True")
	r.until("the journal is empty", func() bool { return len(r.files("*.job")) == 0 })
	r.want(len(r.returns), "0")
}

func TestHeldResultsTakeNoSlotOrGoroutine(t *testing.T) {
	const jobs = 80
	r := newRig(t, "process_count_max: 1")
	r.start()
	r.diskFull.Store(true)
	before := runtime.NumGoroutine()
	for range jobs - 1 {
		r.publish("test.echo", []any{"a"})
	}
	r.hold("test.echo", "last")
	r.until("the jobs' goroutines have ended", func() bool { return runtime.NumGoroutine() < before+jobs/2 })
	r.local("saltutil.kill_all_jobs")
	r.diskFull.Store(false)
	got := r.collect(jobs)
	for id, ret := range got {
		if len(got) != jobs || ret != "a" && ret != "last" {
			t.Fatalf("of %d returns, %s is %q", len(got), id, ret)
		}
	}
}

func TestWhatACrashLeftIsReported(t *testing.T) {
	r := newRig(t, "")
	j := journal.Open(journalDir(r.cfg), quiet)
	for _, id := range []string{"running", "torn", "renamed"} {
		record := &journal.Record{Master: "gone:4506", Job: value.NewMap("jid", id, "fun", "cmd.run", "arg", []any{"exit 9"}), Finished: time.Now()}
		if id != "running" {
			record.Result = value.NewMap("return", "done")
		}
		r.check(j.NewEntry().Save(record))
	}
	j.Close()
	torn := r.files("*.job")[1]
	r.check(os.Truncate(torn, must(os.Stat(torn)).Size()-1))
	r.check(os.WriteFile(filepath.Join(journalDir(r.cfg), "0.job"), []byte("junk"), 0o600))
	r.start()
	got := r.collect(3)
	r.wantPart(got["running"], "cut short")
	r.wantPart(got["torn"], "cut short")
	r.want([]any{got["renamed"], len(r.files("aside/*"))}, "['done', 2]")
}

func TestAHeldResultThatIsDamagedIsReported(t *testing.T) {
	r := newRig(t, "")
	r.start()
	r.diskFull.Store(true)
	id := r.hold("test.echo", "kept")
	r.until("the file is set aside", func() bool {
		for _, file := range r.files("*.job") {
			_ = os.Truncate(file, 20) // it may have just been moved
		}
		return len(r.files("aside/*")) > 0
	})
	r.diskFull.Store(false)
	r.wantPart(r.collect(1)[id], "cannot be read")
}

func TestAHeldResultOutlastsALackOfDescriptors(t *testing.T) {
	r := newRig(t, "")
	s := scope.New(r.ctx)
	defer func() { r.check(s.Close()) }()
	l := must(newHost(r.ctx, s, r.cfg, quiet, asConfigured)).lines[0]
	j := journal.Open(journalDir(r.cfg), quiet)
	s.Defer(j.Close)
	o := newOutbox(r.cfg, quiet, []*line{l})
	s.Defer(o.close)
	p := newParcel(o.routes[l], j.NewEntry(), &journal.Record{Job: value.NewMap("jid", "1"), Result: value.NewMap("return", "kept")})
	p.secure()

	var limit syscall.Rlimit
	r.check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	r.check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	taken := p.route.resend(r.ctx, p)
	r.check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	r.want([]any{taken, p.route.resend(r.ctx, p)}, "[False, True]")
	r.want(r.next(r.returns).Get("return"), "'kept'")
}

func TestResultsAreDeliveredWithNoUsableDisk(t *testing.T) {
	r := newRig(t, "")
	r.check(os.MkdirAll(filepath.Dir(journalDir(r.cfg)), 0o700))
	r.check(os.WriteFile(journalDir(r.cfg), nil, 0o600))
	r.start()
	r.diskFull.Store(true)
	id := r.hold("test.echo", "kept")
	r.diskFull.Store(false)
	r.want(r.collect(1)[id], "'kept'")
	r.publish("test.echo", []any{"again"}, "jid", id)
	r.want(r.run("test.ping"), "True")
}

// heldAfter has an outbox whose line is down take results of these sizes, and
// returns what each held one would say. tune may change each record.
func heldAfter(r *rig, sizes []int, tune func(i int, record *journal.Record)) (held []any) {
	s := scope.New(r.ctx)
	defer func() { r.check(s.Close()) }()
	h := must(newHost(r.ctx, s, r.cfg, quiet, asConfigured))
	j := journal.Open(journalDir(r.cfg), quiet)
	defer j.Close()
	o := newOutbox(r.cfg, quiet, h.lines)
	for i, size := range sizes {
		record := &journal.Record{Job: value.NewMap("jid", i), Result: value.NewMap("return", strings.Repeat("x", size)), Finished: time.Now()}
		tune(i, record)
		o.put(h.lines[0], j.NewEntry(), record)
	}
	o.close()
	for _, record := range j.Recover() {
		if text := record.Result.Text("return"); strings.Contains(text, "held_returns_max_size") {
			held = append(held, "error")
		} else {
			held = append(held, len(text))
		}
	}
	return held
}

func TestHeldResultsAreBounded(t *testing.T) {
	young := func(int, *journal.Record) {}
	older := func(i int, r *journal.Record) { r.Finished = r.Finished.Add(time.Duration(i-2) * time.Hour) }
	for _, c := range []struct {
		setting string
		sizes   []int
		age     func(int, *journal.Record)
		want    string
	}{
		{"held_returns_max_count: 3", []int{1, 2, 3}, young, "[1, 2, 3]"},
		{"held_returns_max_count: 3", []int{1, 2, 3, 4, 5}, young, "[3, 4, 5]"},
		{"held_returns_max_size: 100000", []int{1, 30000, 60000, 20000}, young, "[1, 30000, 'error', 20000]"},
		{"held_returns_max_size: 100000", []int{1, 200000, 2}, young, "[1, 'error', 2]"},
		{"held_returns_max_size: 2500", []int{1000, 1001, 1002}, young, "[1001, 1002]"},
		{"held_returns_max_age: 5400", []int{1, 2, 3}, older, "[2, 3]"},
	} {
		r := newRig(t, c.setting)
		r.want(heldAfter(r, c.sizes, c.age), c.want)
	}
}

func TestScheduledResultsDoNotCrowdOutPublishedOnes(t *testing.T) {
	for _, limit := range []string{"held_returns_max_count: 3", "held_returns_max_size: 3800"} {
		r := newRig(t, limit)
		r.want(heldAfter(r, []int{1000, 1001, 1002, 1003, 1004}, func(i int, record *journal.Record) {
			if i > 0 {
				record.Extra = value.NewMap("schedule", "often")
			}
		}), "[1000, 1003, 1004]")
	}
}

func TestAReturnThatIsTooLargeForItsMasterIsGivenUp(t *testing.T) {
	r := newMaster(t, func(_ *channel.ServerConfig, ports *transport.ServerConfig) { ports.MaxRequestBytes = 100_000 })
	r.configure("", r.addr)
	r.start()
	large := r.publish("cmd.run", []any{"seq 100000"})
	small := r.publish("test.echo", []any{"a"})
	got := r.collect(2)
	r.want(got[small], "'a'")
	r.wantPart(got[large], "would not take its return")
	aside := r.files("aside/*")
	r.wantPart(got[large], aside[0])
	r.wantPart(string(must(os.ReadFile(aside[0]))), "\n99999\n")
}

func TestALargeReturnWaitsForAMasterWithRoomOnlyForSmallOnes(t *testing.T) {
	r := newRig(t, "")
	r.start()
	r.tooLarge.Store(true)
	id := r.publish("cmd.run", []any{"seq 100000"})
	for r.refusals.Load() <= maxStrikes+2 {
		small := r.publish("test.echo", []any{"a"})
		if got := r.collect(1); got[small] != "a" {
			t.Fatalf("the master got %.200v", got)
		}
	}
	r.tooLarge.Store(false)
	r.wantPart(r.collect(1)[id], "\n99999\n")
}

func TestALargeReturnWaitsForAMasterThatTakesNone(t *testing.T) {
	r := newRig(t, "")
	r.start()
	r.diskFull.Store(true)
	id := r.publish("cmd.run", []any{"seq 100000"})
	r.until("it has failed often", func() bool { return r.refusals.Load() > maxStrikes+2 })
	r.diskFull.Store(false)
	r.wantPart(r.collect(1)[id], "\n99999\n")
}
