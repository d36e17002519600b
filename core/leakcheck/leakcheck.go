// Package leakcheck fails tests that leave goroutines or descriptors behind.
//
// Descriptors are checked as well as goroutines because a socket that a C
// library holds has no goroutine to give it away.
//
// io.Copy between two TCP connections leaves pipes in a cache of the standard
// library, and they are reported. Hide the connections' own types from it, as
// in io.Copy(struct{ io.Writer }{dst}, struct{ io.Reader }{src}).
package leakcheck

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// patience is how long a descriptor may take to close: libzmq closes its own
// on a background thread.
const patience = time.Second

// Main runs a package's tests and exits, with a failure if they pass but leave
// a goroutine running or a descriptor open. Call it from TestMain.
func Main(m *testing.M, options ...goleak.Option) {
	before, err := baseline()
	if err == nil {
		if code := m.Run(); code != 0 {
			os.Exit(code)
		}
		err = errors.Join(goleak.Find(options...), compare(before))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "leakcheck:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Descriptors fails t if more descriptors are open when it ends than now. Call
// it first, so that it runs after the test's other cleanups. It sees the whole
// process, and so does not suit parallel tests.
func Descriptors(t testing.TB) {
	t.Helper()
	before, err := baseline()
	if err != nil {
		t.Fatal("leakcheck:", err)
	}
	t.Cleanup(func() {
		if err := compare(before); err != nil {
			t.Error("leakcheck:", err)
		}
	})
}

// baseline lists the open descriptors, having made the runtime open those of
// its poller, which it keeps for good.
func baseline() ([]string, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.Close(), w.Close()); err != nil {
		return nil, err
	}
	return open()
}

func compare(before []string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		after, err := open()
		if err != nil || len(after) <= len(before) {
			return err
		}
		if time.Now().After(deadline) {
			count := len(after)
			added := slices.DeleteFunc(after, func(d string) bool { return slices.Contains(before, d) })
			return fmt.Errorf("open descriptors rose from %d to %d: %s", len(before), count, strings.Join(added, ", "))
		}
	}
}

// open describes each open descriptor by its number and, where the system
// tells, what it refers to.
func open() ([]string, error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	self := fmt.Sprint(dir.Fd())
	names = slices.DeleteFunc(names, func(name string) bool { return name == self })
	for i, name := range names {
		if target, err := os.Readlink("/dev/fd/" + name); err == nil {
			names[i] += " (" + target + ")"
		}
	}
	return names, nil
}
