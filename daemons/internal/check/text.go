package check

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

var headings = map[Support]string{
	Unsupported: "unsupported", PythonSalt: "through Python Salt", Python: "through python3",
	Undecided: "undecided, since only a run can tell", Note: "notes", Native: "native",
}

var verdicts = map[Support]string{
	Unsupported: "Some of this site is unsupported.",
	PythonSalt:  "Brine fits, with Python Salt installed beside it.",
	Python:      "Brine fits, with python3.",
	Native:      "Brine fits, and needs no Python.",
}

// WriteText writes the report for a person, the summary last. Unless all is set,
// it gives each finding's first place, and leaves out the native ones.
func (r *Report) WriteText(w io.Writer, all bool) error {
	var b strings.Builder
	var last Finding
	for _, f := range r.Findings {
		if f.Support == Native && !all {
			continue
		}
		if f.Role != last.Role || f.Support != last.Support {
			if last.Role != "" {
				b.WriteByte('\n')
			}
			fmt.Fprintf(&b, "%s: %s\n", f.Role, headings[f.Support])
		}
		last = f
		f.write(&b, all)
	}
	if last.Role != "" {
		b.WriteByte('\n')
	}
	r.summarize(&b)
	_, err := io.WriteString(w, b.String())
	return err
}

func (f Finding) write(b *strings.Builder, all bool) {
	line := strings.TrimSpace(f.Kind + " " + f.Name)
	if f.Detail != "" {
		line += ": " + f.Detail
	}
	fmt.Fprintf(b, "  %s\n", printable(line))
	for i, at := range f.Places {
		line := printable(at.File)
		if at.Line > 0 {
			line += ":" + strconv.Itoa(at.Line)
		}
		if more := len(f.Places) - 1 - i; more > 0 && !all {
			fmt.Fprintf(b, "      %s and %d more\n", line, more)
			return
		}
		fmt.Fprintf(b, "      %s\n", line)
	}
}

// printable keeps a site's text from breaking a line or steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func (r *Report) summarize(b *strings.Builder) {
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tnative\tpython3\tPython Salt\tunsupported\tundecided\tnotes")
	for _, role := range roles {
		if n := r.Summary[role]; n != nil {
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n", role, n[Native], n[Python], n[PythonSalt], n[Unsupported], n[Undecided], n[Note])
		}
	}
	_ = table.Flush() // into memory
	fmt.Fprintf(b, "\nFiles read: %d. Python: %s. Python Salt: %s.\n%s", r.Files, cmp.Or(r.Python, "none"), cmp.Or(r.PythonSalt, "none"), verdicts[r.Verdict])
	undecided := 0
	for _, f := range r.Findings {
		if f.Support == Undecided {
			undecided += max(len(f.Places), 1)
		}
	}
	if undecided > 0 {
		fmt.Fprintf(b, " Places that could not be decided: %d.", undecided)
	}
	b.WriteByte('\n')
}
