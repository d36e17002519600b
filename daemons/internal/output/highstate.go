package output

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// StateOptions are the settings of the highstate outputter.
type StateOptions struct {
	Output    string   // state_output: full, terse, mixed, changes or filter, each also with _id
	HideClean bool     // state_verbose: False, or state_output_diff: True
	NoProfile bool     // state_output_profile: False
	Percent   bool     // state_output_pct
	Tabular   bool     // state_tabular: True
	Terse     []string // in filter mode, the results (True, False, None) that get one line
	Exclude   []string // in filter mode, the results that are left out
}

// detailIndent is the column at which a state's details begin.
const detailIndent = 14

func highstate(data any, opts Options) (string, error) {
	opts.Retcode = 0
	opts.State.Output = strings.ToLower(opts.State.Output)
	return formatRun(data, 1, opts)
}

// formatRun prints a map from host to state results. Level counts the
// orchestrations that enclose it, from 1.
func formatRun(data any, level int, opts Options) (string, error) {
	switch hosts := unwrapRun(data).(type) {
	case nil, string:
		return opts.disarm(value.Str(hosts)), nil
	case *value.Map:
		masters := 0
		for host := range hosts.All() {
			if strings.HasSuffix(value.Str(host), "_master") {
				masters++
			}
		}
		var parts []string
		for host, results := range hosts.All() {
			if host == "retcode" && masters == 1 {
				continue
			}
			text, _, err := formatHost(host, results, level, opts)
			if err != nil {
				return "", err
			}
			parts = append(parts, text)
		}
		return strings.Join(parts, "\n"), nil
	}
	return "", errShape
}

// unwrapRun removes the envelopes that runners put around a state run.
func unwrapRun(data any) any {
	for _, envelope := range []string{"return", "data"} {
		if m, _ := data.(*value.Map); m.Has(envelope) {
			data = m.Get(envelope)
		}
	}
	if m, _ := data.(*value.Map); m.Len() == 1 {
		job, _ := m.Get(m.Keys()[0]).(*value.Map)
		if job.Has("jid") && job.Has("fun") && job.Map("return").Has("data") {
			return job.Map("return").Get("data")
		}
	}
	return data
}

// hostReport gathers one host's lines and totals.
type hostReport struct {
	opts  Options
	level int
	lines []string
	color color // of the host's name
	tally
}

func (h *hostReport) add(lines ...string) { h.lines = append(h.lines, lines...) }

func formatHost(host, results any, level int, opts Options) (text string, changed bool, err error) {
	name := value.Str(decoded(host))
	h := hostReport{opts: opts, level: level, color: green}
	switch x := results.(type) {
	case string, bool, int64:
		h.color, h.changed = cyan, 1
		for _, line := range splitLines(value.Str(x)) {
			h.add(opts.show(green, "    "+line))
		}
	case *value.List:
		h.color = lightRed
		h.add("    " + opts.paint(lightRed, "Data failed to compile:"))
		for _, problem := range x.Items {
			h.add(opts.show(lightRed, "----------\n    "+value.Str(decoded(problem))))
		}
	case *value.Map:
		if err := h.states(x); err != nil {
			return "", false, err
		}
		h.add(h.summary(name, opts)...)
	}
	return strings.Join(slices.Insert(h.lines, 0, opts.show(h.color, name+":")), "\n"), h.changed > 0, nil
}

// states adds the results in the order in which they ran.
func (h *hostReport) states(results *value.Map) error {
	var states []state
	for tag, item := range results.All() {
		ret, _ := item.(*value.Map)
		if ret.Len() > 0 && tag != "changes" && !ret.Has("__run_num__") {
			h.lines = slices.Insert(h.lines, 0, "The State execution failed to record the order in which all "+
				"states were executed. The state return missing data is:", pformat(ret, 1))
		}
		if ret.Has("result") {
			states = append(states, state{Map: ret, tag: strings.Split(value.Str(tag), "_|-")})
		}
	}
	slices.SortStableFunc(states, func(a, b state) int { return cmp.Compare(a.Int("__run_num__"), b.Int("__run_num__")) })
	for _, s := range states {
		if err := h.state(s); err != nil {
			return err
		}
	}
	return nil
}

func (h *hostReport) state(s state) error {
	if len(s.tag) < tagParts || !s.Has("changes") {
		return errShape
	}
	changes, changed, err := h.changes(s)
	if err != nil {
		return err
	}
	h.count(s, changed)
	result, settings := s.Get("result"), h.opts.State
	clean := value.Truthy(result) && !changed
	c := green
	switch {
	case clean && settings.HideClean:
		return nil
	case result == false:
		c, h.color = red, red
	case result == nil:
		c, h.color = lightYellow, lightYellow
	case changed:
		c = cyan
	}
	if strings.HasSuffix(settings.Output, "_id") {
		s.tag[tagName] = s.tag[tagID]
	}
	switch mode := strings.TrimSuffix(settings.Output, "_id"); {
	case mode == "terse", mode == "mixed" && result != false, mode == "changes" && clean,
		mode == "filter" && slices.Contains(settings.Terse, value.Str(result)):
		h.add(s.terse(c, h.opts))
	case mode == "filter" && slices.Contains(settings.Exclude, value.Str(result)):
	case !s.Has("comment"):
		return errShape
	default:
		h.add(s.full(c, changes, h.opts)...)
		if s.Has("warnings") {
			h.warned++
		}
	}
	return nil
}

// changes returns what follows "Changes:", which may hold whole state runs.
func (h *hostReport) changes(s state) (text string, changed bool, err error) {
	changes := s.Get("changes")
	m, isMap := changes.(*value.Map)
	switch name := s.Text("name"); {
	case name == "state.orch", name == "state.orchestrate", name == "state.sls":
		text, err = formatRun(changes, h.level+1, h.opts)
		indent := spaces(detailIndent * h.level)
		return indent + strings.ReplaceAll("\n"+text, "\n", "\n"+indent), true, err
	case !value.Truthy(changes):
		return "", false, nil
	case !isMap:
		return "Invalid Changes data: " + h.opts.disarm(value.Str(changes)), true, nil
	case m.Get("ret") == nil || m.Text("out") != "highstate":
		return "\n" + nestedAt(m, detailIndent, h.opts), true, nil
	case m.Map("ret") == nil:
		return "", false, errShape
	}
	var out strings.Builder
	for host, results := range m.Map("ret").All() {
		run, runChanged, err := formatHost(host, results, 1, h.opts)
		if err != nil {
			return "", false, err
		}
		for _, line := range splitLines(run) {
			out.WriteString("\n" + spaces(detailIndent) + line)
		}
		changed = changed || runChanged
	}
	return out.String(), changed, nil
}
