package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/soak/internal/load"
)

var exitPaths = scenario{
	name: "exit-paths", waits: true,
	about: `Each daemon ends by SIGTERM and by SIGINT in the middle of a job, and fails to
start with a damaged key and with its port or socket in use. Each time its pid
file, sockets and children must be gone.`,
	run: runExits,
}

const (
	lingerTag = "soak/linger"
	// lingerScript notes its parent, itself and a child in the folder where it runs.
	lingerScript   = "sleep 600 & echo $PPID $$ $! >pids.new; mv pids.new pids; wait"
	lingerReaction = `linger:
  runner.salt.cmd:
    - arg: [cmd.run, {{ data['script'] | json }}]
    - kwarg: {cwd: {{ data['cwd'] | json }}, python_shell: true}
`
)

// A leaver is a daemon, and what it takes to end it in each way.
type leaver struct {
	load.Exit
	start func(context.Context) error
	// busy gives it a job that outlasts it, and returns that job's processes.
	busy          func(context.Context) ([]int, error)
	key           string // a file that it cannot start without
	network, addr string // where it listens
}

func runExits(ctx context.Context, r *rig) error {
	master, minion, err := r.pair(nil)
	if err != nil {
		return err
	}
	api, apiErr := master.API(r.apiImpl, load.Grants...)
	certs, certErr := r.fleet.Certificates()
	minionBus, _, busErr := event.MinionPaths(minion.SockDir, minion.ID, "sha256")
	if err := errors.Join(apiErr, certErr, busErr, load.React(master, map[string]string{lingerTag: lingerReaction})); err != nil {
		return err
	}
	var user *load.Client
	// Each is left running for those after it.
	leavers := []leaver{{
		Exit:  load.Exit{Daemon: master.Daemon, Sockets: master.SockDir},
		start: func(ctx context.Context) error { return load.Launch(ctx, master) },
		busy:  func(ctx context.Context) ([]int, error) { return lingerOnMaster(ctx, master) },
		key:   filepath.Join(master.PKIDir, "master.pem"), network: "tcp", addr: fleet.Addr(master.PublishPort),
	}, {
		Exit:  load.Exit{Daemon: minion.Daemon, Sockets: minion.SockDir},
		start: func(ctx context.Context) error { return load.Join(ctx, master, minion) },
		busy:  func(ctx context.Context) ([]int, error) { return lingerOnMinion(ctx, master, minion) },
		key:   filepath.Join(minion.PKIDir, "minion.pem"), network: "unix", addr: minionBus,
	}, {
		Exit:  load.Exit{Daemon: api.Daemon},
		start: func(ctx context.Context) (err error) { user, err = load.StartAPI(ctx, api); return err },
		busy:  func(ctx context.Context) ([]int, error) { return nil, user.Linger(ctx) },
		key:   certs.Key, network: "tcp", addr: api.Addr,
	}}
	for _, l := range leavers {
		if err := l.leaveInEachWay(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// leaveInEachWay ends with a start that works, which shows that the others failed for their causes.
func (l leaver) leaveInEachWay(ctx context.Context, r *rig) error {
	ways := []struct {
		name  string
		leave func(context.Context) error
	}{
		{"SIGTERM", func(ctx context.Context) error { return l.bySignal(ctx, syscall.SIGTERM) }},
		{"SIGINT", func(ctx context.Context) error { return l.bySignal(ctx, syscall.SIGINT) }},
		{"a damaged key", l.byDamagedKey},
		{"an address in use", l.byAddressInUse},
	}
	if l.network == "unix" && l.Impl().IsPython() {
		fmt.Fprintln(r.out, "  Python's minion has no port, and replaces a socket that is in use, so that is not tried.")
		ways = ways[:len(ways)-1]
	}
	for _, way := range ways {
		clean := r.tally(fmt.Sprintf("clean exits of the %s on %s", l.Role(), way.name))
		for range max(r.scale(5), 1) {
			clean.Count(way.leave(ctx))
		}
	}
	return l.start(ctx)
}

func (l leaver) bySignal(ctx context.Context, sig syscall.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var job []int
	err := l.start(ctx)
	if err == nil {
		job, err = l.busy(ctx)
	}
	return errors.Join(err, l.Signal(ctx, sig, job))
}

func (l leaver) byDamagedKey(ctx context.Context) error {
	aside := l.key + ".aside"
	if err := os.Rename(l.key, aside); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(l.key, []byte("not a key\n"), 0o400), l.FailStart(ctx, ""), os.Rename(aside, l.key))
}

func (l leaver) byAddressInUse(ctx context.Context) error {
	var holder net.Listener
	// A child that is being started holds the last listener until it has become its program.
	err := fleet.Wait(ctx, l.addr, func(context.Context) (err error) {
		holder, err = net.Listen(l.network, l.addr)
		return err
	})
	if err != nil {
		return err
	}
	defer holder.Close()
	return l.FailStart(ctx, l.addr)
}

func lingerOnMinion(ctx context.Context, master *fleet.Master, minion *fleet.Minion) ([]int, error) {
	desk, err := load.OpenDesk(ctx, master)
	if err != nil {
		return nil, err
	}
	defer desk.Close()
	if _, err := desk.Publish(ctx, minion.ID, "cmd.run", lingerScript, load.Keywords("cwd", minion.Dir)); err != nil {
		return nil, err
	}
	return load.TakePIDs(ctx, minion.Daemon)
}

func lingerOnMaster(ctx context.Context, master *fleet.Master) ([]int, error) {
	if err := load.Trigger(ctx, master, lingerTag, value.NewMap("script", lingerScript, "cwd", master.Dir)); err != nil {
		return nil, err
	}
	return load.TakePIDs(ctx, master.Daemon)
}
