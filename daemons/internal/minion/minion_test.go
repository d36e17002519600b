package minion

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

func TestAMinionRunsOnlyItsOwnJobsAndEachOnce(t *testing.T) {
	r := newRig(t, "grains: {role: front}")
	r.pillar.Store(value.NewMap("site", "north"))
	r.start()
	r.publish("test.echo", []any{"other"}, "tgt", "db")
	r.publish("test.echo", []any{"other"}, "tgt", "role:back", "tgt_type", "grain")
	r.publish("test.echo", []any{"broken"}, "tgt", "( web", "tgt_type", "compound")
	id := r.publish("test.echo", []any{"mine"}, "tgt", "G@role:front and I@site:north", "tgt_type", "compound", "user", "ops")
	ret := r.next(r.returns)
	r.want([]any{ret.Get("return"), ret.Get("retcode"), ret.Get("success"), ret.Get("fun_args"), ret.Get("user")}, "['mine', 0, True, ['mine'], 'ops']")
	r.publish("test.echo", []any{"again"}, "jid", id)
	r.want(r.run("test.ping"), "True")
}

func TestSeveralFunctionsInOneJob(t *testing.T) {
	r := newRig(t, "")
	r.start()
	r.publish([]any{"test.echo", "cmd.run"}, []any{[]any{"a"}, []any{"exit 3"}})
	ret := r.next(r.returns)
	r.want([]any{ret.Get("return"), ret.Get("retcode")}, "[{'test.echo': 'a', 'cmd.run': ''}, {'test.echo': 0, 'cmd.run': 3}]")
}

func TestAJobThatCannotBeHonouredSaysSo(t *testing.T) {
	r := newRig(t, "max_request_size: 20000\ndisable_modules: [cmd]")
	r.start()
	for cause, send := range map[string]func(){
		"executors":        func() { r.publish("test.ping", nil, "module_executors", []any{"sudo"}) },
		"not available":    func() { r.publish("cmd.run", []any{"true"}) },
		"max_request_size": func() { r.publish("random.get_str", []any{5000}) },
	} {
		send()
		if ret := r.next(r.returns); !strings.Contains(ret.Text("return"), cause) || ret.Bool("success") {
			t.Errorf("want %q in %.200s", cause, ret)
		}
	}
}

func TestBlackout(t *testing.T) {
	r := newRig(t, "")
	r.pillar.Store(value.NewMap("minion_blackout", true, "minion_blackout_whitelist", []any{"test.echo"}))
	r.start()
	if got := value.Str(r.run("test.ping")); !strings.Contains(got, "blackout") {
		t.Errorf("got %s", got)
	}
	r.want(r.run("test.echo", "a"), "'a'")
	r.pillar.Store(nil)
	r.run("saltutil.refresh_pillar")
	r.want(r.run("test.ping"), "True")
}

func TestABusyMinionStillAnswersAndKills(t *testing.T) {
	r := newRig(t, "process_count_max: 1")
	r.start()
	for _, id := range []string{r.publish("cmd.run", []any{"sleep 600"}), r.publish("cmd.run", []any{"sleep 600"})} {
		r.want(r.run("test.ping"), "True")
		r.want(r.run("saltutil.find_job", id).(*value.Map).Get("fun"), "'cmd.run'")
		r.publish("saltutil.kill_job", []any{id})
		for range 2 {
			if ret := r.next(r.returns); ret.Text("jid") == id {
				r.want(ret.Get("return"), "'ERROR: the job was killed'")
			}
		}
	}
}

func TestStoppingEndsJobsAndReportsThem(t *testing.T) {
	r := newRig(t, "")
	stop := r.start()
	r.publish("cmd.run", []any{"sleep 600"})
	r.run("test.ping")
	stop()
	r.want(r.next(r.returns).Get("return"), "'ERROR: the minion stopped before the job ended'")
}

func TestAReturnIsHeldUntilItIsAcknowledged(t *testing.T) {
	r := newRig(t, "")
	r.start()
	r.diskFull.Store(true)
	r.publish("test.echo", []any{"kept"})
	r.until("the return is refused", func() bool { return r.refusals.Load() > 0 })
	r.diskFull.Store(false)
	r.want(r.next(r.returns).Get("return"), "'kept'")
}

func TestKillingAJobGivesUpAReturnThatTheMasterWillNotTake(t *testing.T) {
	r := newRig(t, "")
	r.start()
	r.tooLarge.Store(true)
	id := r.publish("cmd.run", []any{"seq 100000"})
	r.until("the return has been sent", func() bool { return r.refusals.Load() > 0 })
	r.publish("saltutil.kill_job", []any{id})
	for range 2 {
		if ret := r.next(r.returns); ret.Text("jid") == id && !strings.Contains(ret.Text("return"), "killed while") {
			t.Errorf("got %.200s", ret)
		}
	}
}

func TestAMinionComesBackAndFollowsRotation(t *testing.T) {
	r := newRig(t, "")
	r.verdict.Store(int64(channel.Pending))
	r.launch()
	r.until("it has tried twice", func() bool { return r.refusals.Load() >= 2 })
	r.verdict.Store(int64(channel.Accepted))
	r.next(r.events)
	r.untilSubscribed()
	r.check(r.server.Rotate())
	r.want(r.run("test.ping"), "True")
	before := r.subscribers.Peers()[0].Remote.String()
	r.subscribers.Disconnect("web")
	r.until("it is back", func() bool {
		peers := r.subscribers.Peers()
		return len(peers) == 1 && peers[0].ID == "web" && peers[0].Remote.String() != before
	})
	r.want(r.run("test.ping"), "True")
	if len(r.events) > 0 {
		t.Errorf("announced again: %v", <-r.events)
	}
}

func TestARejectedMinionExits(t *testing.T) {
	r := newRig(t, "")
	r.verdict.Store(int64(channel.Rejected))
	var exit *daemon.ExitError
	if err := Run(r.ctx, r.cfg, quiet); !errors.As(err, &exit) || exit.Code != daemon.ExitNoPerm {
		t.Errorf("got %v", err)
	}
}

func TestSaltCallWorksBesideTheDaemon(t *testing.T) {
	r := newRig(t, "")
	r.start()
	id := r.publish("cmd.run", []any{"sleep 600"})
	r.run("test.ping")
	c := must(NewCaller(r.ctx, r.cfg, quiet))
	defer func() { r.check(c.Close()) }()
	result, load := c.Call(r.ctx, "saltutil.find_job", []any{id}, nil)
	r.want(result.Return.(*value.Map).Get("fun"), "'cmd.run'")
	r.check(c.Report(r.ctx, load))
	r.want(r.next(r.returns).Get("jid"), "'req'")
	c.Call(r.ctx, "saltutil.kill_job", []any{id}, nil)
	r.want(r.next(r.returns).Text("jid") == id, "True")

	r.pillar.Store(value.NewMap("fresh", true))
	c.Call(r.ctx, "saltutil.refresh_pillar", nil, nil)
	r.until("the daemon has the new pillar", func() bool { return value.Repr(r.run("pillar.ls")) == "['fresh']" })
}

func TestLocalEventsReachTheMasterOnRequest(t *testing.T) {
	r := newRig(t, "")
	r.start()
	_, pull, err := event.MinionPaths(r.cfg.SockDir, "web", "sha256")
	r.check(err)
	sender := event.NewSender(pull, 0)
	defer sender.Close()
	r.check(sender.Fire(r.ctx, "local/only", value.NewMap()))
	r.check(sender.Fire(r.ctx, "fire_master", value.NewMap("tag", "deploy", "data", value.NewMap("a", 1), "events", nil, "pretag", nil)))
	e := r.next(r.events)
	r.want([]any{e.Get("tag"), e.Get("data")}, "['deploy', {'a': 1}]")
}

func TestBackoffDoublesWithJitterUpToItsLimit(t *testing.T) {
	b, distinct := newBackoff(time.Second, 10*time.Second, true), map[time.Duration]bool{}
	for _, size := range []time.Duration{1, 2, 4, 8, 10, 10, 10, 10} {
		wait := b.next()
		distinct[wait] = true
		if size *= time.Second; wait <= size/2 || wait > size {
			t.Errorf("waited %s of %s", wait, size)
		}
	}
	if b.reset(); b.next() > time.Second || len(distinct) < 7 {
		t.Errorf("no reset, or no jitter: %v", distinct)
	}
}
