package schedule

import "time"

const (
	// maxWait is the longest that a plan goes without looking at the clock, which
	// may be set at any time.
	maxWait = time.Second
	// smallStep is how far the clock may be set back without a calendar starting
	// over. Within it no time comes due twice; beyond it none is waited out.
	smallStep = 5 * time.Minute
)

// Plan tracks when entries are due. It is not safe for concurrent use.
//
// However many of its times have passed, an entry comes due once, so a clock
// that leaps forward causes no burst.
type Plan struct {
	jobs   []*job
	random func(n int64) int64
	last   time.Time
}

type job struct {
	*Entry
	due      time.Time // by the entry's own clock; zero for never
	starting bool      // the run on start has yet to be considered
	running  int
}

// NewPlan starts the entries' intervals and calendars at now, whose zone is the
// one that their times are in. random returns a number from 0 to n-1, for splay.
func NewPlan(entries []*Entry, now time.Time, random func(n int64) int64) *Plan {
	p := &Plan{random: random, last: now.Round(0)}
	for _, e := range entries {
		j := &job{Entry: e, starting: e.runOnStart}
		p.advance(j, now)
		p.jobs = append(p.jobs, j)
	}
	return p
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
	} else if j.due = j.calendar.Next(j.clock(now)); j.due.IsZero() {
		return
	}
	j.due = j.due.Add(time.Duration(j.splay.least+p.random(j.splay.most-j.splay.least+1)) * time.Second)
}

// Due returns the entries to start now, each of which counts as running until
// Done, and those that are due but have maxrunning runs already. Call it again
// after Wait.
func (p *Plan) Due(now time.Time) (start, busy []*Entry) {
	setBack := p.last.Sub(now.Round(0))
	p.last = now.Round(0)
	for _, j := range p.jobs {
		if setBack > 0 && j.interval > 0 {
			j.due = j.due.Add(-setBack)
		} else if setBack > smallStep && !j.due.IsZero() {
			p.advance(j, now)
		}
		switch {
		case !p.take(j, now):
		case j.running >= j.maxRunning:
			busy = append(busy, j.Entry)
		default:
			j.running++
			start = append(start, j.Entry)
		}
	}
	return start, busy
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
		j.due = j.clock(now).Add(maxWait)
		return false
	}
	p.advance(j, now)
	return j.window.open(shown)
}

// Done records the end of a run that Due started.
func (p *Plan) Done(e *Entry) {
	for _, j := range p.jobs {
		if j.Entry == e {
			j.running--
		}
	}
}

// Wait returns how long after now Due should next be called.
func (p *Plan) Wait(now time.Time) time.Duration {
	wait := maxWait
	for _, j := range p.jobs {
		if !j.due.IsZero() {
			wait = min(wait, j.due.Sub(j.clock(now)))
		}
	}
	return max(wait, 0)
}
