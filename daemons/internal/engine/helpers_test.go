package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/resources/actions"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

type host struct {
	*statetest.Host
	t testing.TB
}

func newHost(t testing.TB, probes ...state.Function) host {
	return host{statetest.New(t, nil, append(actions.States(), state.NewModule("probe", probes...))), t}
}

// probe is the state function probe.NAME, whose change is a call of do.
func probe(name string, do func(ctx context.Context, c *state.Call)) state.Function {
	return state.Func(name, "", func(_ context.Context, c *state.Call, _ state.Lenient) (state.Plan, error) {
		return state.Change("", nil, func(ctx context.Context) (state.Result, error) {
			do(ctx, c)
			return state.Result{Changes: value.NewMap("done", true)}, nil
		})
	})
}

// high reads high data, and gives the states their order and the SLS main.
func (h host) high(text string) *value.Map {
	high, order := h.Args(text), 10000
	for _, body := range bodies(high) {
		for _, args := range body.All() {
			if list, ok := args.(*value.List); ok {
				list.Items = slices.Insert(list.Items, 0, any(value.NewMap("order", order)))
			}
			order++
		}
		body.Set("__sls__", cmp.Or(body.Text("__sls__"), "main"))
	}
	return high
}

// report is a run's results, by ID.
type report struct {
	*value.Map
	order []string
}

func (h host) run(ctx context.Context, text string, o Options) report {
	h.t.Helper()
	results, errs := Run(ctx, h.Env.ForRun(), h.States, h.high(text), o)
	if errs != nil {
		h.t.Fatal(errs)
	}
	return reportOf(results)
}

func reportOf(results *value.Map) report {
	r := report{Map: value.NewMap()}
	for tag, result := range results.All() {
		id := strings.Split(tag.(string), "_|-")[1]
		r.Set(id, result)
		r.order = append(r.order, id)
	}
	slices.SortFunc(r.order, func(a, b string) int { return cmp.Compare(r.of(a).Int("__run_num__"), r.of(b).Int("__run_num__")) })
	return r
}

func (r report) of(id string) *value.Map { return r.Map.Map(id) }

func (r report) wantOrder(t *testing.T, ids string) {
	t.Helper()
	if got := strings.Join(r.order, " "); got != ids {
		t.Errorf("ran %q, want %q", got, ids)
	}
}

func (r report) want(t *testing.T, id string, result any, comment string) {
	t.Helper()
	if got := r.of(id); got == nil || got.Get("result") != result || !strings.Contains(got.Text("comment"), comment) {
		t.Errorf("%s: got %v, want %v with %q", id, got, result, comment)
	}
}
