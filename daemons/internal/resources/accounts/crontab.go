package accounts

import (
	"fmt"
	"slices"
	"strings"
)

// The marks in a crontab, which are Salt's so that either can take over from the other.
const (
	managedMark    = "# Lines below here are managed by Salt, do not edit"
	identifierMark = "SALT_CRON_IDENTIFIER"
	disabledMark   = "#DISABLED#"
	noIdentifier   = "NO ID SET"
)

// cronJob is a line of a crontab with the comment above it.
type cronJob struct {
	special    string    // such as @daily; if empty, times holds the schedule
	times      [5]string // in the order of timeKeys
	cmd, id    string
	comment    string
	hasComment bool
	disabled   bool
}

func timeKeys() [5]string { return [...]string{"minute", "hour", "daymonth", "month", "dayweek"} }

func (j cronJob) String() string {
	var b strings.Builder
	if j.hasComment || j.id != "" {
		b.WriteString("#")
		if j.comment != "" {
			b.WriteString(" " + strings.ReplaceAll(j.comment, "\n", "\n# "))
		}
		if j.id != "" {
			b.WriteString(" " + identifierMark + ":" + j.id)
		}
		b.WriteString("\n")
	}
	if j.disabled {
		b.WriteString(disabledMark)
	}
	when := j.special
	if when == "" {
		when = strings.Join(j.times[:], " ")
	}
	fmt.Fprintf(&b, "%s %s\n", when, j.cmd)
	return b.String()
}

type cronVar struct{ name, value string }

// crontab is a user's table. Only what follows managedMark is taken apart.
type crontab struct {
	before []string
	vars   []cronVar
	jobs   []cronJob
	after  []string // managed lines that are none of those, kept as they are
}

func parseCrontab(text string) *crontab {
	t := &crontab{}
	managed := false
	var next cronJob
	for line := range strings.Lines(text) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case line == managedMark:
			managed = true
		case !managed:
			t.before = append(t.before, line)
		case strings.TrimSpace(line) != "":
			t.parseLine(line, &next)
		}
	}
	if next.comment != "" {
		t.after = append(t.after, "# "+strings.ReplaceAll(next.comment, "\n", "\n# "))
	}
	return t
}

// parseLine adds a line to t, or if it is a comment to the job that is next.
func (t *crontab) parseLine(line string, next *cronJob) {
	text, disabled := strings.CutPrefix(strings.TrimLeft(line, " \t"), disabledMark)
	if strings.HasPrefix(text, "#") {
		next.addComment(strings.TrimLeft(text, "# "))
		return
	}
	name, v, assigns := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); assigns && !disabled && name != "" && !strings.ContainsAny(name, " \t") {
		t.vars = append(t.vars, cronVar{name, strings.TrimLeft(v, " \t")})
		return
	}
	job := *next
	if strings.HasPrefix(text, "@") {
		job.special, text = cutField(text)
	} else {
		for i := range job.times {
			job.times[i], text = cutField(text)
		}
	}
	if text == "" {
		t.after = append(t.after, line)
		return
	}
	job.cmd, job.disabled = text, disabled
	t.jobs, *next = append(t.jobs, job), cronJob{}
}

func (j *cronJob) addComment(text string) {
	if comment, id, found := strings.Cut(text, identifierMark); found {
		text, j.id = strings.TrimRight(comment, " \t"), strings.TrimPrefix(id, ":")
	}
	if j.hasComment {
		text = j.comment + "\n" + text
	}
	j.comment, j.hasComment = text, true
}

func (t *crontab) String() string {
	var b strings.Builder
	for _, line := range append(slices.Clip(t.before), managedMark) {
		b.WriteString(line + "\n")
	}
	for _, v := range t.vars {
		b.WriteString(v.name + "=" + v.value + "\n")
	}
	for _, special := range []bool{false, true} {
		for _, j := range t.jobs {
			if (j.special != "") == special {
				b.WriteString(j.String())
			}
		}
	}
	for _, line := range t.after {
		b.WriteString(line + "\n")
	}
	return b.String()
}

// find returns the index of the job with this identifier, or else of one that
// has none and runs cmd, among those that also accepts. It is -1 for no job.
func (t *crontab) find(cmd, id string, also func(cronJob) bool) int {
	if i := slices.IndexFunc(t.jobs, func(j cronJob) bool { return id != "" && j.id == id && also(j) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.jobs, func(j cronJob) bool { return (j.id == "" || j.id == noIdentifier) && j.cmd == cmd && also(j) })
}

// The results of an edit, which are also those of the execution functions.
const (
	cronPresent = "present"
	cronNew     = "new"
	cronUpdated = "updated"
	cronAbsent  = "absent"
	cronRemoved = "removed"
)

// put adds a job at the end, in the place of the one that it updates.
func (t *crontab) put(want cronJob) string {
	i := t.find(want.cmd, want.id, func(cronJob) bool { return true })
	if i < 0 {
		want.settle([5]string{})
		t.jobs = append(t.jobs, want)
		return cronNew
	}
	old := t.jobs[i]
	want.settle(old.times)
	if !want.hasComment {
		want.comment, want.hasComment = old.comment, old.hasComment
	}
	// Writing and reading tidy a comment, so compare what would be read back.
	if read := parseCrontab(managedMark + "\n" + want.String()).jobs; len(read) == 1 && read[0].String() == old.String() {
		return cronPresent
	}
	t.jobs = append(slices.Delete(t.jobs, i, i+1), want)
	return cronUpdated
}

func (t *crontab) remove(cmd, id string, also func(cronJob) bool) string {
	i := t.find(cmd, id, also)
	if i < 0 {
		return cronAbsent
	}
	t.jobs = slices.Delete(t.jobs, i, i+1)
	return cronRemoved
}

func (t *crontab) setVar(want cronVar) string {
	if slices.Contains(t.vars, want) {
		return cronPresent
	}
	had := t.removeVar(want.name) == cronRemoved
	t.vars = append(t.vars, want)
	if had {
		return cronUpdated
	}
	return cronNew
}

func (t *crontab) removeVar(name string) string {
	before := len(t.vars)
	if t.vars = slices.DeleteFunc(t.vars, func(v cronVar) bool { return v.name == name }); len(t.vars) == before {
		return cronAbsent
	}
	return cronRemoved
}
