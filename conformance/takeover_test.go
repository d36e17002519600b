//go:build conformance

package conformance

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/framing/value"
)

// handOver kills the master, which leaves the most behind, and starts another
// implementation on its folders.
func (x *mix) handOver(t *testing.T, to fleet.Impl) {
	t.Helper()
	fleettest.Check(t, x.master.Kill(t.Context()))
	fleettest.Check(t, x.master.Swap(t.Context(), to))
	fleettest.Check(t, x.master.WaitReady(t.Context()))
	x.Operator = probe.NewOperator(t, x.Fleet, x.master)
}

// expects checks which minions the master takes a target to name. Without cached
// data it would have to name them all.
func (x *mix) expects(ctx context.Context, kind, target string, want ...string) error {
	job, err := x.TryPublish(ctx, kind, target, "test.ping")
	if err == nil && !slices.Equal(job.Minions, want) {
		err = fmt.Errorf("%s: %s names %v, want %v", x.master, target, job.Minions, want)
	}
	return err
}

func (x *mix) sendToMine(t *testing.T, glob, text string) {
	t.Helper()
	x.Run(t, glob, "mine.send", "motto", text, value.NewMap("__kwarg__", true, "mine_function", "test.echo"))
}

// mineHolds checks the mine as every minion sees it. mine.send returns before
// the master has the value, so a check just after it must wait.
func (x *mix) mineHolds(t *testing.T, wait bool, pairs ...any) {
	t.Helper()
	check := func(context.Context) error {
		for id, ret := range x.Run(t, "*", "mine.get", "*", "motto") {
			if want := value.NewMap(pairs...); !value.Equal(ret.Get("return"), want) {
				return fmt.Errorf("%s: %s sees the mine as %v, want %v", x.master, id, ret.Get("return"), want)
			}
		}
		return nil
	}
	if wait {
		fleettest.Check(t, x.master.Wait(t.Context(), "the mine", check))
	} else {
		fleettest.Check(t, check(t.Context()))
	}
}

// filesUnder returns the time and content of each file that some globs name or hold.
func filesUnder(t *testing.T, globs ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, glob := range globs {
		roots, err := filepath.Glob(glob)
		fleettest.Check(t, err)
		for _, root := range roots {
			fleettest.Check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
				if err != nil || !info.Mode().IsRegular() {
					return err
				}
				content, err := os.ReadFile(path)
				files[path] = info.ModTime().String() + string(content)
				return err
			}))
		}
	}
	if len(files) == 0 {
		t.Fatalf("there is no file under %v", globs)
	}
	return files
}

func TestFleetMovesToBrineAndBack(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	for _, python := range []fleet.Impl{current, old} {
		t.Run(python.Name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			x := startMix(t, fleet.ZeroMQ, mixOptions{}, python, current, old)
			x.ready(t)
			x.sendToMine(t, "*", "first")
			x.mineHolds(t, true, "web1", "first", "db2", "first")
			pinned := func() map[string]string { return filesUnder(t, x.minions[0].PKIDir, x.minions[1].PKIDir) }
			cache := x.master.CacheDir
			saltsOwn := func() map[string]string {
				return filesUnder(t, x.master.PKIDir, cache+"/grains", cache+"/pillar", cache+"/mine", cache+"/minions")
			}
			pins, before := pinned(), saltsOwn()

			x.handOver(t, brine)
			fleettest.Check(t, x.expects(ctx, "grain", "role:web", "web1"))
			fleettest.Check(t, x.expects(ctx, "pillar", "tier:db", "db2"))
			x.Reach(t, x.minions...)
			x.mineHolds(t, false, "web1", "first", "db2", "first")
			x.sendToMine(t, "web1", "second")
			x.Run(t, "db2", "mine.flush")
			x.mineHolds(t, true, "web1", "second")
			x.Run(t, "db2", "grains.setval", "rack", "r7")
			fleettest.Check(t, x.master.Wait(ctx, "the new grain", func(ctx context.Context) error {
				return x.expects(ctx, "grain", "rack:r7", "db2")
			}))

			fleettest.Check(t, x.master.Kill(ctx))
			if !maps.Equal(before, saltsOwn()) {
				t.Error("Brine's master changed Salt's keys or cache")
			}
			summary := x.Output(brine.Command("brine", "export-cache", "-c", x.master.ConfDir, "--release", python.Name)).Stdout
			if !strings.Contains(summary, " written, 1 removed") {
				t.Errorf("export-cache printed %q", summary)
			}
			x.handOver(t, python)
			fleettest.Check(t, x.expects(ctx, "grain", "rack:r7", "db2"))
			fleettest.Check(t, x.expects(ctx, "pillar", "tier:web", "web1"))
			x.Reach(t, x.minions...)
			x.mineHolds(t, false, "web1", "second")
			x.Run(t, "web1", "mine.flush")
			x.sendToMine(t, "db2", "third")
			x.mineHolds(t, true, "db2", "third")

			x.handOver(t, brine)
			x.Reach(t, x.minions...)
			x.mineHolds(t, false, "db2", "third")
			if !maps.Equal(pins, pinned()) {
				t.Error("a minion's keys changed")
			}
		})
	}
}

func TestPythonMastersStartOnBrinesKeys(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	x := startMix(t, fleet.ZeroMQ, vouched, brine, brine)
	x.ready(t)
	fleettest.Check(t, x.master.Configure(fleet.Config{"auto_accept": false}))
	pins := filesUnder(t, x.minions[0].PKIDir)
	// 3008 renames the master's pair, so Brine comes last to read that too.
	for _, next := range []fleet.Impl{old, current, brine} {
		x.handOver(t, next)
		x.Reach(t, x.minions...)
	}
	if !maps.Equal(pins, filesUnder(t, x.minions[0].PKIDir)) {
		t.Error("the minion's keys changed")
	}
}
