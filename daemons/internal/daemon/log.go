package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/logging"
)

// NewLog returns the log that c describes, which the caller must Close. Its
// file is opened on first use.
func NewLog(c *config.Common, console io.Writer) (*logging.Log, error) {
	consoleLevel, consoleErr := logging.ParseLevel(c.LogLevel)
	fileLevel, fileErr := logging.ParseLevel(c.LogLevelLogfile)
	if err := errors.Join(consoleErr, fileErr); err != nil {
		return nil, err
	}
	return logging.New(logging.Options{
		Console:      console,
		ConsoleStyle: logging.Style{Level: consoleLevel, Format: c.LogFmtConsole, DateFormat: c.LogDatefmt},
		File:         c.LogFile,
		FileStyle:    logging.Style{Level: fileLevel, Format: c.LogFmtLogfile, DateFormat: c.LogDatefmtLogfile},
		MaxBytes:     c.LogRotateMaxBytes,
		Backups:      c.LogRotateBackupCount,
	})
}

// LogNotices logs each of c's notices at its own level.
func LogNotices(ctx context.Context, log *slog.Logger, c *config.Common) {
	for _, n := range c.Notices {
		log.Log(ctx, n.Level, n.String())
	}
}
