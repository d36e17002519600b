package modules

import (
	"context"
	"log/slog"

	"github.com/brine/brine/daemons/internal/logging"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func logModule() module.Module[*Env] {
	at := func(name string, level slog.Level) module.Function[*Env] {
		return module.Func(name, "Log a message at the "+name+" level.", func(ctx context.Context, env *Env, a struct {
			Message any `salt:"message,required"`
		}) (bool, error) {
			if env.Log.Enabled(ctx, level) {
				env.Log.Log(ctx, level, value.Str(a.Message))
			}
			return true, nil
		})
	}
	return module.New("log",
		at("debug", slog.LevelDebug), at("info", slog.LevelInfo), at("warning", slog.LevelWarn),
		at("error", slog.LevelError).Alias("exception"), at("critical", logging.LevelCritical),
	)
}
