//go:build conformance

package trees

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// keptFolder returns a folder for the test. It stays if KEEP names a folder to put it in.
func keptFolder(t *testing.T, name string) string {
	keep := os.Getenv("KEEP")
	if keep == "" {
		keep = t.TempDir()
	}
	folder, err := filepath.Abs(filepath.Join(keep, name))
	fleettest.Check(t, err)
	fleettest.Check(t, os.MkdirAll(folder, 0o755))
	return folder
}

// compareTree fails the test for each difference that the tree does not accept.
// With REUSE set, Salt's outcome is the one in KEEP, if there is one.
func compareTree(t *testing.T, tree string, shared ...string) (salt, brine *Outcome) {
	t.Helper()
	both, ctx := errgroup.WithContext(t.Context())
	folder := keptFolder(t, filepath.Base(tree))
	apply := func(impl fleet.Impl, outcome **Outcome, reuse bool) {
		out := filepath.Join(folder, impl.Name)
		both.Go(func() (err error) {
			if reuse {
				if *outcome, err = ReadOutcome(out); err == nil {
					return nil
				}
			}
			if err := os.RemoveAll(out); err != nil {
				return err
			}
			*outcome, err = Apply(ctx, impl, tree, out, shared...)
			return err
		})
	}
	saltImpl, brineImpl := fleettest.Impl(t, fleet.Python3008), fleettest.Impl(t, fleet.Brine)
	apply(saltImpl, &salt, os.Getenv("REUSE") != "")
	apply(brineImpl, &brine, false)
	fleettest.Check(t, both.Wait())
	differs, _ := os.ReadFile(filepath.Join(tree, "differs")) // a tree need have none
	all := Compare(salt, brine)
	lines, err := Unexplained(all, string(differs))
	fleettest.Check(t, err)
	if len(lines) > 0 {
		t.Errorf("%d differences:\n%s", len(lines), strings.Join(lines, "\n"))
	}
	t.Logf("%d states, %d accepted differences", len(salt.First.Results), len(all)-len(lines))
	return salt, brine
}

// TestTrees applies Brine's own trees, or those in the folder that TREES names.
func TestTrees(t *testing.T) {
	folder := os.Getenv("TREES")
	if folder == "" {
		folder = "testdata"
	}
	roots, err := filepath.Glob(filepath.Join(folder, "*", "salt"))
	if len(roots) == 0 {
		t.Fatal("there is no tree in", folder, err)
	}
	for _, root := range roots {
		tree := filepath.Dir(root)
		t.Run(filepath.Base(tree), func(t *testing.T) {
			t.Parallel()
			compareTree(t, tree)
		})
	}
}
