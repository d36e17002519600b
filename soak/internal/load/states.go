package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

const (
	smallFiles    = 100
	templateLines = 50_000
	noisyLines    = 20_000
)

// WriteTree writes files, by their paths under dir.
func WriteTree(dir string, files map[string]string) error {
	for path, content := range files {
		if err := fleet.WriteFile(filepath.Join(dir, path), content); err != nil {
			return err
		}
	}
	return nil
}

// CheckFile fails unless a file holds just that.
func CheckFile(path, want string) error {
	got, err := os.ReadFile(path)
	if err == nil && string(got) != want {
		err = fmt.Errorf("%s holds %d bytes, %.100q, and not %d, %.100q", path, len(got), got, len(want), want)
	}
	return err
}

// Changes reads the return of a state run in which so many states must have
// succeeded, and returns the changes of each by its id.
func Changes(ret any, states int) (map[string]map[string]any, error) {
	results, _ := ret.(map[string]any)
	changes := map[string]map[string]any{}
	for key, v := range results {
		result, _ := v.(map[string]any)
		if result["result"] != true {
			return nil, fmt.Errorf("%s: %.500s", key, fmt.Sprint(v))
		}
		changes[fmt.Sprint(result["__id__"])], _ = result["changes"].(map[string]any)
	}
	if len(changes) != states {
		return nil, fmt.Errorf("%d states ran, not %d: %.500s", len(changes), states, fmt.Sprint(ret))
	}
	return changes, nil
}

// Each runs a function on every minion, and fails unless each return passes check.
func (j Jobs) Each(ctx context.Context, check func(id string, ret any) error, args ...string) error {
	r, err := j.Master.Run(ctx, "salt", append([]string{"--out=json", "*"}, args...)...)
	var returns map[string]any
	if err == nil {
		err = r.JSON(&returns)
	}
	if err != nil {
		return err
	}
	for _, id := range j.Minions {
		if fault := check(id, returns[id]); fault != nil && err == nil {
			err = fmt.Errorf("%s: %w", id, fault)
		}
	}
	if err == nil && (r.Code != 0 || len(returns) != len(j.Minions)) {
		err = fmt.Errorf("salt: %.1000s", r)
	}
	return err
}

// A Highstate is a heavy state tree, which each minion applies under its root_dir.
type Highstate struct {
	jobs           Jobs
	roots          map[string]string // by minion
	runs, versions int
}

var heavyStates = fmt.Sprintf(`{%% set root = opts['root_dir'] ~ '/managed' %%}
{%% for n in range(%d) %%}
small{{ n }}:
  file.managed:
    - name: {{ root }}/small{{ n }}
    - source: salt://small/{{ n }}
    - makedirs: true
{%% endfor %%}
big:
  file.managed:
    - name: {{ root }}/big
    - source: salt://big.jinja
    - template: jinja
noisy:
  cmd.run:
    - name: seq %d
    - cwd: {{ root }}
`, smallFiles, noisyLines)

func smallFile(n int) string { return fmt.Sprintf("setting = %d\n", n) }

// NewHighstate writes the tree into the master's file root.
func NewHighstate(m *fleet.Master, minions []*fleet.Minion) (*Highstate, error) {
	h := &Highstate{jobs: Jobs{Master: m}, roots: map[string]string{}}
	for _, n := range minions {
		h.jobs.Minions, h.roots[n.ID] = append(h.jobs.Minions, n.ID), filepath.Join(n.Dir, "managed")
	}
	tree := map[string]string{
		"top.sls":   "base:\n  '*':\n    - heavy\n",
		"heavy.sls": heavyStates,
		"big.jinja": fmt.Sprintf("# run {{ pillar['run'] }}\n{%% for n in range(%d) %%}{{ grains['id'] | upper }} {{ n * 2 }}\n{%% endfor %%}# end\n", templateLines),
	}
	for n := range smallFiles {
		tree[fmt.Sprint("small/", n)] = smallFile(n)
	}
	return h, WriteTree(m.FileRoot, tree)
}

// Loops returns the highstate, and the fetch of a file that keeps changing.
func (h *Highstate) Loops() []Loop {
	return []Loop{{"state.apply", 2 * time.Second, h.apply}, {"cp.cache_file", time.Second, h.cacheFile}}
}

// apply removes one small file first, which the run must bring back.
func (h *Highstate) apply(ctx context.Context) error {
	h.runs++
	removed := fmt.Sprint("small", h.runs%smallFiles)
	for _, root := range h.roots {
		if err := os.RemoveAll(filepath.Join(root, removed)); err != nil {
			return err
		}
	}
	return h.jobs.Each(ctx, func(id string, ret any) error {
		changes, err := Changes(ret, smallFiles+2)
		if err != nil {
			return err
		}
		for state, change := range changes {
			if want := h.runs == 1 || state == removed || state == "big" || state == "noisy"; want != (len(change) > 0) {
				return fmt.Errorf("in run %d, %s has the changes %.200s", h.runs, state, fmt.Sprint(change))
			}
		}
		if lines := strings.Count(fmt.Sprint(changes["noisy"]["stdout"]), "\n") + 1; lines != noisyLines {
			return fmt.Errorf("the command's output has %d lines", lines)
		}
		return h.checkFiles(id)
	}, "state.apply", fmt.Sprintf("pillar={run: %d}", h.runs))
}

func (h *Highstate) checkFiles(id string) (err error) {
	for n := 0; n < smallFiles && err == nil; n++ {
		err = CheckFile(filepath.Join(h.roots[id], fmt.Sprint("small", n)), smallFile(n))
	}
	big := fmt.Appendf(nil, "# run %d\n", h.runs)
	for n := range templateLines {
		big = fmt.Appendf(big, "%s %d\n", strings.ToUpper(id), n*2)
	}
	return errors.Join(err, CheckFile(filepath.Join(h.roots[id], "big"), string(big)+"# end\n"))
}

func (h *Highstate) cacheFile(ctx context.Context) error {
	h.versions++
	content := strings.Repeat(fmt.Sprintf("version %07d\n", h.versions), 16<<10)
	if err := fleet.WriteFile(filepath.Join(h.jobs.Master.FileRoot, "changing"), content); err != nil {
		return err
	}
	return h.jobs.Each(ctx, func(_ string, ret any) error { return CheckFile(fmt.Sprint(ret), content) }, "cp.cache_file", "salt://changing")
}
