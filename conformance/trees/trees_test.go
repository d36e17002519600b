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

// compareTree fails the test for each difference that the tree does not accept.
// If KEEP names a folder, both sides' results and logs stay there.
func compareTree(t *testing.T, tree string, shared ...string) (salt, brine *Outcome) {
	t.Helper()
	out := t.TempDir()
	if keep := os.Getenv("KEEP"); keep != "" {
		out = filepath.Join(keep, filepath.Base(tree))
		fleettest.Check(t, os.RemoveAll(filepath.Join(out, "3008")))
		fleettest.Check(t, os.RemoveAll(filepath.Join(out, "brine")))
	}
	both, ctx := errgroup.WithContext(t.Context())
	for outcome, impl := range map[**Outcome]fleet.Impl{&salt: fleettest.Impl(t, fleet.Python3008), &brine: fleettest.Impl(t, fleet.Brine)} {
		both.Go(func() (err error) {
			*outcome, err = Apply(ctx, impl, tree, filepath.Join(out, impl.Name), shared...)
			return err
		})
	}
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
