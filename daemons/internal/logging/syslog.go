package logging

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"path"
	"strings"
	"time"
)

const (
	// A syslog server can hold up logging for syslogTimeout at a time. After a
	// failure it is left alone for syslogPause, and those lines are lost.
	syslogTimeout = time.Second
	syslogPause   = 10 * time.Second
	// maxSyslogLine keeps a line within one datagram.
	maxSyslogLine = 8000
)

var facilities = map[string]int{
	"KERN": 0, "USER": 1, "MAIL": 2, "DAEMON": 3, "AUTH": 4, "SYSLOG": 5, "LPR": 6, "NEWS": 7,
	"UUCP": 8, "CRON": 9, "AUTHPRIV": 10, "FTP": 11, "LOCAL0": 16, "LOCAL1": 17,
	"LOCAL2": 18, "LOCAL3": 19, "LOCAL4": 20, "LOCAL5": 21, "LOCAL6": 22, "LOCAL7": 23,
}

// A syslog sends each line with its priority in front. The standard library's
// client is not used because its writes have no deadline.
type syslog struct {
	networks []string // to try in turn
	address  string
	facility int

	conn    net.Conn
	err     error // the last failure
	retryAt time.Time
}

func newSyslog(address string) (*syslog, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	s := &syslog{facility: facilities["USER"]}
	rest := strings.TrimSuffix(u.Path, "/")
	if name, ok := strings.CutPrefix(path.Base(rest), "LOG_"); ok {
		if s.facility, ok = facilities[name]; !ok {
			return nil, fmt.Errorf("LOG_%s is not a syslog facility", name)
		}
		rest = strings.TrimSuffix(rest, "/LOG_"+name)
	}
	switch {
	case u.Scheme == "file" && u.Host == "" && rest != "":
		s.networks, s.address = []string{"unixgram", "unix"}, rest
	case (u.Scheme == "udp" || u.Scheme == "tcp") && u.Hostname() != "" && rest == "":
		s.networks, s.address = []string{u.Scheme}, u.Host
		if u.Port() == "" {
			s.address = net.JoinHostPort(u.Hostname(), "514")
		}
	default:
		return nil, errors.New("expected file:///path, udp://host:port or tcp://host:port, with an optional /LOG_FACILITY")
	}
	return s, nil
}

// open succeeds at once: a daemon should start even if its syslog server is down.
func (*syslog) open() error { return nil }

func (s *syslog) write(level slog.Level, line []byte) error {
	if time.Now().Before(s.retryAt) {
		return s.err
	}
	text := clip(strings.TrimSuffix(string(line), "\n"), maxSyslogLine)
	packet := fmt.Appendf(nil, "<%d>%s\n", s.facility<<3|describe(level).severity, text)
	wasConnected := s.conn != nil
	if s.err = s.send(packet); s.err != nil && wasConnected {
		s.err = s.send(packet) // the server may only have restarted
	}
	if s.err != nil {
		s.retryAt = time.Now().Add(syslogPause)
	}
	return s.err
}

// send connects if need be, and drops the connection on any failure.
func (s *syslog) send(packet []byte) (err error) {
	for _, network := range s.networks {
		if s.conn == nil {
			s.conn, err = net.DialTimeout(network, s.address, syslogTimeout)
		}
	}
	if err != nil {
		return err
	}
	if err = s.conn.SetWriteDeadline(time.Now().Add(syslogTimeout)); err == nil {
		_, err = s.conn.Write(packet)
	}
	if err != nil {
		return errors.Join(err, s.close())
	}
	return nil
}

func (s *syslog) close() error {
	conn := s.conn
	if s.conn = nil; conn == nil {
		return nil
	}
	return conn.Close()
}
