package engine

import (
	"log/slog"
	"strings"
	"testing"
)

func TestAPasswordInAnIDIsNotLogged(t *testing.T) {
	h := newHost(t)
	var log strings.Builder
	h.Env.Log = slog.New(slog.NewTextHandler(&log, nil))
	h.run(t.Context(), "'https://me:hunter2@example.com/a': {test: [fail_without_changes]}", Options{})
	if got := log.String(); strings.Contains(got, "hunter2") || !strings.Contains(got, "@example.com/a") {
		t.Errorf("the log is %s", got)
	}
}
