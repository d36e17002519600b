package schedule

import (
	"math"
	"time"

	"github.com/brine/brine/framing/value"
)

const (
	// maxWait is the longest that a time on the wall clock is awaited without
	// looking at that clock, which may be set at any time.
	maxWait = time.Minute
	// smallStep is how far the clock may be set back without a calendar starting
	// over. Within it no time comes due twice; beyond it none is waited out.
	smallStep = 5 * time.Minute
)

// Plan tracks when entries are due. It is not safe for concurrent use.
//
// However many of its times have passed, an entry comes due once, so a clock
// that leaps forward causes no burst.
type Plan struct {
	jobs    []*job
	running map[string]int // by key, so that a run still counts once its entry has changed
	random  func(n int64) int64
	last    time.Time
}

type job struct {
	*Entry
	due      time.Time // by the entry's own clock; zero for never
	starting bool      // the run on start has yet to be considered
	lastRun  time.Time
}

// NewPlan starts the entries' intervals and calendars at now, whose zone is the
// one that their times are in. random returns a number from 0 to n-1, for splay.
func NewPlan(entries []*Entry, now time.Time, random func(n int64) int64) *Plan {
	p := &Plan{random: random, last: now, running: map[string]int{}}
	p.Replace(entries, now)
	return p
}

// Replace changes the entries. One that is as it was keeps its times, and one
// that has only been enabled does not make up for those that it missed.
func (p *Plan) Replace(entries []*Entry, now time.Time) {
	p.followClock(now)
	old := make(map[string]*job, len(p.jobs))
	for _, j := range p.jobs {
		old[j.Key] = j
	}
	p.jobs = make([]*job, len(entries))
	for i, e := range entries {
		j := old[e.Key]
		if j == nil || !value.Equal(j.Fields, e.Fields) {
			j = &job{Entry: e, starting: e.runOnStart && !e.Disabled}
			p.advance(j, now)
		} else if j.Disabled && j.due.Before(j.clock(now)) {
			p.advance(j, now)
		}
		j.Entry, p.jobs[i] = e, j
	}
}

// clock returns now as the entry counts time. Intervals pass over daylight saving.
func (e *Entry) clock(now time.Time) time.Time {
	if e.interval > 0 {
		return now.Round(0)
	}
	return wall(now)
}

func (p *Plan) advance(j *job, now time.Time) {
	if j.interval > 0 {
		j.due = j.clock(now).Add(j.interval)
	} else if j.calendar == nil {
		return
	} else if j.due = j.calendar.Next(j.clock(now)); j.due.IsZero() {
		return
	}
	j.due = j.due.Add(time.Duration(j.splay.least+p.random(j.splay.most-j.splay.least+1)) * time.Second)
}

// Due returns the entries to start now, each of which counts as running until
// Done, and those that are due but have maxrunning runs already. Call it again
// after Wait.
func (p *Plan) Due(now time.Time) (start, busy []*Entry) {
	p.followClock(now)
	for _, j := range p.jobs {
		switch {
		case j.Disabled || !p.take(j, now):
		case p.begin(j, now):
			start = append(start, j.Entry)
		default:
			busy = append(busy, j.Entry)
		}
	}
	return start, busy
}

// followClock allows for a clock that has been set back. Where times have a
// monotonic reading, that shows a step which is shorter than the wait was.
func (p *Plan) followClock(now time.Time) {
	setBack := max(now.Sub(p.last), 0) - now.Round(0).Sub(p.last.Round(0))
	p.last = now
	for _, j := range p.jobs {
		if setBack > time.Millisecond && j.interval > 0 {
			j.due = j.due.Add(-setBack)
		} else if setBack > smallStep && !j.due.IsZero() {
			p.advance(j, now)
		}
	}
}

func (p *Plan) begin(j *job, now time.Time) bool {
	if p.running[j.Key] >= j.maxRunning {
		return false
	}
	p.running[j.Key]++
	j.lastRun = now
	return true
}

func (p *Plan) find(key string) *job {
	for _, j := range p.jobs {
		if j.Key == key {
			return j
		}
	}
	return nil
}

// Force is Due for one entry, whatever the time and even if it is disabled. The
// entry is nil if the plan has no such key.
func (p *Plan) Force(key string, now time.Time) (e *Entry, start bool) {
	j := p.find(key)
	if j == nil {
		return nil, false
	}
	return j.Entry, p.begin(j, now)
}

// Times returns when an entry last began and when it is next due, in the given
// zone. Either is zero if there is no such time.
func (p *Plan) Times(key string, zone *time.Location) (last, next time.Time) {
	j := p.find(key)
	if j == nil {
		return last, next
	}
	if next = j.due; j.interval == 0 && !next.IsZero() {
		next = time.Date(next.Year(), next.Month(), next.Day(), next.Hour(), next.Minute(), next.Second(), 0, zone)
	}
	return j.lastRun.In(zone), next.In(zone)
}

// take reports whether j should run now, and moves it on to its next time.
func (p *Plan) take(j *job, now time.Time) bool {
	shown := wall(now).Truncate(time.Second)
	if j.starting {
		if j.starting = false; j.forceStart || j.window.open(shown) {
			return true
		}
	}
	if j.due.IsZero() || j.clock(now).Before(j.due) {
		return false
	}
	if j.interval > 0 && !j.window.inRange(shown) {
		// It waits for the range, which a daily interval would otherwise always miss.
		j.due = j.clock(now).Add(j.window.within.opensIn(shown))
		return false
	}
	p.advance(j, now)
	return j.window.open(shown)
}

// Done records the end of a run that Due or Force started.
func (p *Plan) Done(e *Entry) {
	if p.running[e.Key]--; p.running[e.Key] <= 0 {
		delete(p.running, e.Key)
	}
}

// Wait returns how long after now Due should next be called, which is centuries
// if nothing will be due.
func (p *Plan) Wait(now time.Time) time.Duration {
	wait := time.Duration(math.MaxInt64)
	for _, j := range p.jobs {
		if j.Disabled || j.due.IsZero() {
			continue
		}
		if wait = min(wait, j.due.Sub(j.clock(now))); j.interval == 0 {
			wait = min(wait, maxWait)
		}
	}
	return max(wait, 0)
}
