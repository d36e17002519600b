package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/soak/internal/result"
	"github.com/brine/brine/soak/internal/verdict"
)

func saved(t *testing.T, impl string) string {
	t.Helper()
	path, _, err := result.Run{Began: time.Now(), Scenarios: []result.Scenario{{
		Name: "flood", Master: impl, Minion: impl, API: impl,
		Series: []verdict.Series{{Name: "master", Role: "master", Impl: impl, Length: time.Second}},
	}}}.Save(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTwoRunsAreDrawnTogether(t *testing.T) {
	page, picture := filepath.Join(t.TempDir(), "both.html"), filepath.Join(t.TempDir(), "both.svg")
	if err := plot([]string{"--html", page, "--svg", picture, saved(t, "brine"), saved(t, "3008")}, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{page, picture} {
		data, err := os.ReadFile(path)
		if text := string(data); !strings.Contains(text, "RSS of master, Brine") || !strings.Contains(text, "RSS of master, Salt 3008") {
			t.Errorf("%s lacks a run: %v", path, err)
		}
	}
}

func TestMistakesAreNamedAndWriteNothing(t *testing.T) {
	first, second := saved(t, "brine"), saved(t, "3008")
	t.Chdir(t.TempDir())
	for want, args := range map[string][]string{
		"at least one run":    {"--html", "a.html"},
		"give --html":         {first},
		"there is no --svg":   {"--html", "a.html", "--scenario", "site", first},
		"are the same run":    {"--html", "a.html", first, filepath.Dir(first)},
		"missing.json":        {"--html", "a.html", "missing.json"},
		"ends in .html":       {"--html", first, second},
		`the scenario "site"`: {"--html", "a.html", "--svg", "a.svg", "--scenario", "site", first},
	} {
		if err := plot(args, io.Discard); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v", args, err)
		}
	}
	if files, _ := os.ReadDir("."); len(files) > 0 {
		t.Errorf("they left %v", files)
	}
}
