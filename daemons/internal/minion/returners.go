package minion

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/returner"
	"github.com/brine/brine/framing/value"
)

type namedReturner struct {
	returner.Returner
	name string
}

// returnersOf returns a job's returners, and why any that it names cannot be used.
func (m *minion) returnersOf(j *job) ([]namedReturner, []string) {
	lists := []string{j.load.Text("ret")}
	if j.published {
		lists = append(lists, m.cfg.Return...)
	}
	return m.returners(lists, returner.Job{
		Program: "salt-minion", Stdout: os.Stdout, Option: m.option(context.Background(), j.line),
		Config: j.load.Text("ret_config"), Kwargs: j.load.Map("ret_kwargs"), Published: j.published,
	})
}

// returners takes lists of names apart by commas. It logs the faults that it returns.
func (h *host) returners(lists []string, settings returner.Job) (usable []namedReturner, faults []string) {
	var names []string
	for name := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if r, err := returner.ForJob(name, settings); err != nil {
			h.log.Error("Cannot use a returner", "returner", name, "error", err)
			faults = append(faults, fmt.Sprintf("%.100s: %v", name, err))
		} else {
			usable = append(usable, namedReturner{r, name})
		}
	}
	return usable, faults
}

// option looks for a setting where config.option does, even if that function is disabled.
func (h *host) option(ctx context.Context, l *line) func(name string) any {
	return func(name string) any {
		env := h.envOn(l)
		if v, ok := env.Opts.Lookup(name); ok {
			return v
		}
		pillar := env.Pillar()
		for _, layer := range []*value.Map{h.grains.Having(ctx, name), pillar, pillar.Map("master")} {
			if v, ok := layer.Lookup(name); ok {
				return v
			}
		}
		return nil
	}
}

// returnerLoad returns a result as returners get it: under the job's own jid,
// and with an outputter only if it is an error's.
func (m *minion) returnerLoad(j *job, result *value.Map) *value.Map {
	load := returnLoad(j.load, result, j.extra)
	if load.Text("out") != "nested" {
		load.Delete("out")
	}
	copyFields(load, j.load, "jid", "ret_config", "ret_kwargs")
	load.Set("id", m.cfg.ID)
	return load
}

func (h *host) record(ctx context.Context, returners []namedReturner, load *value.Map) {
	for _, r := range returners {
		if _, err := r.Return(ctx, []*value.Map{load}); err != nil {
			h.log.Error("A returner failed", "returner", r.name, "jid", load.Get("jid"), "error", err)
		}
	}
}
