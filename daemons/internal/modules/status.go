package modules

import (
	"context"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/module"
)

func statusModule() module.Module[*Env] {
	return module.New("status", module.Func("time", "Return the local time as text.", statusTime))
}

func statusTime(_ context.Context, _ *Env, a struct {
	Format string `salt:"format" default:"%A, %d. %B %Y %I:%M%p" doc:"The form of the text, as for strftime."`
}) (string, error) {
	var text strings.Builder
	jinja.WriteTime(func(piece string) { text.WriteString(piece) }, time.Now(), a.Format)
	return text.String(), nil
}
