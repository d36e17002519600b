package footprint

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const childVariable = "FOOTPRINT_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		fmt.Print(string(must(os.ReadFile("/proc/self/maps"))))
		return
	}
	m.Run()
}

func TestOnlyADaemonsCodeIsDivided(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip("this kernel has no huge pages")
	}
	self := must(os.Executable())
	for command, want := range map[string]bool{
		"/usr/bin/salt-master": true, "salt-minion -d": true, "bin/brine salt-api": true,
		"salt": false, "salt salt-master test.ping": false, "brine": false,
	} {
		child := &exec.Cmd{Path: self, Args: strings.Fields(command), Env: []string{childVariable + "=1", "GORACE=atexit_sleep_ms=0"}}
		maps := string(must(child.Output()))
		if !strings.Contains(maps, "/libc.so.6") {
			t.Skip("this is not glibc")
		}
		pieces := 0
		for line := range strings.Lines(maps) {
			if strings.Contains(line, " r-xp ") && strings.HasSuffix(line, self+"\n") {
				pieces++
			}
		}
		if pieces == 0 || pieces > 1 != want {
			t.Errorf("the code of %q is in %d pieces", command, pieces)
		}
	}
}
