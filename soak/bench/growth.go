package main

import (
	"context"
	"fmt"
)

var (
	statesGrowth = bench{"more-states", "Brine's highstate of 1,000 and of 10,000 states with requisites", growth("states", 1000, treeJob(requisitesTree))}
	filesGrowth  = bench{"more-files", "Brine's unchanged highstate of 200 and of 2,000 files", growth("files", 200, treeJob(filesTree))}
	pillarGrowth = bench{"more-pillar", "Brine's pillar.items of 2,000 and of 20,000 entries", growth("entries", 2000, pillarJob)}

	growthTime = newMeasure("Whole command", seconds, inProportion)
	sitePeaks  = []*measure{ // in the order of site.daemons
		newMeasure("Master's peak RSS", octets, inProportion),
		newMeasure("Minion's peak RSS", octets, inProportion),
	}
)

// A sizedJob prepares a site for a command of some size, and returns what times and checks it.
type sizedJob func(ctx context.Context, s site, size int) (func(context.Context) (float64, error), error)

// growth compares two sites of Brine's, one with ten times the other's work.
func growth(things string, small int, job sizedJob) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		var sides []side
		for _, size := range []int{r.size(small), 10 * r.size(small)} {
			s, err := r.startSite(ctx, r.brine, false)
			if err != nil {
				return err
			}
			timed, err := job(ctx, s, size)
			if err != nil {
				return err
			}
			sides = append(sides, side{fmt.Sprint(size, " ", things), func(ctx context.Context, take note) error {
				took, err := timed(ctx)
				if err != nil {
					return err
				}
				take(growthTime, took)
				for i, d := range s.daemons() {
					usage, err := d.Sample()
					if err != nil {
						return err
					}
					take(sitePeaks[i], float64(usage.PeakRSS))
				}
				return nil
			}, s.daemons()})
		}
		return r.alternate(ctx, sides...)
	}
}

func treeJob(build func(size int) stateTree) sizedJob {
	return func(ctx context.Context, s site, size int) (func(context.Context) (float64, error), error) {
		tree := build(size)
		return func(ctx context.Context) (float64, error) { return tree.apply(ctx, s, 0) }, tree.install(ctx, s)
	}
}

// requisitesTree has each state but the first require the one of half its number.
func requisitesTree(states int) stateTree {
	return newStateTree(fmt.Sprintf(`{%% for n in range(%d) %%}
state{{ n }}:
  test.succeed_without_changes:
    - name: step{{ n }}
{%%- if n %%}
    - require:
      - test: state{{ n // 2 }}
{%%- endif %%}
{%% endfor %%}
`, states), states)
}

func pillarJob(_ context.Context, s site, entries int) (func(context.Context) (float64, error), error) {
	return func(ctx context.Context) (float64, error) {
		ret, took, err := s.salt(ctx, "pillar.items", "unmask=True")
		if err != nil {
			return 0, err
		}
		pillar, _ := ret.(map[string]any)
		return took, checkPillar(len(pillar), entries, minionID, func(key, field string) any {
			entry, _ := pillar[key].(map[string]any)
			return entry[field]
		})
	}, writePillar(s.master, entries, "id")
}
