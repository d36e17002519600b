package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/conformance/fleet"
)

const (
	cliLimit = 100 * time.Millisecond
	cliRuns  = 12
	// cliSeries is the time after which no further run begins.
	cliSeries = 20 * time.Second
	// silentResolverMode, as this program's first argument, has it do the timing.
	silentResolverMode = "--with-silent-resolver"
)

var slowCLI = scenario{
	name: "slow-cli",
	about: `salt-call --local test.ping runs in namespaces of its own, where the host's name is
in no file and the resolver, on loopback, never answers. A wait for it would slow
every run and a busy machine only some, so the lower quartile must be under 100 ms.`,
	run: runSlowCLI,
}

func runSlowCLI(ctx context.Context, r *rig) error {
	// With no id, and the grains that ask DNS, as a minion is by default.
	_, minion, err := r.pair(fleet.Config{"id": fleet.Unset, "user": "root", "enable_fqdns_grains": fleet.Unset, "enable_gpu_grains": fleet.Unset})
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	words, err := ownNames(filepath.Join(r.fleet.Root, "etc"), map[string]string{
		"hosts": "127.0.0.1 localhost\n", "nsswitch.conf": "hosts: files dns\n", "resolv.conf": "nameserver 127.0.0.1\n",
	}, "--net", "--uts")
	if err != nil {
		return err
	}
	words = append(words, "sh", "-c", `hostname unlisted && exec "$@"`, "sh")
	call := minion.Command(r.minionImpl, "salt-call", "--local", "test.ping")
	printed, err := r.fleet.Run(ctx, fleet.Command{
		Path: words[0], Args: slices.Concat(words[1:], []string{self, silentResolverMode, call.Path}, call.Args), Env: []string{"RES_OPTIONS="},
	})
	var times []time.Duration
	if err == nil {
		err = printed.JSON(&times)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(r.out, "  Runs: %s.\n", spread(times))
	r.tally("series of runs under 100 ms").Count(checkQuick(times))
	return nil
}

func checkQuick(times []time.Duration) error {
	if quartile := slices.Sorted(slices.Values(times))[len(times)/4]; quartile >= cliLimit {
		return fmt.Errorf("the lower quartile is %v", quartile)
	}
	return nil
}

// timeWithSilentResolver times a salt-call's test.ping, and prints the times as JSON.
func timeWithSilentResolver(ctx context.Context, call []string, out io.Writer) error {
	resolver, err := silentResolver()
	if err != nil {
		return err
	}
	defer resolver.Close()
	run := func() (time.Duration, error) {
		began := time.Now()
		printed, err := exec.CommandContext(ctx, call[0], call[1:]...).CombinedOutput()
		if err != nil || !strings.Contains(string(printed), "True") {
			return 0, errors.Join(fmt.Errorf("salt-call printed %s", printed), err)
		}
		return time.Since(began), nil
	}
	// The first run looks up the minion's id and keeps it. Its query shows that the
	// resolver is the one that salt-call would wait for.
	if _, err := run(); err != nil {
		return err
	}
	_ = resolver.SetReadDeadline(time.Now().Add(time.Second)) // the read reports a closed socket
	if _, _, err := resolver.ReadFrom(make([]byte, 512)); err != nil {
		return fmt.Errorf("the first run did not ask the resolver: %w", err)
	}
	var times []time.Duration
	for began := time.Now(); len(times) < cliRuns && time.Since(began) < cliSeries; {
		took, err := run()
		if err != nil {
			return err
		}
		times = append(times, took)
	}
	return json.NewEncoder(out).Encode(times)
}

// silentResolver brings loopback up and takes its DNS port. It
// refuses outside a new network namespace, where loopback is up already.
func silentResolver() (net.PacketConn, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	lo, err := unix.NewIfreq("lo")
	if err == nil {
		err = unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, lo)
	}
	if err != nil || lo.Uint16()&unix.IFF_UP != 0 {
		return nil, errors.Join(errors.New(silentResolverMode+" is only for the namespaces that the soak makes"), err)
	}
	lo.SetUint16(lo.Uint16() | unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, lo); err != nil {
		return nil, err
	}
	return net.ListenPacket("udp", "127.0.0.1:53")
}
