package config

import (
	"log/slog"
	"time"

	"github.com/brine/brine/framing/value"
)

// MasterAutomation says what the master does of its own accord: on events and on a schedule.
type MasterAutomation struct {
	Reactor              any        `salt:"reactor" default:"[]" doc:"List of tag globs, each with the SLS files that react to it, or the name of a file that holds the list."`
	ReactorWorkerThreads int        `salt:"reactor_worker_threads" default:"10" min:"1" max:"10000" doc:"Runner and wheel reactions that run at once."`
	ReactorWorkerHWM     int        `salt:"reactor_worker_hwm" default:"10000" min:"0" max:"10000000" doc:"Events that may wait for the reactor, and reactions that may wait for its workers. 0 means the default."`
	Schedule             *value.Map `salt:"schedule" default:"{}" doc:"Runner functions to run at intervals or set times, by the name of the entry."`
}

func (a *MasterAutomation) finish(*loader) error {
	if a.ReactorWorkerHWM == 0 {
		a.ReactorWorkerHWM = 10000
	}
	return nil
}

// MasterEventReturn says where the master records its events.
type MasterEventReturn struct {
	EventReturn          []string      `salt:"event_return" default:"''" doc:"Returners that get every event: rawfile_json, syslog and pgjsonb."`
	EventReturnQueue     int           `salt:"event_return_queue" default:"0" min:"0" doc:"Events to collect before a returner gets them."`
	EventReturnMaxWait   time.Duration `salt:"event_return_queue_max_seconds" default:"0" doc:"Longest time that an event waits for that many. 0 is no limit."`
	EventReturnWhitelist []string      `salt:"event_return_whitelist" default:"[]" doc:"If set, globs of the only tags that are returned."`
	EventReturnBlacklist []string      `salt:"event_return_blacklist" default:"[]" doc:"Globs of tags that are never returned."`

	RawfileName    string   `salt:"rawfile_json.filename" default:"/var/log/salt/events" doc:"File to which the rawfile_json returner appends."`
	SyslogLevel    string   `salt:"syslog.level" default:"LOG_INFO" doc:"Severity of the syslog returner's messages."`
	SyslogFacility string   `salt:"syslog.facility" default:"LOG_USER" doc:"Their facility."`
	SyslogTag      string   `salt:"syslog.tag" default:"salt-master" doc:"Their tag, of at most 32 characters."`
	SyslogOptions  []string `salt:"syslog.options" default:"[]" doc:"With LOG_PID, the process id follows the tag."`
	SyslogSocket   string   `salt:"syslog.socket" default:"/dev/log" doc:"Unix socket to which they are sent."`

	MasterJobCache string `salt:"master_job_cache" default:"local_cache" doc:"With pgjsonb, jobs and returns are also written to Salt's tables jids and salt_returns."`
	PGHost         string `salt:"returner.pgjsonb.host" default:"localhost" doc:"Server of pgjsonb's tables, or its socket's folder."`
	PGPort         string `salt:"returner.pgjsonb.port" default:"5432" doc:"Its port."`
	PGUser         string `salt:"returner.pgjsonb.user" default:"salt" doc:"The role to connect as."`
	PGPass         string `salt:"returner.pgjsonb.pass" default:"salt" doc:"Its password."`
	PGDatabase     string `salt:"returner.pgjsonb.db" default:"salt" doc:"The database."`
	PGSSLMode      string `salt:"returner.pgjsonb.sslmode" doc:"As libpq's sslmode."`
	PGSSLCert      string `salt:"returner.pgjsonb.sslcert" doc:"As libpq's sslcert."`
	PGSSLKey       string `salt:"returner.pgjsonb.sslkey" doc:"As libpq's sslkey."`
	PGSSLRootCert  string `salt:"returner.pgjsonb.sslrootcert" doc:"As libpq's sslrootcert."`
}

// prepare lets a returner's options also be nested under its name, a form that
// wins over the dotted one.
func (*MasterEventReturn) prepare(l *loader) error {
	for _, returner := range []string{"rawfile_json", "syslog", "returner.pgjsonb"} {
		for option, v := range l.opts.Map(returner).All() {
			l.opts.Set(returner+"."+value.Str(option), v)
		}
	}
	return nil
}

func (r *MasterEventReturn) finish(l *loader) error {
	if r.MasterJobCache != "local_cache" && r.MasterJobCache != "pgjsonb" {
		l.notice(slog.LevelWarn, "master_job_cache", "%s is not implemented, and gets no jobs", r.MasterJobCache)
	}
	return nil
}
