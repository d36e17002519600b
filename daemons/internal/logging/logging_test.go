package logging

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

var bare = Style{Format: "%(message)s"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, o Options) (*Log, *bytes.Buffer) {
	t.Helper()
	console := new(bytes.Buffer)
	o.Console = console
	log, err := New(o)
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log, console
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestSaltsLineFormatsAndLevels(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "log")
	trace, err := ParseLevel("trace")
	must(t, err)
	log, console := open(t, Options{
		ConsoleStyle: Style{Level: slog.LevelWarn, Format: "[%(levelname)-8s] %(message)s"},
		File:         path,
		FileStyle: Style{trace,
			"%(asctime)s,%(msecs)03d [%(name)-17s:%(lineno)-4d][%(levelname)-8s][%(process)d] %(message)s", "%Y-%m-%d %H:%M:%S"},
	})
	log.Log(t.Context(), LevelGarbage, "hidden")
	log.Log(t.Context(), LevelTrace, "fine")
	log.With("id", "web 1").WithGroup("job").Warn("Late", "n", 2, "err", errors.New("gone"))
	if got, want := console.String(), "[WARNING ] Late id=\"web 1\" job.n=2 job.err=gone\n"; got != want {
		t.Errorf("console: got %q, want %q", got, want)
	}
	line := `\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} \[brine\.logging    :\d\d  \]\[%s\]\[\d+\] %s\n`
	want := "^" + fmt.Sprintf(line, "TRACE   ", "fine") + fmt.Sprintf(line, "WARNING ", "Late .*") + "$"
	if got := read(t, path); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("file: got %q", got)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"field nope":         {ConsoleStyle: Style{Format: "%(nope)s"}},
		"expected a field":   {ConsoleStyle: Style{Format: "%s"}},
		"directive %Q":       {ConsoleStyle: Style{DateFormat: "%Q"}},
		"LOG_NOPE":           {File: "udp://127.0.0.1/LOG_NOPE"},
		"expected file:///p": {File: "http://127.0.0.1"},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzARecordIsOneLine(f *testing.F) {
	for _, seed := range []string{"a\n[CRITICAL] forged", "\r\x1b[2J\x00", "\u2028\u0085\u202e", "\xff", strings.Repeat("é", maxText)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		log, console := open(t, Options{ConsoleStyle: bare})
		log.WithGroup(text).Error(text, text, text, "bytes", []byte(text), "err", errors.New(text))
		line, ended := strings.CutSuffix(console.String(), "\n")
		if !ended || !utf8.ValidString(line) || strings.ContainsAny(line, "\n\r\x1b\x00\u2028\u0085\u202e") {
			t.Errorf("got %q", console)
		}
	})
}

func TestRepeatsAreLimitedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, console := open(t, Options{ConsoleStyle: bare})
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				log.Error("Bad frame", "n", i)
				log.Info("Job")
			})
		}
		wg.Wait()
		log.Error("Other")
		time.Sleep(window)
		for range burst + 1 {
			log.Error("Bad frame", "n", "late")
		}
		must(t, log.Close())
		for text, want := range map[string]int{
			"Bad frame n=": 2 * burst, "Job": 100, "Other": 1,
			"Left out 80 repeats of: Bad frame\n": 1, "Left out 1 repeats of: Bad frame\n": 1,
		} {
			if got := strings.Count(console.String(), text); got != want {
				t.Errorf("%q: got %d, want %d", text, got, want)
			}
		}
	})
}

func TestRepeatTableIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, console := open(t, Options{ConsoleStyle: bare})
		for i := range maxTracked + burst + 500 {
			log.Warn(fmt.Sprint("Peer ", i))
		}
		if n := len(log.repeats.counts); n != maxTracked+1 {
			t.Errorf("%d messages are tracked", n)
		}
		must(t, log.Close())
		if !strings.HasSuffix(console.String(), "Left out 500 repeats of: various messages\n") {
			t.Error("the rest were not counted")
		}
	})
}

func TestFileRotatesAndFollowsAMove(t *testing.T) {
	leakcheck.Descriptors(t)
	path := filepath.Join(t.TempDir(), "log")
	log, _ := open(t, Options{File: path, FileStyle: bare, MaxBytes: 4, Backups: 2})
	for _, text := range strings.Fields("a b c d e f g") {
		log.Info(text)
	}
	must(t, os.Rename(path, path+".moved"))
	log.Info("h")
	for ending, want := range map[string]string{"": "h\n", ".moved": "g\n", ".1": "e\nf\n", ".2": "c\nd\n"} {
		if got := read(t, path+ending); got != want {
			t.Errorf("log%s: got %q, want %q", ending, got, want)
		}
	}
	if _, err := os.Stat(path + ".3"); err == nil {
		t.Error("a third backup was kept")
	}
}

func TestFailingFileIsReportedOnce(t *testing.T) {
	log, console := open(t, Options{ConsoleStyle: bare, File: t.TempDir(), FileStyle: bare})
	if log.Open() == nil {
		t.Error("opened a folder")
	}
	log.Info("a")
	log.Info("b")
	if !regexp.MustCompile("^a\nCannot write the log: .*\nb\n$").Match(console.Bytes()) {
		t.Errorf("got %q", console)
	}
}

func TestSyslog(t *testing.T) {
	leakcheck.Descriptors(t)
	for _, c := range []struct{ network, address, scheme string }{
		{"udp", "127.0.0.1:0", "udp://"}, {"unixgram", filepath.Join(t.TempDir(), "s"), "file://"},
	} {
		server, err := net.ListenPacket(c.network, c.address)
		must(t, err)
		defer server.Close()
		log, _ := open(t, Options{File: c.scheme + server.LocalAddr().String() + "/LOG_DAEMON", FileStyle: bare})
		log.Error("Lost")
		packet := make([]byte, 100)
		must(t, server.SetReadDeadline(time.Now().Add(10*time.Second)))
		n, _, err := server.ReadFrom(packet)
		must(t, err)
		if got := string(packet[:n]); got != "<27>Lost\n" {
			t.Errorf("%s: got %q", c.network, got)
		}
	}
}
