//go:build conformance

package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

var reactorFiles = map[string]string{
	"go.sls": `
b_old: {local.test.arg: [tgt: web, arg: [{{ data.text | json }}, '1', a=b], kwarg: {n: {{ data.n }}}]}
a_new: {local.test.arg: [tgt: [web], tgt_type: list, args: [name: {{ tag }}, id: {{ salt['test.echo']('x') }}]]}
c_first: {cmd.test.echo: [tgt: web, arg: [first], order: 1]}
old: {runner.test.arg: [k: v, name: dropped]}
new: {runner.test.arg: [args: [name: kept, text: {{ data.text | json }}]]}
both: {runner.test.arg: [arg: ['[1]'], kwarg: {k: '2'}]}
keys: {wheel.key.name_match: [match: web]}
`,
	// A reaction's own events cause no reaction, but a minion's return to one does.
	"own.sls":   "own: {runner.event.send: [tag: site/own]}",
	"chain.sls": "{% if data.fun == 'test.echo' %}chain: {runner.event.send: [tag: site/chained]}{% endif %}",
}

// reactorStory fires one event, and returns what the master did and recorded.
func reactorStory(t *testing.T, impl fleet.Impl) string {
	f := fleettest.New(t)
	path := filepath.Join(f.Root, "events")
	m := f.StartMaster(impl, fleet.ZeroMQ, fleet.Config{
		"reactor": []fleet.Config{
			{"site/go": []string{"salt://go.sls"}}, {"site/ready": []string{"salt://ready.sls"}},
			{"salt/run/*": []string{"salt://own.sls"}}, {"salt/job/*/ret/*": []string{"salt://chain.sls"}},
		},
		"event_return": "rawfile_json", "rawfile_json.filename": path, "event_return_whitelist": []string{"site/*"},
	})
	for name, source := range reactorFiles {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(m.FileRoot, name), source))
	}
	fleettest.Check(t, fleet.WriteFile(filepath.Join(m.FileRoot, "ready.sls"), "ready: {runner.event.send: [tag: site/listening]}"))
	op := probe.NewOperator(t, f, m)
	op.Reach(t, f.StartMinion(m, fleettest.Impl(t, fleet.Brine), "web", nil))
	_, pull := event.MasterPaths(m.SockDir)
	sender := event.NewSender(pull, 0)
	defer sender.Close()
	recorded := func(tag string) (line string, err error) {
		written, err := os.ReadFile(path)
		if line = regexp.MustCompile(`.*"tag": "` + tag + `"}\n`).FindString(string(written)); line == "" {
			return "", errors.Join(fmt.Errorf("%s is not recorded", tag), err)
		}
		return regexp.MustCompile(`"_stamp": "[^"]+"`).ReplaceAllString(line, "STAMP"), nil
	}
	fleettest.Check(t, m.Wait(t.Context(), "the reactor and the returner", func(ctx context.Context) error {
		fleettest.Check(t, sender.Fire(ctx, "site/ready", value.NewMap()))
		_, err := recorded("site/listening")
		return err
	}))
	fleettest.Check(t, sender.Fire(t.Context(), "site/go", value.NewMap("n", 1.5, "text", "é {{ 1 }}\n", "more", value.NewMap(1, nil))))

	var jobs, calls []string
	var line string
	fleettest.Check(t, m.Wait(t.Context(), "the reactions", func(context.Context) (err error) {
		jobs, calls = nil, nil
		for _, e := range op.Seen() {
			switch fun := e.Data.Text("fun"); {
			case strings.HasSuffix(e.Tag, "/new") && (fun == "test.arg" || fun == "test.echo"):
				jobs = append(jobs, value.Repr(value.NewList(fun, e.Data.Get("tgt"), e.Data.Get("tgt_type"), e.Data.Get("arg"))))
			case strings.HasSuffix(e.Tag, "/ret") && fun != "runner.event.send":
				calls = append(calls, value.Repr(value.NewList(fun, e.Data.Get("user"), e.Data.Get("return"))))
			}
		}
		if len(jobs) < 3 || len(calls) < 4 || op.Find("site/chained") == nil {
			return fmt.Errorf("so far %q and %q", jobs, calls)
		}
		line, err = recorded("site/go")
		return err
	}))
	if op.Find("site/own") != nil {
		t.Errorf("%s reacted to a reaction", impl.Name)
	}
	slices.Sort(calls) // they run side by side
	return strings.Join(append(append(jobs, calls...), line), "\n")
}

func TestReactorAndRawfileMatchPython(t *testing.T) {
	got, want := reactorStory(t, fleettest.Impl(t, fleet.Brine)), reactorStory(t, fleettest.Impl(t, fleet.Python3008))
	if got != want {
		t.Errorf("Brine:\n%s\nPython:\n%s", got, want)
	}
}
