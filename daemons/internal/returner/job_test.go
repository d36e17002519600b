package returner

import (
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/framing/value"
)

func options(pairs ...any) func(string) any {
	m := value.NewMap(pairs...)
	return func(name string) any { return m.Get(name) }
}

func TestWhereAJobsReturnerFindsItsOptions(t *testing.T) {
	site := options("rawfile_json.filename", "/log/dotted", "rawfile_json", value.NewMap("filename", "/log/nested"), "alt.rawfile_json.filename", "/alt/file")
	file := func(name string) *value.Map { return value.NewMap("filename", name) }
	for _, c := range []struct {
		job  Job
		want rawfile // "" for a refusal
	}{
		{Job{Option: options()}, "/var/log/salt/events"},
		{Job{Option: site}, "/log/nested"},
		{Job{Option: site, Config: "alt"}, "/alt/file"},
		{Job{Option: site, Config: "unknown"}, "/log/nested"},
		{Job{Option: site, Config: "alt", Kwargs: file("/any/where")}, "/any/where"},
		{Job{Option: site, Published: true, Kwargs: file("/log/mine")}, "/log/mine"},
		{Job{Option: site, Published: true, Kwargs: file("/any/where")}, ""},
		{Job{Option: site, Published: true, Kwargs: file("/log/../where")}, ""},
	} {
		r, err := ForJob("rawfile_json", c.job)
		if got, _ := r.(rawfile); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
}

func TestAJobsResultInSyslogAndOnStdout(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "log")
	server := must(net.ListenPacket("unixgram", socket))
	defer server.Close()
	var stdout strings.Builder
	job := Job{
		Option: options("syslog.socket", socket, "syslog.facility", "LOG_LOCAL3"), Program: "salt-minion", Stdout: &stdout,
		Kwargs: value.NewMap("level", "LOG_ERR", "options", "LOG_PID", "socket", socket+".not"),
	}
	for _, name := range []string{"syslog", "local"} {
		must(must(ForJob(name, job)).Return(t.Context(), []*value.Map{value.NewMap("return", true)}))
	}
	buffer := make([]byte, 1000)
	must(0, server.SetReadDeadline(time.Now().Add(time.Minute)))
	n, _, err := server.ReadFrom(buffer)
	if err != nil || !regexp.MustCompile(`^<155>`+stamp+` salt-minion\[\d+\]: \{"return": true\}$`).Match(buffer[:n]) {
		t.Errorf("got %q, %v", buffer[:n], err)
	}
	if stdout.String() != "{'return': True}\n" {
		t.Errorf("printed %q", &stdout)
	}
}
