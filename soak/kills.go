package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/sim"
)

const (
	killsOfEach = 200
	// A daemon is killed within longestLife of being back at work or, if it was
	// also the last to be killed, within longestStart of being started.
	longestLife, longestStart = 300 * time.Millisecond, 80 * time.Millisecond
	// One in aimedShare of the other kills of a master or minion comes as it writes a file.
	aimedShare   = 3
	managedBytes = 2 << 20
	jobTime      = 40 * time.Millisecond // in which a job has usually begun
	// attemptLimit bounds one piece of the load, which a kill may have left without an answer.
	attemptLimit = 5 * time.Second
)

var kills = scenario{
	name: "kills", waits: true,
	about: `The master, the minion and the API each get kill -9 up to 200 times, at seeded
moments, under jobs, returns, new keys and file.managed. Nothing acknowledged may
be lost, no job run twice, no file be half written, and no temporary files pile up.`,
	run: runKills,
}

// A massacre is a site whose daemons are killed, and the record of its work.
type massacre struct {
	apiSite
	minion *fleet.Minion
	conn   *transport.Client
	ledger *ledger
	files  *fileAudit
	runs   string // where each job notes that it has run

	lastJob atomic.Pointer[func(context.Context)] // publishes again one that has run
}

func runKills(ctx context.Context, r *rig) error {
	m, err := r.startMassacre(ctx)
	if err != nil {
		return err
	}
	defer m.conn.Close()
	defer m.user.Disconnect()
	crowd := returners{}
	defer func() { crowd.close() }()
	for _, id := range sim.IDs("sim", cacheMinions) {
		n, err := sim.NewMinion(m.master, id)
		if err != nil {
			return err
		}
		crowd = append(crowd, n)
	}

	loaded, stop := context.WithCancel(ctx)
	var loads sync.WaitGroup
	for pause, step := range map[time.Duration]func(context.Context, int){
		30 * time.Millisecond:  func(ctx context.Context, n int) { m.sendReturns(ctx, crowd, n) },
		20 * time.Millisecond:  m.publishJob,
		90 * time.Millisecond:  m.postJob,
		110 * time.Millisecond: m.acceptKey,
		130 * time.Millisecond: m.manageFile,
	} {
		loads.Go(func() {
			for n := 0; loaded.Err() == nil; n++ {
				attempt, cancel := context.WithTimeout(loaded, attemptLimit)
				step(attempt, n)
				cancel()
				load.SleepUntil(loaded, time.Now().Add(pause))
			}
		})
	}
	if err = m.master.Wait(ctx, "work of every kind", m.ledger.hasEveryKind); err == nil {
		err = m.killAll(ctx, r)
	}
	stop()
	if loads.Wait(); err != nil {
		return err
	}
	if err := m.settle(ctx, r); err != nil {
		return err
	}
	return m.killAtBirth(ctx, r)
}

func (r *rig) startMassacre(ctx context.Context) (*massacre, error) {
	site, err := r.startAPI(ctx, "minion")
	if err != nil {
		return nil, err
	}
	master, minion := site.master, site.minions[0]
	m := &massacre{
		apiSite: site, minion: minion, ledger: newLedger(), runs: runsOf(minion),
		files: &fileAudit{
			root: r.fleet.Root, keyFolder: master.PKIDir, managed: filepath.Join(minion.Dir, "managed", "file"),
			versions: []string{strings.Repeat("a", managedBytes), strings.Repeat("b", managedBytes+1)},
		},
	}
	err = errors.Join(
		load.WriteTree(master.FileRoot, map[string]string{"0": m.files.versions[0], "1": m.files.versions[1]}),
		fleet.WriteFile(m.files.managed, m.files.versions[1]),
		fleet.WriteFile(m.runs, ""),
		sim.Accept(master, sim.IDs("sim", cacheMinions)),
		master.Configure(fleet.Config{"auto_accept": false}),
		master.Restart(ctx),
	)
	if err != nil {
		return nil, err
	}
	m.conn = transport.NewClient(transport.ClientConfig{Kind: transport.Kind(master.Transport), Host: master.Host, Port: master.RetPort})
	return m, nil
}

// killAll kills each daemon as often as the others, in an order that the seed gives.
func (m *massacre) killAll(ctx context.Context, r *rig) error {
	random := rand.New(rand.NewPCG(r.seed, 0))
	var victims []*fleet.Daemon
	tallies := map[*fleet.Daemon]*load.Tally{}
	for _, d := range []*fleet.Daemon{m.master.Daemon, m.minion.Daemon, m.api.Daemon} {
		tallies[d] = r.tally("kills of the " + d.Role())
		for range r.fewerIfPython(d.Impl(), "kills of the "+d.Role(), min(r.scale(killsOfEach), killsOfEach), pythonCrowd) {
			victims = append(victims, d)
		}
	}
	random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	whole, tidy := r.tally("kills that left every file whole"), r.tally("kills that left no pile of temporary files")
	writesIn := map[*fleet.Daemon]string{
		m.master.Daemon: filepath.Join(m.master.PKIDir, "minions_pre"), m.minion.Daemon: filepath.Dir(m.files.managed),
	}
	starting, midWrite := 0, 0
	for i, d := range victims {
		moment, aimed := random.Float64(), random.IntN(aimedShare) == 0 && writesIn[d] != ""
		var err error
		if i > 0 && victims[i-1] == d {
			starting++
			err = killAfter(ctx, d, time.Duration(moment*float64(longestStart)))
		} else if err = m.awaitWork(ctx); err == nil && aimed {
			err = killAtWrite(ctx, d, writesIn[d], 1, longestAim)
		} else if err == nil {
			err = killAfter(ctx, d, time.Duration(moment*float64(longestLife)))
		}
		if tallies[d].Count(err); err != nil {
			return fmt.Errorf("after %d kills with SEED=%d: %w", i, r.seed, err)
		}
		whole.Count(m.files.checkWhole())
		left, err := m.files.checkTidy(writesIn[d])
		if tidy.Count(err); left > 0 {
			midWrite++
		}
		if err := d.Start(); err != nil {
			return err
		}
	}
	fmt.Fprintf(r.out, "  With SEED=%d, %d of %d kills came as a daemon started, and %d left a key or a managed file unfinished beside the real one.\n",
		r.seed, starting, len(victims), midWrite)
	return m.awaitWork(ctx)
}

// awaitWork returns once a new job has gone through all three daemons. It then sends
// the latest job again, as a client does that got no answer.
func (m *massacre) awaitWork(ctx context.Context) error {
	again, began := m.lastJob.Load(), time.Now()
	err := m.master.Wait(ctx, "the daemons to be back at work", func(ctx context.Context) error {
		var got map[string]any
		patience := 0.1 + time.Since(began).Seconds()/4 // a minion that has yet to subscribe misses the job
		err := m.user.Run(ctx, map[string]any{"client": "local", "tgt": m.minion.ID, "fun": "test.ping", "timeout": patience, "gather_job_timeout": patience}, &got)
		if err == nil && got[m.minion.ID] != true {
			err = fmt.Errorf("the minion's answer is %v", got)
		}
		return err
	})
	if again != nil {
		(*again)(ctx)
	}
	return err
}

func (m *massacre) command(name string) string {
	return fmt.Sprintf("echo %[1]s >>%s; sleep 0.03; echo %[1]s", name, m.runs)
}

// publishJob chooses the jid, so that it is known even if the master dies before it answers.
func (m *massacre) publishJob(ctx context.Context, n int) {
	jid, name := numberedJID(2*n), fmt.Sprint("published", n)
	publish := func(ctx context.Context) {
		_, err := m.master.Publish(ctx, m.conn, jid, "glob", m.minion.ID, "cmd.run", []any{m.command(name)})
		m.ledger.noteJob(jid, name, err == nil)
	}
	publish(ctx)
	load.SleepUntil(ctx, time.Now().Add(jobTime))
	if ran, _ := os.ReadFile(m.runs); strings.Contains(string(ran), name+"\n") {
		m.lastJob.Store(&publish)
	}
}

func (m *massacre) postJob(ctx context.Context, n int) {
	var job struct{ JID string }
	name := fmt.Sprint("posted", n)
	if m.user.Run(ctx, map[string]any{"client": "local_async", "tgt": m.minion.ID, "fun": "cmd.run", "arg": []string{m.command(name)}}, &job) == nil {
		m.ledger.noteJob(job.JID, name, true)
	}
}

func (m *massacre) sendReturns(ctx context.Context, crowd returners, n int) {
	jid := numberedJID(2*n + 1)
	for i, err := range crowd.send(ctx, jid, jid) {
		if err == nil {
			m.ledger.noteReturn(jid, crowd[i].ID)
		}
	}
}

func (m *massacre) acceptKey(ctx context.Context, n int) {
	newcomer, err := sim.NewMinion(m.master, fmt.Sprint("new", n))
	if err != nil {
		return
	}
	defer newcomer.Close()
	if _, err := newcomer.SignIn(ctx); !errors.Is(err, channel.ErrPending) {
		return
	}
	var answer struct {
		Data struct{ Return struct{ Minions []string } }
	}
	if m.user.Run(ctx, map[string]any{"client": "wheel", "fun": "key.accept", "match": newcomer.ID}, &answer) == nil {
		m.ledger.noteKeys(answer.Data.Return.Minions)
	}
}

func (m *massacre) manageFile(ctx context.Context, n int) {
	// Whether or not this one runs, the file must be whole.
	_, _ = m.master.Publish(ctx, m.conn, "", "glob", m.minion.ID, "state.single",
		[]any{"file.managed", m.files.managed, load.Keywords("source", fmt.Sprint("salt://", n%2), "show_changes", false)})
}

// settle compares the ledger with what the daemons have, once the load has stopped.
func (m *massacre) settle(ctx context.Context, r *rig) error {
	cleared := r.tally("folders cleared by the next write")
	cleared.Count(m.minion.Wait(ctx, "a last file.managed", func(ctx context.Context) error {
		_, err := m.master.Run(ctx, "salt", m.minion.ID, "state.single", "file.managed", m.files.managed, "contents=last", "show_changes=False", "queue=True")
		return errors.Join(err, load.CheckFile(m.files.managed, "last\n"))
	}))
	// The minion's journal is empty once the master has acknowledged all that it owes.
	err := m.minion.Wait(ctx, "the minion's last returns", func(context.Context) error {
		owed, err := filepath.Glob(filepath.Join(m.minion.CacheDir, "brine", "returns", "*.job"))
		if len(owed) > 0 {
			return fmt.Errorf("it owes %d", len(owed))
		}
		return err
	})
	left, tidyErr := m.files.checkTidy(filepath.Dir(m.files.managed))
	cleared.Fault(errors.Join(tidyErr, unless(left == 0, "%d temporary files are left", left)))
	runs, readErr := os.ReadFile(m.runs)
	if err := errors.Join(err, readErr); err != nil {
		return err
	}
	cutShort := m.ledger.audit(r.tally, m.minion.ID, string(runs), m.master.PKIDir, func(jid string) (job storedJob, err error) {
		var found map[string]storedJob
		err = m.user.Run(ctx, map[string]any{"client": "runner", "fun": "jobs.print_job", "jid": jid}, &found)
		return found[jid], err
	})
	fmt.Fprintf(r.out, "  %d jobs were reported as cut short.\n\n", cutShort)
	return nil
}
