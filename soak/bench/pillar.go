package main

import (
	"fmt"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

// writePillar gives every minion a pillar of which each entry holds the value of a grain.
func writePillar(m *fleet.Master, entries int, grain string) error {
	return load.WriteTree(m.PillarRoot, map[string]string{
		"top.sls": "base:\n  '*':\n    - services\n",
		"services.sls": fmt.Sprintf(`{%% for n in range(%d) %%}
service{{ n }}:
  host: {{ grains['%s'] }}-{{ n }}.example.com
  port: {{ 1024 + n }}
  enabled: {{ n is even }}
{%% endfor %%}
`, entries, grain),
	})
}

// checkPillar fails unless a pillar is writePillar's, for that value of the grain.
func checkPillar(found, entries int, grain string, get func(key, field string) any) error {
	if found != entries {
		return fmt.Errorf("the pillar has %d entries, not %d", found, entries)
	}
	for n := range entries {
		key := fmt.Sprint("service", n)
		got := fmt.Sprintf("%v %v %v", get(key, "host"), get(key, "port"), get(key, "enabled"))
		if want := fmt.Sprintf("%s-%d.example.com %d %v", grain, n, 1024+n, n%2 == 0); got != want {
			return fmt.Errorf("the pillar's %s holds %s, not %s", key, got, want)
		}
	}
	return nil
}
