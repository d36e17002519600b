//go:build conformance

package conformance

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// memoryCap starts a program that the kernel gives 1 GiB of heap, stacks and C
// memory. Linux checks that limit before a reserved range is put to use, not
// after, so the limit on addresses is there for one huge allocation.
const memoryCap = "prlimit --data=1073741824 --as=6442450944 --core=0"

func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	tests := testsInModule(t)
	names, err := testsOfLimits(readSpec(t), tests)
	if err != nil {
		t.Fatal(err)
	}
	var folders []string
	for _, name := range names {
		folders = append(folders, tests[name]...)
	}
	slices.Sort(folders)
	args := []string{"test", "-v", "-vet=off", "-count=1", "-exec", memoryCap, "-run", "^(" + strings.Join(names, "|") + ")$"}
	out, err := exec.CommandContext(t.Context(), "go", append(args, slices.Compact(folders)...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range names {
		if !bytes.Contains(out, []byte("--- PASS: "+name+" ")) {
			t.Errorf("%s did not run", name)
		}
	}
}

func TestTheMemoryCapStopsAProcess(t *testing.T) {
	if pieces := map[string][]int{
		"within": slices.Repeat([]int{64 << 20}, 8), "past": slices.Repeat([]int{64 << 20}, 18), "huge": {8 << 30},
	}[os.Getenv("BRINE_TEST_HOG")]; pieces != nil {
		var held [][]byte
		for _, size := range pieces {
			held = append(held, make([]byte, size))
		}
		t.Logf("holding %d pieces", len(held))
		return
	}
	for hog, want := range map[string]string{"within": "PASS", "past": "fatal error: ", "huge": "fatal error: "} {
		words := append(strings.Fields(memoryCap), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Env = append(os.Environ(), "BRINE_TEST_HOG="+hog)
		if out, err := cmd.CombinedOutput(); (err == nil) != (want == "PASS") || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v\n%.500s", hog, err, out)
		}
	}
}
