package returner

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

// Each name's place is its number.
var (
	levels     = strings.Fields("LOG_EMERG LOG_ALERT LOG_CRIT LOG_ERR LOG_WARNING LOG_NOTICE LOG_INFO LOG_DEBUG")
	facilities = append(
		strings.Fields("LOG_KERN LOG_USER LOG_MAIL LOG_DAEMON LOG_AUTH LOG_SYSLOG LOG_LPR LOG_NEWS LOG_UUCP LOG_CRON LOG_AUTHPRIV LOG_FTP"),
		"", "", "", "", "LOG_LOCAL0", "LOG_LOCAL1", "LOG_LOCAL2", "LOG_LOCAL3", "LOG_LOCAL4", "LOG_LOCAL5", "LOG_LOCAL6", "LOG_LOCAL7")
)

// syslog sends each record as JSON, framed as the C library frames it. The
// standard library's client is not used because its writes have no deadline.
type syslog struct {
	socket, tag string
	priority    int
}

func newSyslog(cfg *config.MasterEventReturn) (Returner, error) {
	level, facility := slices.Index(levels, cfg.SyslogLevel), slices.Index(facilities, cfg.SyslogFacility)
	switch {
	case level < 0:
		return nil, fmt.Errorf("syslog.level: expected one of %s, not %q", strings.Join(levels, ", "), cfg.SyslogLevel)
	case facility < 0 || cfg.SyslogFacility == "":
		return nil, fmt.Errorf("syslog.facility: %q is not a facility, such as LOG_USER or LOG_LOCAL0", cfg.SyslogFacility)
	case utf8.RuneCountInString(cfg.SyslogTag) > 32:
		return nil, errors.New("syslog.tag: it is longer than 32 characters")
	}
	s := &syslog{socket: cfg.SyslogSocket, tag: cfg.SyslogTag, priority: facility<<3 | level}
	for _, option := range cfg.SyslogOptions {
		switch option {
		case "LOG_PID":
			s.tag = fmt.Sprintf("%s[%d]", cfg.SyslogTag, os.Getpid())
		case "LOG_NDELAY", "LOG_ODELAY", "LOG_NOWAIT": // these change nothing that is sent
		default:
			return nil, fmt.Errorf("syslog.options: %q is not supported", option)
		}
	}
	return s, nil
}

func (s *syslog) Return(ctx context.Context, records []*value.Map) (stored int, skipped error) {
	dialer, end := net.Dialer{Timeout: patience}, ""
	conn, err := dialer.DialContext(ctx, "unixgram", s.socket)
	if errors.Is(err, syscall.EPROTOTYPE) {
		conn, err = dialer.DialContext(ctx, "unix", s.socket)
		end = "\x00"
	}
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	for _, record := range records {
		line, err := toJSON(record)
		if err != nil {
			skipped = err
			continue
		}
		if err := errors.Join(ctx.Err(), conn.SetWriteDeadline(time.Now().Add(patience))); err != nil {
			return stored, err
		}
		_, err = fmt.Fprintf(conn, "<%d>%s %s: %s%s", s.priority, time.Now().Format(time.Stamp), s.tag, line, end)
		switch {
		case err == nil:
			stored++
		case errors.Is(err, syscall.EMSGSIZE), errors.Is(err, syscall.ENOBUFS):
			skipped = err // too large for one datagram
		default:
			return stored, err
		}
	}
	return stored, skipped
}
