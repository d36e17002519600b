package e2e

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/conformance/fleet"
)

// starve leaves a daemon no descriptor to open, and then one more at a time, so
// that each step of the work that poke sets off is in its turn the one to fail.
func (s *site) starve(d *fleet.Daemon, poke func(context.Context)) {
	s.t.Helper()
	p := d.Process()
	var usual unix.Rlimit
	used, err := fleet.Sample(p.PID)
	s.check(err, unix.Prlimit(p.PID, unix.RLIMIT_NOFILE, nil, &usual))
	try := func(limit int, patience time.Duration) {
		s.t.Helper()
		if err := unix.Prlimit(p.PID, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(limit), Max: usual.Max}, nil); err != nil {
			s.t.Fatalf("%s did not outlive a limit of %d: %v", d, limit-1, err)
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		poke(ctx)
		<-ctx.Done()
	}

	const stdio, window = 3, time.Second
	before, beforeErr := p.CPU()
	try(stdio, window)
	after, err := p.CPU()
	if s.check(beforeErr, err); after-before > window/4 {
		s.t.Errorf("%s spins: it used %v of processor time with nothing that it could do", d, after-before)
	}
	s.check(d.Wait(s.t.Context(), "a complaint", func(context.Context) error {
		err := contains(d.LogTail(1000), "too many open files")
		if err != nil {
			try(stdio, window)
		}
		return err
	}))
	for limit := max(used.Descriptors-16, stdio); limit < used.Descriptors+16; limit++ {
		try(limit, 70*time.Millisecond)
	}
	s.check(unix.Prlimit(p.PID, unix.RLIMIT_NOFILE, &usual, nil))
}

func TestAMasterOutlivesALackOfDescriptors(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.ZeroMQ, nil, nil)
	target := filepath.Join(s.Root, "target")
	for path, text := range map[string]string{
		filepath.Join(s.master.PillarRoot, "top.sls"):  "base: {'*': [word]}",
		filepath.Join(s.master.PillarRoot, "word.sls"): "word: right",
		filepath.Join(s.master.FileRoot, "word.sls"):   target + ": {file.managed: [contents: {{ pillar.get('word', 'wrong') }}]}",
	} {
		s.check(fleet.WriteFile(path, text))
	}
	s.start()
	neverWrong := func() {
		if err := holds(target, "right\n"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Error(err)
		}
	}
	s.starve(s.master.Daemon, func(ctx context.Context) {
		neverWrong()
		_, _ = s.TryPublish(ctx, "glob", "web", "state.apply", "word") // it may well fail
		for _, port := range []int{s.master.RetPort, s.master.PublishPort} {
			conn, err := net.Dial("tcp", fleet.Addr(port))
			s.check(err)
			conn.Close()
		}
	})
	s.until("a state run", func(context.Context) error {
		neverWrong()
		return errors.Join(contains(s.call("state.apply", "word"), "'result': True"), holds(target, "right\n"))
	})
	s.check(s.master.WaitPing(t.Context(), s.minion)) // on new connections
}

func TestAMinionOutlivesALackOfDescriptors(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport fleet.Transport) {
		s := newSite(t, transport, nil, fleet.Config{"recon_default": 50, "recon_max": 50})
		publish, ret, err := s.minion.Via(s.master)
		s.check(err)
		s.start()
		job := s.beginGated()
		s.starve(s.minion.Daemon, func(ctx context.Context) {
			_, _ = s.TryPublish(ctx, "glob", "web", "cmd.run", "true") // it may well be missed
			publish.Cut()
			ret.Cut()
			s.check(job.open())
		})
		s.Reach(t, s.minion)
		s.Wait(t, job.ReturnTag("web"), "return", "late")
		s.check(job.ranOnce(), contains(s.call("cmd.run", "echo again"), "again"))
	})
}

func TestAnAPIOutlivesALackOfDescriptors(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.ZeroMQ, nil, nil)
	s.start()
	s.check(s.api.Start(), s.api.WaitReady(t.Context()))
	s.starve(s.api.Daemon, func(ctx context.Context) { _ = s.pingByAPI(ctx) })
	s.check(s.api.Wait(t.Context(), "an answer", s.pingByAPI))
}
