// Package sim simulates thousands of minions, for Brine's master or Python's.
//
// They speak the real protocol over two connections each, and the master sees
// what Brine's minions would send: a sign-in, a pillar request with grains, start
// events, heartbeats, returns, and a sign-in again after a rotation or a restart.
// They are cheap because they share a few processes and key pairs, and know only
// test.ping, test.arg, test.echo, saltutil.find_job, grains.item, grains.items
// and [Sized].
//
// Controls apply to a whole [Fleet]. To treat some minions differently, start
// them as a second one.
package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// perProcess keeps a process within the usual hard limit of 4,096 descriptors.
const perProcess = 2000

// IDs returns the ids of count minions: prefix-00000 and so on.
func IDs(prefix string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf("%s-%05d", prefix, i)
	}
	return ids
}

// Settings returns a master's settings, which may be nil, with what it needs to
// serve many minions at once. With its worker pools on, Python 3008 leaves pillar
// requests that overlap on TCP unanswered.
func Settings(impl fleet.Impl, transport fleet.Transport, settings fleet.Config) fleet.Config {
	all := fleet.Config{}
	if impl.IsPython() && transport == fleet.TCP {
		all["worker_pools_enabled"] = false
	}
	maps.Copy(all, settings)
	return all
}

// Accept files the minions' keys as accepted, whether or not they ever run.
func Accept(master *fleet.Master, ids []string) error {
	keys, err := sharedKeys()
	for i := 0; i < len(ids) && err == nil; i++ {
		err = fleet.WriteFile(filepath.Join(master.PKIDir, "minions", ids[i]), keys.of(ids[i]).Public().PEM())
	}
	return err
}

// A Fleet is simulated minions of one master, in child processes that die with
// this one.
type Fleet struct {
	IDs []string

	children []child
}

type child struct {
	*fleet.Process
	control *rpc.Client
}

// Start starts minions with the given ids, and does not wait for them to be
// ready. It runs this program again, which must call [Main]. Follow it with Close.
func Start(ctx context.Context, f *fleet.Fleet, master *fleet.Master, ids []string) (*Fleet, error) {
	at, err := addressOf(master)
	if err != nil {
		return nil, err
	}
	keys, err := sharedKeys()
	if err != nil {
		return nil, err
	}
	o := orders{Master: at}
	for i, key := range keys {
		o.Keys[i] = key.PEM()
	}
	s := &Fleet{IDs: ids}
	for o.IDs = range slices.Chunk(ids, perProcess) {
		c, err := startChild(ctx, f, o)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("starting simulated minions: %w", err)
		}
		s.children = append(s.children, c)
	}
	return s, nil
}

func startChild(ctx context.Context, f *fleet.Fleet, o orders) (child, error) {
	self, err := os.Executable()
	if err != nil {
		return child{}, err
	}
	dir, err := os.MkdirTemp(f.Root, "sim")
	if err != nil {
		return child{}, err
	}
	o.Control = filepath.Join(dir, "control")
	ln, err := net.Listen("unix", o.Control)
	if err != nil {
		return child{}, err
	}
	defer ln.Close()
	input, err := json.Marshal(o)
	if err != nil {
		return child{}, err
	}
	p, err := f.Start(fleet.Command{Path: self, Args: []string{childMode}, Stdin: string(input)}, nil, os.Stderr)
	if err != nil {
		return child{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.Patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { ln.Close() })()
	conn, err := ln.Accept()
	if err != nil {
		p.Kill()
		return child{}, fmt.Errorf("the child did not report; does this program call sim.Main? %w", context.Cause(ctx))
	}
	return child{p, rpc.NewClient(conn)}, nil
}

func (c child) call(ctx context.Context, method string, reply any) error {
	select {
	case call := <-c.control.Go("crew."+method, true, reply, nil).Done:
		if call.Error != nil {
			return fmt.Errorf("simulated minions in process %d: %w", c.PID, call.Error)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Counts returns what each minion has done. A frozen fleet does not answer.
func (s *Fleet) Counts(ctx context.Context) (map[string]Counts, error) {
	all := make(map[string]Counts, len(s.IDs))
	for _, c := range s.children {
		var some map[string]Counts
		if err := c.call(ctx, "Counts", &some); err != nil {
			return nil, err
		}
		maps.Copy(all, some)
	}
	return all, nil
}

// WaitReady waits until every minion has its pillar and is subscribed.
func (s *Fleet) WaitReady(ctx context.Context) error {
	return s.Wait(ctx, "ready", func(_ string, c Counts) bool { return c.Ready })
}

// Wait waits until every minion is as what says and is tells. It gives up when
// fleet.Patience passes without one more becoming so.
func (s *Fleet) Wait(ctx context.Context, what string, is func(id string, c Counts) bool) error {
	fewest, progress := len(s.IDs), time.Now()
	for {
		all, err := s.Counts(ctx)
		if err != nil {
			return err
		}
		maps.DeleteFunc(all, is)
		if len(all) == 0 {
			return nil
		}
		if len(all) < fewest {
			fewest, progress = len(all), time.Now()
		}
		// Asking costs more the more there are.
		pause := 20*time.Millisecond + time.Duration(len(s.IDs))*50*time.Microsecond
		if time.Since(progress) > fleet.Patience || !sleep(ctx, pause) {
			id := slices.Min(slices.Collect(maps.Keys(all)))
			return fmt.Errorf("%d of %d simulated minions are not %s, such as %s: %+v", len(all), len(s.IDs), what, id, all[id])
		}
	}
}

// Cut silences the minions for good. Their connections stay open, but nothing
// is read from them or written to them, as behind a firewall that lost its table.
func (s *Fleet) Cut(ctx context.Context) (err error) {
	for _, c := range s.children {
		err = errors.Join(err, c.call(ctx, "Cut", new(bool)))
	}
	return err
}

// Freeze suspends the minions' processes.
func (s *Fleet) Freeze() error { return s.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Fleet) Thaw() error { return s.signal(syscall.SIGCONT) }

func (s *Fleet) signal(sig syscall.Signal) (err error) {
	for _, c := range s.children {
		err = errors.Join(err, c.Signal(sig))
	}
	return err
}

// CPU returns the processor time that the minions have used.
func (s *Fleet) CPU() (total time.Duration, err error) {
	for _, c := range s.children {
		u, err := fleet.Sample(c.PID)
		if err != nil {
			return 0, err
		}
		total += u.CPU
	}
	return total, nil
}

// Close kills the minions and waits for that. It may be called more than once.
func (s *Fleet) Close() {
	for _, c := range s.children {
		c.Kill()
		c.control.Close()
	}
}
