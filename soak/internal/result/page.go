package result

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/brine/brine/soak/internal/chart"
	"github.com/brine/brine/soak/internal/verdict"
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle string

	page = template.Must(template.New("page").Funcs(template.FuncMap{
		"class":   func(outcome string) string { return strings.ToLower(strings.ReplaceAll(outcome, " ", "-")) },
		"count":   Count,
		"lasting": lasting,
	}).Parse(pageText))
)

type runView struct {
	Run
	Number       int // 0 if there is only one
	Impls        string
	Outcome, Why string
}

type scenarioView struct {
	Name, About string
	Open        bool
	Plays       []playView
	Daemons     []daemonView
}

type playView struct {
	Scenario
	Label, Outcome     string
	Row                []string
	Failures, Unjudged []string
	Tables             []table
}

// A daemonView has, for each resource, a figure from each play that measured it.
type daemonView struct {
	Name      string
	Abreast   int
	Resources [][]figure
}

type figure struct {
	Resource, Label, Colour, Headline, Trend string
	SVG                                      template.HTML
}

// Page writes one self-contained HTML report of the runs. Plays of the same
// scenario stand side by side, and each keeps the checks that its run made.
func Page(out io.Writer, runs ...Run) error {
	view := struct {
		Style     template.CSS
		Head      []string
		Key       string
		MinLoad   float64
		Runs      []runView
		Scenarios []scenarioView
	}{Style: template.CSS(chart.Style + pageStyle), Head: summaryHead, Key: summaryKey, MinLoad: verdict.MinLoad.Seconds()}
	for i, r := range runs {
		v := runView{Run: r}
		if len(runs) > 1 {
			v.Number = i + 1
		}
		if len(r.Scenarios) > 0 {
			v.Impls = r.Scenarios[0].impls()
		}
		v.Outcome, v.Why = r.verdict()
		view.Runs = append(view.Runs, v)
	}
	for i, plays := range byName(runs) {
		v := viewScenario(plays)
		v.Open = v.Open || i == 0
		view.Scenarios = append(view.Scenarios, v)
	}
	return page.Execute(out, view)
}

func viewScenario(plays []play) scenarioView {
	v := scenarioView{Name: plays[0].Name, About: plays[0].About}
	var stems []string
	for _, p := range plays {
		shown := playView{Scenario: p.Scenario, Label: p.label(p.impls()), Outcome: p.outcome(), Row: p.summaryRow(), Tables: p.tables()}
		shown.Failures, shown.Unjudged = p.remarks()
		v.Plays, v.Open = append(v.Plays, shown), v.Open || shown.Outcome == failed
		for _, g := range p.groups() {
			if !slices.Contains(stems, g.stem) {
				stems = append(stems, g.stem)
			}
		}
	}
	for _, stem := range stems {
		v.Daemons = append(v.Daemons, viewDaemon(plays, stem))
	}
	return v
}

func viewDaemon(plays []play, stem string) (v daemonView) {
	v.Resources = make([][]figure, len(verdict.Resources))
	for _, p := range plays {
		for _, g := range p.groups() {
			if g.stem != stem {
				continue
			}
			if v.Abreast++; v.Name == "" {
				v.Name = g.name()
			}
			for i, r := range verdict.Resources {
				if !g.has(r) {
					continue
				}
				c := p.chart(g, r)
				v.Resources[i] = append(v.Resources[i], figure{
					Resource: r.Name, Label: p.label(implName(g.series[0].Impl)), Colour: c.Colour(),
					Headline: g.headline(r), Trend: p.trend(g, r),
					SVG: template.HTML(c.SVG(0, 0)), // a chart escapes its own text
				})
			}
		}
	}
	return v
}
