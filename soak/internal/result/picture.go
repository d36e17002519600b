package result

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/brine/brine/soak/internal/chart"
	"github.com/brine/brine/soak/internal/verdict"
)

// The picture has its own background, so that it can be read on any page.
const pictureStyle = `rect { fill: var(--paper) }
text.name { font-size: 14px; font-weight: 600; fill: var(--line) }
text.peak { font-size: 13px; font-weight: 600; fill: var(--ink) }
text.note { font-size: 12px }`

// Picture writes one stand-alone SVG of the memory of the master, the minions and
// the API in a scenario, with a row for each time that the runs played it.
func Picture(out io.Writer, scenario string, runs ...Run) error {
	const margin, caption, footer = 12, 40, 80
	var plays []play
	var known []string
	for _, same := range byName(runs) {
		same = slices.DeleteFunc(same, func(p play) bool { return p.length() == 0 })
		if len(same) == 0 {
			continue
		}
		if known = append(known, same[0].Name); same[0].Name == scenario {
			plays = same
		}
	}
	if len(plays) == 0 {
		return fmt.Errorf("no run has samples of the scenario %q; they have samples of %q", scenario, known)
	}
	var body strings.Builder
	y := margin
	for _, p := range plays {
		for i, role := range roles {
			g := p.role(role)
			if len(g.series) == 0 {
				continue
			}
			x, c := margin+i*(chart.Width+margin), p.chart(g, verdict.RSS)
			name := implName(g.series[0].Impl) + " " + strings.Replace(g.name(), "api", "API", 1)
			left, right := float64(x+4), float64(x+chart.Width-6)
			body.WriteString(chart.Text("name "+c.Colour(), left, float64(y+16), name) +
				chart.Text("peak end", right, float64(y+16), g.headline(verdict.RSS)) +
				chart.Text("", left, float64(y+33), p.trend(g, verdict.RSS)) +
				chart.Text("end", right, float64(y+33), "PSS "+g.peakText(verdict.PSS)) +
				c.SVG(x, y+caption) + "\n")
		}
		y += caption + chart.Height + margin
	}
	for i, note := range []string{
		"Resident memory (RSS) of each process tree, each on its own scale. RSS counts a shared page in every process; PSS shares it out.",
		"Like daemons each have a line, and the figures are the highest of them. A band spans the lowest and highest samples.",
		"A minion's tree includes the commands that it runs. Brine's limits apply to the daemon's own process.",
		"Grey field: warm-up. Dashed: the fitted slope, given above with its 95% interval. Dot: at rest, after the load.",
	} {
		body.WriteString(chart.Text("note", margin+4, float64(y+12+18*i), note))
	}
	_, err := fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">
<style>%s%s</style>
<rect width="100%%" height="100%%" rx="8"/>
%s
</svg>
`, margin+len(roles)*(chart.Width+margin), y+footer, chart.Style, pictureStyle, &body)
	return err
}
