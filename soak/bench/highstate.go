package main

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

var (
	highstateBench = bench{"highstate", "an unchanged highstate of 100 files and a 50,000-line template, and the memory after it", runHighstate}

	highstateTime = newMeasure("Whole command", seconds, beats(pythonSide, 15))
	sitePSS       = []*measure{ // in the order of site.daemons
		newMeasure("Master's PSS", octets, beats(pythonSide, 10)),
		newMeasure("Minion's PSS", octets, beats(pythonSide, 4)),
		newMeasure("API's PSS", octets, beats(pythonSide, 4)),
	}
)

// A stateTree is a highstate, and what must come of it.
type stateTree struct {
	sources map[string]string // by path in the file root
	managed map[string]string // by path in the minion's folder "managed"
	states  int
}

func newStateTree(sls string, states int) stateTree {
	return stateTree{
		sources: map[string]string{
			"top.sls":  "base:\n  '*':\n    - site\n",
			"site.sls": "{% set root = opts['root_dir'] ~ '/managed' %}\n" + sls,
		},
		managed: map[string]string{},
		states:  states,
	}
}

func filesTree(files int) stateTree {
	t := newStateTree(fmt.Sprintf(`{%% for n in range(%d) %%}
file{{ n }}:
  file.managed:
    - name: {{ root }}/file{{ n }}
    - source: salt://files/{{ n }}
    - makedirs: true
{%% endfor %%}
`, files), files)
	for n := range files {
		content := fmt.Sprintf("setting = %d\n", n)
		t.sources[fmt.Sprint("files/", n)], t.managed[fmt.Sprint("file", n)] = content, content
	}
	return t
}

func (t *stateTree) addTemplate(lines int) {
	t.states++
	t.sources["site.sls"] += `big:
  file.managed:
    - name: {{ root }}/big
    - source: salt://big.jinja
    - template: jinja
`
	t.sources["big.jinja"] = fmt.Sprintf("{%% for n in range(%d) %%}line {{ n }} of {{ grains['id'] }}\n{%% endfor %%}# end\n", lines)
	var text []byte
	for n := range lines {
		text = fmt.Appendf(text, "line %d of %s\n", n, minionID)
	}
	t.managed["big"] = string(text) + "# end\n"
}

// install puts the tree on the master, and applies it for the first time.
func (t stateTree) install(ctx context.Context, s site) error {
	if err := load.WriteTree(s.master.FileRoot, t.sources); err != nil {
		return err
	}
	_, err := t.apply(ctx, s, len(t.managed))
	return err
}

// apply times a highstate, in which so many states must change something.
func (t stateTree) apply(ctx context.Context, s site, changing int) (float64, error) {
	ret, took, err := s.salt(ctx, "state.apply")
	if err != nil {
		return 0, err
	}
	changes, err := load.Changes(ret, t.states)
	if err != nil {
		return 0, err
	}
	maps.DeleteFunc(changes, func(_ string, change map[string]any) bool { return len(change) == 0 })
	if len(changes) != changing {
		return 0, fmt.Errorf("%d states made changes, not %d: %.500s", len(changes), changing, fmt.Sprint(changes))
	}
	for name, content := range t.managed {
		if err := load.CheckFile(filepath.Join(s.minion.Dir, "managed", name), content); err != nil {
			return 0, err
		}
	}
	return took, nil
}

func runHighstate(ctx context.Context, r *rig) error {
	tree := filesTree(r.size(100))
	tree.addTemplate(r.size(50_000))
	return r.compare(ctx, func(ctx context.Context, impl fleet.Impl) (side, error) {
		s, err := r.startSite(ctx, impl, true)
		if err != nil {
			return side{}, err
		}
		defer s.user.Disconnect()
		if err := s.user.Ping(ctx, minionID); err != nil {
			return side{}, err
		}
		return side{daemons: s.daemons(), round: func(ctx context.Context, take note) error {
			took, err := tree.apply(ctx, s, 0)
			if err != nil {
				return err
			}
			take(highstateTime, took)
			// The process in which Python ran the job outlives the command a little.
			load.SleepUntil(ctx, time.Now().Add(r.pause(time.Second)))
			for i, d := range s.daemons() {
				usage, err := d.Sample()
				if err != nil {
					return err
				}
				take(sitePSS[i], float64(usage.PSS))
			}
			return nil
		}}, tree.install(ctx, s)
	})
}
