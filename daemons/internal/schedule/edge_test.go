package schedule

import (
	"testing"

	"github.com/brine/brine/framing/value"
)

// TestRunHonoursMaxrunningAndWaitsForItsJobs holds an entry to this number.
func TestUncountedRunsAreLimited(t *testing.T) {
	entries, errs := ParseMinion(value.NewMap("job", value.NewMap("function", "f", "seconds", 1, "jid_include", false, "maxrunning", 33)))
	if len(errs) > 0 || entries[0].maxRunning != 32 {
		t.Errorf("got %+v, %v", entries, errs)
	}
}
