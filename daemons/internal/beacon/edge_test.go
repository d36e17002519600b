package beacon

import (
	"fmt"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestRunningBeaconsAtTheirEdge(t *testing.T) {
	r, setting := newRig(t), value.NewMap()
	stuck := mapOf(t, "a: [{beacon_module: status}, {stuck: all}]").Get("a")
	for i := range 1024 {
		setting.Set(fmt.Sprint(i), stuck)
	}
	if r.Update(setting); r.log.String() != "" {
		t.Fatalf("at the edge: %.300s", &r.log)
	}
	setting = setting.Copy()
	setting.Set("more", stuck)
	if r.Update(setting); !strings.Contains(r.log.String(), `beacon=more error="the minion has its limit of 1024`) {
		t.Errorf("past it: %.300s", &r.log)
	}
}
