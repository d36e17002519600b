package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

// gatedJob is a command that notes each of its runs, and ends once it is let.
type gatedJob struct {
	probe.Job
	runs, gate string
}

func startGated(t *testing.T, f *fleettest.Fleet, op *probe.Operator, name string, options ...any) gatedJob {
	g := gatedJob{runs: filepath.Join(f.Root, name+".runs"), gate: filepath.Join(f.Root, name+".gate")}
	command := fmt.Sprintf("echo ran >>%[1]s; while [ -e %[1]s -a ! -e %s ]; do sleep 0.05; done; echo late", g.runs, g.gate)
	g.Job = op.Publish(t, "web", "cmd.run", append([]any{command}, options...)...)
	fleettest.Check(t, fleet.Wait(t.Context(), "the job to start", func(context.Context) error {
		_, err := os.Stat(g.runs)
		return err
	}))
	return g
}

func (g gatedJob) open() error { return fleet.WriteFile(g.gate, "") }

// wantStored waits until a master has a result with the text, and checks that the job ran once.
func (g gatedJob) wantStored(t *testing.T, f *fleettest.Fleet, m *fleet.Master, text string) {
	t.Helper()
	fleettest.Check(t, m.Wait(t.Context(), "the result", func(context.Context) error {
		if stored := f.JSON(m.Daemon, "salt-run", "jobs.lookup_jid", g.JID); !strings.Contains(fmt.Sprint(stored["web"]), text) {
			return fmt.Errorf("the store has %v", stored)
		}
		return nil
	}))
	if runs, err := os.ReadFile(g.runs); string(runs) != "ran\n" {
		t.Errorf("the job's runs wrote %q, %v", runs, err)
	}
}

func (g gatedJob) untilHeld(t *testing.T, n *fleet.Minion) {
	fleettest.Check(t, n.WaitLog(t.Context(), "Holding a return until the master takes it jid="+g.JID))
}

func TestAResultOutlivesBothItsMasterAndItsMinion(t *testing.T) {
	t.Parallel()
	ctx, f, brine := t.Context(), fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(brine, fleet.ZeroMQ, nil)
	op, n := probe.NewOperator(t, f, m), f.StartMinion(m, brine, "web", nil)
	op.Reach(t, n)
	finished, unfinished := startGated(t, f, op, "finished"), startGated(t, f, op, "unfinished")

	fleettest.Check(t, m.Kill(ctx))
	fleettest.Check(t, finished.open())
	finished.untilHeld(t, n)
	fleettest.Check(t, n.Kill(ctx))
	fleettest.Check(t, unfinished.open())
	fleettest.Check(t, errors.Join(n.Configure(fleet.Config{"process_count_max": 1}), n.Start(), n.WaitLog(ctx, "cut short"), m.Start(), m.WaitReady(ctx)))
	finished.wantStored(t, f, m, "late")
	unfinished.wantStored(t, f, m, "cut short")

	op = probe.NewOperator(t, f, m)
	op.Reach(t, n)
	op.Republish(t, finished.Job, "web", "cmd.run", "echo again >>"+finished.runs)
	op.Run(t, "web", "cmd.run", "true") // with one slot, it would run after that
	finished.wantStored(t, f, m, "late")
}

func TestTwoMastersAtOnce(t *testing.T) {
	t.Parallel()
	ctx, f, brine := t.Context(), fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	a := f.StartMaster(brine, fleet.ZeroMQ, nil)
	b := f.StartTwin(a, brine)
	n := f.StartMinion(a, brine, "web", fleettest.MinionOf(a, b))
	opA, opB := probe.NewOperator(t, f, a), probe.NewOperator(t, f, b)
	opA.Reach(t, n)
	opB.Reach(t, n)

	job := startGated(t, f, opA, "job")
	fleettest.Check(t, a.Kill(ctx))
	fleettest.Check(t, job.open())
	job.untilHeld(t, n)
	if found := opB.Run(t, "web", "saltutil.find_job", job.JID)["web"].Map("return"); found.Text("fun") != "cmd.run" {
		t.Errorf("the other master is told %v", found)
	}
	fleettest.Check(t, errors.Join(a.Start(), a.WaitReady(ctx)))
	job.wantStored(t, f, a, "late")
	if stray := opB.Find(job.ReturnTag("web")); stray != nil {
		t.Errorf("the other master got %v", stray)
	}
}

func TestAMinionFailsOverAndBack(t *testing.T) {
	t.Parallel()
	ctx, f, brine := t.Context(), fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	a := f.StartMaster(brine, fleet.ZeroMQ, nil)
	b := f.StartTwin(a, brine)
	settings := fleettest.MinionOf(a, b)
	settings["master_type"], settings["master_failback"], settings["master_alive_interval"] = "failover", true, 0.2
	n := f.StartMinion(a, brine, "web", settings)
	wantCurrent := func(m *fleet.Master) *probe.Operator {
		op := probe.NewOperator(t, f, m)
		op.Reach(t, n)
		if port := op.Run(t, "web", "config.get", "master_port")["web"].Int("return"); port != int64(m.RetPort) {
			t.Errorf("the minion names port %d, not %d", port, m.RetPort)
		}
		return op
	}

	job := startGated(t, f, wantCurrent(a), "job")
	fleettest.Check(t, a.Kill(ctx))
	fleettest.Check(t, job.open())
	job.wantStored(t, f, b, "late")
	wantCurrent(b)
	if got := f.JSON(n.Daemon, "salt-call", "config.get", "master_port")["local"]; fmt.Sprint(got) != fmt.Sprint(b.RetPort) {
		t.Errorf("salt-call used port %v", got)
	}
	fleettest.Check(t, errors.Join(a.Start(), a.WaitReady(ctx)))
	wantCurrent(a)
}
