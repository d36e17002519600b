package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

func TestOrchestrationInsideTheMaster(t *testing.T) {
	f, brine := fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(brine, fleet.ZeroMQ, nil)
	marks := filepath.Join(f.Root, "marks")
	for name, source := range map[string]string{
		"inner.sls": "test.echo: {salt.function: [tgt: '*', subset: 1, arg: [{{ salt.saltutil.runner('manage.up') | length }}]]}",
		"orch.sls": `
wait: {salt.wait_for_event: [name: site/*, id_list: [a, b], timeout: 120]}
rolling: {salt.function: [name: cmd.run, tgt: '*', batch: 1, failhard: true, arg: ['echo ran >>` + marks + `; exit 1'], order: last]}
nested: {salt.runner: [name: state.orchestrate, mods: inner]}
key: {salt.wheel: [name: key.gen, id_: new]}
`,
	} {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(m.FileRoot, name), source))
	}
	op := probe.NewOperator(t, f, m)
	op.Reach(t, f.StartMinion(m, brine, "a", nil), f.StartMinion(m, brine, "b", nil))
	f.Output(m.Command(brine, "salt-run", "--async", "state.orch", "orch"))

	_, pull := event.MasterPaths(m.SockDir)
	sender := event.NewSender(pull, 0)
	defer sender.Close()
	var ret *value.Map
	fleettest.Check(t, m.Wait(t.Context(), "the orchestration", func(ctx context.Context) error {
		fleettest.Check(t, sender.Fire(ctx, "site/one", value.NewMap("id", "a")))
		fleettest.Check(t, sender.Fire(ctx, "site/many", value.NewMap("data", value.NewMap("id", []string{"b", "c"}))))
		for _, e := range op.Seen() {
			if strings.HasSuffix(e.Tag, "/ret") && e.Data.Text("fun") == "runner.state.orch" {
				ret = e.Data
				return nil
			}
		}
		return errors.New("it has not returned")
	}))

	steps := map[string]*value.Map{}
	for _, v := range ret.Map("return").Map("data").Map("master").All() {
		steps[v.(*value.Map).Text("__id__")] = v.(*value.Map)
	}
	for id, want := range map[string]bool{"wait": true, "nested": true, "key": true, "rolling": false} {
		if steps[id].Get("result") != want {
			t.Errorf("%s: %v", id, steps[id])
		}
	}
	if nested := steps["nested"].String(); strings.Count(nested, "'a': 2")+strings.Count(nested, "'b': 2") != 1 {
		t.Errorf("one of two minions should have echoed 2: %s", nested)
	}
	if ran, _ := os.ReadFile(marks); string(ran) != "ran\n" || ret.Bool("success") {
		t.Errorf("failhard should end the batch at its first minion, and fail the run: %q, %v", ran, ret.Get("success"))
	}
	if key := steps["key"].String(); !strings.Contains(key, "PUBLIC KEY") || strings.Contains(key, "PRIVATE KEY") {
		t.Errorf("the stored result should hold only the public key: %.300s", key)
	}
}
