package result

import (
	"html/template"
	"io"
)

var page = template.Must(template.New("").Parse(`<!doctype html><meta charset="utf-8"><title>Soak</title>
{{range .}}{{range .Scenarios}}<h2>{{.Name}}</h2><ul>{{range .Checks}}<li>{{.Subject}}, {{.Name}}: {{.Outcome}}, {{.Detail}}{{end}}</ul>{{end}}{{end}}`))

// Page writes one self-contained HTML report of the runs.
func Page(out io.Writer, runs ...Run) error { return page.Execute(out, runs) }
