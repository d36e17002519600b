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

const (
	briefPlaces = 3 // of one finding, unless all are wanted
	lineWidth   = 100
)

var headings = map[Support]string{
	Unsupported: "unsupported", PythonSalt: "through Python Salt", Python: "through python3",
	Unread: "not read", Undecided: "undecided, since only a run can tell", Note: "notes", Native: "native",
}

var verdicts = map[Support]string{
	PythonSalt: "Brine fits%s, with Python Salt installed beside it.",
	Python:     "Brine fits%s, with python3.",
	Native:     "Brine fits%s, and needs no Python.",
}

const caveat = `Nothing was rendered, and branches for systems other than Linux were passed over.
Before you move a host, compare a test run there: salt-call state.apply test=True
`

// WriteText writes the report for a person, the summary last. Unless all is set,
// it gives each finding's first places, and of the native ones only the names.
func (r *Report) WriteText(w io.Writer, all bool) error {
	var b strings.Builder
	for _, section := range runs(r.Findings, func(f Finding) string { return fmt.Sprint(f.Role, " ", f.Support) }) {
		fmt.Fprintf(&b, "%s: %s\n", section[0].Role, headings[section[0].Support])
		if section[0].Support == Native && !all {
			writeNames(&b, section)
		} else {
			for _, f := range section {
				f.write(&b, all)
			}
		}
		b.WriteByte('\n')
	}
	r.summarize(&b)
	r.conclude(&b)
	if !all {
		b.WriteString("For every file and line, add --all or --out json.\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// runs parts findings wherever their key changes.
func runs(findings []Finding, key func(Finding) string) (parts [][]Finding) {
	start := 0
	for i, f := range findings {
		if i+1 == len(findings) || key(findings[i+1]) != key(f) {
			parts, start = append(parts, findings[start:i+1]), i+1
		}
	}
	return parts
}

func writeNames(b *strings.Builder, findings []Finding) {
	for _, ofKind := range runs(findings, func(f Finding) string { return f.Kind }) {
		line := "  " + ofKind[0].Kind + ":"
		for _, f := range ofKind {
			if len(line)+len(f.Name) >= lineWidth {
				b.WriteString(line + "\n")
				line = "     "
			}
			line += " " + printable(f.Name)
		}
		b.WriteString(line + "\n")
	}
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
		if more := len(f.Places) - 1 - i; more > 0 && i+1 == briefPlaces && !all {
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
	fmt.Fprintln(table, "\tnative\tpython3\tPython Salt\tunsupported\tnot read\tundecided\tnotes\tverdict")
	for _, role := range roles {
		if n := r.Summary[role]; n != nil {
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s\n", role, n[Native], n[Python], n[PythonSalt], n[Unsupported], n[Unread], n[Undecided], n[Note], headings[r.Needs[role]])
		}
	}
	_ = table.Flush() // into memory
	fmt.Fprintf(b, "\nFiles read: %d. Python on this host: %s. Python Salt: %s.\n", r.Files, printable(cmp.Or(r.Python, "none")), printable(cmp.Or(r.PythonSalt, "none")))
}

func (r *Report) conclude(b *strings.Builder) {
	switch {
	case r.Verdict == Unsupported:
		b.WriteString("Some of this site is unsupported.")
	case r.Complete:
		fmt.Fprintf(b, verdicts[r.Verdict], "")
	default:
		fmt.Fprintf(b, verdicts[r.Verdict], " what was read")
	}
	if !r.Complete {
		b.WriteString(` Part of the site was not checked: see "not read" above.`)
	}
	undecided := 0
	for _, f := range r.Findings {
		if f.Support == Undecided {
			undecided += max(len(f.Places), 1)
		}
	}
	if undecided > 0 {
		fmt.Fprintf(b, " Places that could not be decided: %d.", undecided)
	}
	b.WriteString("\n" + caveat)
}
