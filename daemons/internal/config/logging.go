package config

import (
	"path/filepath"
	"strings"
)

// Logging says what is logged, where, and in which form.
type Logging struct {
	LogFile              string `salt:"log_file" default:"/var/log/salt/{role}" path:"root" doc:"Log file, or a syslog address: file:///dev/log, udp://host:port or tcp://host:port, with an optional /LOG_FACILITY."`
	LogDir               string `salt:"log_dir" doc:"Folder of a log_file that is relative or not set."`
	LogLevel             string `salt:"log_level" default:"warning" oneof:"all garbage trace debug profile info warning error critical quiet" doc:"Least severe level shown on the console."`
	LogLevelLogfile      string `salt:"log_level_logfile" oneof:"all garbage trace debug profile info warning error critical quiet" doc:"Least severe level written to log_file. The default is log_level."`
	LogFmtConsole        string `salt:"log_fmt_console" default:"\"[%(levelname)-8s] %(message)s\"" doc:"Form of a console line, in the notation of Python's logging."`
	LogFmtLogfile        string `salt:"log_fmt_logfile" default:"\"%(asctime)s,%(msecs)03d [%(name)-17s:%(lineno)-4d][%(levelname)-8s][%(process)d] %(message)s\"" doc:"Form of a line in log_file."`
	LogDatefmt           string `salt:"log_datefmt" default:"\"%H:%M:%S\"" doc:"Form of the time on the console, as for strftime."`
	LogDatefmtLogfile    string `salt:"log_datefmt_logfile" default:"\"%Y-%m-%d %H:%M:%S\"" doc:"Form of the time in log_file."`
	LogRotateMaxBytes    int    `salt:"log_rotate_max_bytes" default:"0" min:"0" doc:"Size at which log_file is rotated. 0 leaves rotation to another program."`
	LogRotateBackupCount int    `salt:"log_rotate_backup_count" default:"0" min:"0" max:"10000" doc:"Rotated files to keep. With 0 the file is not rotated."`
}

func (*Logging) prepare(l *loader) error {
	for _, name := range []string{"log_level", "log_level_logfile"} {
		if strings.EqualFold(l.opts.Text(name), "warn") {
			l.opts.Set(name, "warning")
		}
	}
	if dir := l.opts.Text("log_dir"); dir != "" {
		switch file := l.given.Text("log_file"); {
		case file == "":
			l.opts.Set("log_file", filepath.Join(dir, string(l.role)))
		case !filepath.IsAbs(file) && !strings.Contains(file, "://"):
			l.opts.Set("log_file", filepath.Join(dir, file))
		}
	}
	return nil
}

func (g *Logging) finish(*loader) error {
	if g.LogLevelLogfile == "" {
		g.LogLevelLogfile = g.LogLevel
	}
	return nil
}
