package runner

import (
	"context"
	"time"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

type anyArgs struct {
	Args   []any      `salt:"args,varargs"`
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}

func testModule() module.Module[*Env] {
	return module.New("test",
		module.Func("arg", "Return the arguments.", func(_ context.Context, _ *Env, a anyArgs) (*value.Map, error) {
			return value.NewMap("args", value.Tuple(a.Args), "kwargs", a.Kwargs), nil
		}).Alias("raw_arg"),
		module.Func("get_opts", "Return the master's settings, less its secrets.", func(ctx context.Context, env *Env, _ module.None) (any, error) {
			return wheel.Table().Call(ctx, &wheel.Env{Keys: &wheel.Keys{Config: env.Config}}, "config.values", nil, nil)
		}),
		module.Func("sleep", "Wait, then return True.", testSleep),
	)
}

func testSleep(ctx context.Context, _ *Env, a struct {
	Seconds float64 `salt:"s_time" default:"10" doc:"Seconds to wait."`
}) (bool, error) {
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-time.After(client.Seconds(a.Seconds)):
		return true, nil
	}
}
