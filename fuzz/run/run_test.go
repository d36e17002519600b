package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestDiscover(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name, text string) {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", "module m\n")
	write("a_test.go", "package m\nfunc Fuzzy() {}\nfunc (T) FuzzMethod() {}\n")
	if _, err := discover(t.Context(), []string{"./..."}); err == nil || !strings.Contains(err.Error(), "no fuzz target") {
		t.Errorf("a module with no target gave %v", err)
	}
	write("b_test.go", "package m\nfunc FuzzInside(f *testing.F) {}\n")
	write("c_test.go", "package m_test\nfunc FuzzOutside(f *testing.F) {}\n")
	found, err := discover(t.Context(), []string{"./..."})
	if err != nil || len(found) != 1 || !slices.Equal(found[0].targets, []string{"FuzzInside", "FuzzOutside"}) {
		t.Errorf("found %v, %v", found, err)
	}
}

func TestOnlyTheEnginesOwnDeadlineIsForgiven(t *testing.T) {
	for output, want := range map[string]bool{
		"--- FAIL: FuzzA (3.01s)\n    context deadline exceeded\nFAIL\n":                                               true,
		"--- FAIL: FuzzA (1.00s)\n    --- FAIL: FuzzA (0.00s)\n        a_test.go:9: context deadline exceeded\nFAIL\n": false,
	} {
		if timeUp.MatchString(output) != want {
			t.Errorf("forgiven is not %v for:\n%s", want, output)
		}
	}
}
