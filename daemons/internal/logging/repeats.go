package logging

import (
	"fmt"
	"log/slog"
	"strings"
	"time"
)

const (
	// In each window, a warning or error is written burst times and then counted.
	window = time.Minute
	burst  = 20
	// Past maxTracked messages, the rest of each level count as one.
	maxTracked = 1024
	maxKey     = 200
)

type repeatKey struct {
	level   slog.Level
	message string
}

// repeats counts the messages of the current window. There is no timer: the
// first record after a window's end reports what was left out of it.
type repeats struct {
	since  time.Time
	counts map[repeatKey]int
	over   []entry // the messages that went past burst, in that order
}

// admit reports whether e, which has no attributes, should be written. Levels
// below warning are the record of work that an operator asked for, and a
// critical message explains an exit, so these always are.
func (r *repeats) admit(e entry, emit func(entry)) bool {
	if e.time.Sub(r.since) >= window {
		r.flush(e.time, emit)
	}
	if e.level < slog.LevelWarn || e.level >= LevelCritical {
		return true
	}
	if r.counts == nil {
		r.counts = map[repeatKey]int{}
	}
	key := repeatKey{e.level, strings.Clone(strings.ToValidUTF8(clip(e.text, maxKey), ""))}
	if r.counts[key] == 0 && len(r.counts) >= maxTracked {
		key.message = "various messages"
	}
	r.counts[key]++
	if r.counts[key] == burst+1 {
		e.text = key.message
		r.over = append(r.over, e)
		e.text = fmt.Sprintf("Counting further repeats, for up to %v, of: %s", window, key.message)
		emit(e)
	}
	return r.counts[key] <= burst
}

// flush reports what was left out, and starts a window at now.
func (r *repeats) flush(now time.Time, emit func(entry)) {
	for _, e := range r.over {
		left := r.counts[repeatKey{e.level, e.text}] - burst
		e.time, e.text = now, fmt.Sprintf("Left out %d repeats of: %s", left, e.text)
		emit(e)
	}
	*r = repeats{since: now}
}
