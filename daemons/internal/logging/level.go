package logging

import (
	"fmt"
	"log/slog"
	"strings"
)

// Salt's levels that slog lacks.
const (
	LevelGarbage  = slog.LevelDebug - 8
	LevelTrace    = slog.LevelDebug - 4
	LevelProfile  = slog.LevelDebug + 2
	LevelCritical = slog.LevelError + 4

	levelAll   slog.Level = -1000
	levelQuiet slog.Level = 1000
)

type levelInfo struct {
	level    slog.Level
	name     string
	number   int // in Python's logging
	severity int // in syslog
}

// levels is in rising order.
var levels = [...]levelInfo{
	{levelAll, "ALL", 0, 7},
	{LevelGarbage, "GARBAGE", 1, 7},
	{LevelTrace, "TRACE", 5, 7},
	{slog.LevelDebug, "DEBUG", 10, 7},
	{LevelProfile, "PROFILE", 15, 7},
	{slog.LevelInfo, "INFO", 20, 6},
	{slog.LevelWarn, "WARNING", 30, 4},
	{slog.LevelError, "ERROR", 40, 3},
	{LevelCritical, "CRITICAL", 50, 2},
	{levelQuiet, "QUIET", 1000, 2},
}

// ParseLevel returns the level that Salt calls name, in either case.
func ParseLevel(name string) (slog.Level, error) {
	for _, l := range levels {
		if strings.EqualFold(name, l.name) {
			return l.level, nil
		}
	}
	return 0, fmt.Errorf("%q is not a log level", name)
}

// describe returns the most severe named level that level reaches.
func describe(level slog.Level) levelInfo {
	found := levels[0]
	for _, l := range levels {
		if level >= l.level {
			found = l
		}
	}
	return found
}
