package leakcheck_test

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

const plantVariable = "LEAKCHECK_PLANT"

func TestMain(m *testing.M) { leakcheck.Main(m) }

// TestPlant is clean by itself, and leaks when TestPlantedLeaksAreCaught asks.
func TestPlant(t *testing.T) {
	plant := os.Getenv(plantVariable)
	if plant != "descriptor" {
		leakcheck.Descriptors(t)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	switch plant {
	case "goroutine":
		go func() { select {} }()
	case "descriptor", "descriptor in a test":
		// A bare descriptor, as C holds one: no finalizer closes it.
		if _, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPlantedLeaksAreCaught(t *testing.T) {
	for plant, want := range map[string][]string{
		"nothing":              nil,
		"goroutine":            {"PASS", "found unexpected goroutines", "TestPlant"},
		"descriptor":           {"PASS", "open descriptors rose"},
		"descriptor in a test": {"--- FAIL: TestPlant", "open descriptors rose"},
	} {
		t.Run(plant, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestPlant$")
			cmd.Env = append(os.Environ(), plantVariable+"="+plant)
			out, err := cmd.CombinedOutput()
			if (err != nil) != (want != nil) {
				t.Fatalf("exit: %v\n%s", err, out)
			}
			for _, text := range want {
				if !strings.Contains(string(out), text) {
					t.Errorf("output lacks %q:\n%s", text, out)
				}
			}
		})
	}
}
