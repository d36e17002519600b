package leakcheck_test

import (
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

// shownTest stands in for the *testing.T of a real test, to show the verdict.
type shownTest struct {
	testing.TB
	cleanups []func()
	failed   bool
}

func (t *shownTest) Helper()               {}
func (t *shownTest) Cleanup(fn func())     { t.cleanups = append(t.cleanups, fn) }
func (t *shownTest) Error(...any)          { t.failed = true }
func (t *shownTest) Errorf(string, ...any) { t.failed = true }

func (t *shownTest) end() (failed bool) {
	for _, fn := range slices.Backward(t.cleanups) {
		fn()
	}
	return t.failed
}

// A test that leaves a file open fails. To check a whole package, its goroutines
// included, give it this instead:
//
//	func TestMain(m *testing.M) { leakcheck.Main(m) }
func ExampleDescriptors() {
	t := new(shownTest)
	leakcheck.Descriptors(t)
	file, err := os.Open(os.DevNull)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close() // too late for the test

	fmt.Println("failed:", t.end())
	// Output: failed: true
}
