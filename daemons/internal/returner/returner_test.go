package returner

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func records(values ...any) (all []*value.Map) {
	for _, v := range values {
		all = append(all, value.NewMap("data", v, "tag", "t"))
	}
	return all
}

func TestRawfileAppendsLinesAndFollowsRotation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	to := must(New("rawfile_json", "m", &config.MasterEventReturn{RawfileName: path}))
	must(to.Return(t.Context(), records("old")))
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	must(to.Return(t.Context(), records("é\n", []byte{0xff})))
	if stored, err := to.Return(t.Context(), records(value.NewMap(value.Tuple{"no", "key"}, 1), 1.0)); stored != 1 || err == nil {
		t.Errorf("with one record that has no JSON: stored %d, %v", stored, err)
	}
	want := `{"data": "é\n", "tag": "t"}` + "\n" + `{"data": "b'\\xff'", "tag": "t"}` + "\n" + `{"data": 1.0, "tag": "t"}` + "\n"
	if got := string(must(os.ReadFile(path))); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if mode := must(os.Stat(path)).Mode(); mode&0o027 != 0 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestRawfileFailures(t *testing.T) {
	dir := t.TempDir()
	held := must(os.Create(filepath.Join(dir, "locked")))
	defer held.Close()
	must(0, syscall.Flock(int(held.Fd()), syscall.LOCK_SH))
	must(0, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, want := range map[string]string{"locked": "another process", "pipe": "no such device", "no/folder": "no such file"} {
		stored, err := rawfile(filepath.Join(dir, name)).Return(ctx, records(1))
		if stored != 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: stored %d, %v; want %q", name, stored, err, want)
		}
	}
}

func syslogConfig(t *testing.T) *config.MasterEventReturn {
	return &config.MasterEventReturn{
		SyslogSocket: filepath.Join(t.TempDir(), "log"), SyslogLevel: "LOG_ERR", SyslogFacility: "LOG_LOCAL3", SyslogTag: "site",
	}
}

const stamp = `\w{3} [ \d]\d \d\d:\d\d:\d\d`

func TestSyslogDatagrams(t *testing.T) {
	cfg := syslogConfig(t)
	cfg.SyslogOptions = []string{"LOG_PID", "LOG_NDELAY"}
	to := must(New("syslog", "m", cfg))
	if stored, err := to.Return(t.Context(), records(1)); stored != 0 || err == nil {
		t.Errorf("with no server: stored %d, %v", stored, err)
	}
	server := must(net.ListenPacket("unixgram", cfg.SyslogSocket))
	defer server.Close()
	if stored, err := to.Return(t.Context(), records(strings.Repeat("x", 16<<20), "100%d")); stored != 1 || err == nil {
		t.Fatalf("with one record too large: stored %d, %v", stored, err)
	}
	packet := make([]byte, 1024)
	n, _, err := server.ReadFrom(packet)
	want := fmt.Sprintf(`^<155>%s site\[%d\]: \{"data": "100%%d", "tag": "t"\}$`, stamp, os.Getpid())
	if err != nil || !regexp.MustCompile(want).Match(packet[:n]) {
		t.Errorf("got %q, %v", packet[:n], err)
	}
}

func TestSyslogStream(t *testing.T) {
	cfg := syslogConfig(t)
	server := must(net.Listen("unix", cfg.SyslogSocket))
	defer server.Close()
	must(must(New("syslog", "m", cfg)).Return(t.Context(), records(1, 2)))
	conn := must(server.Accept())
	defer conn.Close()
	if got := must(io.ReadAll(conn)); !regexp.MustCompile(`^(<155>` + stamp + ` site: \{"data": \d, "tag": "t"\}\x00){2}$`).Match(got) {
		t.Errorf("got %q", got)
	}
}

func TestBadSyslogOptionsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*config.MasterEventReturn){
		"syslog.level":    func(c *config.MasterEventReturn) { c.SyslogLevel = "LOG_LOUD" },
		"syslog.facility": func(c *config.MasterEventReturn) { c.SyslogFacility = "" },
		"syslog.tag":      func(c *config.MasterEventReturn) { c.SyslogTag = strings.Repeat("x", 33) },
		"syslog.options":  func(c *config.MasterEventReturn) { c.SyslogOptions = []string{"LOG_CONS"} },
	} {
		cfg := syslogConfig(t)
		change(cfg)
		if _, err := New("syslog", "m", cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
