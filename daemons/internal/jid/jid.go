// Package jid makes and reads Salt's job IDs, which are UTC times written as
// YYYYMMDDhhmmssffffff, sometimes followed by an underscore and a suffix.
package jid

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const digits = 20

var last atomic.Int64 // microseconds since 1970 of the latest ID

// New returns an ID greater than any this process has made before, even if the
// clock has been set back.
func New() string {
	return next(&last, time.Now())
}

func next(last *atomic.Int64, now time.Time) string {
	for {
		prev := last.Load()
		micros := max(now.UnixMicro(), prev+1)
		if last.CompareAndSwap(prev, micros) {
			return strings.Replace(time.UnixMicro(micros).UTC().Format("20060102150405.000000"), ".", "", 1)
		}
	}
}

// Valid reports whether s has the form of an ID. The suffix may be any text,
// so a valid ID is not thereby safe as a file name.
func Valid(s string) bool {
	if len(s) != digits && (len(s) < digits+2 || s[digits] != '_') {
		return false
	}
	return strings.Trim(s[:digits], "0123456789") == ""
}

// StartTime returns the time in an ID as Salt's job listings show it, such as
// "2024, Mar 09 17:04:05.000123", or "" if s holds none.
func StartTime(s string) string {
	if !Valid(s) {
		return ""
	}
	month, err := strconv.Atoi(s[4:6])
	if err != nil || month < 1 || month > 12 {
		return ""
	}
	return fmt.Sprintf("%s, %.3s %s %s:%s:%s.%s", s[:4], time.Month(month), s[6:8], s[8:10], s[10:12], s[12:14], s[14:digits])
}
