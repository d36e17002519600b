package load

import (
	"os"
	"slices"
	"strings"

	"github.com/brine/brine/conformance/fleet"
)

// LoggedErrors returns the errors in a daemon's log that hold text.
func LoggedErrors(d *fleet.Daemon, text string) ([]string, error) {
	lines, err := logLines(d, text)
	return slices.DeleteFunc(lines, func(line string) bool {
		return !strings.Contains(line, "[ERROR") && !strings.Contains(line, "[CRITICAL")
	}), err
}

func logLines(d *fleet.Daemon, text string) (lines []string, err error) {
	log, err := os.ReadFile(d.LogFile)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, text) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines, err
}
