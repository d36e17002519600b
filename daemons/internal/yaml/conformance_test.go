//go:build conformance

package yaml

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
)

func TestLoadMatchesSalt(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "yaml_load", 5000), loadWith(Load))
}

func TestLoadPlainMatchesPyYAML(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "yaml_plain", 3000), loadWith(LoadPlain))
}

func TestDumpMatchesSalt(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "yaml_dump", 5000), dumpCase)
}

// The library's scanner is not libyaml's, so a few damaged documents are judged
// differently. This bounds each kind of difference.
func TestLoadOfDamagedDocumentsStaysNearSalt(t *testing.T) {
	cases := pycases.Live(t, "yaml_mutated", 20000)
	differences := map[string]int{}
	for _, c := range cases {
		kind := "read differently"
		got, want := loadWith(Load)(c), c.Get("want")
		switch {
		case got == want:
			continue
		case got == nil:
			kind = "refused by Brine alone"
		case want == nil:
			kind = "refused by Salt alone"
		}
		differences[kind]++
		t.Logf("%s: %q: %v, Salt: %v", kind, c.Text("source"), got, want)
	}
	t.Logf("of %d: %v", len(cases), differences)
	for kind, n := range differences {
		if n > len(cases)/500 {
			t.Errorf("%d of %d documents are %s", n, len(cases), kind)
		}
	}
}
