//go:build conformance

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/framing/value"
)

const diskSize = 16 << 20

func (s *site) diskOf(d *fleet.Daemon, folders ...string) *fleet.Disk {
	disk, err := d.Disk(s.t.Context(), diskSize, append(folders, filepath.Join(d.Dir, "var/log"))...)
	s.check(err)
	return disk
}

func TestAMasterWithAFullDiskAcknowledgesNothingAndRecovers(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, nil, nil), t.Context()
	pending := filepath.Join(s.master.PKIDir, "minions_pre")
	disk := s.diskOf(s.master.Daemon, filepath.Join(s.master.CacheDir, "brine"), pending)
	s.start()
	s.check(s.master.Configure(fleet.Config{"auto_accept": false}), s.master.Stop(ctx))
	s.start()
	s.awaitNone(s.journal("*.job"))
	job := s.beginGated()

	s.check(disk.Fill(0), job.open(), s.minion.WaitLog(ctx, job.JID), s.master.WaitLog(ctx, "the store's disk is full"))
	if got := s.Find(job.ReturnTag("web")); got != nil {
		t.Errorf("a return that was not stored was announced: %v", got)
	}
	big := strings.Repeat("x", 100_000) // more than the store's log has room for
	s.refuses(s.master.Daemon, "salt web test.echo "+big+" "+big+" "+big, nil, "The job was not published", "disk is full")
	newcomer, err := s.master.Minion(s.minion.Impl(), "new", nil)
	s.check(err)
	s.check(newcomer.CopyKey(s.minion.Daemon), newcomer.Start(), newcomer.WaitLog(ctx, "did not carry out _auth"))
	s.awaitNone(disk.Path(filepath.Join(pending, "*")))

	s.check(disk.Empty())
	s.Wait(t, job.ReturnTag("web"), "return", "late")
	s.check(contains(fmt.Sprint(s.stored(job.JID)), "late"), job.ranOnce())
	s.until("the new key", func(context.Context) error {
		return contains(string(s.readAll(disk.Path(filepath.Join(pending, "new")))), "END PUBLIC KEY")
	})
}

func TestReturnsCannotFillTheMastersDisk(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.TCP, nil, nil), t.Context()
	disk := s.diskOf(s.master.Daemon, filepath.Join(s.master.CacheDir, "brine"))
	s.start()
	const size, jobs = 500_000, diskSize / 500_000
	for range jobs {
		s.Publish(t, "web", "cmd.run", fmt.Sprintf("printf %%0%dd 0", size))
	}
	s.check(s.master.WaitLog(ctx, "the store's disk is full"))
	s.check(contains(s.call("test.echo", "small"), "small"))
	if free, err := disk.Free(); err != nil || free < diskSize/16 {
		t.Errorf("%d bytes are left, %v", free, err)
	}

	// Jobs can still expire, which makes room for the returns that waited.
	s.check(s.master.Configure(fleet.Config{"keep_jobs_seconds": 1}), s.master.Restart(ctx))
	s.awaitNone(s.journal("*.job"))
	if log := s.minion.LogTail(1000); strings.Contains(log, "Gave up") || strings.Contains(log, "is lost") {
		t.Error("the minion did not keep every return")
	}
}

func TestAMinionWithAFullDiskAnswersAndHarmsNoFile(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, nil, nil), t.Context()
	target := filepath.Join(s.minion.Dir, "managed", "file")
	disk := s.diskOf(s.minion.Daemon, s.minion.CacheDir, filepath.Dir(target))
	content := strings.Repeat("new\n", 100_000)
	s.check(fleet.WriteFile(disk.Path(target), "old"), fleet.WriteFile(filepath.Join(s.master.FileRoot, "file"), content))
	manage := func(how, what string) string {
		return s.call("state.single", "file.managed", target, value.NewMap("__kwarg__", true, how, what, "show_changes", false))
	}
	s.start()
	s.awaitNone(disk.Path(s.journal("*.job")))

	s.check(disk.Fill(100_000)) // so that each write fails midway
	s.check(contains(manage("source", "salt://file"), "'result': False", "no space left"))
	s.check(contains(manage("contents", content), "'result': False", "no space left"))
	s.check(holds(disk.Path(target), "old"))
	s.awaitNone(disk.Path(filepath.Join(filepath.Dir(target), ".*")))

	s.awaitNone(disk.Path(s.journal("*.job")))
	s.check(disk.Empty(), disk.Fill(0), s.minion.Stop(ctx))
	s.start()
	s.check(contains(s.call("test.echo", content), content), s.minion.WaitLog(ctx, "kept in memory only"))

	s.check(disk.Empty())
	s.check(contains(manage("source", "salt://file"), "'result': True"), holds(disk.Path(target), content))
}
