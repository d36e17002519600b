package beacon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mapOf(t *testing.T, text string) *value.Map {
	v, err := yaml.Load([]byte(text))
	check(t, err)
	return v.(*value.Map)
}

type rig struct {
	*Set
	t        *testing.T
	dir      string
	log      strings.Builder
	events   chan *value.Map
	stateRun atomic.Bool
	asked    atomic.Int64 // about a state run
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), events: make(chan *value.Map, 10000)}
	r.Set = NewSet(Host{
		ID: "web", Log: slog.New(slog.NewTextHandler(&r.log, nil)), Interval: 5 * time.Millisecond, Forbidden: []string{"load"},
		Call: func(ctx context.Context, fun string, args ...any) (any, error) {
			if fun == "status.stuck" {
				<-ctx.Done()
			}
			return len(args) == 0 || args[0] == "up", nil
		},
		StateRunning: func(context.Context) bool {
			defer r.asked.Add(1)
			return r.stateRun.Load()
		},
		Send: func(events []*value.Map) {
			for _, e := range events {
				r.events <- e
			}
		},
	})
	t.Cleanup(pyre.StopClock)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) set(text string) { r.Update(mapOf(r.t, strings.ReplaceAll(text, "$DIR", r.dir))) }

func (r *rig) next() string {
	r.t.Helper()
	select {
	case e := <-r.events:
		return strings.ReplaceAll(e.Text("tag")+" "+value.Repr(e.Get("data")), r.dir, "$DIR")
	case <-time.After(20 * time.Second):
		r.t.Fatal("no event came")
		return ""
	}
}

func (r *rig) want(part string) {
	r.t.Helper()
	if got := r.next(); !strings.Contains(got, part) {
		r.t.Fatalf("got %s, want %s", got, part)
	}
}

func (r *rig) write(name string) { check(r.t, os.WriteFile(r.dir+"/"+name, []byte("x"), 0o600)) }

// settle makes files until one is reported, and takes every event up to the last's.
func (r *rig) settle() {
	for i := 0; len(r.events) == 0; i++ {
		r.write(fmt.Sprint("probe", i))
		time.Sleep(time.Millisecond)
	}
	r.write("settled")
	for !strings.Contains(r.next(), "settled") {
		continue
	}
}

func TestBadBeaconsAreLoggedOnce(t *testing.T) {
	for text, cause := range map[string]string{
		"cpu: []":                                   "there is no beacon",
		"load: []":                                  "disable_beacons forbids",
		"memusage: {percent: 1}":                    "must be a list",
		"memusage: [{percent: NaN}]":                "percent must be a number",
		"status: [{interval: soon}]":                "interval must be",
		"diskusage: [{'(': 5}]":                     "mount point '('",
		"service: [{services: {a: {delay: x}}}]":    "delay must be",
		"inotify: [{files: {a: {recurse: true}}}]":  "absolute paths",
		"inotify: [{files: {/a: {mask: [isdir]}}}]": "invalid mask option isdir",
	} {
		r := newRig(t)
		r.set(text)
		r.set(text)
		if log := r.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, cause) {
			t.Errorf("%s logged %s", text, log)
		}
	}
}

func TestASlowBeaconHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	const stuck = "status: [{stuck: all}]\n"
	r.set(stuck + "service: [{services: {up: {onchangeonly: true}}}]\nmemusage: [{percent: 0}, {enabled: false}]")
	r.want("salt/beacon/web/service/up {'up': {'running': True}, 'service_name': 'up', 'id': 'web'}")
	r.set(stuck + "service: [{services: {down: {uncleanshutdown: $DIR}}}, {run_once: true}]")
	r.want("{'down': {'running': False, 'uncleanshutdown': True}")
	r.set("diskusage: [{/: 0%}]")
	r.want("'mount': '/', 'id': 'web'}")
}

func TestOnlyChangesAreSent(t *testing.T) {
	s := &serviceWatch{options: mapOf(t, "{onchangeonly: true, emitatstartup: false}"), delay: 2 * time.Second}
	l := &loadWatch{ranges: map[string][2]float64{"1m": {1, 2}}, onChange: true}
	var services, loads []int
	for i, load := range []float64{3, 3, 1.5, 0, 0, 3, 3, 3, 3} {
		if s.worthSending(load > 2, time.Unix(int64(i), 0)) {
			services = append(services, i)
		}
		if l.worthSending(value.NewMap("1m", load)) {
			loads = append(loads, i)
		}
	}
	if got := fmt.Sprint(services, loads); got != "[4 7] [3 5]" {
		t.Errorf("sent at %s", got)
	}
}

func TestInotifyFollowsATree(t *testing.T) {
	r, outside := newRig(t), t.TempDir()
	check(t, os.MkdirAll(r.dir+"/old/deep", 0o700))
	check(t, os.Symlink(outside, r.dir+"/link"))
	r.set(`inotify: [{disable_during_state_run: true}, {files: {$DIR: {mask: [create], recurse: true, auto_add: true,
  exclude: [$DIR/no, '*.tmp', {'\.sw.$': {regex: true}}]}}}]`)
	r.settle()
	for _, name := range []string{"not", "a.tmp", "a.swp", "link/a", "old/deep/a\xff"} {
		r.write(name)
	}
	r.want("salt/beacon/web/inotify/$DIR/old/deep {'path': '$DIR/old/deep/a\uFFFD', 'change': 'IN_CREATE', 'id': 'web'}")
	check(t, os.Mkdir(r.dir+"/new", 0o700))
	r.want("'$DIR/new', 'change': 'IN_CREATE|IN_ISDIR'")
	check(t, os.Rename(r.dir+"/old", outside+"/old"))
	check(t, os.WriteFile(outside+"/old/deep/b", nil, 0o600))
	r.write("new/b")
	r.want("'$DIR/new/b'")
	r.write("last") // so that none before it is yet to be read
	r.want("last")

	r.stateRun.Store(true)
	before := r.asked.Load()
	r.write("by a state")
	for r.asked.Load() == before {
		time.Sleep(time.Millisecond)
	}
	r.stateRun.Store(false)
	r.write("by hand")
	r.want("by hand")
}

func TestInotifyFollowsAFileThatIsReplaced(t *testing.T) {
	r := newRig(t)
	r.set("inotify: [{files: {$DIR/f: {mask: [modify]}}}]")
	for range 2 {
		for changed := false; !changed; time.Sleep(time.Millisecond) {
			if r.write("f"); len(r.events) > 0 {
				changed = strings.Contains(r.next(), "IN_MODIFY")
			}
		}
		r.write("new")
		check(t, os.Rename(r.dir+"/new", r.dir+"/f"))
		for !strings.Contains(r.next(), "IN_IGNORED") {
			continue
		}
	}
}

func TestInotifyCoalescesAndReportsOverflow(t *testing.T) {
	r := newRig(t)
	n := &notifier{beacon: &beacon{Host: &r.host, name: "files"}, coalesce: true, queued: map[change]bool{}}
	w := watch{"/w", &rule{mask: unix.IN_MODIFY}}
	for i := range 2*maxChanges + 2 {
		n.note(w, fmt.Sprint(i/2), unix.IN_MODIFY)
	}
	n.flush()
	for i := range maxChanges {
		r.want(fmt.Sprintf("'/w/%d'", i))
	}
	r.want("salt/beacon/web/files/overflow {'path': '', 'change': 'IN_Q_OVERFLOW'")
	n.handle(t.Context(), -1, unix.IN_Q_OVERFLOW, "")
	n.flush()
	r.want("IN_Q_OVERFLOW")
}

func TestInotifyWatchesAreBounded(t *testing.T) {
	r := newRig(t)
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	check(t, err)
	defer unix.Close(fd)
	n := &notifier{beacon: &beacon{Host: &r.host}, fd: fd, watches: map[int]watch{}, roots: map[string]int{}}
	for i := range maxWatches - 1 {
		n.watches[-1-i] = watch{}
	}
	check(t, os.MkdirAll(r.dir+"/a/b", 0o700))
	n.add(t.Context(), r.dir, &rule{path: r.dir, recurse: true}, false)
	if len(n.watches) != maxWatches || !strings.Contains(r.log.String(), "may watch 16384") || len(r.events) != 1 {
		t.Errorf("%d watches, %d events, and the log has %s", len(n.watches), len(r.events), &r.log)
	}
}

func TestInotifyComplainsOnceOfEachPath(t *testing.T) {
	r := newRig(t)
	rules := map[string]*rule{"/a": {path: "/a"}, "/b": {path: "/b"}}
	n := &notifier{beacon: &beacon{Host: &r.host}, fd: -1, rules: rules}
	for range 3 {
		n.watchRoots(t.Context())
	}
	if len(r.events) != len(rules) {
		t.Errorf("%d events, and the log has %s", len(r.events), &r.log)
	}
}
