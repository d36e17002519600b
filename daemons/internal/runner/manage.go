package runner

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

func manageModule() module.Module[*Env] {
	return module.New("manage",
		module.Func("status", "Ping minions, and return which are up and which are down.", manageStatus),
		module.Func("up", "Return the minions that answer a ping.", manageUp),
		module.Func("down", "Return the minions that do not answer a ping.", manageDown),
		module.Func("versions", "Return the minions' versions of Salt, compared with the one that the master follows.", manageVersions),
		module.Func("list_state", "Return the connected minions, without sending them anything.", managePresent).
			Alias("present", "joined", "allowed", "alived", "reaped"),
		module.Func("list_not_state", "Return the accepted minions that are not connected.", manageAbsent).
			Alias("not_present", "not_joined", "not_allowed", "not_alived", "not_reaped"),
	)
}

type pingArgs struct {
	Tgt           any     `salt:"tgt" default:"*" doc:"The minions."`
	TgtType       string  `salt:"tgt_type" default:"glob" doc:"The type of the target."`
	Timeout       float64 `salt:"timeout" doc:"Seconds to wait, in place of the setting."`
	GatherTimeout float64 `salt:"gather_job_timeout" doc:"Seconds to wait after that, in place of the setting."`
}

func (env *Env) ping(ctx context.Context, a pingArgs) (up, down []string, err error) {
	err = env.gather(ctx, client.Request{
		Target: roster.Target{Expr: a.Tgt, Type: a.TgtType}, Fun: "test.ping",
		Timeout: client.Seconds(a.Timeout), GatherTimeout: client.Seconds(a.GatherTimeout),
	}, func(ret client.Return) {
		if ret.Load != nil {
			up = append(up, ret.Minion)
		} else {
			down = append(down, ret.Minion)
		}
	})
	slices.Sort(up)
	slices.Sort(down)
	return up, down, err
}

func manageStatus(ctx context.Context, env *Env, a struct {
	Output bool `salt:"output" default:"true" doc:"Has no effect, as in Salt."`
	pingArgs
}) (*value.Map, error) {
	up, down, err := env.ping(ctx, a.pingArgs)
	return value.NewMap("up", up, "down", down), err
}

func manageUp(ctx context.Context, env *Env, a pingArgs) ([]string, error) {
	up, _, err := env.ping(ctx, a)
	return up, err
}

func manageDown(ctx context.Context, env *Env, a struct {
	RemoveKeys bool `salt:"removekeys" default:"false" doc:"Delete their keys."`
	pingArgs
}) ([]string, error) {
	_, down, err := env.ping(ctx, a.pingArgs)
	if err != nil || !a.RemoveKeys || len(down) == 0 {
		return down, err
	}
	// Ids are compared whole: one that looks like a glob must not take others with it.
	doomed, err := env.Roster.Keys.Select(func(id string) bool { _, ok := slices.BinarySearch(down, id); return ok })
	if err != nil {
		return nil, err
	}
	keys := wheel.Keys{Config: env.Config, Roster: env.Roster, Fire: func(tag string, data *value.Map) { env.announce(ctx, tag, data) }}
	_, err = keys.Delete(ctx, doomed)
	return down, err
}

func manageVersions(ctx context.Context, env *Env, _ module.None) (*value.Map, error) {
	versions := map[string]string{}
	err := env.gather(ctx, client.Request{Target: everyone, Fun: "test.version"}, func(ret client.Return) {
		if versions[ret.Minion] = ""; ret.Retcode() == 0 {
			versions[ret.Minion] = ret.Load.Text("return")
		}
	})
	report := value.NewMap()
	for _, id := range slices.Sorted(maps.Keys(versions)) {
		label, shown := "Minion offline", any(false)
		if v := versions[id]; v != "" {
			order := slices.Compare(releaseNumbers(v), releaseNumbers(version.Salt))
			label, shown = []string{"Minion requires update", "Up to date", "Minion newer than master"}[order+1], v
		}
		if !report.Has(label) {
			report.Set(label, value.NewMap())
		}
		report.Map(label).Set(id, shown)
	}
	report.Set("Master", version.Salt)
	return report, err
}

// releaseNumbers returns the numbers that a version such as 3006.9+12.gabc begins with.
func releaseNumbers(v string) (numbers []int) {
	if end := strings.IndexFunc(v, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }); end >= 0 {
		v = v[:end]
	}
	for part := range strings.SplitSeq(v, ".") {
		n, _ := strconv.Atoi(part) // what is no number sorts first
		numbers = append(numbers, n)
	}
	return numbers
}

type presenceArgs struct {
	Subset globs `salt:"subset" doc:"Only the minions with these ids."`
	ShowIP bool  `salt:"show_ip" default:"false" doc:"Give the address of each connected minion."`
}

func (a presenceArgs) excludes(id string) bool {
	return len(a.Subset) > 0 && !slices.Contains(a.Subset, id)
}

func managePresent(ctx context.Context, env *Env, a presenceArgs) (any, error) {
	present, err := env.Connected(ctx, a.ShowIP)
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(present)), a.excludes)
	if !a.ShowIP {
		return ids, err
	}
	addresses := value.NewMap()
	for _, id := range ids {
		addresses.Set(id, present[id])
	}
	return addresses, err
}

func manageAbsent(ctx context.Context, env *Env, a presenceArgs) ([]string, error) {
	present, err := env.Connected(ctx, false)
	if err != nil {
		return nil, err
	}
	accepted, err := env.Roster.Keys.List(pki.Accepted)
	return slices.DeleteFunc(slices.Clone(accepted), func(id string) bool { _, ok := present[id]; return ok || a.excludes(id) }), err
}
