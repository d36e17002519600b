// Package verdict judges what a soak run measured. It is pure: the same figures
// always get the same verdict.
package verdict

import (
	"fmt"
	"slices"
)

// Outcome is the result of one check.
type Outcome int

// The outcomes.
const (
	Passed Outcome = iota
	Failed
	NotJudged
)

var outcomeNames = []string{"passed", "failed", "not judged"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText gives the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads an outcome's name.
func (o *Outcome) UnmarshalText(text []byte) error {
	i := slices.Index(outcomeNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not an outcome; they are %q", text, outcomeNames)
	}
	*o = Outcome(i)
	return nil
}

// A Check is one thing that was judged, or that could not be.
type Check struct {
	Subject string  `json:"subject"`
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// Judge checks a run's daemons and its work. A run with no work fails.
func Judge(series []Series, work []Work) (checks []Check) {
	for _, s := range series {
		checks = append(checks, s.Judge()...)
	}
	if len(work) == 0 {
		work = []Work{{Name: "any kind"}}
	}
	for _, w := range work {
		checks = append(checks, w.Judge())
	}
	return checks
}

// Pass reports whether something was judged and nothing failed.
func Pass(checks []Check) bool {
	has := func(o Outcome) bool {
		return slices.ContainsFunc(checks, func(c Check) bool { return c.Outcome == o })
	}
	return has(Passed) && !has(Failed)
}

func check(subject, name string, ok bool, format string, args ...any) Check {
	c := Check{Subject: subject, Name: name, Detail: fmt.Sprintf(format, args...)}
	if !ok {
		c.Outcome = Failed
	}
	return c
}

// Work counts one kind of work.
type Work struct {
	Name  string `json:"name"`
	Begun int64  `json:"begun"`
	Done  int64  `json:"done"`           // finished with the right answer
	Fault string `json:"fault,omitzero"` // the first thing that went wrong
}

// Judge passes work that was all done, if there was any.
func (w Work) Judge() Check {
	switch {
	case w.Fault != "":
		return check("work", w.Name, false, "%d of %d done: %s", w.Done, w.Begun, w.Fault)
	case w.Begun == 0:
		return check("work", w.Name, false, "none was begun")
	}
	return check("work", w.Name, w.Done == w.Begun, "%d of %d done", w.Done, w.Begun)
}

// Megabytes prints a number of bytes in MB.
func Megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/MB) }
