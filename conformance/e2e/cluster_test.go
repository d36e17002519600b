package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/internal/probe"
)

func (s *site) exits(d *fleet.Daemon, code int, command string, parts ...string) {
	s.t.Helper()
	words := strings.Fields(command)
	c := d.Command(d.Impl(), words[0], words[1:]...)
	if command == "move-store" {
		c = d.Impl().Command("brine", command, "-c", d.ConfDir)
	}
	r, err := s.Fleet.Run(s.t.Context(), c)
	if s.check(err, contains(r.Stdout+r.Stderr, parts...)); r.Code != code {
		s.t.Fatalf("%s: %s", command, r)
	}
}

func TestAMasterBecomesACluster(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport fleet.Transport) {
		s, ctx := newSite(t, transport, nil, nil), t.Context()
		s.Monitor()
		db := s.StartPostgres()
		s.start()
		old := s.Publish(t, "web", "test.echo", "before the move")
		s.Returns(t, old)

		reactions, ticks := filepath.Join(s.Root, "reactions"), filepath.Join(s.Root, "ticks")
		reaction := filepath.Join(s.Root, "react.sls")
		s.serve(s.Root, map[string]string{"reactions": "", "react.sls": "a: {runner.salt.cmd: [arg: [file.append, " + reactions + ", knock]]}"})
		settings := func(id string) fleet.Config {
			return fleet.Config{
				"database_url": db.URL("postgres"), "gather_job_timeout": 1, "reactor": []any{fleet.Config{"knock": []string{reaction}}},
				"schedule": fleet.Config{"tick": fleet.Config{"function": "salt.cmd", "args": []string{"file.touch", ticks + id}, "seconds": 1}},
			}
		}
		first := s.master
		s.check(first.Configure(settings("1")))
		s.exits(first.Daemon, 1, "move-store", "a master is running")
		s.check(first.Stop(ctx))
		s.exits(first.Daemon, 1, "salt-master", "run brine move-store first")
		s.exits(first.Daemon, 0, "move-store", "brine_keys: 1 rows, copied and checked", "brine_returns: ")
		s.exits(first.Daemon, 1, "move-store", "not empty")
		s.start()

		second, err := s.Master(first.Impl(), transport, settings("2"))
		s.check(err)
		stranger, err := s.Master(first.Impl(), transport, settings("3"))
		s.check(err)
		s.exits(stranger.Daemon, 1, "salt-master", "another key pair")
		far, err := second.Minion(first.Impl(), "far", nil)
		s.check(err, second.CopyKey(first.Daemon), second.Start(), second.WaitReady(ctx), far.Start())
		there := probe.NewOperator(t, s.Fleet, second)
		s.Reach(t, far)

		// Jobs, returns, data and keys are the same from either master.
		for _, m := range []*fleet.Master{first, second} {
			s.exits(m.Daemon, 0, "salt -t 120 --out=txt * test.ping", "web: True", "far: True")
			s.exits(m.Daemon, 0, "salt -t 120 --out=txt -G id:* test.ping", "web: True", "far: True")
			s.exits(m.Daemon, 0, "salt-run jobs.lookup_jid "+old.JID, "before the move")
			s.exits(m.Daemon, 0, "salt-key -l acc", "web", "far")
		}
		s.until("both to be present", func(context.Context) error { return contains(s.runner("manage.present"), "web", "far") })
		s.call("event.send", "knock")
		there.Wait(t, "knock", "id", "web")
		s.until("the reaction and the schedule", func(context.Context) error { return errors.Join(holds(reactions, "knock\n"), holds(ticks+"1", "")) })

		// With the database away nothing is acknowledged, and nothing is lost.
		job := s.beginGated()
		s.check(db.Crash(ctx))
		s.until("a master that is not ready", func(ctx context.Context) error {
			page, err := request(ctx, second.MonitorAddr(), "/readyz", "")
			return errors.Join(err, contains(page, "503", "database"))
		})
		s.exits(first.Daemon, 1, "salt web test.ping", "database")
		s.check(job.open(), holds(reactions, "knock\n"))
		if s.readAll(ticks+"2") != nil || s.Find(job.ReturnTag("web")) != nil {
			t.Error("both masters ran the schedule, or a return that was not stored was announced")
		}
		s.check(db.Start(ctx))
		there.Wait(t, job.ReturnTag("web"), "return", "late")

		// A key that one master's host deletes is refused by the other, which then goes on alone.
		s.check(second.Configure(fleet.Config{"auto_accept": false}), second.Restart(ctx), second.WaitReady(ctx), first.Configure(fleet.Config{"auto_accept": false}))
		s.Reach(t, far)
		s.exits(first.Daemon, 0, "salt-key -y -d far", "deleted")
		s.Wait(t, "key", "rotate_aes_key", true)
		s.exits(far.Daemon, 2, "salt-call pillar.items")
		s.exits(first.Daemon, 0, "salt-key -l pre", "far")
		s.exits(second.Daemon, 0, "salt -t 120 web test.ping")
		s.check(first.Kill(ctx))
		s.until("the schedule to move", func(context.Context) error { return holds(ticks+"2", "") })
		s.exits(second.Daemon, 1, "salt -t 1 web test.ping", "Minion did not return")
		s.check(job.ranOnce())
	})
}

func TestPgjsonbFillsSaltsTables(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, nil, nil), t.Context()
	db := s.StartPostgres()
	s.check(s.master.Configure(fleet.Config{
		"event_return": "pgjsonb", "master_job_cache": "pgjsonb", "loop_interval": 1,
		"returner.pgjsonb.host": db.Dir, "returner.pgjsonb.user": "postgres", "returner.pgjsonb.db": "postgres", "returner.pgjsonb.pass": "a b'&",
	}))
	await := func(want, sql string, args ...any) {
		t.Helper()
		s.until(sql, func(ctx context.Context) error {
			rows, err := db.Query(ctx, "postgres", sql, args...)
			if got := fmt.Sprint(rows); err == nil && got != want {
				err = fmt.Errorf("it gives %s", got)
			}
			return err
		})
	}
	s.start()
	job := s.Publish(t, "web", "cmd.run", `printf 'a\0b'`)
	await("[cmd.run web true a\ufffdb 0 web]", `SELECT concat_ws(' ', fun, id, success, return #>> '{}', full_ret ->> 'retcode', load ->> 'tgt')
		FROM salt_returns JOIN jids USING (jid) WHERE jid = $1`, job.JID)
	await("[master web]", `SELECT master_id || ' ' || (data ->> 'id') FROM salt_events WHERE tag = $1`, job.ReturnTag("web"))

	// Jobs do not depend on those tables, which expire as jobs do.
	s.check(db.Crash(ctx))
	s.says(s.call("test.echo", "unrecorded"), "unrecorded")
	s.check(s.master.WaitLog(ctx, "A returner lost events"), db.Start(ctx), s.master.Configure(fleet.Config{"keep_jobs_seconds": 1}), s.master.Restart(ctx))
	await("[]", `SELECT jid FROM jids WHERE jid = $1 UNION SELECT jid FROM salt_returns WHERE jid = $1 UNION SELECT tag FROM salt_events WHERE tag = $2`, job.JID, job.ReturnTag("web"))
}
