package accounts

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// cronTimes is a schedule. Each field may also be random, or a range such as 5:20 to pick from.
type cronTimes struct {
	Minute   string `salt:"minute" default:"*" doc:"The minute; random or a range such as 5:20 picks one, once."`
	Hour     string `salt:"hour" default:"*" doc:"The hour."`
	Daymonth string `salt:"daymonth" default:"*" doc:"The day of the month."`
	Month    string `salt:"month" default:"*" doc:"The month."`
	Dayweek  string `salt:"dayweek" default:"*" doc:"The day of the week."`
}

func (t cronTimes) fields() [5]string {
	return [...]string{t.Minute, t.Hour, t.Daymonth, t.Month, t.Dayweek}
}

type cronNotes struct {
	Commented bool               `salt:"commented" default:"false" doc:"Keep the job in the table but disabled."`
	Comment   module.Opt[string] `salt:"comment" doc:"A comment above the job."`
}

// newJob returns the job, if it makes the lines that it should and no others.
func newJob(cmd, id, special string, times cronTimes, notes cronNotes) (cronJob, error) {
	j := cronJob{special: special, cmd: strings.TrimSpace(cmd), id: id, comment: notes.Comment.Value, hasComment: notes.Comment.Set, disabled: notes.Commented}
	switch {
	case j.cmd == "" || strings.ContainsAny(j.cmd+id, "\r\n\x00"):
		return j, module.Invalidf("A cron job's command and identifier must each be one line")
	case strings.Contains(j.comment, identifierMark) || strings.ContainsAny(j.comment, "\r\x00"):
		return j, module.Invalidf("A cron job's comment must be plain lines without %s", identifierMark)
	case special != "":
		j.comment = strings.TrimRight(j.comment, " \t\n")
		if name, ok := strings.CutPrefix(special, "@"); !ok || !isTimeField(strings.ToLower(name)) {
			return j, module.Invalidf("%s is not a special schedule, such as @daily", value.Repr(special))
		}
		return j, nil
	}
	for i, field := range times.fields() {
		if j.times[i] = strings.ToLower(strings.TrimSpace(field)); !isTimeField(j.times[i]) {
			return j, module.Invalidf("%s is not a valid %s for a cron job", value.Repr(field), timeKeys()[i])
		}
	}
	return j, nil
}

// isTimeField leaves the meaning to crontab, which knows its own dialect.
func isTimeField(field string) bool {
	return field != "" && strings.Trim(field, "abcdefghijklmnopqrstuvwxyz0123456789*,/-~:") == ""
}

// settle picks a value for each field that asks for a random one, unless the old value will do.
func (j *cronJob) settle(old [5]string) {
	limits := [5][2]int{{0, 59}, {0, 23}, {1, 28}, {1, 12}, {0, 6}} // every month has 28 days
	for i, field := range j.times {
		low, high := limits[i][0], limits[i][1]
		keep := old[i] != "" && old[i] != "*"
		if field != "random" {
			from, to, _ := strings.Cut(field, ":")
			a, badFrom := strconv.ParseUint(from, 10, 8)
			b, badTo := strconv.ParseUint(to, 10, 8)
			if badFrom != nil || badTo != nil {
				continue
			}
			low, high = int(min(a, b)), int(max(a, b))
			n, err := strconv.Atoi(old[i])
			keep = err == nil && low <= n && n <= high
		}
		if j.times[i] = old[i]; !keep {
			j.times[i] = strconv.Itoa(low + rand.IntN(high-low+1))
		}
	}
}

func newVar(name, text string) (cronVar, error) {
	if name == "" || strings.ContainsAny(name, "=#@ \t") || strings.ContainsAny(name+text, "\r\n\x00") {
		return cronVar{}, module.Invalidf("The cron variable %s must have a plain name and a value of one line", value.Repr(name))
	}
	if text = strings.TrimSpace(text); text == "" {
		text = `""`
	}
	return cronVar{name, text}, nil
}

// describe returns the job's entry in cron.list_tab.
func (j cronJob) describe() *value.Map {
	m := value.NewMap("identifier", nil, "cmd", j.cmd, "comment", nil, "commented", j.disabled)
	if j.id != "" {
		m.Set("identifier", j.id)
	}
	if j.hasComment {
		m.Set("comment", j.comment)
	}
	if j.special != "" {
		m.Set("spec", j.special)
		return m
	}
	for i, key := range timeKeys() {
		m.Set(key, j.times[i])
	}
	return m
}
