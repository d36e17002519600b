package packages

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/daemons/internal/modules"
)

func TestWaitForAptsLockAtItsEdge(t *testing.T) {
	a := apt{tools{env: newRig(t, "Debian", "amd64").Env}}
	// The last attempt comes within 16 s after the limit.
	for held, wantRun := range map[time.Duration]bool{30 * time.Minute: true, 30*time.Minute + 17*time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := a.whenUnlocked(t.Context(), func(context.Context, modules.Program) (string, error) {
				if time.Since(start) < held {
					return "", refusal{modules.Output{Stderr: "E: Could not get lock"}}
				}
				return "", nil
			}, modules.Program{Args: []string{"apt-get"}})
			if (err == nil) != wantRun {
				t.Errorf("a lock that is held for %v: %v", held, err)
			}
		})
	}
}
