package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
)

const sizedFleet = 50_000

// sizing lists the costs that a master has once for each minion.
var sizing = []struct {
	each *measure
	name string
}{
	{minionRSS, "Memory, above an empty master's"},
	{minionIdle, "CPU in each idle second"},
	{signInCPU, "CPU for all to sign in"},
	{pingAllCPU, "CPU to ping all"},
	{returnCPU, "CPU for a 1 KiB return from each"},
	{pillarCPU, "CPU for a pillar for each"},
	{fileCPU, "CPU for a 64 KiB file to each"},
}

// printSizing multiplies Brine's medians, of the larger fleet where there are two.
func (r *report) printSizing(out io.Writer) {
	var figures []*figure
	for _, o := range r.Benches {
		if o.Error == "" {
			figures = append(figures, o.Figures...)
		}
	}
	table := ""
	for _, row := range sizing {
		if i := slices.IndexFunc(figures, func(f *figure) bool { return f.measure == row.each }); i >= 0 {
			f := figures[i]
			each := cmp.Or(f.side(brineSide), f.Sides[len(f.Sides)-1]).Median
			table += fmt.Sprintf("  %-34s %10s %10s\n", row.name, f.Unit.format(each), f.Unit.format(each*sizedFleet))
		}
	}
	if table != "" {
		fmt.Fprintf(out, "%-36s %10s %10d\n%s\n", "Brine's master, worked out for", "1 minion", sizedFleet, table)
	}
}
